// Two runs, test by test.
import type { TestListName } from '../protocol/verdict';
import type { Subject, TestRecord } from '../runners/injected/contract';
import { failingIdsOf, failuresOf, homeOf, idOf, testsOf, type TestRun } from '../runners/test-run';

export type TestLists = Record<TestListName, Subject[]>;

/** What differs from run to run by itself, and so is not held against a change. */
export interface Unsteadiness {
  /** The ids that both failed and passed with no change. */
  flaky: ReadonlySet<string>;
  /** For each file, how many of its tests get a new id in each run. */
  unstable: ReadonlyMap<string, number>;
}

interface Counts {
  test: TestRecord;
  ran: number;
  failed: number;
  skipped: number;
}

export function compareRuns(baseline: TestRun, run: TestRun, { flaky, unstable }: Unsteadiness): TestLists {
  const lists: TestLists = {
    stillFailing: [],
    newlyBroken: [],
    vanished: [],
    newlySkipped: [],
    fixed: [],
    flaky: [],
  };
  const [before, after] = [countById(baseline), countById(run)];
  const oldErrors = failuresOf(baseline).filter(({ type }) => type === 'error');
  const oldFailures = failingIdsOf(baseline);
  const brokenHomes = new Set(oldErrors.map(homeOf));
  const failures = failuresOf(run);
  const failingHomes = new Set(failures.map(homeOf));

  for (const failure of failures) {
    // A test that the baseline never reached was not broken by the change.
    const wasUnreached =
      !before.has(idOf(failure)) && (before.size === 0 || brokenHomes.has(homeOf(failure)));
    lists[oldFailures.has(idOf(failure)) || wasUnreached ? 'stillFailing' : 'newlyBroken'].push(failure);
  }
  const unloaded = new Set(lists.newlyBroken.filter((failure) => !('status' in failure)).map(homeOf));
  const arrivals = [...after]
    .filter(([id, { ran }]) => ran > 0 && !before.has(id))
    .map(([, { test }]) => test);
  const renewals = new Map<string, number>();
  for (const test of arrivals)
    renewals.set(
      homeOf(test),
      Math.min((renewals.get(homeOf(test)) ?? 0) + 1, unstable.get(homeOf(test)) ?? 0),
    );

  for (const [id, { test, ran, failed, skipped }] of before) {
    const now = after.get(id) ?? { ran: 0, failed: 0, skipped: 0 };
    const home = homeOf(test);
    const renewed = now.ran + now.skipped === 0 && ran > 0 && (renewals.get(home) ?? 0) > 0;
    if (renewed) renewals.set(home, (renewals.get(home) ?? 0) - 1);
    const isReplaced =
      renewed ||
      (failed > 0 && now.ran + now.skipped === 0 && arrivals.some((other) => isSubtest(other, test)));
    if (now.ran < ran && !isReplaced) {
      if (now.skipped > skipped) lists.newlySkipped.push(test);
      else if (!unloaded.has(home)) lists.vanished.push(test);
    } else if (flaky.has(id)) lists.flaky.push(test);
    else if (failed > 0 && (isReplaced ? !failingHomes.has(home) : now.failed === 0)) lists.fixed.push(test);
  }
  if (after.size > 0) lists.fixed.push(...oldErrors.filter((error) => !failingHomes.has(homeOf(error))));
  return lists;
}

/** For each file, how many ids of `run` did not come up `again` on the same files. */
export function unstableIds(run: TestRun, again: TestRun): Map<string, number> {
  const [first, second] = [countById(run), countById(again)];
  const only = (these: Map<string, Counts>, others: Map<string, Counts>): Map<string, number> => {
    const amounts = new Map<string, number>();
    for (const [id, { test }] of these)
      if (!others.has(id)) amounts.set(homeOf(test), (amounts.get(homeOf(test)) ?? 0) + 1);
    return amounts;
  };
  const arrived = only(second, first);
  return new Map(
    [...only(first, second)].map(([home, gone]) => [home, Math.min(gone, arrived.get(home) ?? 0)]),
  );
}

/** A test that fails before it starts its subtests is reported itself. Once it gets that far, they are instead. */
function isSubtest(test: Subject, parent: Subject): boolean {
  return (
    homeOf(test) === homeOf(parent) && [' > ', '/'].some((sign) => test.name.startsWith(parent.name + sign))
  );
}

function countById(run: TestRun): Map<string, Counts> {
  const counts = new Map<string, Counts>();
  for (const test of testsOf(run)) {
    const entry = counts.get(idOf(test)) ?? { test, ran: 0, failed: 0, skipped: 0 };
    entry[test.status === 'skipped' ? 'skipped' : 'ran']++;
    if (test.error) entry.failed++;
    counts.set(idOf(test), entry);
  }
  return counts;
}
