// The experiments of unseen tests on the new code, and of a test that must fail. They run only in the scratch copy.
import { lstatSync } from 'node:fs';
import { basename, relative, sep } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { Replacements } from '../../changes/copy/plan';
import type {
  Experiment,
  Finding,
  Requirement,
  TriedVariants,
  VariantFile,
  Variants,
  Verdict,
} from '../../protocol/verdict';
import { clip, clipMiddle, count, messageOf } from '../../protocol/wording';
import type { Subject, TestRecord } from '../../runners/injected/contract';
import { isCode, roleByName } from '../../runners/roles';
import {
  failuresOf,
  idOf,
  narrowedTo,
  passesById,
  problemsOf,
  testsOf,
  type TestRun,
} from '../../runners/test-run';
import { within } from '../../system/async';
import { statOf } from '../../system/file-tree';
import { contains, isFullPath, resolveLinks } from '../../system/paths';
import { describe } from '../evidence';
import type { RecordedRun, TestRuns } from '../test-runs';
import { holdsTests } from '../reading/outline';
import { codeOfTest } from './files';

const MAX_FILES = 8;
const MAX_SHOWN_FAILURES = 3;
/** A variant can hang where the suite does not. */
const MIN_PATIENCE_MS = 300_000;
const CONTROL = /must_?fail/i;
/** An error that is no failed assertion, and one that the test itself must be to blame for if it threw it. */
const CRASH = /^\s*(Type|Reference|Syntax|Name|Attribute|Import|ModuleNotFound)Error\b/;
const UNKNOWN_NAME = /^\s*(Reference|Name|Import|ModuleNotFound)Error\b/;

export interface Submitted {
  path: string;
  content: string;
}

/** One little conversation with a model that has seen nothing else. */
export interface VariantWriter {
  /** Each gives no files where the model has none. */
  write(signal: AbortSignal): Promise<Submitted[]>;
  repair(problem: string, signal: AbortSignal): Promise<Submitted[]>;
  /** Asks as for an edit, and rejects if the files may not run. */
  permit(files: VariantFile[], signal: AbortSignal): Promise<void>;
  cost(): string;
}

export interface Challenge {
  experiments: Experiment[];
  findings: Finding[];
  /** Those that ran. */
  variants?: Variants;
}

export interface Challenger {
  requirement: Requirement;
  /** The workspace's own run of the whole scope. */
  run: RecordedRun;
  runs: TestRuns;
  signal: AbortSignal;
}

/** Has variants written, and runs them. It rejects only on Stop. */
export async function challenge(
  challenger: Challenger,
  makeWriter: () => Promise<VariantWriter>,
): Promise<Challenge> {
  let writer: VariantWriter | undefined;
  try {
    writer = await makeWriter();
    const { files, trial } = await writeAndRun(writer, challenger);
    return await judge({ files, leftOut: [], amiss: [], cost: writer.cost() }, trial, challenger);
  } catch (error) {
    challenger.signal.throwIfAborted();
    return notChallenged(messageOf(error), writer?.cost());
  }
}

/** Runs variants again. One that has failed is not excused by no longer running. */
export async function rechallenge(
  challenger: Challenger,
  { variants, findings }: TriedVariants,
): Promise<Challenge> {
  let [trial, result]: [TestRun?, Challenge?] = [];
  try {
    trial = await runFiles(variants.files, challenger);
    result = await judge(variants, trial, challenger);
  } catch (error) {
    challenger.signal.throwIfAborted();
    result = notChallenged(messageOf(error));
  }
  const ran = new Set(result.variants ? ownTests(trial, challenger.run).map(({ name }) => name) : []);
  if (result.findings.length > 0 || variants.amiss.every((name) => ran.has(name))) return result;
  const text = 'Tests with other inputs spoke against this change earlier, and can no longer be run.';
  return { experiments: [{ kind: 'variants', outcome: 'failed', text }], findings, variants };
}

export function notChallenged(why: string, cost?: string): Challenge {
  const text = `This change was not challenged with other inputs. ${why.replace(/\.?$/, '.')}${cost ? ` The request cost ${cost}.` : ''}`;
  return { experiments: [{ kind: 'variants', outcome: 'unknown', text }], findings: [] };
}

export function withChallenge(verdict: Verdict, { experiments, findings, variants }: Challenge): Verdict {
  const earlier = (verdict.experiments ?? []).filter(({ kind }) => kind !== 'variants' && kind !== 'control');
  const isNewDoubt = findings.length > 0 && verdict.status !== 'review';
  const what =
    findings[0]?.kind === 'variant-fails'
      ? 'the code fails on other inputs'
      : 'a test that must fail passes too';
  return {
    ...verdict,
    status: findings.length > 0 ? 'review' : verdict.status,
    summary: isNewDoubt ? `The tests pass, but ${what}.` : verdict.summary,
    findings: [...findings, ...verdict.findings],
    experiments: [...earlier, ...experiments],
    variants,
  };
}

