// The state of every file in the workspace at one time, and what differs between two such states.
import { sep } from 'node:path';
import { compareText } from '../util';
import type { FileState, FileStates, FolderFacts } from './file-states';
import type { Loan } from './loan';

/** A file's time comes from a coarser clock than ours, and can lie this much in the past. */
export const CLOCK_LAG_MS = 20;

export interface Snapshot {
  /** When it was begun, in epoch milliseconds. */
  at: number;
  /** With links resolved. */
  roots: string[];
  files: FileStates;
  folders: ReadonlyMap<string, FolderFacts>;
  repos: string[];
  dependencyFolders: string[];
  /** The dependencies, caches and builds that it knows nothing of. A stored snapshot lacks this. */
  skipped?: string[];
  /** Holds the bytes of its borrowed files. */
  loan?: Loan;
  /** Why the store has not taken the bytes of some files. Their hashes are known all the same. */
  problem?: string;
  /** The store's `lastSweep` when it was begun. */
  sweep?: number;
}

export interface FileChange {
  path: string;
  name: string;
  isIgnored: boolean;
  before?: FileState;
  after?: FileState;
}

/** In the order of their paths, and the deletions last. By `stamp`, a file counts that was written again with the same bytes. */
export function changesBetween(
  { files: from }: Snapshot,
  { files: to }: Snapshot,
  by: 'version' | 'stamp' = 'version',
): FileChange[] {
  const [written, deleted]: [FileChange[], FileChange[]] = [[], []];
  for (const folder of new Set([...to.byFolder.keys(), ...from.byFolder.keys()])) {
    const [was, is] = [from.byFolder.get(folder), to.byFolder.get(folder)];
    if (was === is) continue;
    const earlier = new Map(from.allIn(was).map((file) => [file.path, file]));
    for (const after of to.allIn(is)) {
      const { path, name, isIgnored } = after;
      const before = earlier.get(path);
      earlier.delete(path);
      if (!before || differ(before, after, by)) written.push({ path, name, isIgnored, before, after });
    }
    for (const [path, before] of earlier)
      deleted.push({ path, name: before.name, isIgnored: before.isIgnored, before });
  }
  const byPath = (a: FileChange, b: FileChange): number =>
    compareText(a.path.replaceAll(sep, '\0'), b.path.replaceAll(sep, '\0'));
  return [...written.sort(byPath), ...deleted.sort(byPath)];
}

function differ(before: FileState, after: FileState, by: 'version' | 'stamp'): boolean {
  if (before.isUntouchedIn(after)) return false;
  if (before.mode !== after.mode || (by === 'stamp' && before.stamp !== after.stamp)) return true;
  // A file that is no longer ignored has another kind of identity, and so has one of the first format.
  const [old, now] = [before.identity, after.identity];
  return old.length === now.length ? old !== now : before.version !== after.version;
}
