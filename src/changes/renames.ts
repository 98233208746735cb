// Where a file has gone that the user has moved or renamed.
import { basename, dirname, join, parse } from 'node:path';
import type { Version } from '../protocol/changes';
import { repoOf } from '../system/git';
import { contains } from '../system/paths';
import type { FileState } from '../system/snapshots/file-states';
import { CLOCK_LAG_MS, type Snapshot } from '../system/snapshots/snapshot';
import { groupBy } from '../system/util';
import { blobIds } from './commits';
import { isFile, onDisk, statExactly, type Contents } from './contents';
import { shareIn, wordedLinesOf } from './edited-since';

/** For each file that is gone, so that a switch of branches does not compare every file with every other. */
const MAX_COMPARED = 50;

type FileAt = Pick<FileState, 'path' | 'identity' | 'isIgnored'>;
type Arrival = FileAt & { changedAt: number };

/** A file that is no longer where it was. */
interface Gone {
  path: string;
  /** As it was last seen. */
  seen: Version | undefined;
  /** When the agent last changed it. */
  changedAt: number;
  isIgnored?: boolean;
}

interface Times {
  ctimeMs: number;
  birthtimeMs: number;
}

interface Workspace {
  contents: Contents;
  gitEnvironment: NodeJS.ProcessEnv | undefined;
  look(): Promise<Snapshot | undefined>;
}

/**
 * Where the user has moved these files to, for those that can be found. One that had no `base` is not looked for:
 * to undo it is to delete it, and its look-alike may be the user's own file, which the agent had copied.
 */
export async function renamesToUndo<File extends Gone & { base: Version | undefined }>(
  gone: File[],
  isTaken: (path: string) => boolean,
  workspace: Workspace,
): Promise<Map<File, string>> {
  const changed = gone.filter(({ base }) => isFile(base));
  const [snapshot, env] = [changed.length > 0 ? await workspace.look() : undefined, workspace.gitEnvironment];
  if (!snapshot) return new Map();
  const committed = new Set<string>();
  for (const repo of new Set(snapshot.roots.flatMap((root) => repoOf(root) ?? [])))
    for (const path of env ? (await blobIds(repo, 'HEAD', env)).keys() : []) committed.add(path);
  const candidates = [...snapshot.files].filter(([path]) => !isTaken(path));
  return new Arrivals(candidates, committed, workspace.contents).renamesOf(changed);
}

/** The files among which those that are gone are looked for. */
export class Arrivals {
  private readonly newestFirst: Arrival[];
  private readonly byFolderAndName: Map<string, Arrival[]>;
  private readonly byName: Map<string, Arrival[]>;
  private readonly byIdentity: Map<string, FileAt[]>;
  private readonly taken = new Set<string>();
  private readonly lines = new Map<string, string[]>();
  private readonly times = new Map<string, Times>();

  /** One of the `known` files counts only as an exact twin, as when a rename is taken back. */
  constructor(
    files: [string, FileState][],
    known: Set<string>,
    private readonly contents: Contents,
  ) {
    const all = files.map(([path, { identity, isIgnored }]) => ({ path, identity, isIgnored }));
    this.newestFirst = all
      .filter(({ path }) => !known.has(path))
      .map((file) => ({ ...file, changedAt: this.timesOf(file.path).ctimeMs }))
      .sort((a, b) => b.changedAt - a.changedAt);
    this.byFolderAndName = groupBy(this.newestFirst, ({ path }) => folderAndNameOf(path));
    this.byName = groupBy(this.newestFirst, ({ path }) => parse(path).name);
    this.byIdentity = groupBy(all, ({ identity }) => identity);
  }

  /** The new path of each file that has one. Twins go first, so that a look-alike cannot take their place. */
  async renamesOf<File extends Gone>(gone: File[]): Promise<Map<File, string>> {
    const paths = new Map<File, string>();
    for (const wantsTwin of [true, false])
      for (const file of gone.filter((each) => !paths.has(each))) {
        const path = wantsTwin ? this.twinOf(file) : await this.mostAlike(file);
        if (!path) continue;
        paths.set(file, path);
        this.taken.add(path);
      }
    return paths;
  }

  private twinOf(file: Gone): string | undefined {
    const own = file.seen ? this.contents.identityOf(file.seen, file.isIgnored) : '';
    const namesakes = this.byFolderAndName.get(folderAndNameOf(file.path)) ?? [];
    const groups = [namesakes.filter(({ identity }) => identity === own), this.byIdentity.get(own)];
    return this.candidatesFor(file, groups, 1)[0];
  }

  /** The first of the groups' files that `file` may have been moved to. */
  private candidatesFor(file: Gone, groups: (FileAt[] | undefined)[], most: number): string[] {
    const [since, { isIgnored = false }] = [file.changedAt - CLOCK_LAG_MS, file];
    const found = new Set<string>();
    for (const group of groups)
      for (const other of group ?? []) {
        if (found.size === most) break;
        if (other.isIgnored !== isIgnored || this.taken.has(other.path)) continue;
        if (this.mayHaveMoved(file.path, other.path, since)) found.add(other.path);
      }
    return [...found];
  }

  /** A rename renews the ctime of what is renamed: the file, or a folder that it was not in before. */
  private mayHaveMoved(from: string, to: string, since: number): boolean {
    if (this.timesOf(to).ctimeMs >= since) return true;
    // A new entry renews a folder's ctime too, but then the file's old folder is still where it was.
    if (this.timesOf(dirname(from)).birthtimeMs < since) return false;
    for (let path = dirname(to); path !== dirname(path) && !contains(path, from); path = dirname(path))
      if (this.timesOf(path).ctimeMs >= since) return true;
    return false;
  }

  /** It must have most of the lines, as a file does that was moved and had its imports mended. */
  private async mostAlike(file: Gone): Promise<string | undefined> {
    const lines = wordedLinesOf((await this.contents.textOf(file.path, file.seen)) ?? '');
    if (lines.length === 0) return undefined;
    const since = file.changedAt - CLOCK_LAG_MS;
    const likeliestFirst = [
      this.byFolderAndName.get(folderAndNameOf(file.path)),
      this.byName.get(parse(file.path).name),
      this.newestFirst.filter(({ changedAt }) => changedAt >= since),
    ];
    let best: { path?: string; share: number } = { share: 0.5 };
    for (const path of this.candidatesFor(file, likeliestFirst, MAX_COMPARED)) {
      const others =
        this.lines.get(path) ?? wordedLinesOf((await this.contents.textOf(file.path, onDisk(path))) ?? '');
      this.lines.set(path, others);
      const share = shareIn(lines, others);
      if (share > best.share) best = { path, share };
    }
    return best.path;
  }

  /** What is not there has never changed, and is yet to be made. */
  private timesOf(path: string): Times {
    const times = this.times.get(path) ?? statExactly(path) ?? { ctimeMs: 0, birthtimeMs: Infinity };
    this.times.set(path, times);
    return times;
  }
}

function folderAndNameOf(path: string): string {
  return join(basename(dirname(path)), parse(path).name);
}