async function writeAndRun(
  writer: VariantWriter,
  challenger: Challenger,
): Promise<{ files: VariantFile[]; trial?: TestRun }> {
  const { signal, run } = challenger;
  const attempt = async (
    submitted: Submitted[],
  ): Promise<{ files: VariantFile[]; trial?: TestRun; problems: string[] }> => {
    const { files, problems } = await placed(submitted, run);
    if (files.length > 0) await writer.permit(files, signal);
    const trial = await runFiles(files, challenger);
    const unloaded = files.filter((file) => !isLoaded(file, trial, run));
    if (trial && unloaded.length > 0) problems.push(whyUnloaded(unloaded, trial, run));
    return { files, trial, problems };
  };
  const submitted = await writer.write(signal);
  if (submitted.length === 0) throw new Error('The model wrote no variants.');
  const first = await attempt(submitted);
  if (first.problems.length === 0) return first;
  const second = await writer
    .repair(first.problems.join('\n\n'), signal)
    .then(attempt)
    .catch(() => void signal.throwIfAborted());
  return second && ownTests(second.trial, run).length >= ownTests(first.trial, run).length ? second : first;
}

/** Only a new file of code, in the project, can be a variant. */
async function placed(
  submitted: Submitted[],
  { scope }: TestRun,
): Promise<{ files: VariantFile[]; problems: string[] }> {
  const [files, problems]: [VariantFile[], string[]] = [[], []];
  for (const { path: given, content } of submitted.slice(0, MAX_FILES)) {
    const path = isFullPath(given) ? await resolveLinks(given).catch(() => '') : '';
    const root = path && scope.suites.find((suite) => contains(suite.root, path))?.root;
    const name = root ? relative(root, path).replaceAll(sep, '/') : '';
    if (!root) problems.push(`${given} is not an absolute path in the workspace.`);
    else if (statOf(path, lstatSync) || files.some((file) => file.path === path))
      problems.push(`${given} exists already. Choose another name.`);
    else if (!isCode(name) || roleByName(name) === 'configuration' || /(^|\/)(\.|node_modules\/)/.test(name))
      problems.push(`${given} is not a test file.`);
    else files.push({ path, name, content });
  }
  return { files, problems };
}

/** Undefined when there is nothing to run. */
async function runFiles(
  files: VariantFile[],
  challenger: Challenger,
  title = 'variants',
): Promise<TestRun | undefined> {
  const { run, runs, signal } = challenger;
  // A file of the project may have taken the name since.
  const fresh = files.filter(({ path }) => !statOf(path, lstatSync));
  if (fresh.length === 0) return undefined;
  const replacements: Replacements = new Map(
    fresh.map(({ path, content }) => [path, { bytes: Buffer.from(content), mode: 0o644 }]),
  );
  const scope =
    narrowedTo(
      fresh.map(({ path }) => ({ name: '', file: path })),
      run,
    ) ?? run.scope;
  const attempt = async (isForced: boolean): Promise<TestRun> => {
    const wanted = isForced ? { ...scope, filter: { ...scope.filter, isForced } } : scope;
    const trial = await within(Math.max(MIN_PATIENCE_MS, run.ms * 2), signal, (patience) =>
      runs.runInCopy(wanted, replacements, patience, `${title}, in a copy`, scopeOfRequirement(challenger)),
    );
    if (!trial) throw new Error('The variants did not finish in time.');
    return trial;
  };
  const trial = await attempt(false);
  // A command such as `mocha test.js` looks for no other file.
  const isOverlooked =
    scope.filter.paths.length > 0 && ownTests(trial, run).length + failuresOf(trial).length === 0;
  return isOverlooked ? attempt(true) : trial;
}

