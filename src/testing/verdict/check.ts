// Gathers the evidence for a verdict, with as few test runs as will do.
import { basename } from 'node:path';
import type { Finding, Verdict } from '../../protocol/verdict';
import { count } from '../../protocol/wording';
import type { Bench, RecordedRun } from '../bench';
import { failuresOf, homeOf, idOf, narrowedTo, testsOf, type Scope, type TestRun } from '../test-run';
import type { Baseline } from './baseline';
import { compareRuns, unstableIds } from './compare-runs';
import { inspect } from './inspect';
import { valuesOfTestsToFix } from './test-values';
import { faultsOf, meetsAim, verdictOf, type Evidence } from './verdict';

const HOLDS_TESTS = /\b(it|test)(\.\w+)*\s*[(`]|\bdef test|\bfunc Test|#\[test|@Test/;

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
  const { files, findings, originals } = await inspect(history.changesSince(baseline.files), {
    baseline,
    read: (state) => history.store.read(state),
    testValues: await valuesOfTestsToFix(baseline, run),
  });
  const dependencies = await history.dependenciesChangedSince(baseline.files, signal);
  const evidence: Evidence = {
    baseline: baseline.run,
    flaky: baseline.flaky,
    leftAlone: baseline.leftAlone,
    unloaded: unloadedFiles(baseline),
    unstable: new Map(),
    run,
    files,
    findings: [...findings, ...aboutDependencies(dependencies)],
  };

  if (meetsAim(evidence)) {
    evidence.unstable = await findUnstableIds(evidence, bench, signal);
    if (originals) {
      evidence.originals = await bench.runInCopy(run.scope, originals, signal, 'the originals, in a copy');
      if (mayBeDueToCopy(evidence, evidence.originals))
        evidence.control = await bench.runInCopy(run.scope, new Map(), signal, 'a plain copy');
    }
  }
  await history.look(signal);
  if (history.generation !== run.generation)
    evidence.problem = untraceable(bench) ?? 'Files changed while the tests ran.';
  return { verdict: verdictOf(evidence), run };
}

/** The verdict on a run by itself, when there are no snapshots to compare. */
export function judgeAlone(run: RecordedRun, bench: Bench): Check {
  const [flaky, leftAlone, unstable] = [new Set<string>(), new Set<string>(), new Map<string, number>()];
  const evidence = { baseline: run, run, flaky, leftAlone, unstable, unloaded: [], files: [], findings: [] };
  return { verdict: verdictOf({ ...evidence, problem: untraceable(bench) }), run };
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
  const scope: Scope = baseline.run.scope;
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

/** A helper that fails to load is reported as a test file is, but owes no tests. */
function unloadedFiles(baseline: Baseline): string[] {
  const files = failuresOf(baseline.run).flatMap(({ type, file }) =>
    type === 'error' && file ? [file] : [],
  );
  return [...new Set(files)].filter(
    (file) =>
      baseline.guard.roleOf(file, baseline.files.files.get(file)?.name ?? '') === 'test' &&
      HOLDS_TESTS.test(baseline.textOf(file) ?? ''),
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
      message: `An installed dependency was changed: ${name}${more}.`,
      location: { path },
    },
  ];
}
