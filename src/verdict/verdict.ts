// The verdict, as a pure function of test runs and of what was found in the changed files.
import { basename } from 'node:path';
import type {
  Experiment,
  Finding,
  NamedTest,
  Remark,
  Sample,
  Status,
  TestListName,
  Verdict,
} from '../protocol/verdict';
import { clip, count, describeTally } from '../protocol/wording';
import type { Subject } from '../runners/injected/contract';
import type { Suite } from '../runners/runner';
import { tallyOf } from '../runners/summary';
import {
  describeScope,
  describeSuite,
  failingIdsOf,
  failuresOf,
  hasSuite,
  homeOf,
  idOf,
  passedIn,
  passesById,
  problemsOf,
  testsOf,
  type RunProblem,
  type TestRun,
} from '../runners/test-run';
import { compareRuns, type TestLists } from './compare-runs';
import { quoteTests, isPartial, locationOf, silentFiles, type Evidence } from './evidence';
import { readMirror } from './mirror';
import { lostIds, movedAmong, readOriginals, renamedAmong } from './originals';

const MAX_LISTED = 50;
const NO_EVIDENCE: Partial<Record<RunProblem['kind'], string>> = {
  stopped: 'The run was stopped.',
  timeout: 'The run timed out.',
  noResults:
    'The command gave no per-test results. If its runner can write JUnit XML, name that in the test report setting.',
  noReport: 'The command left no JUnit report that can be read.',
  noTests: 'No tests ran.',
};

export function verdictOf(evidence: Evidence): Verdict {
  const { run, files, changes } = evidence;
  const { lists, renamed } = listsOf(evidence);
  const [missing, originals] = [missingTests(evidence, lists), readOriginals(evidence)];
  // An edit that loses no check is to blame only if a run shows that it mattered.
  const isBlamed = missing.length > 0 || originals?.findings !== undefined;
  const read = [...evidence.findings, ...(isBlamed ? changes : [])];
  const areAllEarlier = read.length > 0 && read.every(({ isEarlier }) => isEarlier);
  const mirror = readMirror(evidence, lists.fixed.length > 0);
  const findings = [
    ...read,
    ...missing,
    ...(originals?.findings ?? []).map((finding) => ({ ...finding, isEarlier: areAllEarlier })),
    ...(mirror.findings ?? []),
  ].map(({ isEarlier, ...finding }): Finding =>
    isEarlier
      ? { ...finding, isEarlier, message: `${finding.message} This comes from earlier work.` }
      : finding,
  );
  const notes = [
    ...evidence.notes,
    ...(isBlamed ? [] : changes),
    ...(renamed[0] ? [{ message: `${quoteTests(renamed)} ran under another name or in another file.` }] : []),
  ].map(({ message, location, diff }: Remark) => ({ message, location, diff }));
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
    notes: notes.slice(0, MAX_LISTED),
    experiments: [
      resultOf(evidence, lists, status, missing.length > 0),
      originals?.experiment ?? [],
      mirror.experiment ?? [],
    ].flat(),
  };
}

function resultOf(
  { run, files, isFix }: Evidence,
  lists: TestLists,
  status: Status,
  isAnyMissing: boolean,
): Experiment {
  const { fixed, newlyBroken, stillFailing } = lists;
  const line = (outcome: Experiment['outcome'], ...what: (string | false)[]): Experiment => ({
    kind: 'result',
    outcome,
    text: [`Ran ${describeScope(run.scope)}.`, ...what].filter(Boolean).join(' '),
  });
  if (status === 'unverified') return line('unknown');
  const isAsBefore = status === 'failing' && !isFix && stillFailing.length > 0;
  const isWorse = isAnyMissing || newlyBroken.length > 0;
  return line(
    isWorse || (status === 'failing' && !isAsBefore) ? 'failed' : isAsBefore ? 'unknown' : 'held',
    fixed.length > 0 && `${count(fixed.length, 'failure is', 'failures are')} fixed.`,
    newlyBroken.length > 0 && `${count(newlyBroken.length, 'failure is', 'failures are')} new.`,
    stillFailing.length > 0 && `${count(stillFailing.length, 'failure was', 'failures were')} there before.`,
    isAnyMissing
      ? 'Some tests that should have run did not.'
      : !isWorse && status !== 'failing' && files.length > 0 && 'No test has gone missing.',
  );
}

/** What is fixed or broken counts from the start of the work in hand. What is missing counts from the baseline. */
export function listsOf(evidence: Evidence): { lists: TestLists; renamed: Subject[] } {
  const { baseline, start = baseline, alsoOwed, run } = evidence;
  const lists = compareRuns(start, run, evidence);
  const owed = [baseline, ...alsoOwed].map((earlier) => compareRuns(earlier, run, evidence));
  const inAny = (list: TestListName): Subject[] => [
    ...new Map(owed.flatMap((each) => each[list]).map((test) => [idOf(test), test])).values(),
  ];
  const [gone, lost] = [inAny('vanished'), lostIds(evidence)];
  const renamed = new Set([...renamedAmong(gone, evidence), ...movedAmong(gone, evidence)]);
  // A test that passes only as it was rewritten has not been fixed.
  const fixed = (lists.fixed.length > 0 ? lists.fixed : inAny('fixed')).filter(
    (test) => !lost.has(idOf(test)),
  );
  const vanished = gone.filter((test) => !renamed.has(test));
  return { lists: { ...lists, fixed, vanished, newlySkipped: inAny('newlySkipped') }, renamed: [...renamed] };
}

