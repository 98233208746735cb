// The runs that a verdict compares with: of the baseline, and of the files as the work in hand found them.
import { messageOf } from '../protocol/wording';
import { isNarrowed, type ReportRecord } from '../runners/injected/contract';
import type { SuiteRun } from '../runners/suite-run';
import {
  failingIdsOf,
  failuresOf,
  hasSuite,
  homeOf,
  idOf,
  isSameSuite,
  narrowedTo,
  testIdsOf,
  testsOf,
  type TestRun,
  type TestScope,
} from '../runners/test-run';
import { NotPermitted } from '../system/util';
import type { Baseline } from './baseline';
import { compareRuns } from './compare-runs';
import type { Evidence } from './evidence';
import type { RecordedRun, TestRuns } from './test-runs';

/** Of the tasks that have open changes, the last few are compared with too. */
const MAX_LATER_TASKS = 5;

/** Gives undefined, and adds a finding, where no run can be made. */
type RunInCopy = (scope: TestScope, time: number) => Promise<RecordedRun | undefined>;

/** Sets `baseline` and `start`. Outside a fix, it also tells old failures from new ones, and reruns the new. */
export async function addEarlierRuns(
  evidence: Evidence & { run: RecordedRun },
  { scope, task, start }: { scope: TestScope; task: string; start?: RecordedRun },
  baseline: Baseline,
  runs: TestRuns,
  signal: AbortSignal,
): Promise<void> {
  const { run } = evidence;
  const runInCopy: RunInCopy = async (part, time) => {
    try {
      const title = time === 0 ? 'baseline, in a copy' : 'before this turn, in a copy';
      const inCopy = await runs.runInCopy(part, baseline.replacements(time), signal, title);
      // Without this, a test that fails in any copy would count as fixed.
      const { fixed } = compareRuns(inCopy, run, evidence);
      if (fixed.length === 0) return inCopy;
      const plain = await runs.runInPlainCopy(narrowedTo(fixed, { ...run, scope: part }) ?? part, signal);
      return { ...inCopy, ...withoutFaultsOfCopy(inCopy, plain, run) };
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof NotPermitted) throw error;
      const message = `The tests could not be run without the changes: ${messageOf(error)}`;
      return void evidence.findings.push({ kind: 'unchecked', message });
    }
  };
  const key = baseline.keyAt(0);
  const isStartWhole =
    start &&
    !isNarrowed(start.scope.filter) &&
    scope.suites.every((suite) => hasSuite(start.scope.suites, suite));
  const atHand = isStartWhole ? [start, run] : [run];
  const isFromOtherTask =
    !atHand.some((each) => each.key === key) && (runs.stored(key).at(-1)?.task ?? task) !== task;
  evidence.baseline =
    atHand.find((each) => each.key === key) ??
    (await runAt(0, baseline, scope, runs, runInCopy)) ??
    atHand[0] ??
    run;
  // Some projects run in no copy. The start of the work in hand then tells more than nothing.
  if (isStartWhole && testsOf(evidence.baseline).length === 0 && testsOf(start).length > 0)
    evidence.baseline = start;
  const { vanished, newlySkipped } = compareRuns(evidence.baseline, run, evidence);
  // A run from another day may have had a service or a variable that is gone now.
  if (vanished.length + newlySkipped.length > 0 && isFromOtherTask) {
    const inCopy = await runInCopy(scope, 0);
    if (inCopy) evidence.baseline = renewedBy(inCopy, evidence.baseline, run);
  }
  if (isStartWhole) evidence.start = start;
  if (evidence.isFix || failuresOf(run).length === 0) return;

  const time = baseline.taskStarts.get(task);
  if (!isStartWhole && time !== undefined && baseline.keyAt(time) !== key)
    evidence.start = await runAt(time, baseline, scope, runs, runInCopy);
  const before = evidence.start ?? evidence.baseline;
  // A run of some tests tells which failures the work was aimed at.
  evidence.leftAlone = failingIdsOf(before, start && !isStartWhole ? failingIdsOf(start) : undefined);
  const known = testIdsOf(before);
  const suspects = compareRuns(before, run, evidence).newlyBroken.filter((test) => known.has(idOf(test)));
  evidence.run = await runs.withoutFlaky(run, suspects, signal);
  evidence.flaky = new Set([...evidence.flaky, ...evidence.run.flaky]);
}

