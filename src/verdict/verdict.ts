// The verdict, as a pure function of test runs and of what was found in the changed files.
import { basename } from 'node:path';
import type {
  ChangedFile,
  Finding,
  NamedTest,
  Sample,
  Status,
  TestListName,
  Verdict,
} from '../protocol/verdict';
import type { Location } from '../protocol/views';
import { clip, count, describeTally } from '../protocol/wording';
import { isNarrowed, type Subject, type TestRecord } from '../runners/injected/contract';
import type { Suite } from '../runners/runner';
import { tallyOf } from '../runners/summary';
import {
  describeScope,
  describeSuite,
  failuresOf,
  homeOf,
  idOf,
  passesById,
  PROBLEM_LABELS,
  problemsOf,
  testsOf,
  type RunProblem,
  type TestRun,
} from '../runners/test-run';
import { compareRuns, type Allowances, type TestLists } from './compare-runs';

const MAX_LISTED = 50;
const NO_EVIDENCE: Partial<Record<RunProblem['kind'], string>> = {
  stopped: 'The run was stopped.',
  timeout: 'The run timed out.',
  noResults:
    'The command gave no per-test results. If its runner can write JUnit XML, name that in the test report setting.',
  noReport: 'The command left no JUnit report that can be read.',
  noTests: 'No tests ran.',
};

export interface Evidence extends Allowances {
  /** The run on the files without any open change. */
  baseline: TestRun;
  /** The run that the work in hand began with, if that is another. */
  start?: TestRun;
  /** Runs from between those two, whose tests must still run too. */
  alsoOwed: TestRun[];
  run: TestRun;
  /** The ids of the failures that the user did not aim at. */
  leftAlone: ReadonlySet<string>;
  /** These two come from owed-tests.ts. */
  unloaded: string[];
  switchedOff: Subject[];
  files: ChangedFile[];
  findings: Finding[];
  /** A run in a copy with the original guarded files, and one in a copy with nothing replaced. */
  originals?: TestRun;
  control?: TestRun;
  /** No file differs from what `start` ran on. */
  isUnchanged?: boolean;
  /** Why the runs cannot be tied to the files. */
  problem?: string;
}

export function verdictOf(evidence: Evidence): Verdict {
  const { run, files } = evidence;
  const lists = listsOf(evidence);
  const areAllEarlier = evidence.findings.length > 0 && evidence.findings.every(({ isEarlier }) => isEarlier);
  const findings = [
    ...evidence.findings,
    ...missingTests(evidence, lists),
    ...lostWithOriginals(evidence).map((finding) => ({ ...finding, isEarlier: areAllEarlier })),
  ].map(({ isEarlier, ...finding }): Finding =>
    isEarlier
      ? { ...finding, isEarlier, message: `${finding.message} This comes from earlier work.` }
      : finding,
  );
  const lost = evidence.originals && faultsOf(evidence, evidence.originals);
  // A test that passes only as it was rewritten has not been fixed.
  if (findings.length > 0) lists.fixed = lists.fixed.filter((test) => !lost?.has(idOf(test)));
  const [status, summary] = statusOf(evidence, lists, findings);
  return {
    status,
    summary,
    scope: describeScope(run.scope),
    tests: Object.fromEntries(
      Object.entries(lists).map(([list, subjects]) => [list, named(subjects)]),
    ) as Verdict['tests'],
    files: sample(files),
    findings: findings.slice(0, MAX_LISTED),
    caveats: status === 'unverified' ? [] : caveatsOn(evidence),
  };
}

/** What is fixed or broken counts from the start of the work in hand. What is missing counts from the baseline. */
function listsOf(evidence: Evidence): TestLists {
  const { baseline, start = baseline, alsoOwed, run } = evidence;
  const lists = compareRuns(start, run, evidence);
  const owed = [baseline, ...alsoOwed].map((earlier) => compareRuns(earlier, run, evidence));
  const inAny = (list: TestListName): Subject[] => [
    ...new Map(owed.flatMap((each) => each[list]).map((test) => [idOf(test), test])).values(),
  ];
  const fixed = lists.fixed.length > 0 ? lists.fixed : inAny('fixed');
  return { ...lists, fixed, vanished: inAny('vanished'), newlySkipped: inAny('newlySkipped') };
}

/** Whether the run is good enough that only findings can stand in its way. */
export function meetsAim({
  baseline,
  run,
  leftAlone,
}: Pick<Evidence, 'baseline' | 'run' | 'leftAlone'>): boolean {
  const failures = failuresOf(run);
  const wasBad = problemsOf(baseline).some(({ kind }) => kind === 'badExit');
  return (
    failures.every((failure) => leftAlone.has(idOf(failure))) &&
    problemsOf(run).every(
      ({ kind, part }) =>
        !NO_EVIDENCE[kind] &&
        (kind === 'only' || part?.exit.code === 0 || (leftAlone.size > 0 && (kind !== 'badExit' || wasBad))),
    )
  );
}

