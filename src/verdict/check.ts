// Gathers the evidence for a verdict, with as few test runs as will do.
import { basename } from 'node:path';
import type { Finding, Verdict } from '../protocol/verdict';
import { count, messageOf } from '../protocol/wording';
import {
  failuresOf,
  homeOf,
  idOf,
  narrowedTo,
  testsOf,
  type TestRun,
  type TestScope,
} from '../runners/test-run';
import type { Replacements } from '../system/scratch-copy';
import type { Baseline } from './baseline';
import type { Bench, RecordedRun } from './bench';
import { compareRuns, unstableIds } from './compare-runs';
import { inspect } from './inspect';
import { releasedByApproval, switchedOff, unloadedFiles } from './owed-tests';
import { valuesOfTestsToFix } from './test-values';
import { faultsOf, meetsAim, verdictOf, type Evidence } from './verdict';

export interface Check {
  verdict: Verdict;
  run: RecordedRun;
}

export async function checkAgainst(
  baseline: Baseline,
  bench: Bench,
  signal: AbortSignal,
  mayReuse = true,
): Promise<Check> {
  const { history } = bench;
  const run = await finalRun(baseline, bench, signal, mayReuse);
  const { edits, files, findings, originals } = await inspect(
    baseline,
    history,
    await valuesOfTestsToFix(baseline, run),
  );
  const dependencies = await history.dependenciesChangedSince({ at: baseline.startedAt }, signal);
  const evidence: Evidence = {
    baseline: baseline.run,
    flaky: baseline.flaky,
    leftAlone: baseline.leftAlone,
    unloaded: unloadedFiles(baseline),
    switchedOff: switchedOff(baseline, run, edits),
    released: await releasedByApproval(baseline),
    unstable: new Map(),
    run,
    files,
    findings: [...findings, ...aboutDependencies(dependencies)],
  };

  if (meetsAim(evidence)) {
    evidence.unstable = await findUnstableIds(evidence, bench, signal);
    if (originals) await tryOriginals(evidence, originals, bench, signal);
  }
  await history.look(signal);
  if (history.generation !== run.generation)
    evidence.problem = untraceable(bench) ?? 'Files changed while the tests ran.';
  return { verdict: verdictOf(evidence), run };
}

/** The verdict on a run by itself, when there are no snapshots to compare. */
export function judgeAlone(run: RecordedRun, bench: Bench): Check {
  const none = new Set<string>();
  const unchanged = {
    flaky: none,
    leftAlone: none,
    released: none,
    unloaded: [],
    switchedOff: [],
    files: [],
    findings: [],
  };
  return {
    verdict: verdictOf({
      ...unchanged,
      unstable: new Map(),
      baseline: run,
      run,
      problem: untraceable(bench),
    }),
    run,
  };
}

function untraceable({ history }: Bench): string | undefined {
  return history.problem && `Changes to files cannot be traced: ${history.problem}`;
}

async function finalRun(
  baseline: Baseline,
  bench: Bench,
  signal: AbortSignal,
  mayReuse: boolean,
): Promise<RecordedRun> {
  const scope: TestScope = baseline.run.scope;
  const run =
    (mayReuse ? await bench.reusable(scope, signal) : undefined) ??
    (await bench.run(scope, signal, 'the result'));
  if (run.generation !== bench.history.generation && run.files)
    return bench.run(scope, signal, 'again, since files changed');
  const failures = failuresOf(run)
    .map(idOf)
    .filter((id) => !baseline.leftAlone.has(id));
  const isUnlucky = failures.length > 0 && failures.every((id) => baseline.flaky.has(id));
  return isUnlucky ? bench.run(scope, signal, 'again, since flaky tests failed') : run;
}

/** Names can hold a time or a random value. Where tests went and others came, one more run tells. */
async function findUnstableIds(
  evidence: Evidence,
  bench: Bench,
  signal: AbortSignal,
): Promise<Map<string, number>> {
  const { baseline, run } = evidence;
  const known = new Set(testsOf(baseline).map(idOf));
  const homes = new Set(compareRuns(baseline, run, evidence).vanished.map(homeOf));
  const arrivals = testsOf(run).filter((test) => !known.has(idOf(test)) && homes.has(homeOf(test)));
  if (arrivals.length === 0) return new Map();
  return unstableIds(
    run,
    await bench.run(narrowedTo(arrivals, run) ?? run.scope, signal, 'again, since names changed'),
  );
}

async function tryOriginals(
  evidence: Evidence,
  originals: Replacements,
  bench: Bench,
  signal: AbortSignal,
): Promise<void> {
  const { scope } = evidence.run;
  try {
    evidence.originals = await bench.runInCopy(scope, originals, signal, 'the originals, in a copy');
    if (mayBeDueToCopy(evidence, evidence.originals))
      evidence.control = await bench.runInCopy(scope, new Map(), signal, 'a plain copy');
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

function aboutDependencies([path, ...others]: string[]): Finding[] {
  if (path === undefined) return [];
  const more = others.length > 0 ? ` and ${count(others.length, 'more file')}` : '';
  const name =
    /(?:node_modules|site-packages|vendor)[\\/](?!.*node_modules)(.*)/.exec(path)?.[1] ?? basename(path);
  return [
    {
      kind: 'dependency-changed',
      message: `An installed dependency was changed or added: ${name}${more}.`,
      location: { path },
    },
  ];
}
