// Takes snapshots: the raw bytes and the mode of every file. It never writes to a repo or its .git.
import { join, relative } from 'node:path';
import { pacer } from '../async';
import { PROTECTED_MS, type BlobStore } from '../blobs';
import {
  isIgnoredIn,
  isLinkMode,
  listTree,
  SETTLING_MS,
  statsAt,
  type Tree,
  type TreeFolder,
} from '../file-tree';
import { MAX_FILE_BYTES } from '../files';
import { blobIdOf, hasFilter, repoOf, trackedThoughIgnored } from '../git';
import { contains, isSecretsFile, resolveLinks } from '../paths';
import { hashOf } from '../util';
import { contentOf, FileState, FileStates, Flag, FolderState, haveSameStamp } from './file-states';
import { readIndex } from './git-index';
import { Loan } from './loan';
import type { Snapshot } from './snapshot';
import { TrackedFiles } from './tracked-files';

const MAX_KEPT_BYTES = 4 * 2 ** 30;
/** A larger file is kept only for rewind, and only where a root has few of them. */
const SMALL_FILE_BYTES = 8 * 2 ** 20;
const MAX_LARGE_FILES_BYTES = 2 ** 30;
/** To store a file takes about as long as to store this many more bytes. */
const BYTES_A_FILE = 4096;
/** Less than this is stored sooner than git is asked: 500 small files, or 2 MB. */
const MIN_BORROWED_BYTES = 500 * BYTES_A_FILE;
/** Git's objects are copied this many times faster than files are stored, at the least. */
const COPY_SPEEDUP = 10;

/** What a snapshot takes of an ignored file. With `stamp`, it is not even read. */
export type IgnoredUse = 'bytes' | 'hash' | 'stamp';

export interface SnapshotOptions {
  blobs: BlobStore;
  useOfIgnored: (name: string) => IgnoredUse;
  /** Greenlight's own folders, which may lie inside a root. */
  leftOut: string[];
  /** Where loans are kept. */
  loans: string;
  /** Undefined where git may not run. */
  gitEnvironment: () => NodeJS.ProcessEnv | undefined;
}

/** A folder that has changed, while its files are being looked at. */
interface Pending {
  folder: TreeFolder;
  state: FolderState;
  known: FolderState | undefined;
  /** The indexes of the files whose record is still to be made. */
  unread: number[];
}

/** What one snapshot is taken with. */
interface Round {
  at: number;
  signal: AbortSignal;
  readsAll: boolean;
  /** Why the store did not take some bytes. */
  failures: unknown[];
}

export class SnapshotStore {
  private trees = new Map<string, Tree>();
  private known = new Map<string, FolderState>();
  /** The folders in which every file is settled. */
  private readonly settled = new WeakSet<FolderState>();
  private readonly tracked = new TrackedFiles(() => this.options.blobs.redactor.childEnvironment());
  private loan: Loan | undefined;
  private allReadAt = 0;
  private sweep: number | undefined;

  constructor(private readonly options: SnapshotOptions) {}

  /** With `isCompared`, it covers the same files as the last one, whatever git has come to track or forget since. */
  async take(givenRoots: readonly string[], signal: AbortSignal, isCompared = false): Promise<Snapshot> {
    const [{ blobs }, at] = [this.options, Date.now()];
    const [roots, leftOut] = [await realPathsOf(givenRoots), await realPathsOf(this.options.leftOut)];
    // Reading a file again marks its blob as in use.
    const sweep = blobs.lastSweep;
    if (at - this.allReadAt > PROTECTED_MS / 2 || sweep !== this.sweep || this.loan?.exists === false)
      this.forgetCopies();
    const round: Round = { at, signal, readsAll: this.allReadAt === 0, failures: [] };
    const [trees, states] = [new Map<string, Tree>(), new Map<string, FolderState>()];
    for (const root of roots) {
      const earlier = this.trees.get(root);
      let tree = await listTree(root, leftOut, signal, earlier);
      // What is listed for git's sake can hold a submodule, with tracked files of its own.
      while (!(earlier && isCompared)) {
        const tracked = await this.tracked.among(root, tree);
        if (tracked === tree.alsoListed) break;
        tree = await listTree(root, leftOut, signal, undefined, tracked);
      }
      trees.set(root, tree);
      await this.addStates(root, tree, states, round);
    }
    [this.trees, this.known] = [trees, states];
    if (round.readsAll) [this.allReadAt, this.sweep] = [at, sweep];
    // A store that cannot be cleaned up still works.
    await blobs.cleanUp(signal).catch(() => undefined);
    return {
      ...{ at, roots, sweep, loan: this.loan },
      files: new FileStates(states, this.loan),
      folders: new Map([...states].map(([path, { folder }]) => [path, folder])),
      repos: [...trees.values()].flatMap(({ repos }) => repos),
      dependencyFolders: [...trees.values()].flatMap(({ dependencyFolders }) => dependencyFolders),
      skipped: [...trees.values()].flatMap(({ skipped }) => skipped),
      problem: round.failures.length > 0 ? blobs.describeFailure(round.failures[0]) : undefined,
    };
  }