/** The stored runs from the starts of tasks after the `first` run. One on a `weakened` version of a file owes nothing. */
export function runsOfLaterTasks(
  scope: TestScope,
  first: TestRun,
  baseline: Baseline,
  weakened: ReadonlySet<string | undefined>,
  runs: TestRuns,
): TestRun[] {
  const wasSoundAt = (time: number): boolean =>
    !baseline.changes.some(({ path }) => weakened.has(baseline.versionAt(path, time)?.hash ?? path));
  return [...baseline.taskStarts.values()]
    .slice(1)
    .slice(-MAX_LATER_TASKS)
    .filter(wasSoundAt)
    .map((time) => storedParts(scope, baseline.keyAt(time), runs))
    .flatMap((parts) => (parts.length > 0 ? withoutSkipped({ scope, parts }, first) : []));
}

/** Suite by suite: a stored run, if it ran on the very files of that time, and else one in a copy. */
async function runAt(
  time: number,
  baseline: Baseline,
  scope: TestScope,
  runs: TestRuns,
  runInCopy: RunInCopy,
): Promise<TestRun | undefined> {
  const key = baseline.keyAt(time);
  const parts = storedParts(scope, key, runs);
  const suites = scope.suites.filter((suite) => !parts.some((part) => isSameSuite(part.suite, suite)));
  if (suites.length === 0) return { scope, parts };
  const inCopy = await runInCopy({ ...scope, suites }, time);
  if (inCopy && testsOf(inCopy).length > 0) await runs.store(inCopy, key);
  return inCopy && { scope, parts: [...parts, ...inCopy.parts] };
}

/** For each suite of `scope`, its newest whole run on the files with that key. */
function storedParts({ suites }: TestScope, key: string, runs: TestRuns): SuiteRun[] {
  const whole = runs
    .stored(key)
    .reverse()
    .flatMap(({ parts }) => parts)
    .filter(({ filter, exit }) => !isNarrowed(filter) && !exit.interruption);
  return suites.flatMap((suite) => whole.find((part) => isSameSuite(part.suite, suite)) ?? []);
}

/**
 * A `stored` run of the baseline, as it would go today. A copy can skip or lose tests just by being a copy, so its run
 * counts only for the files in which the same tests ran as in the workspace's own `run`.
 */
function renewedBy(inCopy: TestRun, stored: TestRun, run: TestRun): TestRun {
  const [there, here] = [ranById(inCopy), ranById(run)];
  const unlike = [...testsOf(stored), ...testsOf(inCopy), ...failuresOf(inCopy)].filter(
    (test) => there.get(idOf(test)) !== here.get(idOf(test)),
  );
  const doubted = new Set(unlike.map(homeOf));
  const isRenewed = (record: ReportRecord): boolean => record.type === 'test' && !doubted.has(homeOf(record));
  const parts = stored.parts.map((part) => {
    const { records = [] } = inCopy.parts.find(({ suite }) => isSameSuite(suite, part.suite)) ?? {};
    const kept = part.records.filter((record) => !isRenewed(record));
    return records.length > 0 ? { ...part, records: [...records.filter(isRenewed), ...kept] } : part;
  });
  return { ...stored, parts };
}

/** What the baseline itself skips here and now is owed by no other run either. */
function withoutSkipped(run: TestRun, baseline: TestRun): TestRun {
  const skipped = new Set(testsOf(baseline).flatMap((test) => (test.status === 'skipped' ? idOf(test) : [])));
  const parts = run.parts.map((part) => ({
    ...part,
    records: part.records.filter((record) => record.type !== 'test' || !skipped.has(idOf(record))),
  }));
  return { ...run, parts };
}

/** False for a test that was skipped. A file that failed to load counts as one that ran. */
function ranById(run: TestRun): Map<string, boolean> {
  return new Map([
    ...testsOf(run).map((test): [string, boolean] => [idOf(test), test.status !== 'skipped']),
    ...failuresOf(run).map((failure): [string, boolean] => [idOf(failure), true]),
  ]);
}

/** A run in a copy, without the failures that a `plain` copy shows too and the workspace's own `run` does not. */
function withoutFaultsOfCopy(inCopy: TestRun, plain: TestRun, run: TestRun): TestRun {
  const dueToCopy = failingIdsOf(plain, failingIdsOf(run));
  const mended = (record: ReportRecord): ReportRecord[] => {
    if (!('name' in record) || !record.error || !dueToCopy.has(idOf(record))) return [record];
    return record.type === 'test' ? [{ ...record, status: 'passed', error: undefined }] : [];
  };
  return {
    ...inCopy,
    parts: inCopy.parts.map((part) => ({ ...part, records: part.records.flatMap(mended) })),
  };
}
