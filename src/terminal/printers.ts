// What a headless run prints: text for people, or JSON lines for programs (docs/headless.md).
import { callsIn, textIn, unnested, type Ending, type Entry, type EntryOf } from '../protocol/entries';
import type { Retry } from '../protocol/events';
import type { ConversationEvent } from '../protocol/transcript';
import {
  describeExperiment,
  describeUnjudged,
  STATUS_LABELS,
  TEST_LIST_LABELS,
  type Remark,
  type TestListName,
  type Unjudged,
  type Verdict,
} from '../protocol/verdict';
import type { Diff, ResultView } from '../protocol/views';
import {
  isServerCall,
  isServerResult,
  outcomeOf,
  sourcesCitedIn,
  subjectOf,
  verbOf,
  type Source,
} from '../protocol/web';
import type { Archive, Stored } from '../system/log/archive';
import { exported, type ExportFormat } from '../system/log/export';
import { readLog } from '../system/log/log-file';
import type { Redactor } from '../system/redactor';

export interface Outcome extends Ending {
  conversation: string;
  /** The model's final answer. */
  text: string;
  /** Its citations of files or lines that do not exist. */
  notFound?: { citation: string; problem: string }[];
  costUsd: number | null;
  verdict?: Verdict;
  unjudged?: Unjudged;
}

export interface Printer {
  event: (event: ConversationEvent) => void;
  /** An MCP server that is not running when the turn starts. */
  server: (name: string, problem: string) => void;
  result: (outcome: Outcome) => void;
}

export function jsonPrinter(isVerdictOwed: boolean): Printer {
  const print = (line: object): void => void process.stdout.write(`${JSON.stringify(line)}\n`);
  const names = new Map<string, string>();
  return {
    event(event: ConversationEvent): void {
      if (event.type !== 'entry') return;
      const entry = unnested(event.entry);
      const parent = event.entry.type === 'nested' ? event.entry.parent : undefined;
      for (const block of entry.type === 'reply' ? entry.content : []) {
        if (isServerCall(block)) {
          names.set(block.id, block.name);
          print({ type: 'tool_call', id: block.id, name: block.name, input: block.input });
        }
        if (!isServerResult(block)) continue;
        const [id, { outcome: text, isError, sources }] = [block.tool_use_id, outcomeOf(block)];
        print({ type: 'tool_result', id, name: names.get(id), isError, text, sources });
      }
      if (entry.type === 'reply' && entry.kept) {
        const [text, sources] = [textIn(entry.content), sourcesCitedIn(entry.content)];
        if (text && !parent) print({ type: 'text', text, ...(sources.length > 0 && { sources }) });
        for (const { id, name, input } of callsIn(entry.content)) {
          names.set(id, name);
          print({ type: 'tool_call', id, name, input, parent });
        }
      }
      for (const { label, problem } of parent ? [] : filesIn(entry))
        print({ type: 'attachment', label, problem });
      if (entry.type === 'context' && !parent) print({ type: 'context', message: entry.message });
      if (entry.type === 'hook' || entry.type === 'setup')
        print({ type: entry.type, message: entry.message, isError: entry.isProblem ?? false });
      if (entry.type === 'result') {
        const { callId: id, isError, text } = entry;
        print({ type: 'tool_result', id, name: names.get(id), isError, text, parent });
      }
    },
    server: (name, problem) => print({ type: 'server', name, problem }),
    result({ status, conversation, text, notFound, costUsd, message, verdict, unjudged }: Outcome): void {
      const why = unjudged ? describeUnjudged(unjudged) : isVerdictOwed && 'The turn ended before its check.';
      const lack = why
        ? { status: 'unverified', summary: why, findings: [], notes: [], experiments: [] }
        : undefined;
      const judged = verdict ? verdictAsJson(verdict) : lack;
      print({ type: 'result', status, conversation, text, notFound, costUsd, message, verdict: judged });
    },
  };
}

