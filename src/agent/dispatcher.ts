import type * as z from 'zod';
import { pathIn, type Log, type ToolUse } from '../protocol/entries';
import type { Mode } from '../protocol/modes';
import type { ResultView } from '../protocol/views';
import { messageOf } from '../protocol/wording';
import type { Redactor } from '../system/redactor';
import { INVALID_JSON } from './model';
import { isForbidden, questionFor, type Question } from './permissions';
import { ToolError, type PreparedCall, type Tool, type ToolResult } from './tool';

/** A backstop. Each tool keeps well below it, and cuts more cleverly. */
const MAX_RESULT_CHARS = 40_000;

export interface Answer {
  approved: boolean;
  note?: string;
}

export interface DispatcherOptions {
  tools: Tool[];
  log: Log;
  redactor: Redactor;
  mode: () => Mode;
  /** Rejects when `signal` aborts. Without it there is nobody to ask, and the answer is no. */
  ask?: (callId: string, signal: AbortSignal) => Promise<Answer>;
}

/** Takes a call from the model to its result: validates, asks, runs, catches errors and bounds the output. */
export class Dispatcher {
  private readonly approved = new Set<string>();

  constructor(private readonly options: DispatcherOptions) {}

  isReadOnly(call: ToolUse): boolean {
    return this.toolFor(call)?.access === 'read';
  }

  approve(fingerprints: string[]): void {
    for (const fingerprint of fingerprints) this.approved.add(fingerprint);
  }

  async answer(call: ToolUse, signal: AbortSignal): Promise<void> {
    const tool = this.toolFor(call);
    if (!tool) {
      const names = this.options.tools.map(({ name }) => name).join(', ');
      return this.logResult(call, failure(`There is no tool named ${call.name}. Use one of: ${names}.`));
    }
    const title = { icon: tool.icon, verb: tool.verb, subject: pathIn(call) };
    const { log } = this.options;
    const mode = this.options.mode();

    if (isForbidden(mode, tool.access)) {
      log.append({ type: 'call', callId: call.id, title });
      return this.forbid(call);
    }

    let prepared: PreparedCall;
    try {
      prepared = await tool.prepare(parseInput(tool, call.input), signal);
    } catch (error) {
      log.append({ type: 'call', callId: call.id, title });
      return this.logResult(call, failureFrom(error));
    }

    const { subject, preview, fingerprints } = prepared;
    const wasApproved = fingerprints?.every((fingerprint) => this.approved.has(fingerprint)) ?? false;
    const question = questionFor(mode, tool.access, prepared, wasApproved);
    log.append({
      type: 'call',
      callId: call.id,
      title: { ...title, subject },
      preview,
      question: question?.text,
    });
    if (!(await this.permit(call, question, signal))) return;
    // The mode can change while a call waits.
    if (isForbidden(this.options.mode(), tool.access)) return this.forbid(call);
    if (question) this.approve(fingerprints ?? []);

    const startedAt = performance.now();
    const result = await prepared
      .run(signal)
      .catch((error: unknown) =>
        signal.aborted
          ? failure('Stopped by the user before it finished.', { outcome: 'Stopped' })
          : failureFrom(error),
      );
    this.logResult(call, result, Math.round(performance.now() - startedAt));
  }

  /** A call that is stopped before it starts gets its result with the others that the turn left open. */
  private async permit(call: ToolUse, question: Question | undefined, signal: AbortSignal): Promise<boolean> {
    const { log, ask } = this.options;
    if (signal.aborted) return false;
    if (!question) {
      log.append({ type: 'decision', callId: call.id, allowed: true, by: 'mode' });
      return true;
    }
    if (!ask) {
      const reason = question.caution ?? 'The mode is "approve" (--mode edit allows edits and tests).';
      this.deny(
        call,
        `${reason} That needs the user's approval, and nobody can give it in this run. Go on without it, or say what you need.`,
      );
      return false;
    }
    const { approved, note } = await ask(call.id, signal);
    log.append({ type: 'decision', callId: call.id, allowed: approved, by: 'user', note });
    if (approved) return true;
    const guidance = note
      ? `Their note: ${note}`
      : 'Do not repeat it: try another way, or ask what they want.';
    const text = [question.caution, 'The user rejected this call, so it did not run.', guidance]
      .filter(Boolean)
      .join(' ');
    this.logResult(call, failure(text, { outcome: 'Rejected' }));
    return false;
  }

  private forbid(call: ToolUse): void {
    this.deny(
      call,
      `${call.name} is off in Read only mode. Describe what you would do instead; the user can change the mode.`,
    );
  }

  private deny(call: ToolUse, reason: string): void {
    this.options.log.append({ type: 'decision', callId: call.id, allowed: false, by: 'mode' });
    this.logResult(call, failure(`Denied: ${reason}`, { outcome: 'Denied' }));
  }

  private logResult(call: ToolUse, { text, isError = false, image, view }: ToolResult, ms?: number): void {
    const whole = this.options.redactor.redact(text);
    const excess = whole.length - MAX_RESULT_CHARS;
    const bounded =
      excess > 0
        ? `${whole.slice(0, MAX_RESULT_CHARS)}\n[${excess} more characters cut. Ask for less at a time.]`
        : whole;
    this.options.log.append({ type: 'result', callId: call.id, text: bounded, isError, image, view, ms });
  }

  private toolFor(call: ToolUse): Tool | undefined {
    return this.options.tools.find((tool) => tool.name === call.name);
  }
}

function failure(text: string, view: ResultView = { outcome: 'Failed', tone: 'bad' }): ToolResult {
  return {
    text: text.trim() || 'The call failed without a reason. Try another way.',
    isError: true,
    view,
  };
}

function failureFrom(error: unknown): ToolResult {
  if (error instanceof ToolError) return failure(error.message, { outcome: error.outcome, tone: 'bad' });
  return failure(messageOf(error));
}

function parseInput(tool: Tool, input: unknown): unknown {
  const fields = Object.entries(input as Record<string, unknown>);
  if (fields.some(([name]) => name === INVALID_JSON)) {
    throw new Error(`The input was not a valid JSON object. Call ${tool.name} again.`);
  }
  // Models write null for an option that they mean to leave out.
  const given = Object.fromEntries(fields.filter(([, value]) => value !== null));
  const parsed = tool.schema.safeParse(given);
  if (parsed.success) return parsed.data;
  const describe = ({ path, message }: z.core.$ZodIssue): string => {
    const name = path.join('.');
    if (!name) return message;
    return name in given ? `${name}: ${message.replace('Invalid input: ', '')}` : `${name} is required`;
  };
  throw new Error(
    `Invalid input for ${tool.name}: ${parsed.error.issues.map(describe).join('; ')}. Correct it and call again.`,
  );
}
