// The experiment of the new tests on the old code. It shows that those tests need the change.
import type { Replacements } from '../changes/copy/plan';
import { count, messageOf } from '../protocol/wording';
import type { Subject } from '../runners/injected/contract';
import { isCode, isSnapshot } from '../runners/roles';
import {
  failuresOf,
  homeOf,
  idOf,
  narrowedTo,
  passedIn,
  passesById,
  problemsOf,
  testIdsOf,
  testsOf,
  wasInterrupted,
  type TestRun,
} from '../runners/test-run';
import type { Baseline } from './baseline';
import { compareRuns } from './compare-runs';
import { quoteTests, locationOf, type Evidence, type ExperimentResult } from './evidence';
import type { Inspection } from './inspect';
import type { Edit } from './reading/judge-edit';
import { splitSource } from './reading/mixed-files';
import type { TestRuns } from './test-runs';

/** Undefined where it could tell nothing. */
export async function tryMirror(
  evidence: Evidence,
  { baseline, inspection, sources }: { baseline: Baseline; inspection: Inspection; sources: Edit[] },
  runs: TestRuns,
  signal: AbortSignal,
): Promise<Evidence['mirror']> {
  const { run, guarded } = evidence;
  const added = addedTests(evidence, baseline);
  // A test can also gain an assertion, or its data a row.
  const extended = inspection.additions.length + inspection.changes.length > 0;
  if (sources.length === 0 || (added.length === 0 && (!extended || inspection.renames.length > 0)))
    return undefined;
  const edited = testsOf(run).filter((test) => guarded.has(homeOf(test)));
  const scope = narrowedTo([...added, ...edited], run) ?? run.scope;
  const { replacements, isWhole } = await oldSource(baseline, inspection);
  const tasksOf = (path: string): string[] => baseline.changeOf(path)?.steps.map(({ task }) => task) ?? [];
  const coded = new Set(sources.flatMap(({ path, name }) => (isCode(name) ? tasksOf(path) : [])));
  const isOwed = [...guarded.keys()].flatMap(tasksOf).some((task) => coded.has(task));
  try {
    const mirror = await runs.runInCopy(scope, replacements, signal, 'the new tests on the old code', {
      isBounded: true,
    });
    const { failed, unloaded } = testsNeedingChange(mirror, added, evidence);
    const isTelling = failed.length + unloaded.length > 0;
    if (!isTelling && !isWhole)
      return { added, isOwed, problem: 'the old version of some code was not kept.' };
    return {
      added,
      isOwed,
      run: mirror,
      plain: isTelling ? await runs.runInPlainCopy(scope, signal) : undefined,
    };
  } catch (error) {
    signal.throwIfAborted();
    return { added, isOwed, problem: messageOf(error) };
  }
}

export function readMirror(evidence: Evidence, hasFixedTests: boolean): ExperimentResult {
  const { mirror } = evidence;
  if (!mirror) return {};
  const { added, isOwed } = mirror;
  const line = (outcome: 'held' | 'failed' | 'unknown', text: string): ExperimentResult => ({
    experiment: { kind: 'mirror', outcome, text },
  });
  const untried = (why: string): ExperimentResult =>
    added.length > 0 ? line('unknown', `The new tests could not be tried without this change: ${why}`) : {};
  if ('problem' in mirror) return untried(mirror.problem);

  const { failed, unloaded } = testsNeedingChange(mirror.run, added, evidence, mirror.plain);
  const newIds = new Set(added.map(idOf));
  const fresh = failed.filter((test) => newIds.has(idOf(test)));
  const edited = failed.filter((test) => !newIds.has(idOf(test)));
  const sentences = [
    fresh[0] &&
      `${count(fresh.length, 'new test fails', 'new tests fail')} without this change: ${quoteTests(fresh)}.`,
    edited[0] &&
      `${count(edited.length, 'edited test fails', 'edited tests fail')} without this change: ${quoteTests(edited)}.`,
    unloaded[0] &&
      `${count(unloaded.length, 'new test does', 'new tests do')} not load without this change, as when an import is missing, so no assertion was reached.`,
  ].filter(Boolean);
  if (sentences.length > 0) return line('held', sentences.join(' '));

  const passes = passesById(mirror.run);
  if (wasInterrupted(mirror.run)) return untried('they did not finish in time.');
  const idle = added.filter((test) => passes.get(idOf(test)));
  if (!idle[0]) return untried('they do not pass in a copy of the project.');
  const text = `${count(idle.length, 'new test passes', 'new tests pass')} without this change too.`;
  // Tests that it has fixed show that the change was needed, and one that did not run there may.
  if (!isOwed || hasFixedTests || idle.length < added.length) return line('unknown', text);
  const message = `The new tests pass on the old code too, so they show nothing about this change: ${quoteTests(idle)}.`;
  return {
    ...line('failed', text),
    findings: [{ kind: 'tests-prove-nothing', message, location: locationOf(idle[0]) }],
  };
}

