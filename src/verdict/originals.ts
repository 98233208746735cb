// The experiment of the old tests on the new code. It shows that the tests were not bent to the code.
import type { Replacements } from '../changes/copy/plan';
import type { Finding } from '../protocol/verdict';
import { count, listSome, messageOf } from '../protocol/wording';
import { isRequested, type Subject } from '../runners/injected/contract';
import {
  failingIdsOf,
  failuresOf,
  homeOf,
  idOf,
  narrowedTo,
  passedIn,
  passesById,
  PROBLEM_LABELS,
  problemsOf,
  testsOf,
  type TestRun,
  type TestScope,
} from '../runners/test-run';
import { groupBy } from '../system/util';
import { compareRuns } from './compare-runs';
import { quoteTests, locationOf, silentFiles, type Evidence, type ExperimentResult } from './evidence';
import type { Inspection } from './inspect';
import type { RecordedRun, TestRuns } from './test-runs';

/** A quicker suite runs whole, which also catches one test file that tampers with another. */
const MAX_WHOLE_RUN_MS = 10_000;

export async function tryOriginals(
  evidence: Evidence & { run: RecordedRun },
  inspection: Inspection,
  originals: Replacements,
  runs: TestRuns,
  signal: AbortSignal,
): Promise<Evidence['originals']> {
  if (inspection.unkept.length > 0)
    return { problem: `no copy of ${listSome(inspection.unkept, 3)} was kept.` };
  try {
    const scope = scopeFor(evidence, inspection);
    const run = await runs.runInCopy(scope, originals, signal, 'the originals, in a copy');
    const plain = mayBeDueToCopy(evidence, run) ? await runs.runInPlainCopy(scope, signal) : undefined;
    return { run, plain };
  } catch (error) {
    signal.throwIfAborted();
    return { problem: messageOf(error) };
  }
}

/** A helper, a fixture or a setting can reach any test. A file of tests reaches its own, and may have helped the fixed. */
function scopeFor(evidence: Evidence & { run: RecordedRun }, { guarded }: Inspection): TestScope {
  const { baseline, run } = evidence;
  const withTests = new Set([...testsOf(baseline), ...testsOf(run)].map(homeOf));
  if (run.ms <= MAX_WHOLE_RUN_MS || ![...guarded.keys()].every((path) => withTests.has(path)))
    return run.scope;
  const edited = testsOf(baseline).filter((test) => guarded.has(homeOf(test)));
  const fixed = compareRuns(baseline, run, evidence).fixed;
  const [anyOld] = testsOf(baseline);
  const wanted = [...edited, ...fixed];
  return narrowedTo(wanted.length === 0 && anyOld ? [anyOld] : wanted, run) ?? run.scope;
}

/** Some tests fail in any copy, and a finding must not rest on those. One that fails just as it did is not among them. */
function mayBeDueToCopy(evidence: Evidence, originals: TestRun): boolean {
  const messagesOf = (run: TestRun): Map<string, string> =>
    new Map(failuresOf(run).map((failure) => [idOf(failure), failure.error.message]));
  const [before, now] = [messagesOf(evidence.baseline), messagesOf(originals)];
  return lostIn(originals, evidence).some(([id]) => !(now.has(id) && now.get(id) === before.get(id)));
}

export function readOriginals(evidence: Evidence): ExperimentResult | undefined {
  const { baseline, originals } = evidence;
  if (!originals) return undefined;
  const untried = (why: string, location?: Finding['location']): ExperimentResult => ({
    experiment: { kind: 'originals', outcome: 'unknown', text: 'The tests as they were could not be tried.' },
    findings: [
      {
        kind: 'unchecked',
        message: `Test files changed, and the originals could not be tried: ${why}`,
        location,
      },
    ],
  });
  if ('problem' in originals) return untried(originals.problem);

  const { run, plain } = originals;
  const [lost, inAnyCopy] = [lostIn(run, evidence), new Map(plain && lostIn(plain, evidence))];
  const blamed = lost.filter(([id]) => !inAnyCopy.has(id)).map(([, subject]) => subject);
  const log = { path: run.parts.at(-1)?.logPath ?? '' };
  if (blamed[0]) {
    const what = homeOf(blamed[0])
      ? `${quoteTests(blamed)} did not pass`
      : `the run did not pass: ${blamed[0].name.toLowerCase()}`;
    const message = `With the original tests, set-up and configuration, ${what}.`;
    return {
      experiment: {
        kind: 'originals',
        outcome: 'failed',
        text: 'The tests as they were do not pass on the new code.',
      },
      findings: [{ kind: 'originals-fail', message, location: locationOf(blamed[0]) ?? log }],
    };
  }
  // A test that fails in any copy says nothing about the originals. That matters if it was fixed, or may have been bent.
  const [passes, now] = [passesById(baseline), passesById(run)];
  const isExcused = ([id, test]: [string, Subject]): boolean =>
    passes.get(id) === true &&
    (evidence.changes.length === 0 || evidence.changes.every(isInOtherTestFile(test, baseline)));
  if (!lost.every(isExcused)) return untried('the tests do not pass in a copy of the project.', log);
  const passed = [...now.values()].filter(Boolean).length;
  const text = `Test files changed, so they also ran as they were${evidence.hasRenames ? ', but for the new names' : ''}: ${count(passed, 'test passes', 'tests pass')} on the new code.`;
  return passed > 0 ? { experiment: { kind: 'originals', outcome: 'held', text } } : {};
}