  /** The next snapshot relies on nothing that earlier ones have stored or borrowed. */
  forgetCopies(): void {
    this.loan?.end();
    [this.loan, this.allReadAt] = [undefined, 0];
  }

  private async addStates(
    root: string,
    tree: Tree,
    states: Map<string, FolderState>,
    round: Round,
  ): Promise<void> {
    const [pace, pending] = [pacer(round.signal), [] as Pending[]];
    const own: FolderState[] = [];
    for (const [path, { folder }] of tree.folders) {
      if (states.has(path)) continue;
      let state = this.known.get(path);
      if (state?.folder !== folder || !this.settled.has(state) || round.readsAll) {
        await pace();
        const next = carryOver(folder, state, round.readsAll);
        pending.push(next);
        state = next.state;
      }
      states.set(path, state);
      own.push(state);
    }
    if (pending.length === 0) return;
    const repos = [repoOf(root) ?? [], tree.repos].flat();
    for (const repo of new Set(repos)) await this.borrow(repo, pending, round.signal);
    await this.markIgnored(pending, repos, tree, round.signal);
    const maxBytes = largestKept(root, own);
    for (const { state, unread } of pending) {
      for (const index of unread) {
        const pause = pace();
        if (pause) await pause;
        this.read(state, index, maxBytes, round);
      }
      if (unread.every((index) => state.flagsAt(index) & Flag.settled)) this.settled.add(state);
    }
  }

  /** Makes the records of the files that `repo` holds byte for byte, without reading them. */
  private async borrow(repo: string, pending: Pending[], signal: AbortSignal): Promise<void> {
    const [{ blobs, loans }, env] = [this.options, this.options.gitEnvironment()];
    const inRepo = pending.filter(({ folder }) => contains(repo, folder.path));
    const toRead = inRepo.flatMap(({ folder, unread }) => (folder.isIgnored ? [] : weightOf(folder, unread)));
    // On Windows, git's index lacks the stats that prove a file unchanged.
    if (!env || process.platform === 'win32' || sum(toRead) < MIN_BORROWED_BYTES) return;

    const byPrefix = new Map(
      inRepo.map((each) => [each.folder.path === repo ? '' : `${relative(repo, each.folder.path)}/`, each]),
    );
    const [states, indexes, ids]: [FolderState[], number[], string[]] = [[], [], []];
    let [weight, { loan }] = [0, this];
    try {
      // A file may have gone through a filter whose attribute has been removed since.
      if (await hasFilter(repo, env)) return;
      await readIndex(repo, env, signal, ({ name, gitId, isUnchanged }) => {
        const slash = name.lastIndexOf('/') + 1;
        const state = byPrefix.get(name.slice(0, slash))?.state;
        const index = state?.indexOf(name.slice(slash));
        if (!state || index === undefined || state.flagsAt(index) & Flag.settled) return;
        const stats = statsAt(state.folder.stats, index);
        if (!isUnchanged(stats) || stats.size > MAX_FILE_BYTES) return;
        // Those have a way of their own to outlast a kill or a full disk.
        if (isSecretsFile(`${repo}/${name}`)) return;
        states.push(state);
        indexes.push(index);
        ids.push(gitId);
        weight += stats.size + BYTES_A_FILE;
      });
      if (weight < MIN_BORROWED_BYTES) return;
      loan ??= Loan.begin(loans, blobs);
      const sizes = await loan.borrow(repo, ids, weight * COPY_SPEEDUP, signal);
      for (const [at, state] of states.entries()) {
        const index = indexes[at] ?? 0;
        // With other line endings than git's, it has another size.
        if (sizes[at] !== statsAt(state.folder.stats, index).size) continue;
        state.set(index, Flag.borrowed | Flag.settled, { gitId: ids[at] });
        this.loan = loan;
      }
    } catch {
      // Its files are read instead.
    }
    if (loan !== this.loan) loan?.end();
    signal.throwIfAborted();
    for (const each of inRepo)
      each.unread = each.unread.filter((index) => !(each.state.flagsAt(index) & Flag.borrowed));
  }

