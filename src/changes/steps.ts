// What a command did, as steps that rewind can take back, read from the snapshots before and after it.
import { join } from 'node:path';
import type { Checkpoint, FileStep, Version } from '../protocol/changes';
import { isByProduct } from '../runners/roles';
import { contains, isSecretsFile } from '../system/paths';
import { changesBetween, CLOCK_LAG_MS, type FileState, type Snapshot } from '../system/snapshots';

/** `departed` has the inodes that earlier steps took away, and that a later command may bring back. It is added to. */
export function stepsBetween(
  from: Snapshot,
  to: Snapshot,
  departed: Set<number>,
): Pick<Checkpoint, 'steps' | 'uncovered'> {
  const steps = new Map<string, FileStep>();
  const uncovered = [
    ...from.repos.filter((repo) => !to.repos.includes(repo)).map((repo) => join(repo, '.git')),
    ...from.dependencyFolders.filter((folder) => !to.dependencyFolders.includes(folder)),
  ];
  const isMovedIn = arrivalTest(from, departed);
  // A file can take the place of a folder, or the other way round.
  const add = (path: string, before?: Version, after?: Version): void =>
    void steps.set(path, {
      path,
      before: before ?? steps.get(path)?.before,
      after: after ?? steps.get(path)?.after,
    });

  for (const { path, name, before, after } of changesBetween(from, to)) {
    if ((before ?? after)?.isIgnored && !isSecretsFile(path)) {
      if (before && !isByProduct(name)) uncovered.push(path);
    } else if (!before && after && isMovedIn(after)) uncovered.push(path);
    else add(path, versionOf(before), versionOf(after));
    if (before && !after && steps.has(path)) departed.add(before.ino);
  }
  for (const path of new Set([...from.folders.keys(), ...to.folders.keys()])) {
    const [before, after] = [from.folders.get(path), to.folders.get(path)];
    if ((before ?? after)?.isIgnored || before?.mode === after?.mode) continue;
    if (before && !after) departed.add(before.ino);
    if (before || !after || !isMovedIn(after))
      add(path, before && { mode: before.mode }, after && { mode: after.mode });
  }
  // A root that was added in the meantime is not the agent's work.
  const isInBoth = (path: string): boolean =>
    [from, to].every(({ roots }) => roots.some((root) => contains(root, path)));
  return {
    steps: [...steps.values()].filter(({ path }) => isInBoth(path)),
    uncovered: uncovered.filter(isInBoth),
  };
}

/**
 * Tells a file that a command moved in from `.git`, an ignored folder or outside: it is older than the command.
 * Rewind keeps such a file, since deleting it would lose the only copy.
 */
function arrivalTest(
  from: Snapshot,
  departed: Set<number>,
): (arrival: { ino: number; bornAt: number }) => boolean {
  let known: Map<number, { isCovered: boolean; bornAt: number }> | undefined;
  return ({ ino, bornAt }) => {
    known ??= new Map([
      ...[...from.folders.values()].map((it) => [it.ino, { ...it, isCovered: !it.isIgnored }] as const),
      ...[...from.files].map(
        ([path, it]) =>
          [it.ino, { bornAt: it.bornAt, isCovered: !it.isIgnored || isSecretsFile(path) }] as const,
      ),
    ]);
    // An inode is given out again once its file is gone.
    const source = known.get(ino);
    if (source?.bornAt === bornAt) return !source.isCovered;
    return bornAt > 0 && bornAt < from.at - CLOCK_LAG_MS && !departed.has(ino);
  };
}

function versionOf(state: FileState | undefined): Version | undefined {
  return state && { mode: state.mode, hash: state.version === state.stamp ? undefined : state.version };
}
