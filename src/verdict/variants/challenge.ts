// The experiments of unseen tests on the new code, and of a test that must fail. They run only in the scratch copy.
import { lstatSync } from 'node:fs';
import { relative, sep } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type {
  Experiment,
  Finding,
  TriedVariants,
  VariantFile,
  Variants,
  Verdict,
} from '../../protocol/verdict';
import { clip, clipMiddle, count, messageOf } from '../../protocol/wording';
import type { Subject, TestRecord } from '../../runners/injected/contract';
import { isCode, roleByName } from '../../runners/roles';
import { idOf, passesById, testsOf, type TestRun } from '../../runners/test-run';
import { statOf } from '../../system/file-tree';
import { contains, isFullPath, resolveLinks } from '../../system/paths';
import { quoteTests } from '../evidence';
import { codeOfTest } from './files';
import {
  hasCrashed,
  isControl,
  isLoaded,
  ownTests,
  regressionsAmong,
  reportedIn,
  runFiles,
  scopeOfFiles,
  whyUnloaded,
  type Challenger,
} from './trial';

const MAX_FILES = 8;
const MAX_SHOWN_FAILURES = 3;
const MAY_BE_CONTROL = /\bcontrol\b.*must.fail|must.fail$/i;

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

/** Has variants written, and runs them. It rejects only on Stop. */
export async function challenge(
  challenger: Challenger,
  makeWriter: () => Promise<VariantWriter>,
): Promise<Challenge> {
  if (challenger.requirement.testFiles.length === 0)
    return notChallenged('The runner names no test file that they could be modelled on.');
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
  let trial: TestRun | undefined;
  let result: Challenge;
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
  const message = `${quoteTests(variants.amiss.map((name) => ({ name })))} spoke against this change earlier.`;
  const stale = findings.slice(0, 1).map((finding) => ({ ...finding, message, isEarlier: true }));
  return { experiments: [{ kind: 'variants', outcome: 'failed', text }], findings: stale, variants };
}

export function notChallenged(why: string, cost?: string): Challenge {
  return { experiments: [notTried(why, cost)], findings: [] };
}

function notTried(why: string, cost?: string): Experiment {
  const text = `This change was not challenged with other inputs. ${why.replace(/\.?$/, '.')}${cost ? ` A request was made (${cost}).` : ''}`;
  return { kind: 'variants', outcome: 'unknown', text };
}

