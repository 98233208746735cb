// The verdict, as a pure function of test runs and of what was found in the changed files.
import { basename } from 'node:path';
import type { ChangedFile, Finding, NamedTest, Sample, Status, Verdict } from '../../protocol/verdict';
import { clip, count, describeTally } from '../../protocol/wording';
import { doubtsAbout, type Doubt } from '../doubts';
import { isNarrowed, type Subject } from '../injected/contract';
import type { Suite } from '../runners/runner';
import { tallyOf } from '../summary';
import { describeScope, describeSuite, failuresOf, homeOf, idOf, testsOf, type TestRun } from '../test-run';
import { compareRuns, type Allowances, type Comparison } from './compare-runs';
import { faultsOf, locationOf, lostWithOriginals, missingTests } from './run-findings';

const MAX_LISTED = 50;
const NO_EVIDENCE: Partial<Record<Doubt['kind'], string>> = {
  stopped: 'The run was stopped.',
  timeout: 'The run timed out.',
  noResults:
    'The command gave no per-test results. If its runner can write JUnit XML, name that in the test report setting.',
  noReport: 'The command left no JUnit report that can be read.',
  noTests: 'No tests ran.',
};

export interface Evidence extends Allowances {
  baseline: TestRun;
  run: TestRun;
  leftAlone: ReadonlySet<string>;
  /** These three come from owed-tests.ts. */
  unloaded: string[];
  switchedOff: Subject[];
  released: ReadonlySet<string>;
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
  const code = doubt?.part?.exit.code;
  if (lack && doubt?.kind === 'noResults' && code !== 0)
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
  if (lists.fixed.length > 0 && lists.flaky.length === 0)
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
    doubtsAbout(baseline).length > 0 ||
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
