// When a verdict is challenged with variants, and with which.
import type { Timeline } from '../../changes/timeline';
import type { Log } from '../../protocol/entries';
import type { Requirement, Variants } from '../../protocol/verdict';
import { plainTextOf } from '../baseline';
import type { Check } from '../check';
import type { TestRuns } from '../test-runs';
import { challenge, notChallenged, withChallenge, type Challenge, type VariantWriter } from './challenge';
import { requestFor, type Material } from './request';

/** The last that ran in a conversation. They are open until a verdict sees them pass, or the user accepts it. */
export interface KnownVariants {
  requirement: Requirement;
  variants: Variants;
  isOpen: boolean;
}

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
  known: KnownVariants | undefined;
  isOn: boolean;
  /** The user has pressed the button. */
  isAskedFor: boolean;
}

export async function challenged(check: Check, options: Options, signal: AbortSignal): Promise<Check> {
  const { log, timeline, runs, source, known, isOn, isAskedFor } = options;
  const { run, entry } = check;
  const { verdict, requirement } = entry;
  if (verdict.status === 'failing' || verdict.status === 'unverified') return check;
  const isDue = requirement !== undefined && (isAskedFor || verdict.tests.fixed.total > 0);
  const isSame = isDue && known?.requirement.key === requirement.key;

  let result: Challenge | undefined;
  if (known && (known.isOpen || (isSame && isOn)))
    result = await challenge(
      { requirement: known.requirement, run, runs, signal },
      { known: known.variants },
    );
  if (isDue && !(result && (isSame || result.findings.length > 0))) {
    const textOf = async (path: string, hash: string | undefined): Promise<string | undefined> =>
      hash && (await source.mayRead(path)) ? plainTextOf(timeline.blobs.readUnlessSecret(hash)) : undefined;
    const writer = async (): Promise<VariantWriter> =>
      source.writerFor(await requestFor(requirement, run.scope, { ...source.brief(), textOf }));
    result =
      isOn || isAskedFor
        ? await challenge({ requirement, run, runs, signal }, { writer })
        : notChallenged('Variants are turned off.');
    if (result.variants) log.append({ type: 'variants', requirement, variants: result.variants });
  }
  if (!result) return check;
  return { run, entry: { ...entry, verdict: withChallenge(verdict, result) } };
}
