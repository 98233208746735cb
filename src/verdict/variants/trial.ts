// One run of variants in the scratch copy, and which of its results are theirs.
import { lstatSync } from 'node:fs';
import { basename } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { Replacements } from '../../changes/copy/plan';
import type { Requirement, VariantFile } from '../../protocol/verdict';
import { clipMiddle } from '../../protocol/wording';
import type { Subject, TestError, TestRecord } from '../../runners/injected/contract';
import {
  failingIdsOf,
  failuresOf,
  idOf,
  narrowedTo,
  passesById,
  problemsOf,
  testsOf,
  wasInterrupted,
  type TestRun,
  type TestScope,
} from '../../runners/test-run';
import { statOf } from '../../system/file-tree';
import { contains } from '../../system/paths';
import type { Check } from '../check';
import { holdsTests } from '../reading/outline';
import type { RecordedRun, TestRuns } from '../test-runs';

export const CONTROL = /must_?fail/i;
const SAME_AS_OLD = /same_?as_?old/i;
/** An error that is no failed assertion, and one that the test itself must be to blame for if it threw it. */
const CRASH = /^\s*(Type|Reference|Syntax|Name|Attribute|Import|ModuleNotFound)Error\b/;
const UNKNOWN_NAME = /^\s*(Reference|Name|Import|ModuleNotFound)Error\b/;

export interface Challenger {
  requirement: Requirement;
  /** The workspace's own run of the whole scope. */
  run: RecordedRun;
  runs: TestRuns;
  oldCode?: Check['oldCode'];
  signal: AbortSignal;
}

/** Undefined when there is nothing to run. */
export async function runFiles(
  files: VariantFile[],
  { requirement, run, runs, signal }: Challenger,
  title = 'variants and a test that must fail',
  code: Replacements = new Map(),
): Promise<TestRun | undefined> {
  // A file of the project may have taken the name since.
  const fresh = files.filter(({ path }) => !statOf(path, lstatSync));
  if (fresh.length === 0) return undefined;
  const replacements: Replacements = new Map(code);
  for (const { path, content } of fresh) replacements.set(path, { bytes: Buffer.from(content), mode: 0o644 });
  const scope = scopeOfFiles(fresh, run);
  const attempt = async (isForced: boolean): Promise<TestRun> => {
    const wanted = isForced ? { ...scope, filter: { ...scope.filter, isForced } } : scope;
    const options = { plainScope: scopeOfFiles(requirement.testFiles, run), isBounded: true };
    const trial = await runs.runInCopy(wanted, replacements, signal, `${title}, in a copy`, options);
    if (wasInterrupted(trial)) throw new Error('The variants did not finish in time.');
    return trial;
  };
  const trial = await attempt(false);
  // A command such as `mocha test.js` looks for no other file.
  const isOverlooked =
    scope.filter.paths.length > 0 && ownTests(trial, run).length + failuresOf(trial).length === 0;
  return isOverlooked ? attempt(true) : trial;
}

/**
 * Of the `failed` variants that expect what the old code did, those that do pass on it. To fail there too excuses
 * none: so does a case that the change should have mended, and did not.
 */
export async function regressionsAmong(
  failed: TestRecord[],
  files: VariantFile[],
  challenger: Challenger,
): Promise<TestRecord[]> {
  const claims = failed.filter(({ name }) => SAME_AS_OLD.test(name));
  const old = claims.length > 0 ? await challenger.oldCode?.() : undefined;
  if (!old?.isWhole || old.replacements.size === 0) return [];
  const trial = await runFiles(files, challenger, 'variants on the old code', old.replacements).catch(
    () => void challenger.signal.throwIfAborted(),
  );
  const passes = trial && passesById(trial);
  return claims.filter((test) => passes?.get(idOf(test)));
}

export function scopeOfFiles(files: { path: string }[], run: TestRun): TestScope {
  const tests = files.map(({ path }) => ({ file: path }));
  return narrowedTo(tests, run) ?? run.scope;
}

export function isControl({ name, file = '' }: Subject): boolean {
  return CONTROL.test(name) || CONTROL.test(basename(file));
}

export function hasCrashed({ error }: TestRecord): boolean {
  return CRASH.test(error?.message ?? '');
}

/** The variants and controls that passed or failed, apart from those that are themselves broken. */
export function ownTests(trial: TestRun | undefined, run: TestRun): TestRecord[] {
  const own = reportedIn(trial, run).flatMap((test): TestRecord[] => {
    if (test.status !== 'cancelled') return [test];
    // A set-up that crashes in the project's code has found what the test would have.
    const error = setUpErrorOf(test, trial, run);
    return error ? [{ ...test, status: 'failed', error }] : [];
  });
  // The control makes a call that is known to work. If that crashes, so does the file's way of making it.
  const crashes = new Set(
    own.filter((test) => isControl(test) && hasCrashed(test)).map(({ error }) => error?.message),
  );
  const isBroken = ({ error, file }: TestRecord): boolean =>
    error !== undefined &&
    (crashes.has(error.message) || (UNKNOWN_NAME.test(error.message) && error.frames[0]?.path === file));
  return own.filter((test) => !isBroken(test));
}

/** Those that the workspace's own `run` lacks, unless they were skipped. */
export function reportedIn(trial: TestRun | undefined, run: TestRun): TestRecord[] {
  const known = new Set(testsOf(run).flatMap((test) => [idOf(test), test.file]));
  return (trial ? testsOf(trial) : []).filter(
    (test) => !known.has(test.file ?? idOf(test)) && test.status !== 'skipped',
  );
}

function setUpErrorOf(
  { file }: TestRecord,
  trial: TestRun | undefined,
  { scope }: TestRun,
): TestError | undefined {
  const isInProject = (path: string): boolean =>
    path !== file &&
    !/node_modules|site-packages/.test(path) &&
    scope.suites.some(({ root }) => contains(root, path));
  return (trial ? failuresOf(trial) : []).find(
    (failure) =>
      failure.type === 'error' &&
      failure.file === file &&
      failure.error.frames.some(({ path }) => isInProject(path)),
  )?.error;
}

/** A helper beside the variants has no tests to show. */
export function isLoaded(
  { path, name, content }: VariantFile,
  trial: TestRun | undefined,
  run: TestRun,
): boolean {
  const tests = ownTests(trial, run);
  const isHelper = !holdsTests(content) && !/\b(test|spec)\b/i.test(basename(name).replaceAll('_', '.'));
  return isHelper ? tests.length > 0 : tests.some(({ file = path }) => file === path);
}

export function whyUnloaded(files: VariantFile[], trial: TestRun, run: TestRun): string {
  const known = failingIdsOf(run);
  const errors = failuresOf(trial).filter(
    (failure) => !known.has(idOf(failure)) && (failure.type === 'error' || hasCrashed(failure)),
  );
  const output =
    errors.length > 0
      ? [...new Set(errors.map(({ error }) => error.message))].join('\n')
      : problemsOf(trial)[0]?.part?.excerpt;
  const paths = files.map(({ path }) => path).join(', ');
  return `No test ran in ${paths}.\n${clipMiddle(stripVTControlCharacters(output ?? ''), 2_000)}`;
}
