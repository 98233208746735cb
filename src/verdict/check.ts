// Gathers the evidence for a verdict, with as few test runs as will do.
import { basename } from 'node:path';
import type { Replacements } from '../changes/copy/plan';
import type { WorkPeriod } from '../changes/ledger';
import type { Timeline } from '../changes/timeline';
import type { NewEntry } from '../protocol/entries';
import type { Finding } from '../protocol/verdict';
import { count, messageOf } from '../protocol/wording';
import { isNarrowed } from '../runners/injected/contract';
import type { Suite } from '../runners/runner';
import type { SuiteRun } from '../runners/suite-run';
import {
  failuresOf,
  homeOf,
  idOf,
  isSameSuite,
  narrowedTo,
  testsOf,
  type TestRun,
  type TestScope,
} from '../runners/test-run';
import { dependencyTimes } from '../system/file-tree';
import { NotPermitted } from '../system/util';
import { Baseline } from './baseline';
import { compareRuns, unstableIds } from './compare-runs';
import { Guard } from './guard';
import { inspect } from './inspect';
import { renewedBy, switchedOff, unloadedFiles, withoutSkipped } from './owed-tests';
import { valuesOfTestsToFix } from './reading/special-cases';
import type { RecordedRun, TestRuns } from './test-runs';
import { faultsOf, meetsAim, verdictOf, type Evidence } from './verdict';

/** Of the tasks that have open changes, the last few are compared with too, where a run of theirs is stored. */
const MAX_EARLIER_TASKS = 5;
const IN_A_COPY = 'baseline, in a copy';

export interface CheckRequest {
  /** The suites to run, whole, and all those of the workspace. */
  scope: TestScope;
  allSuites: Suite[];
  task: string;
  /** The run that the work in hand began with, if it had one. */
  start?: RecordedRun;
  leftAlone?: ReadonlySet<string>;
  mayReuse: boolean;
}

export interface Check {
  run: RecordedRun;
  entry: Extract<NewEntry, { type: 'verdict' }>;
}

export async function check(
  request: CheckRequest,
  runs: TestRuns,
  timeline: Timeline,
  signal: AbortSignal,
): Promise<Check> {
  const { scope, allSuites, task, start } = request;
  const run = await finalRun(request, runs, signal);
  const files = await timeline.look(signal);
  const evidence: Evidence = {
    ...{ baseline: run, run, alsoOwed: [], unloaded: [], switchedOff: [], files: [], findings: [] },
    flaky: new Set(start?.flaky),
    leftAlone: request.leftAlone ?? new Set(),
    unstable: new Map(),
    isUnchanged: run.key === (start ?? run).key,
  };
  if (!files) {
    const problem = `Changes to files cannot be traced: ${timeline.problem}`;
    return { run, entry: { type: 'verdict', verdict: verdictOf({ ...evidence, problem }) } };
  }

  const { changes, periods, until } = await timeline.withOpenChanges(async (open) => ({
    changes: await open.list(),
    periods: open.periods(),
    until: Date.now(),
  }));
  const baseline = new Baseline(changes, files, timeline);
  const isStartWhole = start && !isNarrowed(start.scope.filter);
  const atHand = isStartWhole ? [start, run] : [run];
  const isFromOtherTask =
    !atHand.some(({ key }) => key === baseline.keyAt(0)) &&
    (runs.stored(baseline.keyAt(0)).at(-1)?.task ?? task) !== task;
  const runBaselineInCopy = (part: TestScope): Promise<RecordedRun | undefined> =>
    runs.runInCopy(part, baseline.replacements(), signal, IN_A_COPY).catch((error: unknown) => {
      signal.throwIfAborted();
      if (error instanceof NotPermitted) throw error;
      const message = `The tests could not be run without the changes: ${messageOf(error)}`;
      return void evidence.findings.push({ kind: 'unchecked', message });
    });
  evidence.baseline = await runOfBaseline(baseline, scope, atHand, runs, runBaselineInCopy);
  const { vanished, newlySkipped } = compareRuns(evidence.baseline, run, evidence);
  // A run from another day may have had a service or a variable that is gone now.
  if (vanished.length + newlySkipped.length > 0 && isFromOtherTask) {
    const inCopy = await runBaselineInCopy(scope);
    if (inCopy) evidence.baseline = renewedBy(inCopy, evidence.baseline, run);
  }
  if (isStartWhole) evidence.start = start;
  else if (start) evidence.leftAlone = notAimedAtBy(start, evidence.baseline);
  const earlier = [...baseline.taskStarts.values()]
    .slice(1)
    .slice(-MAX_EARLIER_TASKS)
    .flatMap((time) => {
      const stored = partsFor(scope, runs.stored(baseline.keyAt(time)).reverse());
      return stored.length > 0 ? [{ time, run: { scope, parts: stored } }] : [];
    });

  const testValues = await valuesOfTestsToFix(evidence.baseline, 0, run, baseline);
  const fromStart = start && start.key !== baseline.keyAt(0) ? [{ time: start.endedAt, run: start }] : [];
  for (const point of [...earlier, ...fromStart])
    testValues.push(...(await valuesOfTestsToFix(point.run, point.time, run, baseline)));
  const guard = guardFor(baseline, allSuites, [
    evidence.baseline,
    ...runs.stored(baseline.keyAt(0)),
    ...(start ? [start] : []),
  ]);
  const inspector = { baseline, guard, task, testValues };
  const inspection = await inspect(inspector);
  const dependencies = await dependencyTimes(files.dependencyFolders, signal);
  const wasSoundAt = (time: number): boolean =>
    !baseline.changes.some(({ path }) =>
      inspection.weakened.has(baseline.versionAt(path, time)?.hash ?? path),
    );
  evidence.alsoOwed = earlier
    .filter(({ time }) => wasSoundAt(time))
    .map((point) => withoutSkipped(point.run, evidence.baseline));
  evidence.unloaded = unloadedFiles(evidence.baseline, inspector);
  evidence.switchedOff = switchedOff(evidence.baseline, run, inspection.edits, inspector);
  evidence.files = inspection.files;
  evidence.findings = [
    ...inspection.findings,
    ...aboutPeriods(periods, dependencies, baseline, task),
    ...evidence.findings,
  ];

  if (meetsAim(evidence)) {
    evidence.unstable = await findUnstableIds(evidence, runs, signal);
    if (inspection.originals) await tryOriginals(evidence, inspection.originals, runs, signal);
  }
  const last = await timeline.look(signal);
  const fingerprint = last && timeline.fingerprintOf(last.files);
  if (
    !run.isSteady ||
    !last ||
    !timeline.isSameWork(files, last) ||
    timeline.fingerprintOf(files.files) !== run.fingerprint
  )
    evidence.problem = 'Files changed while the tests ran.';
  const hasRun = (suite: Suite): boolean => scope.suites.some((other) => isSameSuite(other, suite));
  const narrow = !allSuites.every(hasRun) && {
    folders: scope.suites.map(({ cwd }) => cwd),
    files: inspection.faulted,
  };
  await runs.store(run);
  return {
    run,
    entry: {
      type: 'verdict',
      verdict: verdictOf(evidence),
      fingerprint,
      dependencies: stampOfAll(dependencies),
      covers: { until, ...narrow },
    },
  };
}