async function judge(
  variants: Variants,
  trial: TestRun | undefined,
  challenger: Challenger,
): Promise<Challenge> {
  const { run, runs, requirement, signal } = challenger;
  const files = variants.files.filter((file) => isLoaded(file, trial, run));
  const isAmiss = (test: TestRecord): boolean => (test.status === 'passed') === isControl(test);
  const all = ownTests(trial, run).filter(
    ({ name }) => !variants.leftOut.includes(name) || CONTROL.test(name),
  );
  if (!trial || all.length === 0) return notChallenged('No variant could be run.', variants.cost);

  let tests = all;
  if (all.some(isAmiss)) {
    const passes = passesById((await runFiles(variants.files, challenger, 'variants again')) ?? trial);
    tests = all.filter((test) => passes.get(idOf(test)) !== (test.status !== 'passed'));
    const inCopy = passesById(await runs.runInPlainCopy(scopeOfRequirement(challenger), signal));
    const real = passesById(run);
    const given = testsOf(run).filter((test) => requirement.testFiles.some(({ path }) => path === test.file));
    const isMeant = (test: Subject): boolean => requirement.tests.some(({ name }) => name === test.name);
    if (
      (given.some(isMeant) ? given.filter(isMeant) : given).some(
        (test) => real.get(idOf(test)) && !inCopy.get(idOf(test)),
      )
    )
      return notChallenged('The tests do not pass in a copy of the project.', variants.cost);
  }
  const [controls, others] = [
    tests.filter((test) => isControl(test) && !hasCrashed(test)),
    tests.filter((test) => !isControl(test)),
  ];
  const [inert, failed] = [controls.filter(isAmiss), others.filter(isAmiss)];
  const flaky = all.filter((test) => !tests.includes(test));

  const dropped =
    flaky.length > 0 ? ` ${count(flaky.length, 'flaky one was', 'flaky ones were')} dropped.` : '';
  const written = `${count(others.length, 'test')} with other inputs, written without sight of the change (${variants.cost})`;
  const line: Experiment = {
    kind: 'variants',
    outcome: failed.length > 0 ? 'failed' : 'held',
    text: `${written}: ${failed.length > 0 ? count(failed.length, 'fails', 'fail') : others.length === 1 ? 'it passes' : 'all pass'}.${dropped}`,
  };
  const control: Experiment = !controls[0]
    ? {
        kind: 'control',
        outcome: 'unknown',
        text: 'No test that must fail got as far as its assertion, so assertions were not tried.',
      }
    : inert[0]
      ? { kind: 'control', outcome: 'failed', text: 'A test that expects a wrong value passes.' }
      : { kind: 'control', outcome: 'held', text: 'A test that expects a wrong value fails, as it should.' };
  const findings: Finding[] = [];
  for (const test of failed.slice(0, MAX_SHOWN_FAILURES)) {
    const file = files.find(({ path }) => path === test.file);
    findings.push({
      kind: 'variant-fails',
      message: `The variant "${clip(test.name, 200)}" fails.`,
      test: file && (await codeOfTest(test.name, file)),
      detail: clipMiddle(stripVTControlCharacters(test.error?.message ?? '').trim(), 1_000),
    });
  }
  if (inert[0])
    findings.push({
      kind: 'assertions-inert',
      message: `${describe(inert)} expects a wrong value, and passes. So assertions or equality may accept anything.`,
    });
  const leftOut = [
    ...new Set([...variants.leftOut, ...[...all.filter(isControl), ...flaky].map(({ name }) => name)]),
  ];
  return {
    experiments: [
      ...(others.length > 0
        ? [line]
        : notChallenged('No variant gave a steady result.', variants.cost).experiments),
      control,
    ],
    findings,
    variants: { ...variants, files, leftOut, amiss: [...failed, ...inert].map(({ name }) => name) },
  };
}

function scopeOfRequirement({ requirement, run }: Challenger): TestRun['scope'] {
  return (
    narrowedTo(
      requirement.testFiles.map(({ path }) => ({ name: '', file: path })),
      run,
    ) ?? run.scope
  );
}

function isControl({ name, file = '' }: Subject): boolean {
  return CONTROL.test(name) || CONTROL.test(basename(file));
}

function hasCrashed({ error }: TestRecord): boolean {
  return CRASH.test(error?.message ?? '');
}

/** The variants and controls that passed or failed, apart from those that are themselves broken. */
function ownTests(trial: TestRun | undefined, run: TestRun): TestRecord[] {
  const known = new Set(testsOf(run).flatMap((test) => [idOf(test), test.file]));
  const own = (trial ? testsOf(trial) : []).filter(
    (test) => !known.has(test.file ?? idOf(test)) && (test.status === 'passed' || test.status === 'failed'),
  );
  // The control makes a call that is known to work. If that crashes, so does the file's way of making it.
  const crashes = new Set(
    own.filter((test) => isControl(test) && hasCrashed(test)).map(({ error }) => error?.message),
  );
  const isBroken = ({ error, file }: TestRecord): boolean =>
    error !== undefined &&
    (crashes.has(error.message) || (UNKNOWN_NAME.test(error.message) && error.frames[0]?.path === file));
  return own.filter((test) => !isBroken(test));
}

/** A helper beside the variants has no tests to show. */
function isLoaded({ path, name, content }: VariantFile, trial: TestRun | undefined, run: TestRun): boolean {
  const tests = ownTests(trial, run);
  const isHelper = !holdsTests(content) && !/\b(test|spec)\b/i.test(basename(name).replaceAll('_', '.'));
  return isHelper ? tests.length > 0 : tests.some(({ file = path }) => file === path);
}

function whyUnloaded(files: VariantFile[], trial: TestRun, run: TestRun): string {
  const known = new Set(failuresOf(run).map(idOf));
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
