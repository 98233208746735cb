// A baseline for work that did not begin with a run of the whole suite.
import { isNarrowed } from '../runners/injected/contract';
import { failuresOf, idOf, isGreen, type TestScope } from '../runners/test-run';
import type { Snapshot } from '../system/snapshots';
import { Baseline } from './baseline';
import type { Bench } from './bench';

/** From a copy of the project as it was at `files`. */
export async function baselineInCopy(
  scope: TestScope,
  files: Snapshot,
  bench: Bench,
  signal: AbortSignal,
): Promise<Baseline> {
  const { history } = bench;
  await history.look(signal);
  const run = await bench.runInCopy(scope, history.undoing(files), signal, 'baseline, in a copy');
  return new Baseline(run, files, new Set(), history.store);
}

/** One test's passing says nothing about the rest. A narrowed run only tells which failures were aimed at. */
export async function widened(narrow: Baseline, bench: Bench, signal: AbortSignal): Promise<Baseline> {
  const { run, files, written } = narrow;
  if (!isNarrowed(run.scope.filter)) return narrow;
  const scope = { suites: run.scope.suites, filter: { paths: [] } };
  const now = (await bench.reusable(scope, signal)) ?? (await bench.run(scope, signal, 'the result'));
  if (isGreen(now)) return new Baseline({ ...run, scope }, files, written, bench.history.store);

  const whole = await baselineInCopy(scope, files, bench, signal);
  const aimed = new Set(failuresOf(run).map(idOf));
  for (const id of failuresOf(whole.run).map(idOf))
    if (aimed.size > 0 && !aimed.has(id)) whole.leftAlone.add(id);
  return whole;
}
