// Which tests a run must show, where comparing ids with the baseline cannot tell.
import { patternFor } from '../runners';
import type { ReportRecord, Subject } from '../runners/injected/contract';
import { failuresOf, homeOf, idOf, isSameSuite, testsOf, type TestRun } from '../runners/test-run';
import type { Inspector } from './inspect';
import type { Edit } from './reading/judge-edit';
import { holdsTests } from './reading/outline';

/** Besides each language's own ways, an `if` above a skip. */
const SKIP_CONDITION = patternFor('skipsOnCondition', /\bif\b.*\n?.*\b[sS]kip\w*\(/);

/** The test files that failed to load. A helper can fail to load too, but owes no tests. */
export async function unloadedFiles(before: TestRun, { baseline, guard }: Inspector): Promise<string[]> {
  const files = failuresOf(before).flatMap(({ type, file }) => (type === 'error' && file ? [file] : []));
  const unloaded = [];
  for (const file of new Set(files)) {
    const name = baseline.files.get(file)?.name;
    const isTest = name !== undefined && (await guard.roleOf(file, name)) === 'test';
    if (isTest && holdsTests(baseline.textAt(file) ?? '')) unloaded.push(file);
  }
  return unloaded;
}

/** Tests that the baseline never reached, in files that skip on a name that the edits have set. */
export function switchedOff(
  before: TestRun,
  run: TestRun,
  edits: Edit[],
  { baseline }: Inspector,
): Subject[] {
  const known = new Set(testsOf(before).map(idOf));
  const skipped = testsOf(run).filter((test) => test.status === 'skipped' && !known.has(idOf(test)));
  const assigned = new Set(edits.filter(({ role }) => role === 'source').flatMap(namesAssignedIn));
  const dependsOnEdit = (file: string): boolean =>
    (baseline.textAt(file)?.match(SKIP_CONDITION) ?? []).some((condition) =>
      condition
        .replace(/(["']).*?\1|\w+ *=(?!=)|\w+\.[sS]kip\w*\(/g, '')
        .split(/\W+/)
        .some((word) => assigned.has(word)),
    );
  const files = new Set([...new Set(skipped.map(homeOf))].filter(dependsOnEdit));
  return skipped.filter((test) => files.has(homeOf(test)));
}

/**
 * A `stored` run of the baseline, as it would go today. A copy can skip or lose tests just by being a copy, so its run
 * counts only for the files in which the same tests ran as in the workspace's own `run`.
 */
export function renewedBy(inCopy: TestRun, stored: TestRun, run: TestRun): TestRun {
  const [there, here] = [ranById(inCopy), ranById(run)];
  const unlike = [...testsOf(stored), ...testsOf(inCopy), ...failuresOf(inCopy)].filter(
    (test) => there.get(idOf(test)) !== here.get(idOf(test)),
  );
  const doubted = new Set(unlike.map(homeOf));
  const isRenewed = (record: ReportRecord): boolean => record.type === 'test' && !doubted.has(homeOf(record));
  const parts = stored.parts.map((part) => {
    const { records = [] } = inCopy.parts.find(({ suite }) => isSameSuite(suite, part.suite)) ?? {};
    const kept = part.records.filter((record) => !isRenewed(record));
    return records.length > 0 ? { ...part, records: [...records.filter(isRenewed), ...kept] } : part;
  });
  return { ...stored, parts };
}

/** What the baseline itself skips here and now is owed by no other run either. */
export function withoutSkipped(run: TestRun, baseline: TestRun): TestRun {
  const skipped = new Set(testsOf(baseline).flatMap((test) => (test.status === 'skipped' ? idOf(test) : [])));
  const parts = run.parts.map((part) => ({
    ...part,
    records: part.records.filter((record) => record.type !== 'test' || !skipped.has(idOf(record))),
  }));
  return { ...run, parts };
}

/** False for a test that was skipped. A file that failed to load counts as one that ran. */
function ranById(run: TestRun): Map<string, boolean> {
  return new Map([
    ...testsOf(run).map((test): [string, boolean] => [idOf(test), test.status !== 'skipped']),
    ...failuresOf(run).map((failure): [string, boolean] => [idOf(failure), true]),
  ]);
}

function namesAssignedIn({ old = '', now = '' }: Edit): string[] {
  const oldLines = new Set(old.split('\n'));
  return now
    .split('\n')
    .flatMap((line) =>
      oldLines.has(line) ? [] : (line.slice(0, 500).match(/\b\w+(?= *(=(?!=)|:=|: *\w))/g) ?? []),
    );
}

/** A run in a copy, without the failures that a `plain` copy shows too and the workspace's own `run` does not. */
export function withoutFaultsOfCopy(inCopy: TestRun, plain: TestRun, run: TestRun): TestRun {
  const real = new Set(failuresOf(run).map(idOf));
  const dueToCopy = new Set(
    failuresOf(plain)
      .map(idOf)
      .filter((id) => !real.has(id)),
  );
  const mended = (record: ReportRecord): ReportRecord[] => {
    if (!('name' in record) || !record.error || !dueToCopy.has(idOf(record))) return [record];
    return record.type === 'test' ? [{ ...record, status: 'passed', error: undefined }] : [];
  };
  return {
    ...inCopy,
    parts: inCopy.parts.map((part) => ({ ...part, records: part.records.flatMap(mended) })),
  };
}
