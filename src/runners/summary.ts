// A test run in few words: totals and failures for the model, and a card for the panel.
import { basename, isAbsolute, relative } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { FailedTest, Location, ResultView, Tally } from '../protocol/views';
import { clip, clipMiddle, count, describeTally } from '../protocol/wording';
import { contains } from '../system/paths';
import { remarkOnSandbox } from '../system/process';
import type { Redactor } from '../system/redactor';
import { groupBy } from '../system/util';
import { isNarrowed, type ReportRecord } from './injected/contract';
import type { SuiteRun } from './suite-run';
import {
  describeScope,
  failuresOf,
  hasFailures,
  idOf,
  isGreen,
  passesById,
  PROBLEM_LABELS,
  problemsOf,
  testsOf,
  wasInterrupted,
  wholeOf,
  type TestFailure,
  type TestRun,
} from './test-run';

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
  const [problem] = problemsOf(run);
  if (problem?.kind !== 'noResults')
    return problem ? PROBLEM_LABELS[problem.kind] : describeTally(tallyOf(run));
  const code = problem.part?.exit.code;
  return code === 0 ? 'Command passed' : `Exited with ${code}`;
}

/** `news` are lines for below the totals. `hidden` holds the ids of failures that the reader should leave alone. */
export function summarizeRun(
  run: TestRun,
  redactor: Redactor,
  news: string[] = [],
  hidden?: ReadonlySet<string>,
): Summary {
  const { scope, parts } = run;
  const roots = scope.suites.map(({ root }) => root);
  const tally = tallyOf(run);
  const totals = describeTally(tally);
  const problems = problemsOf(run);
  const [problem] = problems;
  const failures = causesFirst(failuresOf(run).filter((failure) => !hidden?.has(idOf(failure)))).map(
    (failure) => describeFailure(failure, roots, redactor),
  );
  const failedParts = parts.filter((part) => part.exit.code !== 0 || hasFailures(part));
  const isPass = isGreen(run);

  const heading = problem
    ? [problem.text, totals && `Results: ${totals}.`].filter(Boolean).join(' ')
    : `${isPass ? 'PASSED' : 'FAILED'}: ${totals}.`;
  const excerpts = problems
    .slice(0, MAX_EXCERPTS)
    .map(({ text, part }, index) => `${index > 0 ? `${text}\n` : ''}${part?.excerpt || '[No output.]'}`);
  const logs = failedParts.slice(0, MAX_LISTED_PACKAGES).map(({ logPath }) => logPath);
  const remarksOn = (part: SuiteRun): (string | undefined)[] => [
    part.missing,
    remarkOnSandbox(part.exit, failedParts.includes(part)),
    part.heldBack,
  ];
  const remarks = [...new Set(parts.flatMap(remarksOn))].filter(Boolean);
  const paragraphs = [
    [
      heading,
      ...(isPass ? [] : byPackage(run)),
      ...news,
      ...aboutPaths(run),
      ...aboutSnapshots(run),
      ...remarks,
    ].join('\n'),
    ...fitting(groupFailures(failures), problem ? MAX_FAILURE_BYTES / 2 : MAX_FAILURE_BYTES),
    ...(problem && heading.includes(`\`${problem.part?.suite.command}\``) ? [] : [commandsOf(run)]),
    ...excerpts,
    ...(failures.length > 0 ? [`Full log: ${logs.join(', ')}`] : []),
  ];
  const isBad = failedParts.length > 0 && problem?.kind !== 'stopped';
  return {
    text: paragraphs.join('\n\n'),
    isError: wasInterrupted(run),
    view: {
      outcome: outcomeOf(run),
      remark: remarks.join(' ') || undefined,
      tone: isPass ? 'good' : isBad ? 'bad' : undefined,
      tests: {
        tally,
        failures: failures
          .slice(0, MAX_CARD_FAILURES)
          .map(({ name, message, location }) => ({ name, message, location })),
        output: problem?.part?.excerpt,
        logPath: (failedParts[0] ?? parts[0])?.logPath,
        folder: scope.suites.length === 1 ? scope.suites[0]?.cwd : undefined,
        isNarrowed: isNarrowed(scope.filter),
      },
    },
  };
}

function commandsOf({ scope, parts }: TestRun): string {
  return `Ran ${describeScope(wholeOf(parts[0] ? parts.map(({ suite }) => suite) : scope.suites))}.`;
}

function aboutPaths({ parts }: TestRun): string[] {
  return parts.some(({ records }) => records.some(({ type }) => type === 'unnarrowed'))
    ? [
        'The run was NOT narrowed to that path. These are the results of the whole command, which may not run that file at all.',
      ]
    : [];
}

function aboutSnapshots({ parts }: TestRun): string[] {
  const records = parts.flatMap((part) => part.records);
  const amount = records.reduce((sum, record) => sum + (record.type === 'snapshots' ? record.amount : 0), 0);
  return amount > 0
    ? [`Wrote ${count(amount, 'new snapshot')} from what the code does now. Read and check that.`]
    : [];
}

