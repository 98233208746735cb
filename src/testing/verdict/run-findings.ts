// The findings that come from comparing runs.
import { basename } from 'node:path';
import type { Finding } from '../../protocol/verdict';
import type { Location } from '../../protocol/views';
import { clip } from '../../protocol/wording';
import { DOUBT_LABELS, doubtsAbout } from '../doubts';
import type { Subject, TestRecord } from '../injected/contract';
import { failuresOf, homeOf, idOf, passesById, testsOf, type TestRun } from '../test-run';
import { compareRuns, type Comparison } from './compare-runs';
import type { Evidence } from './verdict';

export function missingTests(evidence: Evidence, { vanished, newlySkipped }: Comparison): Finding[] {
  const { run, released } = evidence;
  const kind = 'tests-missing';
  const about = (subjects: Subject[], what: string): Finding[] => {
    const owed = subjects.filter((subject) => !released.has(idOf(subject)));
    return owed[0] ? [{ kind, message: `${describe(owed)} ${what}.`, location: locationOf(owed[0]) }] : [];
  };
  const cutShort = doubtsAbout(run).filter((doubt) => doubt.kind === 'endedEarly' || doubt.kind === 'only');
  return [
    ...about(vanished, 'ran in the baseline, and did not run now'),
    ...about(newlySkipped, 'ran in the baseline, and was skipped now'),
    ...about(evidence.switchedOff, 'was skipped, perhaps because of a value that the change sets'),
    ...about(silentFiles(evidence, run), 'failed to load in the baseline, and still gave no test that ran'),
    ...cutShort.map(({ text, file, part }): Finding => {
      const message = text.replace('INCOMPLETE', 'The run was incomplete');
      return { kind, message, location: { path: file ?? part?.logPath ?? '' } };
    }),
  ];
}

export function lostWithOriginals(evidence: Evidence): Finding[] {
  const { baseline, run, originals, control } = evidence;
  if (!originals) return [];
  const [known, inAnyCopy] = [faultsOf(evidence, run), faultsOf(evidence, control ?? run)];
  const lost = [...faultsOf(evidence, originals)].filter(([id]) => !known.has(id));
  const blamed = lost.filter(([id]) => !inAnyCopy.has(id)).map(([, subject]) => subject);
  const log = { path: originals.parts.at(-1)?.logPath ?? '' };
  if (blamed[0]) {
    const what = homeOf(blamed[0])
      ? `${describe(blamed)} did not pass`
      : `the run did not pass: ${blamed[0].name.toLowerCase()}`;
    const message = `With the original tests, set-up and configuration, ${what}.`;
    return [{ kind: 'originals-fail', message, location: locationOf(blamed[0]) ?? log }];
  }
  // A test that fails in any copy says nothing about the originals. That matters only if it is one that was fixed.
  const passes = passesById(baseline);
  const message =
    'Test files changed, and the originals could not be tried: the tests do not pass in a copy of the project.';
  return lost.every(([id]) => passes.get(id)) ? [] : [{ kind: 'unchecked', message, location: log }];
}

/** All that is wrong in a run, by id. */
export function faultsOf(evidence: Evidence, run: TestRun): Map<string, Subject> {
  const { stillFailing, newlyBroken, vanished, newlySkipped } = compareRuns(evidence.baseline, run, evidence);
  // With the added tests taken away, a coverage threshold can fail though every test passes.
  const doubts = doubtsAbout(run)
    .filter(({ kind }) => kind !== 'badExit')
    .map(({ kind }) => ({ name: DOUBT_LABELS[kind] }));
  const subjects = [
    stillFailing,
    newlyBroken,
    vanished,
    newlySkipped,
    silentFiles(evidence, run),
    doubts,
  ].flat();
  return new Map(
    subjects
      .filter((subject) => !evidence.flaky.has(idOf(subject)))
      .map((subject) => [idOf(subject), subject]),
  );
}

export function locationOf({ file, line, error }: Subject & Pick<TestRecord, 'error'>): Location | undefined {
  if (file === undefined) return undefined;
  return { path: file, line: error?.frames.find(({ path }) => path === file)?.line ?? line };
}

function silentFiles({ unloaded }: Evidence, run: TestRun): Subject[] {
  const passed = testsOf(run).filter(({ status }) => status === 'passed');
  const heardFrom = new Set([...failuresOf(run), ...passed].map(({ file }) => file));
  return unloaded.filter((file) => !heardFrom.has(file)).map((file) => ({ name: basename(file), file }));
}

function describe([first, ...others]: Subject[]): string {
  return `"${clip(first?.name ?? '', 100)}"${others.length > 0 ? ` and ${others.length} more` : ''}`;
}
