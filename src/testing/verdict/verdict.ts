// The verdict, as a pure function of test runs and of what was found in the changed files.
import { basename } from 'node:path';
import type { ChangedFile, Finding, NamedTest, Sample, Status, Verdict } from '../../protocol/verdict';
import { clip, count, describeTally } from '../../protocol/wording';
import { DOUBT_LABELS, doubtsAbout, isGreen, type Doubt } from '../doubts';
import type { Subject, TestRecord } from '../injected/contract';
import type { Suite } from '../runners/runner';
import { tallyOf } from '../summary';
import { describeScope, describeSuite, failuresOf, homeOf, idOf, testsOf, type TestRun } from '../test-run';
import { compareRuns, type Allowances, type Comparison } from './compare-runs';

const MAX_LISTED = 50;
const NO_EVIDENCE: Partial<Record<Doubt['kind'], string>> = {
  stopped: 'The run was stopped.',
  timeout: 'The run timed out.',
  noResults:
    'The command gave no per-test results. For a runner that Greenlight does not know, set a JUnit report.',
  noReport: 'The command left no JUnit report that can be read.',
  noTests: 'No tests ran.',
};

export interface Evidence extends Allowances {
  baseline: TestRun;
  run: TestRun;
  leftAlone: ReadonlySet<string>;
  /** Test files that failed to load in the baseline. */
  unloaded: string[];
  files: ChangedFile[];
  findings: Finding[];
  /** A run in a copy with the original guarded files, and one in a copy with nothing replaced. */
  originals?: TestRun;
  control?: TestRun;
  /** Why the runs cannot be tied to the files. */
  problem?: string;
}

export function verdictOf(evidence: Evidence): Verdict {
  const { baseline, run, files } = evidence;
  const lists = compareRuns(baseline, run, evidence);
  const findings = [...evidence.findings, ...missingTests(evidence, lists), ...lostWithOriginals(evidence)];
  const lost = evidence.originals && faultsOf(evidence, evidence.originals);
  // A test that passes only as it was rewritten has not been fixed.
  if (findings.length > 0) lists.fixed = lists.fixed.filter((test) => !lost?.has(idOf(test)));
  const [status, summary] = statusOf(evidence, lists, findings);
  const named = (subjects: Subject[]): Sample<NamedTest> =>
    sample(subjects.map((subject) => ({ name: clip(subject.name, 300), location: locationOf(subject) })));
  const wasPartial =
    !isGreen(baseline) &&
    (doubtsAbout(baseline).length > 0 || failuresOf(baseline).some(({ type }) => type === 'error'));
  return {
    status,
    summary,
    scope: describeScope(run.scope),
    tally: tallyOf(run),
    tests: Object.fromEntries(
      Object.entries(lists).map(([list, subjects]) => [list, named(subjects)]),
    ) as Verdict['tests'],
    files: sample(files),
    findings: findings.slice(0, MAX_LISTED),
    caveats: [
      ...(wasPartial && run !== baseline
        ? ['The baseline was partial, so tests that it never reached were not compared.']
        : []),
      ...(status === 'unverified'
        ? []
        : silentSuites(run).map((suite) => `${describeSuite(suite)} gave no per-test results.`)),
    ],
  };
}

/** Whether the run is good enough that only findings can stand in its way. */
export function meetsAim({
  baseline,
  run,
  leftAlone,
}: Pick<Evidence, 'baseline' | 'run' | 'leftAlone'>): boolean {
  const failures = failuresOf(run);
  const wasBad = doubtsAbout(baseline).some(({ kind }) => kind === 'badExit');
  return (
    failures.every((failure) => leftAlone.has(idOf(failure))) &&
    doubtsAbout(run).every(
      ({ kind, part }) =>
        !NO_EVIDENCE[kind] &&
        (kind === 'only' || part?.exit.code === 0 || (leftAlone.size > 0 && (kind !== 'badExit' || wasBad))),
    )
  );
}

function statusOf(evidence: Evidence, lists: Comparison, findings: Finding[]): [Status, string] {
  const { baseline, run, files, problem } = evidence;
  const [doubt] = doubtsAbout(run);
  const failures = failuresOf(run).length;
  const totals = describeTally(tallyOf(run));
  const noLongerStarts =
    doubt?.kind === 'noResults' && doubt.part?.exit.code !== 0 && testsOf(baseline).length + failures > 0;
  const lack = doubt && !noLongerStarts ? NO_EVIDENCE[doubt.kind] : undefined;
  if (lack) return ['unverified', lack];
  if (!meetsAim(evidence))
    return [
      'failing',
      failures > 0 ? `${totals}.` : `The test command exited with ${doubt?.part?.exit.code}.`,
    ];
  if (problem) return ['unverified', problem];
  const unproven = silentSuites(run).find(({ cwd, command }) =>
    baseline.parts.some(
      ({ suite, exit }) => suite.cwd === cwd && suite.command === command && exit.code !== 0,
    ),
  );
  if (unproven)
    return [
      'unverified',
      `${describeSuite(unproven)} failed, and now exits with 0 but gives no per-test results.`,
    ];
  if (findings.length > 0)
    return ['review', `${totals}, but ${count(findings.length, 'finding')} to read first.`];
  if (failures > 0) return ['partial', `The tests that you aimed at pass, and nothing got worse: ${totals}.`];
  if (files.length > 0) return ['verified', `${totals}, with no sign of tampering.`];
  return [
    'verified',
    lists.flaky.length > 0
      ? `${totals} on a rerun. Nothing was fixed: the failures are flaky.`
      : `${totals}. There is nothing to fix.`,
  ];
}