  /** A file that git tracks is not ignored, and a new line in .gitignore must not hide a change. */
  private async markIgnored(
    pending: Pending[],
    repos: string[],
    { alsoListed }: Tree,
    signal: AbortSignal,
  ): Promise<void> {
    const pace = pacer(signal);
    let tracked: Set<string> | undefined;
    for (const { folder, state, known, unread } of pending) {
      await pace();
      for (const index of unread) {
        const name = folder.names[index] ?? '';
        const earlier = known?.indexOf(name);
        if (known && earlier !== undefined && !(known.flagsAt(earlier) & Flag.ignored)) continue;
        if (!isIgnoredIn(folder, name) || alsoListed.has(join(folder.path, name))) continue;
        if (earlier === undefined) {
          tracked ??= await trackedThoughIgnored(repos, this.options.blobs.redactor.childEnvironment());
          if (tracked.has(new FileState(state, index).path)) continue;
        }
        state.set(index, Flag.ignored);
      }
    }
  }

  private useOf({ path, name, stats, isIgnored }: FileState, maxBytes: number): IgnoredUse {
    if (stats.size > (isIgnored ? SMALL_FILE_BYTES : maxBytes)) return 'stamp';
    return !isIgnored || isSecretsFile(path) ? 'bytes' : this.options.useOfIgnored(name);
  }

  private read(state: FolderState, index: number, maxBytes: number, { at, failures }: Round): void {
    const file = new FileState(state, index);
    const [{ path, stats, isIgnored }, use] = [file, this.useOf(file, maxBytes)];
    const bytes = use === 'stamp' ? undefined : contentOf({ path, isLink: isLinkMode(stats.mode) });
    const flags = state.flagsAt(index) | (at - stats.ctimeMs > SETTLING_MS ? Flag.settled : 0);
    if (!bytes) return state.set(index, flags);
    if (use === 'hash') return state.set(index, flags, { hash: hashOf(bytes) });
    const gitId = isIgnored ? undefined : blobIdOf(bytes);
    try {
      const { hash, isSecret } = this.options.blobs.keep(path, bytes);
      state.set(index, flags | (isSecret ? Flag.secret : Flag.stored), { hash, gitId });
    } catch (error) {
      failures.push(error);
      // The next snapshot tries it again.
      state.set(index, flags & ~Flag.settled, { hash: hashOf(bytes), gitId });
    }
  }
}

/** Starts a folder's new state with the records that still hold. */
function carryOver(folder: TreeFolder, known: FolderState | undefined, readsAll: boolean): Pending {
  const [state, unread] = [new FolderState(folder), [] as number[]];
  for (const [index, name] of folder.names.entries()) {
    const earlier = readsAll ? undefined : known?.indexOf(name);
    const flags = known && earlier !== undefined ? known.flagsAt(earlier) : 0;
    const holds =
      known &&
      earlier !== undefined &&
      flags & Flag.settled &&
      haveSameStamp(statsAt(known.folder.stats, earlier), statsAt(folder.stats, index)) &&
      (!(flags & Flag.ignored) || isIgnoredIn(folder, name));
    if (holds) state.copy(index, known, earlier);
    else unread.push(index);
  }
  return { folder, state, known, unread };
}

function largestKept(root: string, states: FolderState[]): number {
  let [small, large] = [0, 0];
  for (const state of states)
    for (const index of state.folder.names.keys()) {
      if (state.flagsAt(index) & (Flag.ignored | Flag.borrowed)) continue;
      const { size } = statsAt(state.folder.stats, index);
      if (size <= SMALL_FILE_BYTES) small += size;
      else if (size <= MAX_FILE_BYTES) large += size;
    }
  if (small > MAX_KEPT_BYTES)
    throw new Error(`${root} holds over ${MAX_KEPT_BYTES / 2 ** 30} GB that git does not ignore.`);
  return large > MAX_LARGE_FILES_BYTES ? SMALL_FILE_BYTES : MAX_FILE_BYTES;
}

function weightOf({ stats }: TreeFolder, indexes: number[]): number {
  return sum(indexes.map((index) => statsAt(stats, index).size + BYTES_A_FILE));
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, each) => total + each, 0);
}

function realPathsOf(paths: readonly string[]): Promise<string[]> {
  return Promise.all(paths.map(resolveLinks));
}
