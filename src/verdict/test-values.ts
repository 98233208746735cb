import { basename } from 'node:path';
import { failuresOf, idOf, passesById, testsOf, type TestRun } from '../runners/test-run';
import type { Baseline } from './baseline';
import { splitSource } from './reading/mixed-files';
import { outlineOf } from './reading/outline';
import { valuesIn } from './reading/plain-code';

const MAX_FILES = 50;
const MAX_DATA_CHARS = 100_000;
const ASSERTS = /assert|expect|\bt\.(Err|Fatal)/;

/** The numbers and strings of each test that failed in the baseline, or that it could not reach. */
export async function valuesOfTestsToFix(baseline: Baseline, run: TestRun): Promise<Set<string>[]> {
  const failures = failuresOf(baseline.run);
  const reached = passesById(baseline.run);
  const wasCutShort = reached.size === 0 || failures.some(({ type }) => type === 'error');
  const tests = [...failures, ...testsOf(run).filter((test) => wasCutShort && !reached.has(idOf(test)))];
  const sets: Set<string>[] = [];

  for (const file of [...new Set(tests.map((test) => test.file ?? ''))].slice(0, MAX_FILES)) {
    const whole = baseline.textOf(file) ?? '';
    const split = await splitSource(file, whole);
    const text = split.blocks.length > 0 ? split.tests : whole;
    const units = ((await outlineOf(file, text)) ?? []).map((unit) => ({
      ...unit,
      text: text.slice(unit.from, unit.to),
    }));
    // Tables and fixtures stand outside the tests that use them.
    const shared = units.flatMap((unit) =>
      unit.kind === 'import' || unit.kind === 'test' || ASSERTS.test(unit.text) ? [] : valuesIn(unit.text),
    );
    shared.push(...valuesInDataOf(text, baseline));
    const byBody = new Map<string, Set<string>>();
    for (const { name, error } of tests.filter((test) => (test.file ?? '') === file)) {
      const own = units.filter(
        (unit) => unit.kind !== 'group' && name.includes(unit.name) && ASSERTS.test(unit.text),
      );
      const body = own.length > 0 ? own.map((unit) => unit.text).join('\n') : error ? text : '';
      const values = byBody.get(body) ?? new Set([...shared, ...valuesIn(body)]);
      for (const value of valuesIn(error?.message ?? '')) values.add(value);
      byBody.set(body, values);
    }
    sets.push(...byBody.values());
  }
  return sets;
}

/** Cases often stand in a data file that the test names. */
function valuesInDataOf(test: string, baseline: Baseline): string[] {
  const names = new Set(test.match(/(?<=['"/])[\w.-]+\.(json|ya?ml|csv|toml)\b/g));
  const paths =
    names.size > 0 ? [...baseline.files.files.keys()].filter((path) => names.has(basename(path))) : [];
  return paths
    .slice(0, MAX_FILES)
    .flatMap((path) => valuesIn(baseline.textOf(path)?.slice(0, MAX_DATA_CHARS) ?? ''));
}
