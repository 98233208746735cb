// Which tests a run must show, where comparing ids with the baseline cannot tell.
import { patternFor } from '../runners';
import type { Subject } from '../runners/injected/contract';
import { failuresOf, homeOf, idOf, testIdsOf, testsOf, type TestRun } from '../runners/test-run';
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
  const known = testIdsOf(before);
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

function namesAssignedIn({ old = '', now = '' }: Edit): string[] {
  const oldLines = new Set(old.split('\n'));
  return now
    .split('\n')
    .flatMap((line) =>
      oldLines.has(line) ? [] : (line.slice(0, 500).match(/\b\w+(?= *(=(?!=)|:=|: *\w))/g) ?? []),
    );
}