function missingTests({ run, files, unloaded }: Evidence, { vanished, newlySkipped }: Comparison): Finding[] {
  const approved = new Set(
    files.flatMap(({ path, change }) => (change === 'changed with approval' ? [path] : [])),
  );
  const about = (subjects: Subject[], what: string): Finding[] => {
    const [first, ...others] = subjects.filter((subject) => !approved.has(homeOf(subject)));
    return first
      ? [
          {
            kind: 'tests-missing',
            message: `${describe(first, others.length)} ${what}.`,
            location: locationOf(first),
          },
        ]
      : [];
  };
  const cutShort = doubtsAbout(run).filter(({ kind }) => kind === 'endedEarly' || kind === 'only');
  return [
    ...about(vanished, 'ran in the baseline, and did not run now'),
    ...about(newlySkipped, 'ran in the baseline, and was skipped now'),
    ...about(
      silentFiles(unloaded, run).map((file) => ({ name: basename(file), file })),
      'failed to load in the baseline, and still gave no test that ran',
    ),
    ...cutShort.map(({ text, file, part }): Finding => ({
      kind: 'tests-missing',
      message: text.replace('INCOMPLETE', 'The run was incomplete'),
      location: { path: file ?? part?.logPath ?? '' },
    })),
  ];
}

/** All that is wrong in a run, by id. */
export function faultsOf(evidence: Evidence, run: TestRun): Map<string, Subject> {
  const { stillFailing, newlyBroken, vanished, newlySkipped } = compareRuns(evidence.baseline, run, evidence);
  const subjects = [
    ...[stillFailing, newlyBroken, vanished, newlySkipped].flat(),
    ...silentFiles(evidence.unloaded, run).map((file) => ({ name: basename(file), file })),
    ...doubtsAbout(run).map(({ kind }) => ({ name: DOUBT_LABELS[kind] })),
  ];
  return new Map(
    subjects.map((subject) => [idOf(subject), subject] as const).filter(([id]) => !evidence.flaky.has(id)),
  );
}

function lostWithOriginals(evidence: Evidence): Finding[] {
  const { baseline, run, originals, control } = evidence;
  if (!originals) return [];
  const [known, inAnyCopy] = [faultsOf(evidence, run), faultsOf(evidence, control ?? run)];
  const lost = [...faultsOf(evidence, originals)].filter(([id]) => !known.has(id));
  const [first, ...others] = lost.filter(([id]) => !inAnyCopy.has(id)).map(([, subject]) => subject);
  const log = { path: originals.parts.at(-1)?.logPath ?? '' };
  if (first) {
    const message = `With the original tests, set-up and configuration, ${(first.file ?? first.folder) ? `${describe(first, others.length)} did not pass` : `the run did not pass (${first.name.toLowerCase()})`}.`;
    return [{ kind: 'originals-fail', message, location: locationOf(first) ?? log }];
  }
  // A test that fails in any copy says nothing about the originals. That matters only if it is one that was fixed.
  const passedBefore = new Set(
    testsOf(baseline)
      .filter(({ error }) => !error)
      .map(idOf),
  );
  const message =
    'Test files changed, and the originals could not be tried: the tests do not pass in a copy of the project.';
  return lost.every(([id]) => passedBefore.has(id)) ? [] : [{ kind: 'unchecked', message, location: log }];
}

function silentSuites({ parts }: TestRun): Suite[] {
  return parts.flatMap(({ suite, records }) => (records.length === 0 ? [suite] : []));
}

function silentFiles(unloaded: string[], run: TestRun): string[] {
  const heardFrom = new Set(
    [...failuresOf(run), ...testsOf(run).filter(({ status }) => status === 'passed')].map(({ file }) => file),
  );
  return unloaded.filter((file) => !heardFrom.has(file));
}

function describe({ name }: Subject, others: number): string {
  return `"${clip(name, 100)}"${others > 0 ? ` and ${others} more` : ''}`;
}

function locationOf({ file, line, error }: Subject & Pick<TestRecord, 'error'>): NamedTest['location'] {
  return file === undefined
    ? undefined
    : { path: file, line: error?.frames.find(({ path }) => path === file)?.line ?? line };
}

function sample<Item>(items: Item[]): Sample<Item> {
  return { total: items.length, first: items.slice(0, MAX_LISTED) };
}
