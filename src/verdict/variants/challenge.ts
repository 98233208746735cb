// The experiments of unseen tests on the new code, and of a test that must fail. They run only in the scratch copy.
import { lstatSync } from 'node:fs';
import { basename, relative, sep } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { Replacements } from '../../changes/copy/plan';
import type {
  Experiment,
  Finding,
  Requirement,
  VariantFile,
  Variants,
  Verdict,
} from '../../protocol/verdict';
import { clip, clipMiddle, count, messageOf } from '../../protocol/wording';
import type { Subject, TestRecord } from '../../runners/injected/contract';
import { isAside, isCode, roleByName } from '../../runners/roles';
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
import { codeOfTest } from './files';

const MAX_FILES = 8;
const MAX_SHOWN_FAILURES = 3;
/** A variant can hang where the suite does not. */
const MIN_PATIENCE_MS = 300_000;
const CONTROL = /must_?fail/i;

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

/** Runs the variants that are `known`, or else has `writer` make some. It rejects only on Stop. */
export async function challenge(
  challenger: Challenger,
  source: { known: Variants } | { writer: () => Promise<VariantWriter> },
): Promise<Challenge> {
  let writer: VariantWriter | undefined;
  try {
    if ('known' in source)
      return await judge(source.known, await runFiles(source.known.files, challenger), challenger);
    writer = await source.writer();
    const { files, trial } = await writeAndRun(writer, challenger);
    return await judge({ files, leftOut: [], cost: writer.cost() }, trial, challenger);
  } catch (error) {
    challenger.signal.throwIfAborted();
    return notChallenged(messageOf(error), writer?.cost());
  }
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
    else if (
      !isCode(name) ||
      isAside(name) ||
      roleByName(name) === 'configuration' ||
      name.includes('node_modules/')
    )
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
  // The user may have added one to the project since, and it then runs with the suite.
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
  const isControl = ({ name, file = '' }: Subject): boolean =>
    CONTROL.test(name) || CONTROL.test(basename(file));
  const isAmiss = (test: TestRecord): boolean => (test.status === 'passed') === isControl(test);
  const all = ownTests(trial, run).filter(
    ({ name }) => !variants.leftOut.includes(name) || CONTROL.test(name),
  );
  if (!trial || all.length === 0) return notChallenged('No variant could be run.', variants.cost);

  let tests = all;
  if (all.some(isAmiss)) {
    const passes = passesById((await runFiles(files, challenger, 'variants again')) ?? trial);
    tests = all.filter((test) => passes.get(idOf(test)) === (test.status === 'passed'));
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
  const [controls, others] = [tests.filter(isControl), tests.filter((test) => !isControl(test))];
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
        text: 'No test that must fail was run, so assertions were not tried.',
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
    variants: { ...variants, files, leftOut },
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

/** The variants and controls that passed or failed. */
function ownTests(trial: TestRun | undefined, run: TestRun): TestRecord[] {
  const known = new Set(testsOf(run).flatMap((test) => [idOf(test), test.file]));
  const isOwn = (test: TestRecord): boolean => !known.has(test.file ?? idOf(test));
  return (trial ? testsOf(trial) : []).filter(
    (test) => isOwn(test) && (test.status === 'passed' || test.status === 'failed'),
  );
}

function isLoaded({ path }: VariantFile, trial: TestRun | undefined, run: TestRun): boolean {
  return ownTests(trial, run).some(({ file = path }) => file === path);
}

function whyUnloaded(files: VariantFile[], trial: TestRun, run: TestRun): string {
  const known = new Set(failuresOf(run).map(idOf));
  const errors = failuresOf(trial).filter((failure) => failure.type === 'error' && !known.has(idOf(failure)));
  const output =
    errors.length > 0
      ? errors.map(({ error }) => error.message).join('\n')
      : problemsOf(trial)[0]?.part?.excerpt;
  const paths = files.map(({ path }) => path).join(', ');
  return `No test ran in ${paths}.\n${clipMiddle(stripVTControlCharacters(output ?? ''), 2_000)}`;
}
