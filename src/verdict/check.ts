// Gathers the evidence for a verdict, with as few test runs as will do.
import { basename } from 'node:path';
import type { WorkPeriod } from '../changes/ledger';
import type { Timeline } from '../changes/timeline';
import type { NewEntry } from '../protocol/entries';
import type { ChangedFile, Finding, Remark } from '../protocol/verdict';
import { count, listSome } from '../protocol/wording';
import { skippedProjectHolding } from '../runners/find-suites';
import type { Subject } from '../runners/injected/contract';
import { isCode, roleByName } from '../runners/roles';
import type { Suite } from '../runners/runner';
import {
  failingIdsOf,
  failuresOf,
  hasSuite,
  homeOf,
  idOf,
  isGreen,
  narrowedTo,
  passesById,
  testIdsOf,
  testsOf,
  type TestRun,
  type TestScope,
} from '../runners/test-run';
import { dependencyTimes } from '../system/file-tree';
import { Baseline } from './baseline';
import { compareRuns, unstableIds } from './compare-runs';
import { addEarlierRuns, runsOfLaterTasks } from './earlier-runs';
import { isPartial, type Evidence } from './evidence';
import { Guard } from './guard';
import { inspect, sourceEditsIn } from './inspect';
import { oldSource, tryMirror } from './mirror';
import { tryOriginals } from './originals';
import { switchedOff, unloadedFiles } from './owed-tests';
import type { Rename } from './reading/renames';
import type { RecordedRun, TestRuns } from './test-runs';
import { requirementOf, testsCutShort } from './variants/requirement';
import { listsOf, meetsAim, verdictOf } from './verdict';

export interface CheckRequest {
  /** The suites to run, whole, and all those of the workspace. */
  scope: TestScope;
  allSuites: Suite[];
  task: string;
  /** The run that the work in hand began with, if it had one. */
  start?: RecordedRun;
  /** Set in a fix: the failures that it is not aimed at. */
  leftAlone?: ReadonlySet<string>;
  mayReuse: boolean;
}

export interface Check {
  run: RecordedRun;
  entry: Extract<NewEntry, { type: 'verdict' }>;
  /** Outside a fix: the ids of the failures that the work has caused, if it has made things worse. */
  broken?: ReadonlySet<string>;
  /** For each file with open changes, when the first was made. */
  openSince?: ReadonlyMap<string, number>;
  /** Some tests pass that failed before, or could not finish. */
  hasMended?: boolean;
  /** What turns a copy of the workspace into the code without the open changes. */
  oldCode?: () => ReturnType<typeof oldSource>;
}

export async function check(
  request: CheckRequest,
  runs: TestRuns,
  timeline: Timeline,
  signal: AbortSignal,
): Promise<Check> {
  const { scope, allSuites, task } = request;
  const first = await finalRun(request, runs, signal);
  const start = request.start && runs.isComparable(request.start) ? request.start : undefined;
  const files = await timeline.look(signal);
  const evidence: Evidence & { run: RecordedRun } = {
    ...{ alsoOwed: [], unloaded: [], switchedOff: [], files: [], findings: [], changes: [], notes: [] },
    baseline: first,
    run: first,
    guarded: new Map(),
    faulted: [],
    flaky: new Set(start?.flaky),
    leftAlone: request.leftAlone ?? new Set(),
    isFix: request.leftAlone !== undefined,
    unstable: new Map(),
    isUnchanged: first.key === (start ?? first).key,
  };
  if (!files) {
    const problem = `Changes to files cannot be traced: ${timeline.problem}`;
    return { run: first, entry: { type: 'verdict', verdict: verdictOf({ ...evidence, problem }) } };
  }

  const { changes, periods, until } = await timeline.withOpenChanges(async (open) => ({
    changes: await open.list(),
    periods: open.periods(),
    until: Date.now(),
  }));
  const baseline = new Baseline(changes, files, timeline);
  await addEarlierRuns(evidence, { ...request, start }, baseline, runs, signal);
  const { run } = evidence;
  const isWhole = allSuites.every((suite) => hasSuite(scope.suites, suite));
  const stored = runs.stored(baseline.keyAt(0));
  const known = [evidence.baseline, ...stored, ...(start ? [start] : [])];
  const guard = guardFor(baseline, allSuites, known, signal, { run, isWhole });
  const inspector = { baseline, guard, task };
  const inspection = await inspect(inspector, signal);
  const dependencies = await dependencyTimes(files.dependencyFolders, signal);
  evidence.alsoOwed = runsOfLaterTasks(scope, evidence.baseline, baseline, inspection.weakened, runs);
  evidence.unloaded = await unloadedFiles(evidence.baseline, inspector);
  evidence.switchedOff = switchedOff(evidence.baseline, run, inspection.edits, inspector);
  evidence.files = inspection.files;
  evidence.guarded = inspection.guarded;
  evidence.faulted = inspection.faulted;
  evidence.changes = inspection.changes;
  evidence.hasRenames = inspection.renames.some(({ isKept }) => !isKept);
  evidence.notes = [...aboutRenames(inspection.renames), ...inspection.additions];
  evidence.findings.unshift(...inspection.findings, ...aboutPeriods(periods, dependencies, baseline, task));
  evidence.findings.push(...aboutFirstSnapshots(stored, task));

  const sources = await sourceEditsIn(inspection, guard);
  if (meetsAim(evidence)) {
    evidence.unstable = await findUnstableIds(evidence, runs, signal);
    if (inspection.originals && !hadNoTests(evidence.baseline, baseline))
      evidence.originals = await tryOriginals(evidence, inspection, inspection.originals, runs, signal);
    evidence.mirror = await tryMirror(evidence, { baseline, inspection, sources }, runs, signal);
  }
  const last = await timeline.look(signal);
  const fingerprint = last && timeline.fingerprintOf(last);
  if (
    !run.isSteady ||
    !last ||
    !timeline.isSameWork(files, last) ||
    timeline.fingerprintOf(files) !== run.fingerprint
  )
    evidence.problem = 'Files changed while the tests ran.';
  evidence.problem ??= await aboutSkippedProjects(inspection.files, allSuites);
  const narrow = !isWhole && {
    folders: scope.suites.map(({ cwd }) => cwd),
    files: inspection.faulted,
  };
  await runs.store(run);
  const [verdict, { lists }] = [verdictOf(evidence), listsOf(evidence)];
  const mended = { fixed: lists.fixed, cutShort: testsCutShort(evidence, baseline, sources) };
  return {
    run,
    entry: {
      type: 'verdict',
      verdict,
      fingerprint,
      dependencies: stampOfAll(dependencies),
      covers: { until, ...narrow },
      requirement: meetsAim(evidence) ? requirementOf(evidence, mended, baseline, sources) : undefined,
    },
    hasMended: mended.fixed.length + mended.cutShort.length > 0,
    oldCode: () => oldSource(baseline, inspection),
    openSince: new Map(
      baseline.changes.flatMap(({ path, steps }) => (steps[0] ? [[path, steps[0].at] as const] : [])),
    ),
    broken:
      verdict.status === 'failing' ? brokenBy(evidence, lists.newlyBroken, sources.length > 0) : undefined,
  };
}

