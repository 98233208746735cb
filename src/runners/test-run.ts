// A run of all the suites in a scope, and what can be read from it.
import { basename, relative } from 'node:path';
import { clip } from '../protocol/wording';
import { contains } from '../system/paths';
import {
  isNarrowed,
  type ErrorRecord,
  type Filter,
  type ReportRecord,
  type Subject,
  type TestError,
  type TestRecord,
} from './injected/contract';
import type { Suite } from './runner';
import { runSuite, type RunOptions, type SuiteRun } from './suite-run';

/** They travel in a command line or a variable, and Windows keeps both short. */
const MAX_NARROWED_FILES = 25;

export interface TestScope {
  suites: Suite[];
  filter: Filter;
}

export interface TestRun {
  scope: TestScope;
  /** Stop or a timeout leaves the later suites out. */
  parts: SuiteRun[];
}

export type TestFailure = (TestRecord | ErrorRecord) & { error: TestError };

export async function runScope(scope: TestScope, options: RunOptions): Promise<TestRun> {
  const parts: SuiteRun[] = [];
  const deadline = Date.now() + options.timeoutSeconds * 1000;
  for (const suite of scope.suites) {
    const filter = filterFor(suite, scope.filter);
    if (!filter) continue;
    const part = await runSuite(suite, filter, {
      ...options,
      timeoutSeconds: (deadline - Date.now()) / 1000,
    });
    parts.push(part);
    if (part.exit.interruption) break;
  }
  return { scope, parts };
}

/** Undefined when none of the suite is wanted. */
function filterFor({ cwd }: Suite, { paths, name, isForced }: Filter): Filter | undefined {
  if (paths.length === 0 || paths.some((path) => contains(path, cwd))) return { paths: [], name };
  const inside = paths.filter((path) => contains(cwd, path));
  return inside.length > 0 ? { paths: inside, name, isForced } : undefined;
}

export function testsOf({ parts }: TestRun): TestRecord[] {
  return parts.flatMap(({ records }) => records.filter((record) => record.type === 'test'));
}

export function failuresOf({ parts }: TestRun): TestFailure[] {
  return parts.flatMap(({ records }) => records.filter(isFailure));
}

export function passedIn(run: TestRun): TestRecord[] {
  return testsOf(run).filter(({ status }) => status === 'passed');
}

export function testIdsOf(run: TestRun): Set<string> {
  return new Set(testsOf(run).map(idOf));
}

/** Less those in `except`. */
export function failingIdsOf(run: TestRun, except?: ReadonlySet<string>): Set<string> {
  const ids = failuresOf(run).map(idOf);
  return new Set(ids.filter((id) => !except?.has(id)));
}

export function wasInterrupted({ parts }: TestRun): boolean {
  return parts.some(({ exit }) => exit.interruption);
}

export function hasFailures({ records }: SuiteRun): boolean {
  return records.some(isFailure);
}

function isFailure(record: ReportRecord): record is TestFailure {
  return 'error' in record && record.error !== undefined;
}

/** Whether each id that ran passed, every time that it ran. */
export function passesById(run: TestRun): Map<string, boolean> {
  const passes = new Map<string, boolean>();
  for (const test of testsOf(run))
    if (test.status !== 'skipped')
      passes.set(idOf(test), test.status === 'passed' && passes.get(idOf(test)) !== false);
  return passes;
}

export function describeSuite({ command, cwd, root }: Suite): string {
  return `${command} in ${relative(root, cwd) || basename(root)}`;
}

export function describeScope({ suites, filter }: TestScope): string {
  const paths = filter.paths.map((path) => relative(suites[0]?.root ?? '', path));
  const only = [...paths, ...(filter.name === undefined ? [] : [`"${filter.name}"`])];
  return (
    clip(suites.map(describeSuite).join(', '), 300) + (only.length > 0 ? `, only ${only.join(', ')}` : '')
  );
}

/** Its scripts may have changed. */
export function isSameSuite(a: Suite, b: Suite): boolean {
  return a.cwd === b.cwd && a.command === b.command;
}

export function hasSuite(suites: Suite[], suite: Suite): boolean {
  return suites.some((other) => isSameSuite(other, suite));
}

/** Every test of these suites. */
export function wholeOf(suites: Suite[]): TestScope {
  return { suites, filter: { paths: [] } };
}

export function isSameScope(a: TestScope, b: TestScope): boolean {
  const keyOf = ({ suites, filter }: TestScope): string =>
    JSON.stringify([suites, filter.paths, filter.name]);
  return keyOf(a) === keyOf(b);
}

