// A run of all the suites in a scope, and what can be read from it.
import { contains } from '../system/paths';
import type { ErrorRecord, Filter, Subject, TestError, TestRecord } from './injected/contract';
import type { Suite } from './runners/runner';
import { runSuite, type RunOptions, type SuiteRun } from './suite-run';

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
  return parts.flatMap(({ records }) =>
    records.filter((record): record is Failure => 'error' in record && record.error !== undefined),
  );
}

/** The file of a test, or its package where the runner names no file. */
export function homeOf({ file, folder }: Subject): string {
  return file ?? folder ?? '';
}

/** Ids can repeat, so compare them with their counts. */
export function idOf(subject: Subject): string {
  return `${subject.folder}\0${subject.file}\0${subject.name}`;
}
