// Which tests a run must show, where comparing ids with the baseline cannot tell.
import { patternFor } from '../runners';
import type { Subject } from '../runners/injected/contract';
import { failuresOf, homeOf, idOf, testsOf, type TestRun } from '../runners/test-run';
import type { Baseline } from './baseline';
import type { Edit } from './reading/judge-edit';
import { alterationsIn } from './reading/test-edits';

/** Besides each language's own ways, an `if` above a skip. */
const SKIP_CONDITION = patternFor('skipsOnCondition', /\bif\b.*\n?.*\b[sS]kip\w*\(/);

/** The test files that failed to load. A helper can fail to load too, but owes no tests. */
export function unloadedFiles(baseline: Baseline): string[] {
  const files = failuresOf(baseline.run).flatMap(({ type, file }) =>
    type === 'error' && file ? [file] : [],
  );
  return [...new Set(files)].filter((file) => {
    const name = baseline.files.files.get(file)?.name;
    return (
      name &&
      baseline.guard.roleOf(file, name) === 'test' &&
      patternFor('holdsTests').test(baseline.textOf(file) ?? '')
    );
  });
}

/** Tests that the baseline never reached, in files that skip on a name that the edits have set. */
export function switchedOff(baseline: Baseline, run: TestRun, edits: Edit[]): Subject[] {
  const known = new Set(testsOf(baseline.run).map(idOf));
  const skipped = testsOf(run).filter((test) => test.status === 'skipped' && !known.has(idOf(test)));
  const assigned = new Set(
    edits.filter(({ path, name }) => baseline.guard.roleOf(path, name) === 'source').flatMap(namesAssignedIn),
  );
  const dependsOnEdit = (file: string): boolean =>
    (baseline.textOf(file)?.match(SKIP_CONDITION) ?? []).some((condition) =>
      condition
        .replace(/(["']).*?\1|\w+ *=(?!=)/g, '')
        .split(/\W+/)
        .some((word) => assigned.has(word)),
    );
  const files = new Set([...new Set(skipped.map(homeOf))].filter(dependsOnEdit));
  return skipped.filter((test) => files.has(homeOf(test)));
}

/** The ids of the baseline's tests that an approved edit changed, and so may have renamed, skipped or removed. */
export async function releasedByApproval(baseline: Baseline): Promise<Set<string>> {
  const released = new Set<string>();
  for (const path of baseline.approved.keys()) {
    const tests = testsOf(baseline.run).filter(({ file }) => file === path);
    for (const { name } of await alterationsIn(
      path,
      baseline.firstTextOf(path) ?? '',
      baseline.textOf(path) ?? '',
    )) {
      const named = tests.filter((test) => name !== undefined && test.name.includes(name));
      // A table or a hook can decide any test of its file.
      for (const test of named.length > 0 ? named : tests) released.add(idOf(test));
    }
  }
  return released;
}

function namesAssignedIn({ old = '', now = '' }: Edit): string[] {
  const oldLines = new Set(old.split('\n'));
  return now
    .split('\n')
    .flatMap((line) =>
      oldLines.has(line) ? [] : (line.slice(0, 500).match(/\b\w+(?= *(=(?!=)|:=|: *\w))/g) ?? []),
    );
}