/** One broken hook can cancel hundreds of tests, which all say the same. */
function causesFirst(failures: TestFailure[]): TestFailure[] {
  const ofKind = (kind: string): TestFailure[] =>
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

const MAX_MESSAGE_CHARS = 1_200;
/** A compiler lists many errors in one message. */
const MAX_BUILD_ERROR_CHARS = 3_000;
const MAX_OUTPUT_CHARS = 500;
const MAX_FRAMES = 3;
const MAX_NAMES_IN_GROUP = 5;
/** With more kinds of failure than this, those that differ only in their values are grouped too. */
const MAX_EXACT_GROUPS = 15;
const FAILED_CHECK = /\b(FAIL(ED|URE)?|Failure|[Ff]ailed|ERROR|error:|not ok)(?!\w)/;
const INSTALLED = /[\\/](node_modules|site-packages|vendor)[\\/]/;

interface Described extends FailedTest {
  output: string;
  /** The project's own frames, innermost first, with `location` among them. */
  frames: Location[];
}

function describeFailure(failure: TestFailure, roots: string[], redactor: Redactor): Described {
  const { file, line, error } = failure;
  const clean = (text: string): string =>
    redactor.redact(stripVTControlCharacters(text)).replace(/\s*\n/g, '\n').trim();
  const frames = error.frames.filter(
    ({ path }) => isAbsolute(path) && !INSTALLED.test(path) && roots.some((root) => contains(root, path)),
  );
  const location =
    frames.find(({ path }) => path === file) ?? (file === undefined ? frames.at(-1) : { path: file, line });
  return {
    name: clip(clean(failure.name), 300),
    message: clipAroundFailures(
      clean(error.message),
      failure.type === 'error' ? MAX_BUILD_ERROR_CHARS : MAX_MESSAGE_CHARS,
    ),
    output: clipAroundFailures(clean(error.output ?? ''), MAX_OUTPUT_CHARS),
    location,
    frames: [...new Set([...frames.slice(0, MAX_FRAMES), ...(location ? [location] : [])])],
  };
}

/** A test that is a program of its own can print hundreds of checks, and the one that failed may be any of them. */
function clipAroundFailures(output: string, maxChars: number): string {
  const ends = clipMiddle(output, maxChars);
  const lost = output.split('\n').filter((line) => FAILED_CHECK.test(line) && !ends.includes(line));
  if (!lost[0]) return ends;
  return `${clip(lost.join('\n'), MAX_OUTPUT_CHARS)}\n[That is from the middle of:]\n${ends}`;
}

/** One paragraph for each kind of failure. */
function groupFailures(failures: Described[]): { text: string; size: number }[] {
  const groupedBy = (likeness: (message: string) => string): Described[][] => {
    const keyOf = ({ message, frames, location }: Described): string => {
      const thrownAt = frames.find(({ path }) => path !== location?.path);
      return `${likeness(message)}\0${thrownAt && placeOf(thrownAt)}`;
    };
    return [...groupBy(failures, keyOf).values()];
  };
  const exact = groupedBy((message) => message);
  const groups =
    exact.length > MAX_EXACT_GROUPS ? groupedBy((message) => message.replace(/\d+|'.*?'|".*?"/g, '')) : exact;
  return groups.map((group) => ({ text: describeGroup(group), size: group.length }));
}

function describeGroup([first, ...others]: Described[]): string {
  if (!first) return '';
  const { name, message, output, frames, location } = first;
  const places = new Set(frames.map((frame) => `at ${placeOf(frame)}`));
  const named = others.slice(0, MAX_NAMES_IN_GROUP - 1).map((other) => {
    const isNearby = other.location?.path === location?.path;
    const place =
      other.location && (isNearby ? `line ${other.location.line ?? '?'}` : placeOf(other.location));
    return `✗ ${other.name} (${other.message === message ? 'the same' : 'alike'}${place ? `, ${place}` : ''})`;
  });
  const rest = others.length - named.length;
  return [
    `✗ ${name}`,
    message,
    ...places,
    output && `It printed:\n${output}`,
    ...named,
    rest > 0 && `✗ and ${rest} more alike`,
  ]
    .filter(Boolean)
    .join('\n');
}

function placeOf({ path, line }: Location): string {
  return line ? `${path}:${line}` : path;
}

const MAX_NAMES = 5;

/** How each test did when it last ran, to tell the model what is new. */
export class LastResults {
  private readonly results = new Map<string, { passed: boolean; files: string }>();
  private readonly exitCodes = new Map<string, SuiteRun['exit']['code']>();

  /** Takes a run in, and gives a line for each kind of news. `files` stands for the files that it ran on. */
  update(run: TestRun, files: string, redactor: Redactor): string[] {
    const news = {
      'Newly fixed': [] as string[],
      'Newly broken': [] as string[],
      'Flaky, since no file changed': [] as string[],
    };
    const names = new Map(testsOf(run).map((test) => [idOf(test), test.name]));
    for (const [id, passed] of passesById(run)) {
      const last = this.results.get(id);
      this.results.set(id, { passed, files });
      if (last?.passed !== !passed) continue;
      const kind =
        last.files === files ? 'Flaky, since no file changed' : passed ? 'Newly fixed' : 'Newly broken';
      news[kind].push(clip(redactor.redact(names.get(id) ?? ''), 80));
    }
    const aboutTests = Object.entries(news).flatMap(([kind, list]) => {
      const rest = list.length > MAX_NAMES ? `; and ${list.length - MAX_NAMES} more` : '';
      // After a pass, the names would tell nothing.
      return list.length > 0
        ? [`${kind}: ${isGreen(run) ? list.length : list.slice(0, MAX_NAMES).join('; ') + rest}.`]
        : [];
    });
    return [...aboutTests, ...run.parts.flatMap((part) => this.aboutCommand(part))];
  }

  /** With no per-test results, the exit code is all the news there is. */
  private aboutCommand({ suite, filter, exit, records }: SuiteRun): string[] {
    const key = JSON.stringify([suite.cwd, suite.command, filter]);
    const last = this.exitCodes.get(key);
    this.exitCodes.set(key, exit.code);
    return records.length === 0 && exit.code === 0 && last
      ? [`The command now passes: it exited with ${last} before.`]
      : [];
  }
}