/** Replies go to standard output, and everything else to standard error. */
export function textPrinter(): Printer {
  const titles = new Map<string, string>();
  let retry: Retry | undefined;
  let slowHook: string | undefined;
  let lastCause = '';
  /** Where no test explains a failed run, the end of its output does. A repeat differs only in its times. */
  const printCause = ({ tone, tests }: ResultView): void => {
    const cause = tone === 'bad' ? (tests?.output ?? '').split('\n').slice(-20).join('\n') : '';
    if (!cause || cause.replace(/\d+/g, '') === lastCause) return;
    lastCause = cause.replace(/\d+/g, '');
    printLine(process.stderr, cause.replace(/^/gm, '    '));
  };
  const printEntry = (entry: Entry, indent = ''): void => {
    if (entry.type === 'nested') return printEntry(unnested(entry), '  ');
    for (const { label, problem } of indent ? [] : filesIn(entry))
      printLine(process.stderr, `· Attach ${label}${problem ? `: ${problem}` : ''}`);
    if (entry.type === 'reply') printWebSteps(entry, titles);
    if (entry.type === 'reply' && entry.kept) {
      // A reply that was cut off goes on in the next, perhaps in mid-word.
      if (!indent)
        printLine(process.stdout, textIn(entry.content), entry.stopReason === 'max_tokens' ? '' : '\n');
      printSources(sourcesCitedIn(entry.content), '· Source ');
      for (const { id, name } of callsIn(entry.content)) titles.set(id, name);
    }
    if (entry.type === 'call') titles.set(entry.callId, `${entry.title.verb} ${entry.title.subject}`);
    if (entry.type === 'tests') printLine(process.stderr, `· Test ${entry.title}: ${entry.view.outcome}`);
    if (entry.type === 'verdict') printLine(process.stderr, verdictAsText(entry.verdict));
    if (entry.type === 'note') printLine(process.stderr, entry.objection?.message ?? '');
    if (entry.type === 'hook' || entry.type === 'setup') printLine(process.stderr, `· ${entry.message}`);
    if (entry.type === 'unjudged') printLine(process.stderr, describeUnjudged(entry));
    if (entry.type === 'context') printLine(process.stderr, indent + entry.message);
    if (entry.type === 'result') {
      const outcome = entry.isError && !entry.view.logPath ? entry.text.split('\n')[0] : entry.view.outcome;
      printLine(process.stderr, `${indent}· ${titles.get(entry.callId)}: ${outcome}`);
    }
    if (entry.type !== 'tests' && entry.type !== 'result') return;
    printCause(entry.view);
    const { remark, logPath, tests } = entry.view;
    if (remark && (logPath ?? tests)) printLine(process.stderr, `${indent}    ${remark}`);
  };
  return {
    event(event: ConversationEvent): void {
      if (event.type === 'entry') printEntry(event.entry);
      if (event.type === 'activity' && event.activity.hook !== slowHook && (slowHook = event.activity.hook))
        printLine(process.stderr, `· Waiting for the hook ${slowHook}`);
      if (event.type !== 'activity' || event.activity.retry === retry) return;
      retry = event.activity.retry;
      if (retry)
        printLine(
          process.stderr,
          `${retry.reason} Retrying in ${Math.max(Math.round((retry.at - Date.now()) / 1000), 1)} s.`,
        );
    },
    server: (name, problem) => printLine(process.stderr, `MCP server ${name}: ${problem.trim()}`),
    result({ message = '', notFound = [] }: Outcome): void {
      for (const { citation, problem } of notFound)
        printLine(process.stderr, `· Citation ${citation}: not found. ${problem}`);
      printLine(process.stderr, message);
    },
  };
}

/** A call that a kept reply leaves open has not run yet, and is printed with its result. */
function printWebSteps({ content, kept }: EntryOf<'reply'>, titles: Map<string, string>): void {
  const results = content.filter(isServerResult);
  const calls = content.filter(isServerCall);
  for (const call of calls) titles.set(call.id, `${verbOf(call.name)} ${subjectOf(call)}`.trim());
  for (const result of results) {
    const { outcome, sources } = outcomeOf(result);
    printLine(process.stderr, `· ${titles.get(result.tool_use_id)}: ${outcome}`);
    printSources(sources, '    ');
  }
  for (const { id } of kept ? [] : calls)
    if (!results.some((result) => result.tool_use_id === id))
      printLine(process.stderr, `· ${titles.get(id)}: No result`);
}

