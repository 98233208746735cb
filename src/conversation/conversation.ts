import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { anthropicModel } from '../agent/anthropic';
import { Dispatcher } from '../agent/dispatcher';
import { missingResults } from '../agent/history';
import { runLoop } from '../agent/loop';
import { ModelError } from '../agent/model';
import { withRetries, withSetAside } from '../agent/recovery';
import { STOPPED } from '../agent/stop-reasons';
import { definitionOf, type Tool } from '../agent/tool';
import { LOG_VERSION, type Ending, type Entry } from '../protocol/entries';
import type { Retry } from '../protocol/events';
import { messageOf } from '../protocol/wording';
import { LogFile } from '../system/log-file';
import { Approvals } from './approvals';
import type { Host } from './host';
import { Briefing, systemPrompt } from './prompt';
import { SettingsError } from './settings';
import { createTools } from './toolbox';

const NO_KEY: Ending = {
  status: 'error',
  message: 'Enter an API key, and this message will be sent.',
  remedy: 'setKey',
};
const PASTED_KEY = /sk-ant-[\w-]{80,}/g;

/** Commands in, events out. Runs one turn at a time, and ends each in a state that the API accepts. */
export class Conversation {
  readonly id = `${new Date().toISOString().slice(0, 10)}-${randomUUID().slice(0, 8)}`;
  /** How the last turn ended. Undefined before the first, and during one. */
  ending: Ending | undefined;

  private readonly log: LogFile;
  private readonly tools: Tool[];
  private readonly dispatcher: Dispatcher;
  private readonly approvals = new Approvals(() => this.publish());
  private readonly queued: string[] = [];
  private briefing: Briefing | undefined;
  private retry: Retry | undefined;
  private turn: AbortController | undefined;
  private wantsTurn = false;
  private running: Promise<void> = Promise.resolve();

  constructor(private readonly host: Host) {
    const folder = join(host.stateFolder, this.id);
    const { redactor, mode } = host;
    this.log = new LogFile(join(folder, 'log.jsonl'), redactor, (entry) =>
      host.onEvent({ type: 'entry', entry }),
    );
    this.tools = createTools(host, join(folder, 'output'));
    const ask = host.canAsk ? this.approvals.ask.bind(this.approvals) : undefined;
    this.dispatcher = new Dispatcher({ tools: this.tools, log: this.log, redactor, mode, ask });
  }

  get entries(): readonly Entry[] {
    return this.log.entries;
  }

  /** During a turn, the message joins the next request. Resolves when there is nothing left to do. */
  send(text: string): Promise<void> {
    if (!text.trim()) return this.running;
    for (const [key] of text.matchAll(PASTED_KEY)) this.host.redactor.add(key);
    this.queued.push(text);
    return this.requestTurn();
  }

  /** Takes up a turn that was stopped, paused or failed. */
  resume(): Promise<void> {
    return this.ending && this.ending.status !== 'done' ? this.requestTurn() : this.running;
  }

  stop(): Promise<void> {
    this.wantsTurn = false;
    this.turn?.abort();
    return this.running;
  }

  decide(callId: string, approved: boolean, note: string): void {
    const reason = approved ? undefined : note.trim() || undefined;
    // A note that comes with an approval is not lost: it becomes a message.
    if (this.approvals.answer(callId, { approved, note: reason }) && approved) void this.send(note);
  }

  private requestTurn(): Promise<void> {
    this.wantsTurn = true;
    if (this.turn) this.publish();
    else this.running = this.runTurns();
    return this.running;
  }

  private async runTurns(): Promise<void> {
    while (this.wantsTurn) {
      const { signal } = (this.turn = new AbortController());
      this.ending = undefined;
      this.publish();
      const ending = await this.runTurn(signal).catch((error: unknown) =>
        signal.aborted ? STOPPED : endingFor(error),
      );
      this.ending = this.finish(ending);
    }
    this.turn = undefined;
    this.publish();
  }

  private async runTurn(signal: AbortSignal): Promise<Ending> {
    const { host, log } = this;
    this.wantsTurn = false;
    const apiKey = await host.apiKey();
    if (!apiKey) return NO_KEY;
    host.redactor.add(apiKey);

    const settings = host.settings();
    const direct = anthropicModel({ ...settings, apiKey, redactor: host.redactor }, (delta) =>
      host.onEvent({ type: 'delta', delta }),
    );
    const patient = withRetries(direct, (retry) => {
      this.retry = retry;
      this.publish();
    });
    const takeInput = (): void => {
      this.wantsTurn = false;
      this.logInput();
    };
    return runLoop(
      { model: withSetAside(patient, log), log, tools: this.dispatcher, limits: settings, takeInput },
      signal,
    );
  }

  private logInput(): void {
    const { host, log } = this;
    if (!this.briefing) {
      log.append({
        type: 'start',
        version: LOG_VERSION,
        system: systemPrompt(host.roots()),
        tools: this.tools.map(definitionOf),
      });
      this.briefing = new Briefing(host.roots());
    }
    // Left over only if the disk failed as the last turn ended.
    for (const result of missingResults(log.entries)) log.append(result);
    const news = this.briefing.news(host.roots(), host.mode(), new Date());
    if (news) log.append({ type: 'note', text: news });
    while (this.queued[0] !== undefined) {
      log.append({ type: 'user', text: this.queued[0] });
      this.queued.shift();
      this.publish();
    }
  }

  private finish(ending: Ending): Ending {
    try {
      for (const result of missingResults(this.log.entries)) this.log.append(result);
      // A message that could not be sent is kept, and goes with the next request.
      if (this.queued.length > 0 && !this.wantsTurn) this.logInput();
      const { status, message, remedy } = this.log.append({ type: 'end', ...ending });
      this.log.close();
      return { status, message, remedy };
    } catch (error) {
      const failed = endingFor(error);
      this.host.onEvent({
        type: 'entry',
        entry: { type: 'end', ...failed, id: -Date.now(), at: new Date().toISOString() },
      });
      return failed;
    }
  }

  private publish(): void {
    const { retry, approvals, host } = this;
    const queued = this.queued.map((text) => host.redactor.redact(text));
    host.onEvent({
      type: 'activity',
      activity: { busy: this.turn !== undefined, awaiting: approvals.callIds, queued, retry },
    });
  }
}

function endingFor(error: unknown): Ending {
  if (error instanceof ModelError)
    return { status: 'error', message: error.message, remedy: error.recovery.remedy };
  return {
    status: 'error',
    message: messageOf(error),
    remedy: error instanceof SettingsError ? 'settings' : 'retry',
  };
}
