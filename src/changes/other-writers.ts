// Keeps what other conversations and processes did while a command ran out of that command's checkpoint.
import type { FileStep } from '../protocol/changes';
import { contains } from '../system/paths';
import { CLOCK_LAG_MS } from '../system/snapshots/snapshot';
import { groupBy } from '../system/util';
import { isSame, statExactly, type Contents } from './contents';
import type { Watch } from './ledger';
import type { OpenChanges } from './open-changes';

/** Longer than the snapshot that comes before a command. */
const REMEMBERED_MS = 60_000;

interface Command {
  /** Its conversation's folder. */
  conversation: string;
  type: 'command' | 'tests' | 'background';
  /** The paths that its words may stand for. */
  named: Set<string>;
  /** When the snapshot before it was begun. */
  startedAt: number;
}

/** Tells the commands that run now, or are about to, whose these changes are. */
export function claim(open: OpenChanges, conversation: string | undefined, steps: FileStep[]): void {
  const at = Date.now();
  const busy = watchesIn(open).filter(({ running, hasBackground }) => running ?? hasBackground);
  const oldestNeeded = Math.min(at, ...busy.map(({ since }) => since)) - REMEMBERED_MS;
  for (const [path, root] of open.rootRecords) {
    const added = steps
      .filter((step) => contains(path, step.path))
      .map((step) => ({ ...step, conversation, at }));
    root.claims = [...(root.claims ?? []).filter((earlier) => earlier.at > oldestNeeded), ...added];
  }
}

/**
 * Of the changes that were `found` around a command, those that are its own. Nothing tells which of two commands
 * wrote a file while both ran, unless one names it, so such a change is marked as shared.
 */
export async function ownSteps(
  found: FileStep[],
  { conversation, type, named, startedAt }: Command,
  open: OpenChanges,
  contents: Contents,
): Promise<FileStep[]> {
  const all = open.rootRecords.flatMap(([, root]) => root.claims ?? []);
  const claims = groupBy(
    all.filter((it) => (type === 'background' || it.conversation !== conversation) && it.at >= startedAt),
    ({ path }) => path,
  );
  const running = watchesIn(open).filter((watch) => watch.running && watch.conversation !== conversation);
  // Tests seldom write, so a command is the likelier writer.
  const rivals = running.filter((watch) => watch.running === 'command' || type === 'tests');
  const own: FileStep[] = [];
  for (const { path, before: first, after } of found) {
    let [before, isShared] = [first, false];
    for (const theirs of claims.get(path) ?? []) {
      isShared ||= theirs.isShared === true;
      if (theirs.isShared) continue;
      const redone = await contents.without(
        { path, before: theirs.after, after: theirs.before },
        before,
        false,
      );
      // They have edited what the command wrote, so up to there the change is its own.
      if (redone.hasConflict) own.push({ path, before, after: theirs.before });
      before = redone.hasConflict ? theirs.after : contents.keep(path, redone.content);
    }
    const changedAt = (rivals.length > 0 && statExactly(path)?.ctimeMs) || Infinity;
    const rival = rivals.find(({ since }) => changedAt >= since - CLOCK_LAG_MS);
    if (isSame(before, after) || (type !== 'command' && rival?.running === 'command')) continue;
    isShared = (isShared || rival !== undefined) && !named.has(path);
    own.push({ path, before, after, isShared: isShared || undefined });
  }
  if (running.length > 0 || watchesIn(open).some(({ hasBackground }) => hasBackground))
    claim(open, conversation, own);
  return own;
}

function watchesIn(open: OpenChanges): Watch[] {
  return open.rootRecords.flatMap(([, { watches }]) => watches);
}
