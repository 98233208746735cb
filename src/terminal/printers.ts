// What a headless run prints: text for people, or JSON lines for programs (docs/headless.md).
import { callsIn, textIn, unnested, type Ending, type Entry } from '../protocol/entries';
import type { ConversationEvent, Retry } from '../protocol/events';
import { describeUnjudged, type Verdict } from '../protocol/verdict';
import { verdictAsJson, verdictAsText } from './verdict-forms';

interface Outcome extends Ending {
  conversation: string;
  /** The model's final answer. */
  text: string;
  costUsd: number | null;
  isFix: boolean;
  verdict: Verdict | undefined;
}

export interface Printer {
  event: (event: ConversationEvent) => void;
  /** An MCP server that is not running when the turn starts. */
  server: (name: string, problem: string) => void;
  result: (outcome: Outcome) => void;
}

export function jsonPrinter(): Printer {
  const print = (line: object): void => void process.stdout.write(`${JSON.stringify(line)}\n`);
  const names = new Map<string, string>();
  return {
    event(event: ConversationEvent): void {
      if (event.type !== 'entry') return;
      const entry = unnested(event.entry);
      const parent = event.entry.type === 'nested' ? event.entry.parent : undefined;
      if (entry.type === 'reply' && entry.kept) {
        const text = textIn(entry.content);
        if (text && !parent) print({ type: 'text', text });
        for (const { id, name, input } of callsIn(entry.content)) {
          names.set(id, name);
          print({ type: 'tool_call', id, name, input, parent });
        }
      }
      for (const { label, problem } of parent ? [] : filesIn(entry))
        print({ type: 'attachment', label, problem });
      if (entry.type === 'context' && !parent) print({ type: 'context', message: entry.message });
      if (entry.type === 'result') {
        const { callId: id, isError, text } = entry;
        print({ type: 'tool_result', id, name: names.get(id), isError, text, parent });
      }
    },
    server: (name, problem) => print({ type: 'server', name, problem }),
    result({ status, conversation, text, costUsd, message, isFix, verdict }: Outcome): void {
      print({
        type: 'result',
        status,
        conversation,
        text,
        costUsd,
        message,
        ...(isFix && { verdict: verdictAsJson(verdict) }),
      });
    },
  };
}

/** Replies go to standard output, and everything else to standard error. */
export function textPrinter(): Printer {
  const titles = new Map<string, string>();
  let retry: Retry | undefined;
  const printEntry = (entry: Entry, indent = ''): void => {
    if (entry.type === 'nested') return printEntry(unnested(entry), '  ');
    for (const { label, problem } of indent ? [] : filesIn(entry))
      printLine(process.stderr, `· Attach ${label}${problem ? `: ${problem}` : ''}`);
    if (entry.type === 'reply' && entry.kept) {
      // A reply that was cut off goes on in the next, perhaps in mid-word.
      if (!indent)
        printLine(process.stdout, textIn(entry.content), entry.stopReason === 'max_tokens' ? '' : '\n');
      for (const { id, name } of callsIn(entry.content)) titles.set(id, name);
    }
    if (entry.type === 'call') titles.set(entry.callId, `${entry.title.verb} ${entry.title.subject}`);
    if (entry.type === 'tests') printLine(process.stderr, `· Test ${entry.title}: ${entry.view.outcome}`);
    if (entry.type === 'verdict') printLine(process.stderr, verdictAsText(entry.verdict));
    if (entry.type === 'unjudged') printLine(process.stderr, describeUnjudged(entry));
    if (entry.type === 'context') printLine(process.stderr, indent + entry.message);
    if (entry.type === 'result') {
      const outcome = entry.isError && !entry.view.logPath ? entry.text.split('\n')[0] : entry.view.outcome;
      printLine(process.stderr, `${indent}· ${titles.get(entry.callId)}: ${outcome}`);
    }
  };
  return {
    event(event: ConversationEvent): void {
      if (event.type === 'entry') printEntry(event.entry);
      if (event.type !== 'activity' || event.activity.retry === retry) return;
      retry = event.activity.retry;
      if (retry)
        printLine(
          process.stderr,
          `${retry.reason} Retrying in ${Math.max(Math.round((retry.at - Date.now()) / 1000), 1)} s.`,
        );
    },
    server: (name, problem) => printLine(process.stderr, `MCP server ${name}: ${problem.trim()}`),
    result({ message = '' }: Outcome): void {
      printLine(process.stderr, message);
    },
  };
}

/** What went to the model besides the prompt, or could not. */
function filesIn(entry: Entry): { label: string; problem?: string }[] {
  if (entry.type === 'note') return entry.instructions ? [entry.instructions] : (entry.skills?.broken ?? []);
  return ((entry.type === 'user' && entry.attachments) || []).map(({ label, problem }) => ({
    label,
    problem: problem && `Not sent. ${problem}`,
  }));
}

/** Control characters from a model or a file would be commands to the terminal. */
export function printLine(stream: NodeJS.WriteStream, text: string, end = '\n'): void {
  if (text) stream.write(text.replace(/[^\P{Cc}\n\t]/gu, '') + end);
}