/** The tests that pass in the workspace and not in `mirror`, apart from those that fail in a `plain` copy too. */
export function testsNeedingChange(
  mirror: TestRun,
  added: Subject[],
  { baseline, run }: Evidence,
  plain = run,
): { failed: Subject[]; unloaded: Subject[] } {
  const [now, inCopy] = [passesById(run), passesById(plain)];
  const [before, there] = [passesById(baseline), passesById(mirror)];
  const passes = (test: Subject): boolean => !!now.get(idOf(test)) && !!inCopy.get(idOf(test));
  const newIds = new Set(added.map(idOf));
  const failed = testsOf(mirror).filter(
    (test) => test.status === 'failed' && passes(test) && (newIds.has(idOf(test)) || before.get(idOf(test))),
  );
  const isBroken = (some: TestRun): boolean =>
    failuresOf(some).some(({ type }) => type === 'error') ||
    problemsOf(some).some(({ kind }) => kind === 'noResults' || kind === 'endedEarly');
  // A runner can report a file that was killed in the same way as one that does not load.
  const failedToLoad = isBroken(mirror) && !wasInterrupted(mirror);
  return {
    failed,
    unloaded: failedToLoad ? added.filter((test) => passes(test) && !there.has(idOf(test))) : [],
  };
}

/** Those that pass, and that the change has written. A renamed one is not new, nor one that the baseline never reached. */
function addedTests(evidence: Evidence, files: Baseline): Subject[] {
  const { baseline, run, guarded } = evidence;
  const [known, reached] = [testIdsOf(baseline), new Set(testsOf(baseline).map(homeOf))];
  const wasCutShort =
    failuresOf(baseline).length > 0 || problemsOf(baseline).some(({ kind }) => kind !== 'noTests');
  const hasNewData = [...guarded.keys()].some((path) => !isCode(path));
  const added = passedIn(run).filter((test) => {
    const home = homeOf(test);
    const wasUnreached = wasCutShort && !reached.has(home) && files.files.has(home);
    const isWritten = guarded.has(home) || ((hasNewData || !test.file) && guarded.size > 0);
    return !test.isDoctest && !known.has(idOf(test)) && isWritten && !wasUnreached;
  });
  const unstable = [...evidence.unstable.values()].reduce((sum, amount) => sum + amount, 0);
  return added.length > compareRuns(baseline, run, evidence).vanished.length + unstable ? added : [];
}

/** What takes the source back, and leaves the tests and their settings as they are. */
export async function oldSource(
  baseline: Baseline,
  { edits, guarded }: Inspection,
): Promise<{ replacements: Replacements; isWhole: boolean }> {
  const replacements = baseline.replacements();
  // A build that the test command makes, it makes again.
  const isWhole = baseline.changes.every(
    ({ path, name, isByTests }) => replacements.has(path) || isByTests || !isCode(name),
  );
  // A snapshot that a run has written is part of its test.
  for (const { path, name } of baseline.changes) if (isSnapshot(name)) replacements.delete(path);
  for (const { path, name, role, old = '', now = '', after } of edits) {
    if (role !== 'source') replacements.delete(path);
    else if (guarded.has(path) && after) {
      const text = (await splitSource(name, old)).withBlocks((await splitSource(name, now)).blocks);
      replacements.set(path, { bytes: Buffer.from(text), mode: after.mode });
    }
  }
  return { replacements, isWhole };
}