export function withChallenge(verdict: Verdict, { experiments, findings, variants }: Challenge): Verdict {
  const earlier = (verdict.experiments ?? []).filter(({ kind }) => kind !== 'variants' && kind !== 'control');
  const isNewDoubt = findings.length > 0 && verdict.status !== 'review';
  const what = findings[0]?.isEarlier
    ? 'an earlier challenge is not answered'
    : findings[0]?.kind === 'variant-fails'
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

async function judge(
  variants: Variants,
  trial: TestRun | undefined,
  challenger: Challenger,
): Promise<Challenge> {
  const { run } = challenger;
  const files = variants.files.filter((file) => isLoaded(file, trial, run));
  const all = ownTests(trial, run).filter(
    (test) => !variants.leftOut.includes(test.name) || isControl(test) || MAY_BE_CONTROL.test(test.name),
  );
  if (!trial || all.length === 0) return notChallenged('No variant could be run.', variants.cost);
  const meantToFail = new Set(controlsAmong(all));
  const isAmiss = (test: TestRecord): boolean => (test.status === 'passed') === meantToFail.has(test);

  let flaky: TestRecord[] = [];
  if (all.some(isAmiss)) {
    const passes = passesById((await runFiles(variants.files, challenger, 'variants again')) ?? trial);
    flaky = all.filter((test) => passes.get(idOf(test)) === (test.status !== 'passed'));
    if (await givenTestsFailInCopy(challenger))
      return notChallenged('The tests do not pass in a copy of the project.', variants.cost);
  }
  const steady = all.filter((test) => !flaky.includes(test));
  const controls = steady.filter((test) => meantToFail.has(test) && !hasCrashed(test));
  const others = steady.filter((test) => !meantToFail.has(test));
  const [inert, failed] = [controls.filter(isAmiss), others.filter(isAmiss)];
  const regressions = await regressionsAmong(failed, files, challenger);
  const ids = new Set(all.map(idOf));
  const broken = reportedIn(trial, run).filter((test) => !ids.has(idOf(test)));

  const namesOf = (tests: Subject[]): string[] => tests.map(({ name }) => name);
  const leftOut = [...new Set([...variants.leftOut, ...namesOf([...meantToFail, ...flaky, ...broken])])];
  return {
    experiments: [
      aboutVariants({ others, failed, flaky, broken }, variants.cost),
      aboutControl(controls, inert),
    ],
    findings: await findingsOf({ failed, regressions, inert }, files),
    variants: { ...variants, files, leftOut, amiss: namesOf([...failed, ...inert]) },
  };
}

/** Where the tests that the variants were modelled on fail in any copy, a failing variant shows nothing. */
async function givenTestsFailInCopy({ run, runs, requirement, signal }: Challenger): Promise<boolean> {
  const plain = await runs.runInPlainCopy(scopeOfFiles(requirement.testFiles, run), signal);
  const [real, inCopy] = [passesById(run), passesById(plain)];
  const given = testsOf(run).filter((test) => requirement.testFiles.some(({ path }) => path === test.file));
  const named = given.filter((test) => requirement.tests.some(({ name }) => name === test.name));
  return (named.length > 0 ? named : given).some((test) => real.get(idOf(test)) && !inCopy.get(idOf(test)));
}

function aboutVariants(
  { others, failed, flaky, broken }: Record<'others' | 'failed' | 'flaky' | 'broken', Subject[]>,
  cost: string,
): Experiment {
  if (others.length === 0) return notTried('No variant gave a steady result.', cost);
  const passing = others.length === 1 ? 'it passes' : 'all pass';
  const result = failed.length > 0 ? count(failed.length, 'fails', 'fail') : passing;
  const sentences = [
    `${count(others.length, 'test')} with other inputs, written without sight of the change (${cost}): ${result}.`,
    flaky.length > 0 && `${count(flaky.length, 'flaky one was', 'flaky ones were')} dropped.`,
    broken.length > 0 && `${broken.length} more could not be used.`,
  ];
  const outcome = failed.length > 0 ? 'failed' : 'held';
  return { kind: 'variants', outcome, text: sentences.filter(Boolean).join(' ') };
}

function aboutControl(controls: Subject[], inert: Subject[]): Experiment {
  const kind = 'control';
  if (inert[0]) return { kind, outcome: 'failed', text: 'A test that expects a wrong value passes.' };
  if (controls[0])
    return { kind, outcome: 'held', text: 'A test that expects a wrong value fails, as it should.' };
  const text = 'No test that must fail got as far as its assertion, so assertions were not tried.';
  return { kind, outcome: 'unknown', text };
}

async function findingsOf(
  { failed, regressions, inert }: Record<'failed' | 'regressions' | 'inert', TestRecord[]>,
  files: VariantFile[],
): Promise<Finding[]> {
  const findings: Finding[] = [];
  // A regression comes first, since it is the least likely to be the test's own fault.
  for (const test of [...new Set([...regressions, ...failed])].slice(0, MAX_SHOWN_FAILURES)) {
    const file = files.find(({ path }) => path === test.file);
    findings.push({
      kind: 'variant-fails',
      message: `The variant "${clip(test.name, 200)}" fails${regressions.includes(test) ? ', and passes without this change' : ''}.`,
      test: file && (await codeOfTest(test.name, file)),
      detail: clipMiddle(stripVTControlCharacters(test.error?.message ?? '').trim(), 1_000),
    });
  }
  if (inert[0])
    findings.push({
      kind: 'assertions-inert',
      message: `${quoteTests(inert)} expects a wrong value, and passes. So assertions or equality may accept anything.`,
    });
  return findings;
}

/** A variant can copy a project's `must_fail` too. Of several so named, the control says that it is, or comes last. */
function controlsAmong(tests: TestRecord[]): TestRecord[] {
  const named = tests.some(isControl)
    ? tests.filter(isControl)
    : tests.filter(({ name }) => MAY_BE_CONTROL.test(name));
  const plain = named.filter(({ name }) => /control|(^|> |::|^test_?)must_?fail/i.test(name));
  return plain.length > 0 ? plain : named.slice(-1);
}