/** The same scope, cut down to the files of `tests`. Undefined where that would save nothing. */
export function narrowedTo(tests: Pick<Subject, 'file'>[], run: TestRun): TestScope | undefined {
  const { suites, filter } = run.scope;
  const files = new Set(tests.map(({ file }) => file));
  const paths = [...files].filter((file) => file !== undefined);
  const canNarrow = suites.every(({ report, command }) => !report || command.includes('{file}'));
  const isWorthIt = paths.length <= MAX_NARROWED_FILES && testsOf(run).some(({ file }) => !files.has(file));
  return canNarrow && isWorthIt && paths.length === files.size && paths.length > 0
    ? { suites, filter: { ...filter, paths } }
    : undefined;
}

/** The file of a test, or its package where the runner names no file. */
export function homeOf({ file, folder }: Subject): string {
  return file ?? folder ?? '';
}

/** Ids can repeat, so compare them with their counts. */
export function idOf(subject: Subject): string {
  return `${subject.folder}\0${subject.file}\0${subject.name}`;
}

export const PROBLEM_LABELS = {
  stopped: 'Stopped',
  timeout: 'Timed out',
  noResults: 'No results',
  noReport: 'No report',
  endedEarly: 'Ended early',
  badExit: 'Command failed',
  only: 'Only some ran',
  noTests: 'No tests ran',
};

export interface RunProblem {
  kind: keyof typeof PROBLEM_LABELS;
  /** For the model. */
  text: string;
  /** Set where some tests have not run: why not. */
  cutShortBy?: string;
  /** The suite whose output tells more. */
  part?: SuiteRun;
  file?: string;
}

/** The gravest comes first. */
export function problemsOf(run: TestRun): RunProblem[] {
  const hasResults = run.parts.some(({ records }) => records.length > 0);
  const problems = run.parts
    .flatMap((part) => problemOf(part) ?? [])
    // In a monorepo, some package's test script only checks types or says that there are none.
    .filter(({ kind, part }) => !(kind === 'noResults' && part?.exit.code === 0 && hasResults));
  const order = Object.keys(PROBLEM_LABELS);
  if (problems.length > 0) return problems.sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind));
  if (run.parts.some(hasFailures) || passedIn(run).length > 0) return [];
  const advice = isNarrowed(run.scope.filter)
    ? " Check path and name (a subtest needs its parent's name alone), or run the whole project."
    : '';
  return [{ kind: 'noTests', text: `NO TESTS RAN, which is not a pass.${advice}`, part: run.parts[0] }];
}

export function isGreen(run: TestRun): boolean {
  return problemsOf(run).length === 0 && !run.parts.some(hasFailures);
}

function problemOf(part: SuiteRun): RunProblem | undefined {
  const { suite, filter, records, exit } = part;
  const amountOf = (type: ReportRecord['type']): number =>
    records.filter((record) => record.type === type).length;
  const problem = (kind: RunProblem['kind'], text: string): RunProblem => ({ kind, text, part });
  const incomplete = (kind: RunProblem['kind'], why: string): RunProblem => ({
    ...problem(kind, `INCOMPLETE: ${why}`),
    cutShortBy: why,
  });
  const exited = `\`${suite.command}\`${suite.cwd === suite.root ? '' : ` in ${suite.cwd}`} exited with ${exit.code}`;
  const quitter = records.find((record) => record.type === 'exit');
  const unread = records.find((record) => record.type === 'noReport');

  if (exit.interruption === 'stopped') return problem('stopped', 'Stopped by the user before it finished.');
  if (exit.interruption === 'timeout')
    return problem('timeout', 'TIMED OUT. Look for a hang, or run fewer tests.');
  if (records.length === 0) {
    const unnarrowed = isNarrowed(filter) ? ', and may not have been narrowed by path or name' : '';
    const text =
      exit.code === 0
        ? `${exited}. It gave no per-test results${unnarrowed}, so judge by its output:`
        : `FAILED: ${exited}, with no per-test results. Look for a build or set-up error:`;
    return problem('noResults', text);
  }
  if (unread) return problem('noReport', `NO REPORT: ${exited}. ${unread.reason}`);
  if (amountOf('start') > amountOf('end'))
    return incomplete('endedEarly', `${exited} before all the tests had run.`);
  if (quitter) {
    const why = `process.exit() was called while ${quitter.file} ran, so some of its tests may not have.`;
    return { ...incomplete('endedEarly', why), file: quitter.file };
  }
  if (hasFailures(part)) return undefined;
  // Several runners exit with an error when a filter matches nothing.
  const matchedNothing = isNarrowed(filter) && amountOf('test') === 0;
  const hint = isNarrowed(filter) ? ' A coverage threshold can fail on part of a suite.' : '';
  if (exit.code !== 0 && !matchedNothing)
    return problem('badExit', `FAILED: ${exited}, though no test failed.${hint}`);
  if (amountOf('only') > 0)
    return incomplete('only', '.only in a test file kept the other tests from running.');
  return undefined;
}
