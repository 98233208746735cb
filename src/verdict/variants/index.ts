// When a verdict is challenged with variants, and with which.
import { existsSync } from 'node:fs';
import type { Timeline } from '../../changes/timeline';
import type { Log } from '../../protocol/entries';
import type { TriedVariants } from '../../protocol/verdict';
import { hashOf } from '../../system/util';
import { plainTextOf } from '../baseline';
import type { Check } from '../check';
import type { RecordedRun, TestRuns } from '../test-runs';
import {
  challenge,
  notChallenged,
  rechallenge,
  withChallenge,
  type Challenge,
  type VariantWriter,
} from './challenge';
import { withoutLeftOut, writeNew } from './files';
import { requestFor, type Material } from './request';
import { isLoaded, ownTests, runFiles } from './trial';

/** The model's side of it. */
export interface VariantSource {
  /** What the user asked for, and the project's instructions. */
  brief(): Omit<Material, 'textOf'>;
  mayRead(path: string): Promise<boolean>;
  writerFor(request: string): Promise<VariantWriter>;
}

interface Options {
  log: Log;
  timeline: Timeline;
  runs: TestRuns;
  source: VariantSource;
  /** The last that ran in this conversation. */
  tried: TriedVariants | undefined;
  isOn: boolean;
  /** The user has pressed the button. */
  isAskedFor: boolean;
}

export async function challenged(check: Check, options: Options, signal: AbortSignal): Promise<Check> {
  const { log, timeline, runs, source, isOn, isAskedFor } = options;
  const { run, entry, openSince, oldCode, hasMended = false } = check;
  const { verdict, requirement } = entry;
  if (verdict.status === 'failing' || verdict.status === 'unverified') return check;

  // Those that failed in another conversation count for as long as the change that they caught is open.
  const name = await sharedNameFor(timeline);
  const shared = runs.kept<TriedVariants & { at: number }>(name);
  const isOpen =
    shared?.findings[0] &&
    shared.requirement.sources.some(({ path }) => (openSince?.get(path) ?? Infinity) <= shared.at);
  const tried = isOpen ? shared : options.tried;
  const record = async (
    what: TriedVariants['requirement'],
    { variants, findings }: Challenge,
  ): Promise<void> => {
    if (!variants) return;
    log.append({ type: 'variants', requirement: what, variants, findings });
    if (findings.length > 0 || isOpen)
      await runs.keep(name, { requirement: what, variants, findings, at: Date.now() });
  };

  const isDue = requirement !== undefined && (isAskedFor || hasMended);
  const isSame = isDue && tried?.requirement.key === requirement.key && tried.variants.files.length > 0;
  let result: Challenge | undefined;
  if (tried && (tried.findings.length > 0 || (isSame && isOn))) {
    result = await rechallenge({ requirement: tried.requirement, run, runs, oldCode, signal }, tried);
    await record(tried.requirement, result);
  }
  // New ones can take the place of those that no longer run, as after a rename.
  const isStale = result?.findings[0]?.isEarlier === true;
  if (isDue && (!result || isStale || (!isSame && result.findings.length === 0))) {
    const textOf = async (path: string, hash: string | undefined): Promise<string | undefined> =>
      hash && (await source.mayRead(path)) ? plainTextOf(timeline.blobs.readUnlessSecret(hash)) : undefined;
    const writer = async (): Promise<VariantWriter> =>
      source.writerFor(await requestFor(requirement, run.scope, { ...source.brief(), textOf }));
    const fresh =
      isOn || isAskedFor
        ? await challenge({ requirement, run, runs, oldCode, signal }, writer)
        : notChallenged('Variants are turned off.');
    if (!isStale || fresh.experiments[0]?.outcome !== 'unknown') await record(requirement, (result = fresh));
  }
  return result ? { ...check, entry: { ...entry, verdict: withChallenge(verdict, result) } } : check;
}

/** Writes the variants that last ran into the project, and gives their names. */
export async function addVariants(
  tried: TriedVariants,
  run: RecordedRun,
  { log, runs, timeline }: Pick<Options, 'log' | 'runs' | 'timeline'>,
  signal: AbortSignal,
): Promise<string[]> {
  const { requirement, variants, findings } = tried;
  const files = await withoutLeftOut(variants);
  const taken = files.find(({ path }) => existsSync(path));
  if (taken) throw new Error(`${taken.name} exists already, so nothing was added.`);
  // Cutting a test out can leave an unused import behind, and a row of a table cannot be cut out.
  const trial = await runFiles(files, { requirement, run, runs, signal }, 'the variants to add');
  const names = ownTests(trial, run).map(({ name }) => name);
  const isSound =
    files.every((file) => isLoaded(file, trial, run)) &&
    !names.some((name) => variants.leftOut.includes(name)) &&
    variants.amiss.every((name) => names.includes(name) || variants.leftOut.includes(name));
  if (!isSound)
    throw new Error(
      'Nothing was added: the test that must fail cannot be taken out cleanly. Copy the variants from the card.',
    );
  for (const file of files) await writeNew(file);

  // The suite has them now, and so they need not run apart from it. It lacks the control.
  if (!findings.some(({ kind }) => kind === 'assertions-inert')) {
    const retired = { requirement, variants: { ...variants, files: [] }, findings: [] };
    log.append({ type: 'variants', ...retired });
    await runs.keep(await sharedNameFor(timeline), retired);
  }
  return files.map(({ name }) => name);
}

async function sharedNameFor(timeline: Timeline): Promise<string> {
  return `variants-${hashOf((await timeline.realRoots()).join('\0')).slice(0, 16)}`;
}
