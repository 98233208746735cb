// Where a file has gone that the user has moved or renamed.
import { basename, dirname, join, parse } from 'node:path';
import { foldersUpTo } from '../system/paths';
import { CLOCK_LAG_MS, type FileState } from '../system/snapshots';
import { groupBy } from '../system/util';
import { onDisk, statExactly } from './contents';
import { shareIn, wordedLinesOf } from './edited-since';
import type { OpenFile } from './open-file';

/** For each file that is gone, so that a switch of branches does not compare every file with every other. */
const MAX_COMPARED = 50;

interface Arrival extends FileState {
  path: string;
  changedAt: number;
}

/** The files that may be new, among which those that are gone are looked for. */
export class Arrivals {
  private readonly newestFirst: Arrival[];
  private readonly byFolderAndName: Map<string, Arrival[]>;
  private readonly byName: Map<string, Arrival[]>;
  private readonly byVersion: Map<string, Arrival[]>;
  private readonly taken = new Set<string>();
  private readonly lines = new Map<string, string[]>();
  private readonly times = new Map<string, number>();

  constructor(files: [string, FileState][]) {
    this.newestFirst = files
      .map(([path, state]) => ({ ...state, path, changedAt: this.changedAt(path) }))
      .sort((a, b) => b.changedAt - a.changedAt);
    this.byFolderAndName = groupBy(this.newestFirst, ({ path }) => folderAndNameOf(path));
    this.byName = groupBy(this.newestFirst, ({ path }) => parse(path).name);
    this.byVersion = groupBy(this.newestFirst, ({ version }) => version);
  }

  /** The path of the one that `file` has become. No other file can then become that one. */
  async takeNewNameOf(file: OpenFile): Promise<string | undefined> {
    const candidates = this.candidatesFor(file);
    const twin = candidates.find(({ version }) => version === file.record.seen?.hash);
    const path = twin?.path ?? (await this.mostAlike(file, candidates));
    if (path) this.taken.add(path);
    return path;
  }

  /** The likeliest first. */
  private candidatesFor({ path, record }: OpenFile): Arrival[] {
    const { open, undone, seen, isIgnored = false } = record;
    const since = Math.max(...[...open, ...undone].map(({ at }) => at)) - CLOCK_LAG_MS;
    const groups = [
      this.byFolderAndName.get(folderAndNameOf(path)),
      this.byVersion.get(seen?.hash ?? ''),
      this.byName.get(parse(path).name),
      this.newestFirst.filter(({ changedAt }) => changedAt >= since),
    ];
    const oldFolders = new Set(foldersUpTo(path, parse(path).root));
    const found = new Set<Arrival>();
    for (const group of groups)
      for (const other of group ?? []) {
        if (found.size === MAX_COMPARED) break;
        if (other.isIgnored !== isIgnored || this.taken.has(other.path)) continue;
        if (this.mayHaveMoved(other.path, oldFolders, since)) found.add(other);
      }
    return [...found];
  }

  /** A rename renews the ctime of what is renamed: the file, or a folder that it was not in before. */
  private mayHaveMoved(to: string, oldFolders: Set<string>, since: number): boolean {
    for (let path = to; path !== dirname(path) && !oldFolders.has(path); path = dirname(path))
      if (this.changedAt(path) >= since) return true;
    return false;
  }

  /** It must have most of the lines, as a file does that was moved and had its imports mended. */
  private async mostAlike(file: OpenFile, candidates: Arrival[]): Promise<string | undefined> {
    const lines = wordedLinesOf((await file.plainTextOf(file.record.seen)) ?? '');
    let best: { path?: string; share: number } = { share: 0.5 };
    for (const { path } of lines.length > 0 ? candidates : []) {
      const others = this.lines.get(path) ?? wordedLinesOf((await file.plainTextOf(onDisk(path))) ?? '');
      this.lines.set(path, others);
      const share = shareIn(lines, others);
      if (share > best.share) best = { path, share };
    }
    return best.path;
  }

  private changedAt(path: string): number {
    const time = this.times.get(path) ?? statExactly(path)?.ctimeMs ?? 0;
    this.times.set(path, time);
    return time;
  }
}

function folderAndNameOf(path: string): string {
  return join(basename(dirname(path)), parse(path).name);
}
