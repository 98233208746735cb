// A run of all the suites in a scope, and what can be read from it.
import { basename, relative } from 'node:path';
import { clip } from '../protocol/wording';
import { contains } from '../system/paths';
import type { ErrorRecord, Filter, ReportRecord, Subject, TestError, TestRecord } from './injected/contract';
import type { Suite } from './runners/runner';
import { runSuite, type RunOptions, type SuiteRun } from './suite-run';

/** They travel in a command line or a variable, and Windows keeps both short. */
const MAX_NARROWED_FILES = 25;

export interface Scope {
  suites: Suite[];
  filter: Filter;
}

export interface TestRun {
  scope: Scope;
  /** Stop or a timeout leaves the later suites out. */
  parts: SuiteRun[];
}

export type Failure = (TestRecord | ErrorRecord) & { error: TestError };

export async function runScope(scope: Scope, options: RunOptions): Promise<TestRun> {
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
function filterFor({ cwd }: Suite, { paths, name }: Filter): Filter | undefined {
  if (paths.length === 0 || paths.some((path) => contains(path, cwd))) return { paths: [], name };
  const inside = paths.filter((path) => contains(cwd, path));
  return inside.length > 0 ? { paths: inside, name } : undefined;
}

export function testsOf({ parts }: TestRun): TestRecord[] {
  return parts.flatMap(({ records }) => records.filter((record) => record.type === 'test'));
}

export function failuresOf({ parts }: TestRun): Failure[] {
  return parts.flatMap(({ records }) => records.filter(isFailure));
}

export function hasFailures({ records }: SuiteRun): boolean {
  return records.some(isFailure);
}

function isFailure(record: ReportRecord): record is Failure {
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

export function describeScope({ suites, filter }: Scope): string {
  const paths = filter.paths.map((path) => relative(suites[0]?.root ?? '', path));
  const only = [...paths, ...(filter.name === undefined ? [] : [`"${filter.name}"`])];
  return (
    clip(suites.map(describeSuite).join(', '), 300) + (only.length > 0 ? `, only ${only.join(', ')}` : '')
  );
}

export function isSameScope(a: Scope, b: Scope): boolean {
  const keyOf = ({ suites, filter }: Scope): string => JSON.stringify([suites, filter.paths, filter.name]);
  return keyOf(a) === keyOf(b);
}

/** The same scope, cut down to the files of `tests`. Undefined where that would save nothing. */
export function narrowedTo(tests: Subject[], run: TestRun): Scope | undefined {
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
