// The one snapshot store: raw bytes by their hash, and modes. It never touches a repo or its .git.
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, readlinkSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { deflateSync, inflateSync } from 'node:zlib';
import { listTree, pacer, type TreeFile } from './file-tree';
import { isSecretsFile, resolveLinks } from './paths';
import type { Redactor } from './redactor';

const MAX_KEPT_FILE_BYTES = 8 * 2 ** 20;
const MAX_KEPT_BYTES = 4 * 2 ** 30;
/** File times are this coarse on some disks, so a file changed so lately can change again unmarked. */
const SETTLING_MS = 2_000;

export interface FileState {
  /** From its root, with forward slashes. */
  name: string;
  /** The hash of its bytes, or its stamp where they were not read. */
  version: string;
  /** With the file's type, so it tells a link. */
  mode: number;
  isIgnored: boolean;
  /** Whether the store can give its bytes back. */
  isKept: boolean;
  /** Changes with every write, also of the same bytes. */
  stamp: string;
  isSettled: boolean;
}

export interface Snapshot {
  /** When it was begun, in epoch milliseconds. */
  at: number;
  /** By absolute path. */
  files: ReadonlyMap<string, FileState>;
  dependencyFolders: string[];
}

export interface FileChange {
  path: string;
  name: string;
  isIgnored: boolean;
  before?: FileState;
  after?: FileState;
}

export class SnapshotStore {
  private known: Snapshot['files'] = new Map();

  constructor(
    /** Holds all that Greenlight stores, and may lie inside a root. */
    private readonly stateFolder: string,
    private readonly redactor: Redactor,
    /** Which ignored files are worth their bytes. The others are known by their stamps. */
    private readonly keepsIgnored: (name: string) => boolean,
  ) {}

  async take(roots: readonly string[], signal: AbortSignal): Promise<Snapshot> {
    const at = Date.now();
    const files = new Map<string, FileState>();
    const dependencyFolders: string[] = [];
    const pace = pacer(signal);
    for (const root of await Promise.all(roots.map(resolveLinks))) {
      const tree = await listTree(root, await resolveLinks(this.stateFolder), signal);
      const bytes = tree.files.reduce((sum, file) => sum + (this.isWanted(file) ? file.stats.size : 0), 0);
      if (bytes > MAX_KEPT_BYTES)
        throw new Error(`${root} holds over ${MAX_KEPT_BYTES / 2 ** 30} GB that git does not ignore.`);
      dependencyFolders.push(...tree.dependencyFolders);
      for (const file of tree.files) {
        await pace();
        if (!files.has(file.path)) files.set(file.path, this.stateOf(file, at));
      }
    }
    this.known = files;
    return { at, files, dependencyFolders };
  }

  /** For a link, gives its target. */
  read({ version, isKept }: FileState): Buffer | undefined {
    return isKept ? inflateSync(readFileSync(this.pathOf(version))) : undefined;
  }

  private isWanted({ name, stats, isIgnored }: TreeFile): boolean {
    return stats.size <= MAX_KEPT_FILE_BYTES && (!isIgnored || this.keepsIgnored(name));
  }

  private stateOf(listed: TreeFile, now: number): FileState {
    const { path, name, stats } = listed;
    const known = this.known.get(path);
    const stamp = `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs} ${stats.ino}`;
    if (known?.stamp === stamp && known.isSettled) return known;
    // A new line in .gitignore must not hide a change.
    const isIgnored = known?.isIgnored ?? listed.isIgnored;
    const bytes = this.isWanted({ ...listed, isIgnored }) ? contentOf(listed) : undefined;
    const version = bytes ? createHash('sha256').update(bytes).digest('hex') : stamp;
    const isKept = bytes !== undefined && !isSecretsFile(path) && !this.redactor.isIn(bytes);
    if (isKept) this.keep(version, bytes);
    return {
      name,
      version,
      mode: stats.mode,
      isIgnored,
      isKept,
      stamp,
      isSettled: now - stats.ctimeMs > SETTLING_MS,
    };
  }

  /** Other windows share the folder, so a file appears whole or not at all. */
  private keep(version: string, bytes: Buffer): void {
    const path = this.pathOf(version);
    if (existsSync(path)) return;
    const partial = `${path}.${randomUUID()}`;
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(partial, deflateSync(bytes, { level: 1, chunkSize: bytes.length + 64 }), { mode: 0o600 });
    renameSync(partial, path);
  }

  private pathOf(version: string): string {
    return join(this.stateFolder, 'snapshots', version.slice(0, 2), version.slice(2));
  }
}

/** By `stamp`, a file counts that was written again with the same bytes. */
export function changesBetween(
  from: Snapshot,
  to: Snapshot,
  by: 'version' | 'stamp' = 'version',
): FileChange[] {
  const changes: FileChange[] = [];
  for (const [path, after] of to.files) {
    const before = from.files.get(path);
    if (before?.[by] !== after[by] || before.version !== after.version || before.mode !== after.mode)
      changes.push({ path, name: after.name, isIgnored: after.isIgnored, before, after });
  }
  for (const [path, before] of from.files)
    if (!to.files.has(path)) changes.push({ path, name: before.name, isIgnored: before.isIgnored, before });
  return changes;
}

function contentOf({ path, isLink }: TreeFile): Buffer | undefined {
  try {
    return isLink ? readlinkSync(path, 'buffer') : readFileSync(path);
  } catch {
    // It is locked, closed to us, or was just deleted.
    return undefined;
  }
}
