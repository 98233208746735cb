// What a headless run prints: text for people, or JSON lines for programs (docs/headless.md).
import { callsIn, textIn, type Ending, type Entry } from '../protocol/entries';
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
  result: (outcome: Outcome) => void;
}

export function jsonPrinter(): Printer {
  const print = (line: object): void => void process.stdout.write(`${JSON.stringify(line)}\n`);
  const names = new Map<string, string>();
  return {
    event(event: ConversationEvent): void {
      if (event.type !== 'entry') return;
      const { entry } = event;
      if (entry.type === 'reply' && entry.kept) {
        const text = textIn(entry.content);
        if (text) print({ type: 'text', text });
        for (const { id, name, input } of callsIn(entry.content)) {
          names.set(id, name);
          print({ type: 'tool_call', id, name, input });
        }
      }
      if (entry.type === 'context') print({ type: 'context', message: entry.message });
      if (entry.type === 'result') {
        const { callId: id, isError, text } = entry;
        print({ type: 'tool_result', id, name: names.get(id), isError, text });
      }
    },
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
  const printEntry = (entry: Entry): void => {
    if (entry.type === 'reply' && entry.kept) {
      // A reply that was cut off goes on in the next, perhaps in mid-word.
      printLine(process.stdout, textIn(entry.content), entry.stopReason === 'max_tokens' ? '' : '\n');
      for (const { id, name } of callsIn(entry.content)) titles.set(id, name);
    }
    if (entry.type === 'call') titles.set(entry.callId, `${entry.title.verb} ${entry.title.subject}`);
    if (entry.type === 'tests') printLine(process.stderr, `· Test ${entry.title}: ${entry.view.outcome}`);
    if (entry.type === 'verdict') printLine(process.stderr, verdictAsText(entry.verdict));
    if (entry.type === 'unjudged') printLine(process.stderr, describeUnjudged(entry));
    if (entry.type === 'context') printLine(process.stderr, entry.message);
    if (entry.type === 'result') {
      const outcome = entry.isError && !entry.view.logPath ? entry.text.split('\n')[0] : entry.view.outcome;
      printLine(process.stderr, `· ${titles.get(entry.callId)}: ${outcome}`);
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
    result({ message = '' }: Outcome): void {
      printLine(process.stderr, message);
    },
  };
}

/** Control characters from a model or a file would be commands to the terminal. */
export function printLine(stream: NodeJS.WriteStream, text: string, end = '\n'): void {
  if (text) stream.write(text.replace(/[^\P{Cc}\n\t]/gu, '') + end);
}