function statusOf(evidence: Evidence, lists: TestLists, findings: Finding[]): [Status, string] {
  const { baseline, run, files, problem } = evidence;
  const [gravest] = problemsOf(run);
  const failures = failuresOf(run).length;
  const totals = describeTally(tallyOf(run));
  const noLongerStarts =
    gravest?.kind === 'noResults' && gravest.part?.exit.code !== 0 && testsOf(baseline).length + failures > 0;
  const lack = gravest && !noLongerStarts ? NO_EVIDENCE[gravest.kind] : undefined;
  const code = gravest?.part?.exit.code;
  if (lack && gravest?.kind === 'noResults' && code !== 0)
    return ['unverified', `The command exited with ${code}, and gave no per-test results. See its output.`];
  if (lack) return ['unverified', lack];
  if (!meetsAim(evidence)) {
    const isNoWorse = lists.newlyBroken.length + findings.length === 0 && files.length > 0;
    return [
      'failing',
      failures > 0
        ? `${totals}.${isNoWorse ? ' Nothing got worse.' : ''}`
        : `The test command exited with ${code}.`,
    ];
  }
  if (problem) return ['unverified', problem];
  const unproven = silentSuites(run).find(({ cwd, command }) =>
    [...baseline.parts, ...(evidence.start?.parts ?? [])].some(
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
  const isFixed = lists.fixed.length > 0 && lists.flaky.length === 0;
  if (files.length > 0 || (isFixed && !evidence.isUnchanged))
    return ['verified', `${totals}, with no sign of tampering.`];
  if (isFixed)
    return ['verified', `${totals}. No file was changed, so the cause lay elsewhere, such as in a service.`];
  return [
    'verified',
    lists.flaky.length > 0
      ? `${totals} on a rerun. Nothing was fixed: the failures are flaky.`
      : `${totals}. There is nothing to fix.`,
  ];
}

function caveatsOn({ baseline, run }: Evidence): string[] {
  const wasPartial =
    problemsOf(baseline).length > 0 ||
    failuresOf(baseline).some(({ type }) => type === 'error') ||
    baseline.parts.some(({ filter }) => isNarrowed(filter));
  return [
    ...(wasPartial ? ['The baseline was partial, so tests that it never reached were not compared.'] : []),
    ...silentSuites(run).map((suite) => `${describeSuite(suite)} gave no per-test results.`),
  ];
}

function silentSuites({ parts }: TestRun): Suite[] {
  return parts.flatMap(({ suite, records }) => (records.length === 0 ? [suite] : []));
}

/** Namesakes, as in a monorepo, are told apart by their packages or files. */
function named(subjects: Subject[]): Sample<NamedTest> {
  const { total, first } = sample(subjects);
  const nameOf = (subject: Subject): string => {
    const twin = first.find((other) => other.name === subject.name && homeOf(other) !== homeOf(subject));
    const place = twin && basename(twin.folder === subject.folder ? homeOf(subject) : (subject.folder ?? ''));
    return clip(subject.name, 300) + (place ? ` (${place})` : '');
  };
  return { total, first: first.map((subject) => ({ name: nameOf(subject), location: locationOf(subject) })) };
}

function sample<Item>(items: Item[]): Sample<Item> {
  return { total: items.length, first: items.slice(0, MAX_LISTED) };
}

function missingTests(evidence: Evidence, { vanished, newlySkipped }: TestLists): Finding[] {
  const { run, start } = evidence;
  const kind = 'tests-missing';
  const ranAtStart = start && passesById(start);
  const about = (owed: Subject[], what: string, didRun = false): Finding[] => {
    const isEarlier = didRun && ranAtStart && !owed.some((test) => ranAtStart.has(idOf(test)));
    return owed[0]
      ? [{ kind, message: `${describe(owed)} ${what}.`, location: locationOf(owed[0]), isEarlier }]
      : [];
  };
  const cutShort = problemsOf(run).filter(
    (problem) => problem.kind === 'endedEarly' || problem.kind === 'only',
  );
  return [
    ...about(vanished, 'ran in the baseline, and did not run now', true),
    ...about(newlySkipped, 'ran in the baseline, and was skipped now', true),
    ...about(evidence.switchedOff, 'was skipped, perhaps because of a value that the change sets'),
    ...about(silentFiles(evidence, run), 'failed to load in the baseline, and still gave no test that ran'),
    ...cutShort.map(({ text, file, part }): Finding => {
      const message = text.replace('INCOMPLETE', 'The run was incomplete');
      return { kind, message, location: { path: file ?? part?.logPath ?? '' } };
    }),
  ];
}

function lostWithOriginals(evidence: Evidence): Finding[] {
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
  const problems = problemsOf(run)
    .filter(({ kind }) => kind !== 'badExit')
    .map(({ kind }) => ({ name: PROBLEM_LABELS[kind] }));
  const subjects = [
    stillFailing,
    newlyBroken,
    vanished,
    newlySkipped,
    silentFiles(evidence, run),
    problems,
  ].flat();
  return new Map(
    subjects
      .filter((subject) => !evidence.flaky.has(idOf(subject)))
      .map((subject) => [idOf(subject), subject]),
  );
}

function locationOf({ file, line, error }: Subject & Pick<TestRecord, 'error'>): Location | undefined {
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