function printSources(sources: Source[], start: string): void {
  for (const { url, title } of sources)
    printLine(process.stderr, `${start}${url}${title === url ? '' : `  ${title}`}`);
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

const MAX_NAMES = 10;
const LISTS = Object.keys(TEST_LIST_LABELS) as TestListName[];

function verdictAsText({
  status,
  summary,
  tests,
  files,
  findings,
  caveats,
  notes = [],
  experiments = [],
}: Verdict): string {
  const line = (label: string, names: string[], total: number): string[] => {
    const rest = total > MAX_NAMES ? `; and ${total - MAX_NAMES} more` : '';
    return total > 0 ? [`${label}: ${names.slice(0, MAX_NAMES).join('; ')}${rest}`] : [];
  };
  return [
    `\n${STATUS_LABELS[status]}: ${summary}`,
    ...experiments.map(describeExperiment),
    ...LISTS.flatMap((list) =>
      line(
        TEST_LIST_LABELS[list],
        tests[list].first.map(({ name }) => name),
        tests[list].total,
      ),
    ),
    ...line(
      'Files',
      files.first.map(({ name, change }) => `${name} (${change})`),
      files.total,
    ),
    ...findings.flatMap(({ message, location, diff, test, detail, reply }) => [
      `! ${message}`,
      ...[test, detail, reply && `The model says: ${reply}`]
        .flatMap((text) => text?.match(/.+/g) ?? [])
        .map((text) => `  ${text}`),
      ...(location ? [`  at ${location.path}${location.line ? `:${location.line}` : ''}`] : []),
      ...changedLines(diff).map((text) => `  ${text}`),
    ]),
    ...notes.map(({ message }) => `Note: ${message}`),
    ...caveats,
  ].join('\n  ');
}

function verdictAsJson(verdict: Verdict): object {
  const {
    status,
    summary,
    scope,
    tests,
    files,
    findings,
    caveats,
    notes = [],
    experiments,
    variants,
  } = verdict;
  const remarkAsJson = ({ message, location, diff }: Remark): object => ({
    message,
    ...location,
    diff: diff && changedLines(diff).join('\n'),
  });
  return {
    status,
    summary,
    scope,
    findings: findings.map(({ kind, isEarlier, test, detail, reply, ...remark }) => ({
      kind,
      ...remarkAsJson(remark),
      earlier: isEarlier,
      test,
      detail,
      reply,
    })),
    notes: notes.map(remarkAsJson),
    experiments,
    variants: variants?.files.map(({ path, content }) => ({ path, content })),
    ...Object.fromEntries(
      LISTS.map((list) => [list, tests[list].first.map(({ name, location }) => ({ name, ...location }))]),
    ),
    files: files.first.map(({ path, change }) => ({ path, change })),
    totals: { ...Object.fromEntries(LISTS.map((list) => [list, tests[list].total])), files: files.total },
    caveats,
  };
}

function changedLines(diff: Diff | undefined): string[] {
  return (diff?.hunks.flat() ?? []).flatMap(({ kind, text }) =>
    kind === 'same' ? [] : `${kind === 'added' ? '+' : '-'} ${text}`,
  );
}

/** Without an id, the latest. */
export function findStored(archive: Archive, id: string | undefined): Stored {
  const stored = archive.list().find((other) => id === undefined || other.id === id);
  if (stored) return stored;
  const which = id === undefined ? 'to continue' : `${JSON.stringify(id)}. See greenlight --list`;
  throw new Error(`This folder has no conversation ${which}.`);
}

export async function printList(archive: Archive, asJson: boolean, redactor: Redactor): Promise<void> {
  const lines = (await archive.listWithTitles()).map(({ id, updatedAt, title: stored }) => {
    const [updated, title] = [new Date(updatedAt).toISOString(), redactor.redact(stored)];
    return asJson
      ? JSON.stringify({ type: 'conversation', id, updated, title })
      : `${id}  ${updated}  ${title}`;
  });
  printLine(process.stdout, lines.join('\n'));
}

export function printExport({ id, folder }: Stored, format: ExportFormat, redactor: Redactor): void {
  const text = exported(format, id, readLog(folder).entries, redactor);
  if (format === 'jsonl') process.stdout.write(text);
  else printLine(process.stdout, text, '');
}
