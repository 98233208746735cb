// The state of every file in the workspace: raw bytes and modes. It never touches a repo or its .git.
import { readFileSync, readlinkSync } from 'node:fs';
import { pacer } from './async';
import { PROTECTED_MS, type BlobStore } from './blobs';
import { listTree, type Tree, type TreeFile, type TreeFolder } from './file-tree';
import { MAX_FILE_BYTES, readPacked, writePacked } from './files';
import { repoOf, trackedThoughIgnored } from './git';
import { isSecretsFile, resolveLinks } from './paths';
import { hashOf } from './util';

const MAX_KEPT_BYTES = 4 * 2 ** 30;
/** A larger file is kept only for rewind, and only where a root has few of them. */
const SMALL_FILE_BYTES = 8 * 2 ** 20;
const MAX_LARGE_FILES_BYTES = 2 ** 30;
/** File times are this coarse on some disks, so a file changed so lately can change again unmarked. */
export const SETTLING_MS = 2_000;
/** A file's time comes from a coarser clock than ours, and can lie this much in the past. */
export const CLOCK_LAG_MS = 20;

export interface FileState {
  /** From its root, with forward slashes. */
  name: string;
  /** The hash of its bytes, or its stamp where they were not read. */
  version: string;
  /** With the file's type, so it tells a link. */
  mode: number;
  isIgnored: boolean;
  /** Whether its bytes are on the disk, in the store. */
  isKept: boolean;
  /** Changes with every write, also of the same bytes. */
  stamp: string;
  isSettled: boolean;
  ino: number;
  /** 0 where the disk does not say. */
  bornAt: number;
}

export type FileSummary = Pick<FileState, 'name' | 'isIgnored' | 'version' | 'mode'>;

export interface Snapshot {
  /** When it was begun, in epoch milliseconds. */
  at: number;
  /** With links resolved. */
  roots: string[];
  /** By absolute path. */
  files: ReadonlyMap<string, FileState>;
  folders: ReadonlyMap<string, TreeFolder>;
  repos: string[];
  dependencyFolders: string[];
  /** Why the store has not taken the bytes of some files. Their hashes are known all the same. */
  problem?: string;
  /** The store's `lastSweep` when it was begun. */
  sweep?: number;
}

/** What a snapshot takes of an ignored file. With `stamp`, it is not even read. */
export type IgnoredUse = 'bytes' | 'hash' | 'stamp';

export interface FileChange {
  path: string;
  name: string;
  isIgnored: boolean;
  before?: FileState;
  after?: FileState;
}

export class SnapshotStore {
  private known: Snapshot['files'] = new Map();
  private allReadAt = 0;
  private sweep: number | undefined;

  constructor(
    private readonly blobs: BlobStore,
    private readonly useOfIgnored: (name: string) => IgnoredUse,
    /** Greenlight's own folders, which may lie inside a root. */
    private readonly leftOut = [blobs.stateFolder],
  ) {}

  async take(givenRoots: readonly string[], signal: AbortSignal): Promise<Snapshot> {
    const at = Date.now();
    const roots = await Promise.all(givenRoots.map(resolveLinks));
    const files = new Map<string, FileState>();
    const folders = new Map<string, TreeFolder>();
    const repos: string[] = [];
    const dependencyFolders: string[] = [];
    const pace = pacer(signal);
    // Reading a file again marks its blob as in use.
    const sweep = this.blobs.lastSweep;
    const readsAll = at - this.allReadAt > PROTECTED_MS / 2 || sweep !== this.sweep;
    const failures: unknown[] = [];
    for (const root of roots) {
      const isPlain = (path: string): boolean => this.known.get(path)?.isIgnored === false;
      const tree = await listTree(root, await Promise.all(this.leftOut.map(resolveLinks)), signal, isPlain);
      await this.correctIgnored(root, tree);
      repos.push(...tree.repos);
      const maxBytes = this.largestKept(root, tree);
      dependencyFolders.push(...tree.dependencyFolders);
      for (const folder of tree.folders) if (!folders.has(folder.path)) folders.set(folder.path, folder);
      for (const file of tree.files) {
        const pause = pace();
        if (pause) await pause;
        if (files.has(file.path)) continue;
        const known = this.known.get(file.path);
        const isSame =
          known?.isSettled && known.stamp === stampOf(file.stats) && known.isIgnored === file.isIgnored;
        files.set(file.path, isSame && !readsAll ? known : this.stateOf(file, maxBytes, at, failures));
      }
    }
    this.known = files;
    if (readsAll) [this.allReadAt, this.sweep] = [at, sweep];
    // A store that cannot be cleaned up still works.
    await this.blobs.cleanUp(signal).catch(() => undefined);
    const problem = failures.length > 0 ? this.blobs.describeFailure(failures[0]) : undefined;
    return { at, roots, files, folders, repos, dependencyFolders, problem, sweep };
  }