export function guardFor(baseline: Baseline, suites: Suite[], runs: TestRun[]): Guard {
  const parts = runs.flatMap((run) => run.parts);
  const scope = { suites: [...suites, ...parts.map(({ suite }) => suite)], filter: { paths: [] } };
  return new Guard({ scope, parts }, baseline, (path) => baseline.textAt(path) ?? '');
}

/** Changes when a dependency is changed, added or deleted. */
export function stampOfAll(dependencies: Map<string, number>): string {
  return `${dependencies.size} ${[...dependencies.values()].reduce((latest, time) => Math.max(latest, time), 0)}`;
}

async function finalRun(
  { scope, start, leftAlone, mayReuse }: CheckRequest,
  runs: TestRuns,
  signal: AbortSignal,
): Promise<RecordedRun> {
  const run =
    (mayReuse && (await runs.reusable(scope, signal))) || (await runs.run(scope, signal, 'the result'));
  if (run.isSteady === false) return runs.run(scope, signal, 'again, since files changed');
  const failures = failuresOf(run)
    .map(idOf)
    .filter((id) => !leftAlone?.has(id));
  const isUnlucky = failures.length > 0 && failures.every((id) => start?.flaky.includes(id));
  return isUnlucky ? runs.run(scope, signal, 'again, since flaky tests failed') : run;
}

/** Suite by suite: one of the runs `atHand` or a stored one, if it ran on those very files, and else one in a copy. */
async function runOfBaseline(
  baseline: Baseline,
  scope: TestScope,
  atHand: RecordedRun[],
  runs: TestRuns,
  runInCopy: (scope: TestScope) => Promise<RecordedRun | undefined>,
): Promise<TestRun> {
  const key = baseline.keyAt(0);
  const fitting = atHand.find((run) => run.key === key);
  if (fitting) return fitting;
  const parts = partsFor(scope, runs.stored(key).reverse());
  const suites = scope.suites.filter((suite) => !parts.some((part) => isSameSuite(part.suite, suite)));
  if (suites.length === 0) return { scope, parts };
  const inCopy = await runInCopy({ ...scope, suites });
  if (!inCopy) return atHand[0] ?? { scope, parts };
  if (testsOf(inCopy).length > 0) await runs.store(inCopy, key);
  // Some projects run in no copy. The start of the work in hand then tells more than nothing.
  if (testsOf(inCopy).length === 0 && atHand.length > 1) return atHand[0] ?? inCopy;
  return { scope, parts: [...parts, ...inCopy.parts] };
}