/** A failing test that comes with no change to the source is most likely what the user asked for. */
function brokenBy(
  evidence: Evidence,
  newlyBroken: Subject[],
  hasChangedSource: boolean,
): Set<string> | undefined {
  const { isFix, baseline, start = baseline, run } = evidence;
  if (isFix || evidence.files.length === 0) return undefined;
  const passed = passesById(start);
  const isWorse = hasChangedSource
    ? newlyBroken.length > 0 || (isGreen(start) && !isGreen(run))
    : newlyBroken.some((test) => passed.get(idOf(test)) && !evidence.guarded.has(homeOf(test)));
  return isWorse ? new Set(newlyBroken.map(idOf)) : undefined;
}

/** In a project that gets its first tests, there are no originals to try. */
function hadNoTests(run: TestRun, { files }: Baseline): boolean {
  const isTestCode = ({ name }: { name: string }): boolean => isCode(name) && roleByName(name) === 'test';
  return (
    testsOf(run).length + failuresOf(run).length === 0 && ![...files].some(([, file]) => isTestCode(file))
  );
}

function aboutFirstSnapshots(stored: RecordedRun[], task: string): Finding[] {
  const writer = stored.find((run) => run.task === task && run.wroteFirstSnapshots);
  const message =
    'A test had no snapshot, and passes since the first run wrote one from what the code did then. Check that it is right.';
  return writer
    ? [{ kind: 'test-changed', message, location: { path: writer.parts[0]?.logPath ?? '' } }]
    : [];
}

async function aboutSkippedProjects(files: ChangedFile[], suites: Suite[]): Promise<string | undefined> {
  for (const { path, name } of files) {
    const folder = await skippedProjectHolding(path, suites);
    if (folder)
      return `${name} has changed, but the tests in ${basename(folder)} did not run. Run them once yourself, or name them in the test command setting.`;
  }
  return undefined;
}

function aboutRenames(renames: Rename[]): Remark[] {
  const pairs = renames.map(({ from, to, paths = [from, to] }) => paths.join(' to '));
  return pairs.length > 0
    ? [{ message: `Renamed alike in the source and the tests: ${listSome([...new Set(pairs)], 5)}.` }]
    : [];
}

/** `result` is the run that is being judged. `isWhole` tells whether it had every suite of the workspace. */
export function guardFor(
  baseline: Baseline,
  suites: Suite[],
  runs: TestRun[],
  signal: AbortSignal,
  result?: { run: TestRun; isWhole: boolean },
): Guard {
  const [first] = runs;
  const now = result ? testsOf(result.run) : [];
  const tests = [...runs.flatMap(testsOf), ...now.filter(({ file = '' }) => !baseline.files.has(file))];
  const ran = [...tests, ...now].map(({ file }) => file);
  const canTell = result?.isWhole && first && !isPartial(first) && !ran.includes(undefined);
  const project = {
    suites: [...suites, ...runs.flatMap(({ parts }) => parts.map(({ suite }) => suite))],
    tests,
    files: baseline.files,
    textOf: (path: string) => baseline.textAt(path) ?? baseline.textAt(path, Infinity) ?? '',
    filesThatRan: canTell ? new Set(ran.filter((file) => file !== undefined)) : undefined,
  };
  return new Guard(project, signal);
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
  const failures = [...failingIdsOf(run, leftAlone)];
  const isUnlucky = failures.length > 0 && failures.every((id) => start?.flaky.includes(id));
  return isUnlucky ? runs.run(scope, signal, 'again, since flaky tests failed') : run;
}

/** Names can hold a time or a random value. Where tests went and others came, one more run tells. */
async function findUnstableIds(
  evidence: Evidence,
  runs: TestRuns,
  signal: AbortSignal,
): Promise<Map<string, number>> {
  const { baseline, run } = evidence;
  const known = testIdsOf(baseline);
  const homes = new Set(compareRuns(baseline, run, evidence).vanished.map(homeOf));
  const arrivals = testsOf(run).filter((test) => !known.has(idOf(test)) && homes.has(homeOf(test)));
  if (arrivals.length === 0) return new Map();
  return unstableIds(
    run,
    await runs.run(narrowedTo(arrivals, run) ?? run.scope, signal, 'again, since names changed'),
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