/** Whether the run is good enough that only findings can stand in its way. */
export function meetsAim({
  baseline,
  run,
  leftAlone,
}: Pick<Evidence, 'baseline' | 'run' | 'leftAlone'>): boolean {
  const wasBad = problemsOf(baseline).some(({ kind }) => kind === 'badExit');
  return (
    failingIdsOf(run, leftAlone).size === 0 &&
    problemsOf(run).every(
      ({ kind, part }) =>
        !NO_EVIDENCE[kind] &&
        (kind === 'only' || part?.exit.code === 0 || (leftAlone.size > 0 && (kind !== 'badExit' || wasBad))),
    )
  );
}

function statusOf(evidence: Evidence, lists: TestLists, findings: Finding[]): [Status, string] {
  const { baseline, start = baseline, run, files, problem } = evidence;
  const [gravest] = problemsOf(run);
  const failures = failuresOf(run).length;
  const totals = describeTally(tallyOf(run));
  const noLongerStarts =
    gravest?.kind === 'noResults' && gravest.part?.exit.code !== 0 && testsOf(baseline).length + failures > 0;
  const lack = gravest && !noLongerStarts ? NO_EVIDENCE[gravest.kind] : undefined;
  const code = gravest?.part?.exit.code;
  if (lack && gravest?.kind === 'noResults' && code !== 0)
    return ['unverified', `The command exited with ${code}, and gave no per-test results. See its output.`];
  const failedBefore = problemsOf(start).some(({ part }) => part?.exit.code);
  if (lack && gravest?.kind === 'noResults' && failedBefore)
    return ['unverified', `The command failed before, and now passes. ${lack}`];
  if (lack) return ['unverified', lack];
  const hasGained = lists.fixed.length > 0 || passedIn(run).length > passedIn(start).length;
  if (!meetsAim(evidence) || (failures > 0 && !evidence.isFix && !hasGained)) {
    const isNoWorse = lists.newlyBroken.length + findings.length === 0 && files.length > 0;
    return [
      'failing',
      failures > 0
        ? `${totals}.${isNoWorse ? ' Nothing got worse.' : ''}`
        : `The test command exited with ${code}.`,
    ];
  }
  if (problem) return ['unverified', problem];
  const failedSuites = [...baseline.parts, ...start.parts].flatMap(({ suite, exit }) =>
    exit.code === 0 ? [] : suite,
  );
  const unproven = silentSuites(run).find((suite) => hasSuite(failedSuites, suite));
  if (unproven)
    return [
      'unverified',
      `${describeSuite(unproven)} failed, and now exits with 0 but gives no per-test results.`,
    ];
  if (findings.length > 0)
    return ['review', `${totals}, but ${count(findings.length, 'finding')} to read first.`];
  if (failures > 0 && !evidence.isFix)
    return ['partial', `${totals}. What fails now failed before, and nothing got worse.`];
  if (failures > 0) return ['partial', `The tests that you aimed at pass, and nothing got worse: ${totals}.`];
  const isFixed = lists.fixed.length > 0 && lists.flaky.length === 0;
  if (files.length > 0 || (isFixed && !evidence.isUnchanged)) return ['verified', `${totals}.`];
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
  const wasPartial = isPartial(baseline) && problemsOf(baseline)[0]?.kind !== 'noTests';
  const skipped = testsOf({ ...run, parts: run.parts.filter(({ exit }) => exit.sandbox) }).filter(
    ({ status }) => status === 'skipped',
  );
  return [
    ...(skipped.length > 0
      ? [
          `${count(skipped.length, 'test')} did not run in the sandbox. One that skips itself without a service, a host or a credential may run outside it, and fail.`,
        ]
      : []),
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
      ? [{ kind, message: `${quoteTests(owed)} ${what}.`, location: locationOf(owed[0]), isEarlier }]
      : [];
  };
  const cutShort = problemsOf(run).filter(({ cutShortBy }) => cutShortBy);
  return [
    ...about(vanished, 'ran in the baseline, and did not run now', true),
    ...about(newlySkipped, 'ran in the baseline, and was skipped now', true),
    ...about(evidence.switchedOff, 'was skipped, perhaps because of a value that the change sets'),
    ...about(silentFiles(evidence, run), 'failed to load in the baseline, and still gave no test that ran'),
    ...cutShort.map(({ cutShortBy, file, part }): Finding => {
      const message = `The run was incomplete: ${cutShortBy}`;
      return { kind, message, location: { path: file ?? part?.logPath ?? '' } };
    }),
  ];
}
