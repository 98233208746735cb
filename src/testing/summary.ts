// A test run in few words: totals and failures for the model, and a card for the panel.
import { basename, relative } from 'node:path';
import type { ResultView, Tally } from '../protocol/views';
import { describeTally } from '../protocol/wording';
import type { Redactor } from '../system/redactor';
import { DOUBT_LABELS, doubtsAbout, isGreen } from './doubts';
import { describeFailure, groupFailures } from './failures';
import { isNarrowed, type ReportRecord } from './injected/contract';
import { failuresOf, hasFailures, idOf, type Failure, type TestRun } from './test-run';

const MAX_FAILURE_BYTES = 9_000;
const MAX_EXCERPTS = 3;
const MAX_CARD_FAILURES = 100;
const MAX_LISTED_PACKAGES = 20;

export interface Summary {
  text: string;
  isError: boolean;
  view: ResultView;
}

export function emptyTally(): Tally {
  return { errors: 0, failed: 0, cancelled: 0, passed: 0, skipped: 0 };
}

export function addToTally(tally: Tally, record: ReportRecord): Tally {
  if (record.type === 'test') tally[record.status]++;
  if (record.type === 'error') tally.errors++;
  return tally;
}

export function tallyOf({ parts }: TestRun): Tally {
  return parts.flatMap(({ records }) => records).reduce(addToTally, emptyTally());
}

export function outcomeOf(run: TestRun): string {
  const [doubt] = doubtsAbout(run);
  return doubt ? DOUBT_LABELS[doubt.kind] : describeTally(tallyOf(run));
}

/** `news` are lines for below the totals. `hidden` holds the ids of failures that the reader should leave alone. */
export function summarize(
  run: TestRun,
  redactor: Redactor,
  news: string[] = [],
  hidden?: ReadonlySet<string>,
): Summary {
  const { scope, parts } = run;
  const roots = scope.suites.map(({ root }) => root);
  const tally = tallyOf(run);
  const totals = describeTally(tally);
  const doubts = doubtsAbout(run);
  const [doubt] = doubts;
  const failures = causesFirst(failuresOf(run).filter((failure) => !hidden?.has(idOf(failure)))).map(
    (failure) => describeFailure(failure, roots, redactor),
  );
  const failedParts = parts.filter((part) => part.exit.code !== 0 || hasFailures(part));
  const isPass = isGreen(run);

  const heading = doubt
    ? [doubt.text, totals && `Results: ${totals}.`].filter(Boolean).join(' ')
    : `${isPass ? 'PASSED' : 'FAILED'}: ${totals}.`;
  const excerpts = doubts
    .slice(0, MAX_EXCERPTS)
    .map(({ text, part }, index) => `${index > 0 ? `${text}\n` : ''}${part?.excerpt || '[No output.]'}`);
  const logs = failedParts.slice(0, MAX_LISTED_PACKAGES).map(({ logPath }) => logPath);
  const paragraphs = [
    [heading, ...(isPass ? [] : byPackage(run)), ...news].join('\n'),
    ...fitting(groupFailures(failures), doubt ? MAX_FAILURE_BYTES / 2 : MAX_FAILURE_BYTES),
    ...excerpts,
    ...(failures.length > 0 ? [`Full log: ${logs.join(', ')}`] : []),
  ];
  const isBad = failedParts.length > 0 && doubt?.kind !== 'stopped';
  return {
    text: paragraphs.join('\n\n'),
    isError: parts.some(({ exit }) => exit.interruption),
    view: {
      outcome: outcomeOf(run),
      tone: isPass ? 'good' : isBad ? 'bad' : undefined,
      tests: {
        tally,
        failures: failures
          .slice(0, MAX_CARD_FAILURES)
          .map(({ name, message, location }) => ({ name, message, location })),
        output: doubt?.part?.excerpt,
        logPath: (failedParts[0] ?? parts[0])?.logPath,
        folder: scope.suites.length === 1 ? scope.suites[0]?.cwd : undefined,
        isNarrowed: isNarrowed(scope.filter),
      },
    },
  };
}

/** One broken hook can cancel hundreds of tests, which all say the same. */
function causesFirst(failures: Failure[]): Failure[] {
  const ofKind = (kind: string): Failure[] =>
    failures.filter((failure) => (failure.type === 'test' ? failure.status : failure.type) === kind);
  return [...ofKind('error'), ...ofKind('failed'), ...ofKind('cancelled').slice(0, 1)];
}

function fitting(groups: { text: string; size: number }[], maxBytes: number): string[] {
  let bytes = 0;
  const shown = groups.filter(
    ({ text }, index) => (bytes += Buffer.byteLength(text)) <= maxBytes || index === 0,
  );
  const hidden = groups.slice(shown.length).reduce((sum, { size }) => sum + size, 0);
  return [...shown.map(({ text }) => text), ...(hidden > 0 ? [`[${hidden} more are in the full log.]`] : [])];
}

/** The totals of each package that fails, where there are several packages. */
function byPackage({ parts }: TestRun): string[] {
  const tallies = new Map<string, Tally>();
  for (const { suite, records } of parts) {
    for (const record of records) {
      if (!('name' in record)) continue;
      const name = relative(suite.root, record.folder ?? suite.cwd) || basename(suite.root);
      tallies.set(name, addToTally(tallies.get(name) ?? emptyTally(), record));
    }
  }
  return [...(tallies.size > 1 ? tallies : [])]
    .filter(([, { errors, failed }]) => errors + failed > 0)
    .slice(0, MAX_LISTED_PACKAGES)
    .map(([name, tally]) => `In ${name}: ${describeTally(tally)}.`);
}