  /** A file that git tracks is not ignored, and a new line in .gitignore must not hide a change. */
  private async correctIgnored(root: string, { files, repos }: Tree): Promise<void> {
    const ignored = files.filter(({ isIgnored }) => isIgnored);
    const asked = ignored.some(({ path }) => !this.known.has(path)) ? [repoOf(root) ?? [], repos].flat() : [];
    const tracked = await trackedThoughIgnored(asked, this.blobs.redactor.childEnvironment());
    for (const file of ignored)
      file.isIgnored = this.known.get(file.path)?.isIgnored ?? !tracked.has(file.path);
  }

  private largestKept(root: string, { files }: Tree): number {
    const bytesUpTo = (max: number): number =>
      files.reduce((sum, { isIgnored, stats }) => sum + (isIgnored || stats.size > max ? 0 : stats.size), 0);
    const small = bytesUpTo(SMALL_FILE_BYTES);
    if (small > MAX_KEPT_BYTES)
      throw new Error(`${root} holds over ${MAX_KEPT_BYTES / 2 ** 30} GB that git does not ignore.`);
    return bytesUpTo(MAX_FILE_BYTES) - small > MAX_LARGE_FILES_BYTES ? SMALL_FILE_BYTES : MAX_FILE_BYTES;
  }

  private useOf({ path, name, stats, isIgnored }: TreeFile, maxBytes: number): IgnoredUse {
    if (stats.size > (isIgnored ? SMALL_FILE_BYTES : maxBytes)) return 'stamp';
    return !isIgnored || isSecretsFile(path) ? 'bytes' : this.useOfIgnored(name);
  }

  /** Why the store did not take its bytes is added to `failures`. */
  private stateOf(file: TreeFile, maxBytes: number, now: number, failures: unknown[]): FileState {
    const { path, name, stats, isIgnored } = file;
    const [stamp, use] = [stampOf(stats), this.useOf(file, maxBytes)];
    const bytes = use === 'stamp' ? undefined : contentOf(file);
    const state = {
      name,
      version: stamp,
      mode: stats.mode,
      isIgnored,
      isKept: false,
      stamp,
      ino: stats.ino,
      bornAt: stats.birthtimeMs,
      isSettled: now - stats.ctimeMs > SETTLING_MS,
    };
    if (!bytes) return state;
    if (use === 'hash') return { ...state, version: hashOf(bytes) };
    try {
      const { hash, isSecret } = this.blobs.keep(path, bytes);
      return { ...state, version: hash, isKept: !isSecret };
    } catch (error) {
      failures.push(error);
      // The next snapshot tries it again.
      return { ...state, version: hashOf(bytes), isSettled: false };
    }
  }
}

export function stampOf({ size, mtimeMs, ctimeMs, ino }: TreeFile['stats']): string {
  return `${size} ${mtimeMs} ${ino} ${ctimeMs}`;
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
    // A file that is no longer ignored goes from a stamp to a hash, with no change.
    if (before === after || before?.version === after.stamp) continue;
    if (before?.[by] !== after[by] || before.version !== after.version || before.mode !== after.mode)
      changes.push({ path, name: after.name, isIgnored: after.isIgnored, before, after });
  }
  if (from.files.size === to.files.size && changes.every(({ before }) => before)) return changes;
  for (const [path, before] of from.files)
    if (!to.files.has(path)) changes.push({ path, name: before.name, isIgnored: before.isIgnored, before });
  return changes;
}

export function contentOf({ path, isLink }: Pick<TreeFile, 'path' | 'isLink'>): Buffer | undefined {
  try {
    return isLink ? readlinkSync(path, 'buffer') : readFileSync(path);
  } catch {
    // It is locked, closed to us, or was just deleted.
    return undefined;
  }
}

export function saveSnapshot(path: string, snapshot: Snapshot): Promise<void> {
  return writePacked(path, { ...snapshot, files: [...snapshot.files], folders: [] });
}

/** Without its folders. Undefined when the file is missing or damaged. */
export function loadSnapshot(path: string): Snapshot | undefined {
  const saved = readPacked<Omit<Snapshot, 'files'> & { files: [string, FileState][] }>(path);
  return saved && { ...saved, files: new Map(saved.files), folders: new Map() };
}
