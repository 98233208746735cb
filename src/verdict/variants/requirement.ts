// What variants are to be written for: the tests that a change has made pass, and the code that it touched.
import { basename } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { Requirement } from '../../protocol/verdict';
import { clipMiddle } from '../../protocol/wording';
import { NAME_SEPARATOR, type Subject, type TestError } from '../../runners/injected/contract';
import { isCode, roleByName, testedNameOf } from '../../runners/roles';
import {
  failuresOf,
  homeOf,
  idOf,
  passedIn,
  problemsOf,
  testIdsOf,
  testsOf,
  type RunProblem,
} from '../../runners/test-run';
import { hunksBetween } from '../../system/text/hunks';
import { hashOf } from '../../system/util';
import type { Baseline } from '../baseline';
import { locationOf, type Evidence } from '../evidence';
import { testsNeedingChange } from '../mirror';
import type { Edit } from '../reading/judge-edit';

const MAX_TESTS = 8;
const MAX_TEST_FILES = 3;
const MAX_SOURCES = 4;
const MAX_FOCUS_LINES = 20;
const STACK_LINE = /^ +at .*\n/gm;
const CUT_SHORT: RunProblem['kind'][] = ['endedEarly', 'timeout', 'noResults'];

type CutShort = Subject & { error: TestError };

/**
 * It goes by the `fixed` tests, or else by those that were `cutShort`, or else by those that need the change, if any.
 * Undefined where no source has changed.
 */
export function requirementOf(
  evidence: Evidence,
  { fixed, cutShort }: { fixed: Subject[]; cutShort: CutShort[] },
  baseline: Baseline,
  sources: Edit[],
): Requirement | undefined {
  if (sources.length === 0) return undefined;
  const { run, start, mirror } = evidence;
  const tried = mirror && 'run' in mirror ? mirror : undefined;
  const mended = fixed.length > 0 ? fixed : cutShort;
  const tests =
    mended.length > 0 || !tried
      ? mended
      : Object.values(testsNeedingChange(tried.run, tried.added, evidence, tried.plain)).flat();
  const failedIn = [tried?.run ?? [], evidence.baseline, start ?? []].flat();
  const failures = new Map(
    [...cutShort, ...failedIn.flatMap(failuresOf)].map((failure) => [idOf(failure), failure]),
  );
  const shown = spreadOver(tests, MAX_TESTS).map((test) => failures.get(idOf(test)) ?? test);
  // A build error may name no test file, and then the nearest shows how tests are written here.
  const [withTests, stems] = [
    new Set(testsOf(run).flatMap(({ file }) => file ?? [])),
    sources.map(({ name }) => testedNameOf(name)),
  ];
  // Where the runner names no file, the stack of the failure may.
  const inStackOf = (test: Subject): string[] =>
    (failures.get(idOf(test))?.error.frames ?? [])
      .map(({ path }) => path)
      .filter((path) => roleByName(baseline.files.get(path)?.name ?? '') === 'test');
  const named = shown.flatMap((test) =>
    test.file && withTests.has(test.file) ? test.file : inStackOf(test),
  );
  const nearest =
    [...withTests].find((file) => stems.includes(testedNameOf(basename(file)))) ?? [...withTests][0];
  const hashNow = (path: string): string | undefined => baseline.versionAt(path, Infinity)?.hash;

  const testFiles = [...new Set(named.length > 0 || !nearest ? named : [nearest])].slice(0, MAX_TEST_FILES);
  const identity =
    tests.length > 0
      ? [tests.map(idOf).sort(), testFiles.map((path) => baseline.versionAt(path, 0)?.hash)]
      : sources.map(({ after }) => after?.hash);
  return {
    key: hashOf(JSON.stringify(identity)).slice(0, 16),
    total: tests.length,
    tests: shown.map((test) => ({
      name: test.name,
      file: test.file,
      line: locationOf(test)?.line,
      message: clipMiddle(failures.get(idOf(test))?.error.message ?? '', 1_000),
    })),
    testFiles: testFiles.map((path) => ({
      path,
      hash: hashNow(path),
      isMixed: sources.some((source) => source.path === path),
    })),
    sources: sources
      .toSorted((a, b) => Number(isCode(b.name) && !!b.before) - Number(isCode(a.name) && !!a.before))
      .slice(0, MAX_SOURCES)
      .map(({ path, before, old, now }) => ({
        path,
        hash: before?.hash,
        focus: changedLinesOf(old, now).slice(0, MAX_FOCUS_LINES),
      })),
  };
}

/**
 * A crash, a hang or a failed build step fails no test by name. Of the tests that it kept from finishing on the old
 * code, and that pass now, these are the likeliest to matter. The first has the run's output as its error.
 */
export function testsCutShort(
  { baseline, run, guarded }: Evidence,
  { files }: Baseline,
  sources: Edit[],
): CutShort[] {
  const { part } =
    problemsOf(baseline).find(({ kind, part }) => CUT_SHORT.includes(kind) && part?.exit.code !== 0) ?? {};
  if (!part) return [];
  const [finished, output] = [testIdsOf(baseline), stripVTControlCharacters(part.excerpt)];
  const stems = sources.map(({ name }) => testedNameOf(name));
  // A test file that the change has added was not kept from anything.
  const isAdded = (home: string): boolean => guarded.has(home) && !files.has(home);
  const owed = passedIn(run).filter((test) => !finished.has(idOf(test)) && !isAdded(homeOf(test)));
  const likeliest = [
    owed.filter(({ name }) => output.includes(name.split(NAME_SEPARATOR).at(-1) ?? name)),
    owed.filter(({ file }) => file && output.includes(basename(file))),
    owed.filter(({ file }) => file && stems.includes(testedNameOf(basename(file)))),
  ].find((some) => some.length > 0);
  return (likeliest ?? owed).slice(0, MAX_TESTS).map((test, index) => ({
    ...test,
    error: { message: index === 0 ? output.replace(STACK_LINE, '') : '', frames: [] },
  }));
}

/** The lines of the old text at which a change starts or ends. A long file is shown around those. */
function changedLinesOf(old = '', now = ''): number[] {
  const hunks = hunksBetween(old, now);
  return [
    ...new Set(hunks.flatMap(({ oldStart, oldLines }) => [oldStart + 1, oldStart + oldLines.length + 1])),
  ];
}

/** The rows of one table come in a run, and would crowd out the other tests. */
function spreadOver<Item>(items: Item[], most: number): Item[] {
  const step = Math.max(items.length / most, 1);
  return items.filter((_, index) => Math.floor(index / step) !== Math.floor((index - 1) / step));
}
