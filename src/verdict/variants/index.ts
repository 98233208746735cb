// When a verdict is challenged with variants, and with which.
import type { Timeline } from '../../changes/timeline';
import type { Log } from '../../protocol/entries';
import type { TriedVariants } from '../../protocol/verdict';
import { hashOf } from '../../system/util';
import { plainTextOf } from '../baseline';
import type { Check } from '../check';
import type { TestRuns } from '../test-runs';
import {
  challenge,
  notChallenged,
  rechallenge,
  withChallenge,
  type Challenge,
  type VariantWriter,
} from './challenge';
import { requestFor, type Material } from './request';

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
  const { run, entry, openSince } = check;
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

  const isDue = requirement !== undefined && (isAskedFor || verdict.tests.fixed.total > 0);
  const isSame = isDue && tried?.requirement.key === requirement.key && tried.variants.files.length > 0;
  let result: Challenge | undefined;
  if (tried && (tried.findings.length > 0 || (isSame && isOn))) {
    result = await rechallenge({ requirement: tried.requirement, run, runs, signal }, tried);
    await record(tried.requirement, result);
  }
  if (isDue && !(result && (isSame || result.findings.length > 0))) {
    const textOf = async (path: string, hash: string | undefined): Promise<string | undefined> =>
      hash && (await source.mayRead(path)) ? plainTextOf(timeline.blobs.readUnlessSecret(hash)) : undefined;
    const writer = async (): Promise<VariantWriter> =>
      source.writerFor(await requestFor(requirement, run.scope, { ...source.brief(), textOf }));
    result =
      isOn || isAskedFor
        ? await challenge({ requirement, run, runs, signal }, writer)
        : notChallenged('Variants are turned off.');
    await record(requirement, result);
  }
  return result ? { ...check, entry: { ...entry, verdict: withChallenge(verdict, result) } } : check;
}

/** No later verdict runs them again. */
export async function retire(
  tried: TriedVariants,
  { log, runs, timeline }: Pick<Options, 'log' | 'runs' | 'timeline'>,
): Promise<void> {
  const retired = {
    requirement: tried.requirement,
    variants: { ...tried.variants, files: [] },
    findings: [],
  };
  log.append({ type: 'variants', ...retired });
  await runs.keep(await sharedNameFor(timeline), retired);
}

async function sharedNameFor(timeline: Timeline): Promise<string> {
  return `variants-${hashOf((await timeline.realRoots()).join('\0')).slice(0, 16)}`;
}