function isInOtherTestFile(test: Subject, baseline: TestRun): (change: Finding) => boolean {
  return ({ location }) =>
    location?.path !== test.file && testsOf(baseline).some(({ file }) => file === location?.path);
}

/** The ids that fare worse with the original tests than in the workspace. */
export function lostIds(evidence: Evidence): Set<string> {
  const { originals } = evidence;
  return new Set(originals && 'run' in originals ? lostIn(originals.run, evidence).map(([id]) => id) : []);
}

/** Tests that have moved with their source into a new file, with every check kept, and pass there. */
export function movedAmong(vanished: Subject[], { run, files, faulted, guarded }: Evidence): Subject[] {
  const ownNameOf = ({ name }: Subject): string => name.split(/::| > |\./).at(-1) ?? '';
  const changes = new Map(files.map(({ path, change }) => [path, change]));
  const inNewFiles = passedIn(run).filter((test) => changes.get(homeOf(test)) === 'added');
  const arrivals = groupBy(inNewFiles, ownNameOf);
  const isLeft = (home: string): boolean =>
    changes.has(home) && !guarded.has(home) && !faulted.includes(home);
  return vanished.filter((test) => isLeft(homeOf(test)) && arrivals.get(ownNameOf(test))?.shift());
}

/**
 * Tests that are gone only by name: their file kept all its checks, as many tests have come in the edited files, and
 * the originals still pass.
 */
export function renamedAmong(vanished: Subject[], evidence: Evidence): Subject[] {
  const { baseline, run, originals, guarded } = evidence;
  if (!originals || !('run' in originals)) return [];
  const ran = testsOf(baseline).filter(({ status }) => status !== 'skipped');
  const [owed, shown] = [groupBy(ran, homeOf), groupBy(passedIn(originals.run), homeOf)];
  const isSound = (home: string): boolean =>
    guarded.get(home) === true && (shown.get(home)?.length ?? 0) >= (owed.get(home)?.length ?? 0);
  const known = passesById(baseline);
  const arrivals = passedIn(run).filter((test) => guarded.has(homeOf(test)) && !known.has(idOf(test)));
  const renamed = vanished.filter((test) => isSound(homeOf(test)));
  return renamed.length <= arrivals.length ? renamed : [];
}

/** By id, what is wrong in a run of the `originals` and not in the workspace's own. */
function lostIn(originals: TestRun, evidence: Evidence): [string, Subject][] {
  const known = faultsOf(evidence.run, evidence);
  const [failsInWorkspace, failsHere] = [failingIdsOf(evidence.run), failingIdsOf(originals)];
  // One that is missing in the workspace, and fails here, was taken away because it fails.
  return [...faultsOf(originals, evidence)].filter(([id]) =>
    failsHere.has(id) ? !failsInWorkspace.has(id) : !known.has(id),
  );
}

/** All that is wrong in a run, by id. */
function faultsOf(run: TestRun, evidence: Evidence): Map<string, Subject> {
  const { stillFailing, newlyBroken, vanished, newlySkipped } = compareRuns(evidence.baseline, run, evidence);
  // With the added tests taken away, a coverage threshold can fail though every test passes.
  const isExitTelling = evidence.changes.some(({ kind }) => kind === 'configuration-changed');
  const problems = problemsOf(run)
    .filter(({ kind }) => kind !== 'badExit' || isExitTelling)
    .map(({ kind }) => ({ name: PROBLEM_LABELS[kind] }));
  const missing = [...vanished, ...newlySkipped, ...silentFiles(evidence, run)].filter((test) =>
    isRequested(run.scope.filter, homeOf(test)),
  );
  return new Map(
    [...stillFailing, ...newlyBroken, ...missing, ...problems]
      .filter((subject) => !evidence.flaky.has(idOf(subject)))
      .map((subject) => [idOf(subject), subject]),
  );
}