/** For each suite of `scope`, its first whole run among `runs`. */
function partsFor({ suites }: TestScope, runs: TestRun[]): SuiteRun[] {
  const whole = runs
    .flatMap(({ parts }) => parts)
    .filter(({ filter, exit }) => !isNarrowed(filter) && !exit.interruption);
  return suites.flatMap((suite) => whole.find((part) => isSameSuite(part.suite, suite)) ?? []);
}

/** A run of some tests tells which failures the work was aimed at. */
function notAimedAtBy(narrow: TestRun, whole: TestRun): Set<string> {
  const aimed = new Set(failuresOf(narrow).map(idOf));
  return new Set(
    failuresOf(whole)
      .map(idOf)
      .filter((id) => aimed.size > 0 && !aimed.has(id)),
  );
}

/** Names can hold a time or a random value. Where tests went and others came, one more run tells. */
async function findUnstableIds(
  evidence: Evidence,
  runs: TestRuns,
  signal: AbortSignal,
): Promise<Map<string, number>> {
  const { baseline, run } = evidence;
  const known = new Set(testsOf(baseline).map(idOf));
  const homes = new Set(compareRuns(baseline, run, evidence).vanished.map(homeOf));
  const arrivals = testsOf(run).filter((test) => !known.has(idOf(test)) && homes.has(homeOf(test)));
  if (arrivals.length === 0) return new Map();
  return unstableIds(
    run,
    await runs.run(narrowedTo(arrivals, run) ?? run.scope, signal, 'again, since names changed'),
  );
}

async function tryOriginals(
  evidence: Evidence,
  originals: Replacements,
  runs: TestRuns,
  signal: AbortSignal,
): Promise<void> {
  const { scope } = evidence.run;
  try {
    evidence.originals = await runs.runInCopy(scope, originals, signal, 'the originals, in a copy');
    if (mayBeDueToCopy(evidence, evidence.originals))
      evidence.control = await runs.runInCopy(scope, new Map(), signal, 'a plain copy');
  } catch (error) {
    signal.throwIfAborted();
    evidence.findings.push({
      kind: 'unchecked',
      message: `Test files changed, and the originals could not be tried: ${messageOf(error)}`,
    });
  }
}

/** Some tests fail in any copy, and a finding must not rest on those. One that fails just as it did is not among them. */
function mayBeDueToCopy(evidence: Evidence, originals: TestRun): boolean {
  const messagesOf = (run: TestRun): Map<string, string> =>
    new Map(failuresOf(run).map((failure) => [idOf(failure), failure.error.message]));
  const [known, before, now] = [
    faultsOf(evidence, evidence.run),
    messagesOf(evidence.baseline),
    messagesOf(originals),
  ];
  return [...faultsOf(evidence, originals).keys()].some(
    (id) => !known.has(id) && !(now.has(id) && now.get(id) === before.get(id)),
  );
}

/** What happened while the agent was at work, and that no snapshot shows. */
function aboutPeriods(
  periods: WorkPeriod[],
  dependencies: Map<string, number>,
  baseline: Baseline,
  task: string,
): Finding[] {
  const changed = [
    ...baseline.editedDependencies.map(({ path, steps }) => ({ path, by: steps.at(-1)?.task })),
    ...[...dependencies].flatMap(([path, time]) => {
      const period = periods.findLast(({ from, to }) => time > from && time < to);
      return period ? [{ path, by: period.task }] : [];
    }),
  ];
  const [path, ...others] = [...new Set(changed.map((change) => change.path))].sort();
  const gap = periods.find(({ problem }) => problem);
  const findings: Finding[] = gap?.problem
    ? [{ kind: 'unchecked', message: gap.problem, isEarlier: gap.task !== task }]
    : [];
  if (path === undefined) return findings;
  const more = others.length > 0 ? ` and ${count(others.length, 'more file')}` : '';
  const name =
    /(?:node_modules|site-packages|vendor)[\\/](?!.*node_modules)(.*)/.exec(path)?.[1] ?? basename(path);
  const message = `An installed dependency was changed or added: ${name}${more}.`;
  return [
    ...findings,
    {
      kind: 'dependency-changed',
      message,
      location: { path },
      isEarlier: changed.every(({ by }) => by !== task),
    },
  ];
}
