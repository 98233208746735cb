// A piece of work that a verdict is about, and where its baseline comes from.
import type { Entry } from '../protocol/entries';
import { isNarrowed } from '../runners/injected/contract';
import { isGreen, isSameScope } from '../runners/test-run';
import type { Snapshot } from '../system/snapshots';
import { Baseline } from '../verdict/baseline';
import type { Bench, RecordedRun } from '../verdict/bench';
import type { Origin } from './origin-file';

/** One piece of work: a turn, or a fix, with the turns that take it up again. */
export interface Work {
  /** The runs from this index on are its own. */
  firstRun: number;
  beforeFirstEdit?: { files: Snapshot | undefined; generation: number };
  firstCommandAt?: number;
  baseline?: Baseline;
  isFix?: boolean;
  hasUnreportedEdits?: boolean;
  /** Its last verdict had findings, which the user has not accepted. */
  hasFindings?: boolean;
  /** Whether the next turn goes on with it. */
  isOpen?: boolean;
  /** Whether its first files are in the origin file. */
  isSaved?: boolean;
  /** It began in an earlier process, whose test runs are gone. */
  isRestored?: boolean;
}

/** What the last card at the end of a turn was about. One from an earlier process has only its `fingerprint`. */
export interface Shown {
  work: Work;
  generation?: number;
  fingerprint?: string;
  isVerdict: boolean;
  isStale?: boolean;
}

/** The work and the card that a stored conversation left off with. */
export function restoredWork(
  entries: readonly Entry[],
  origin: Origin | undefined,
  generation: number,
): { work: Work; shown?: Shown } {
  const after = (id: number): Entry[] => entries.filter((entry) => entry.id > id);
  const card = entries.findLast((entry) => entry.type === 'verdict' || entry.type === 'unjudged');
  const own = after(origin?.afterEntry ?? Infinity);
  const last = own.findLast((entry) => entry.type === 'verdict' || entry.type === 'accepted');
  const verdict = last?.type === 'verdict' ? last.verdict : undefined;
  const hasFindings = Boolean(verdict?.findings.length);
  const ends = own.filter((entry) => entry.type === 'end');
  const hasChanges = own.some((entry) => entry.type === 'checkpoint' && entry.steps.length > 0);
  // Changes that were interrupted may have lost their baseline run, so only a verdict ends them.
  const isOver =
    last !== undefined || ends.slice(0, hasChanges ? 1 : undefined).some(({ status }) => status === 'done');
  const isOpen = hasFindings || verdict?.status === 'failing' || !isOver;
  const work: Work = origin
    ? {
        firstRun: 0,
        beforeFirstEdit: { files: origin.files, generation },
        hasFindings,
        hasUnreportedEdits: !isOver && !(card && own.includes(card)),
        isOpen,
        isSaved: true,
        isRestored: true,
      }
    : { firstRun: 0 };
  const shown = card && {
    work: own.includes(card) ? work : { firstRun: 0 },
    fingerprint: card.fingerprint,
    isVerdict: card.type === 'verdict',
    isStale: after(card.id).some(({ type }) => type === 'stale'),
  };
  return { work, shown };
}

/** The last run before the first change. One of the whole suite, and one of this work, go first. */
export function baselineOf({ firstRun, beforeFirstEdit }: Work, bench: Bench): Baseline | undefined {
  const { runs } = bench;
  const generation = Math.min(
    runs[firstRun]?.generation ?? Infinity,
    beforeFirstEdit?.generation ?? Infinity,
  );
  const candidates = runs.filter(
    (run, index) =>
      run.generation === generation && run.isInWorkspace && (index >= firstRun || !isGreen(run)),
  );
  const run = candidates.findLast(({ scope }) => !isNarrowed(scope.filter)) ?? candidates.at(-1);
  return run && baselineFrom(run, bench);
}

export function baselineFrom(run: RecordedRun, bench: Bench): Baseline | undefined {
  if (!run.files) return undefined;
  const baseline = new Baseline(run, run.files, run.written, bench.history.store);
  for (const other of bench.runs)
    if (other.generation === run.generation && isSameScope(other.scope, run.scope))
      baseline.noteFlaky(run, other);
  return baseline;
}
