// The runs that a verdict compares with: of the baseline, and of the files as the work in hand found them.
import { messageOf } from '../protocol/wording';
import { isNarrowed } from '../runners/injected/contract';
import type { SuiteRun } from '../runners/suite-run';
import {
  failuresOf,
  idOf,
  isSameSuite,
  narrowedTo,
  testsOf,
  type TestRun,
  type TestScope,
} from '../runners/test-run';
import { NotPermitted } from '../system/util';
import type { Baseline } from './baseline';
import { compareRuns } from './compare-runs';
import type { Evidence } from './evidence';
import { renewedBy, withoutFaultsOfCopy } from './owed-tests';
import type { RecordedRun, TestRuns } from './test-runs';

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
  const hasAllSuites = scope.suites.every((suite) =>
    start?.scope.suites.some((other) => isSameSuite(suite, other)),
  );
  const isStartWhole = start && hasAllSuites && !isNarrowed(start.scope.filter);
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
  const aimed = new Set(start && !isStartWhole ? failuresOf(start).map(idOf) : []);
  evidence.leftAlone = new Set(
    failuresOf(before)
      .map(idOf)
      .filter((id) => !aimed.has(id)),
  );
  const known = new Set(testsOf(before).map(idOf));
  const suspects = compareRuns(before, run, evidence).newlyBroken.filter((test) => known.has(idOf(test)));
  evidence.run = await runs.withoutFlaky(run, suspects, signal);
  evidence.flaky = new Set([...evidence.flaky, ...evidence.run.flaky]);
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
  const parts = partsFor(scope, runs.stored(key).reverse());
  const suites = scope.suites.filter((suite) => !parts.some((part) => isSameSuite(part.suite, suite)));
  if (suites.length === 0) return { scope, parts };
  const inCopy = await runInCopy({ ...scope, suites }, time);
  if (inCopy && testsOf(inCopy).length > 0) await runs.store(inCopy, key);
  return inCopy && { scope, parts: [...parts, ...inCopy.parts] };
}

/** For each suite of `scope`, its first whole run among `runs`. */
export function partsFor({ suites }: TestScope, runs: TestRun[]): SuiteRun[] {
  const whole = runs
    .flatMap(({ parts }) => parts)
    .filter(({ filter, exit }) => !isNarrowed(filter) && !exit.interruption);
  return suites.flatMap((suite) => whole.find((part) => isSameSuite(part.suite, suite)) ?? []);
}
