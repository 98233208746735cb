// What a command did, as steps that rewind can take back, read from the snapshots before and after it.
import { dirname, extname, join } from 'node:path';
import type { Checkpoint, FileStep, Version } from '../protocol/changes';
import { listSome } from '../protocol/wording';
import { isByProduct } from '../runners/roles';
import { contains, isSecretsFile, shortName } from '../system/paths';
import type { FileState } from '../system/snapshots/file-states';
import { changesBetween, CLOCK_LAG_MS, type FileChange, type Snapshot } from '../system/snapshots/snapshot';
import { groupBy } from '../system/util';
import { isFile } from './contents';

const MAX_NAMED = 3;
const MAX_NAMED_DURING = 20;

/** `departed` has the inodes that earlier steps took away, and that a later command may bring back. It is added to. */
export function stepsBetween(
  from: Snapshot,
  to: Snapshot,
  departed: Set<number>,
): { steps: FileStep[]; uncovered: string[]; changes: FileChange[] } {
  const steps = new Map<string, FileStep>();
  const uncovered = [
    ...from.repos.filter((repo) => !to.repos.includes(repo)).map((repo) => join(repo, '.git')),
    ...from.dependencyFolders.filter(
      (folder) => !to.dependencyFolders.includes(folder) && from.skipped?.some((it) => contains(folder, it)),
    ),
  ];
  // A file can take the place of a folder, or the other way round.
  const add = (path: string, before?: Version, after?: Version): void =>
    void steps.set(path, {
      path,
      before: before ?? steps.get(path)?.before,
      after: after ?? steps.get(path)?.after,
    });

  const changes = changesBetween(from, to);
  const newFolders = [...to.folders.values()].filter(({ path }) => !from.folders.has(path));
  const arrivals = [
    ...changes.flatMap(({ before, after }) => (after && !before ? after.stats : [])),
    ...newFolders,
  ];
  const isMovedIn = arrivalTest(from, new Set(arrivals.map(({ ino }) => ino)), departed);
  const kindOf = (path: string): string => join(dirname(path), `*${extname(path)}`);
  const written = new Set(changes.flatMap(({ path, after }) => (after?.isIgnored ? kindOf(path) : [])));
  const moves = movesOutOfIgnored(changes);
  const movedTo = new Set(moves.values());
  for (const change of changes) {
    const { path, name, before, after } = change;
    if (moves.has(path)) add(path, versionOf(moves.get(path)));
    else if (!isCovered(change)) {
      // Output that a build writes anew, also under another hash, is no loss. Output that is simply gone may be.
      const isRebuilt = isByProduct(name) && written.has(kindOf(path));
      if (before && !isRebuilt) uncovered.push(path);
    } else if (!before && after && !movedTo.has(after) && isMovedIn(after.stats.ino, after.stats.birthtimeMs))
      uncovered.push(path);
    else add(path, versionOf(before), versionOf(after));
    if (before && !after && steps.has(path)) departed.add(before.stats.ino);
  }
  for (const path of new Set([...from.folders.keys(), ...to.folders.keys()])) {
    const [before, after] = [from.folders.get(path), to.folders.get(path)];
    if ((before ?? after)?.isIgnored || before?.mode === after?.mode) continue;
    if (before && !after) departed.add(before.ino);
    if (before || !after || !isMovedIn(after.ino, after.bornAt))
      add(path, before && { mode: before.mode }, after && { mode: after.mode });
  }
  // A root that was added in the meantime is not the agent's work.
  const isInBoth = (path: string): boolean =>
    [from, to].every(({ roots }) => roots.some((root) => contains(root, path)));
  return {
    steps: [...steps.values()].filter(({ path }) => isInBoth(path)),
    uncovered: uncovered.filter(isInBoth),
    changes,
  };
}

/** Names what a call destroyed or changed without a copy. Undefined if it can all be restored. */
export function lossIn(checkpoint: Checkpoint, roots: string[]): string | undefined {
  const { steps, uncovered = [], problem, isInterrupted } = checkpoint;
  const unread = steps.flatMap(({ path, before }) => (isFile(before) && !before?.hash ? path : []));
  const names = [...uncovered, ...unread].map((path) => shortName(path, roots));
  if (names.length > 0) return listSome(names, MAX_NAMED);
  return problem || isInterrupted ? 'what a command changed while that could not be recorded' : undefined;
}

/** For files by name, each with the command during which it changed, if any. */
export function describeDuring(files: [name: string, during: string | undefined][]): string[] {
  const byCommand = [
    ...groupBy(
      files.filter(([, during]) => during),
      ([, during = '']) => during,
    ),
  ];
  const names = (some: typeof files): string =>
    listSome(
      some.map(([name]) => name),
      MAX_NAMED_DURING,
    );
  const rest = byCommand.slice(MAX_NAMED).flatMap(([, some]) => some);
  return [
    ...byCommand.slice(0, MAX_NAMED).map(([during, some]) => `Changed during “${during}”: ${names(some)}.`),
    ...(rest.length > 0 ? [`Changed during other commands: ${names(rest)}.`] : []),
    ...(byCommand.length > 0 ? ['What another program saved in that time is among them.'] : []),
  ];
}

function isCovered({ path, before, after }: Omit<FileChange, 'name' | 'isIgnored'>): boolean {
  return !(before ?? after)?.isIgnored || isSecretsFile(path);
}

/** By its old path, each ignored file that was moved unchanged to where a copy is kept. It can be moved back. */
function movesOutOfIgnored(changes: FileChange[]): Map<string, FileState> {
  // A move renews only the last part of a stamp.
  const identityOf = ({ stamp }: FileState): string => stamp.replace(/ \S+$/, '');
  const arrived = new Map(
    changes.flatMap(({ after, ...change }) =>
      after && isCovered({ ...change, after }) && after.version !== after.stamp
        ? [[identityOf(after), after] as const]
        : [],
    ),
  );
  return new Map(
    changes.flatMap((change) => {
      const there =
        change.before && !change.after && !isCovered(change) && arrived.get(identityOf(change.before));
      return there ? [[change.path, there] as const] : [];
    }),
  );
}

/**
 * Tells a file that a command moved in from `.git`, an ignored folder or outside: it is older than the command.
 * Rewind keeps such a file, since deleting it would lose the only copy. `inodes` are those of all that is new.
 */
function arrivalTest(
  from: Snapshot,
  inodes: Set<number>,
  departed: Set<number>,
): (ino: number, bornAt: number) => boolean {
  const known = new Map<number, { isCovered: boolean; bornAt: number }>();
  for (const { ino, bornAt, isIgnored } of from.folders.values())
    if (inodes.has(ino)) known.set(ino, { bornAt, isCovered: !isIgnored });
  for (const before of inodes.size > 0 ? from.files.values() : []) {
    const { ino, birthtimeMs: bornAt } = before.stats;
    if (inodes.has(ino)) known.set(ino, { bornAt, isCovered: isCovered({ path: before.path, before }) });
  }
  return (ino, bornAt) => {
    // An inode is given out again once its file is gone.
    const source = known.get(ino);
    if (source?.bornAt === bornAt) return !source.isCovered;
    return bornAt > 0 && bornAt < from.at - CLOCK_LAG_MS && !departed.has(ino);
  };
}

function versionOf(state: FileState | undefined): Version | undefined {
  return state && { mode: state.mode, hash: state.version === state.stamp ? undefined : state.version };
}
