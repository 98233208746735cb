// What happens to a workspace's files, and who does it. Review, rewind and the verdict all learn it from here.
import { existsSync, realpathSync } from 'node:fs';
import { dirname, join, parse, sep } from 'node:path';
import type { Checkpoint, FileStep, Version } from '../protocol/changes';
import type { Entry, Log } from '../protocol/entries';
import { messageOf } from '../protocol/wording';
import { isEvidence, isLitter } from '../runners/roles';
import { oneAtATime, UNSTOPPABLE } from '../system/async';
import type { BlobStore } from '../system/blobs';
import type { Files } from '../system/files';
import { headOf, repoOf } from '../system/git';
import { contains, foldersUpTo, resolveLinks } from '../system/paths';
import { changesBetween, SnapshotStore, type FileSummary, type Snapshot } from '../system/snapshots';
import { hashOf } from '../system/util';
import { Contents, contentWith, isOfFile, isSame, onDisk, statExactly } from './contents';
import { LedgerFiles, recordOfRoot, type Ledger } from './ledger';
import { OpenChanges } from './open-changes';
import { restoreFiles, type Restored } from './restore';
import { stepsBetween } from './steps';
import { versionOnDisk, Watches } from './watches';

const MAX_UNCOVERED = 8;
const NEW_FILE_MODE = 0o100644;

/** The conversation that acts. */
export interface Author {
  id: string;
  /** The message or the fix that it works on. */
  task: string;
  /** A hash of the user's test commands. It throws while a setting is wrong. */
  testSettings: () => string;
  log: Log & { all: readonly Entry[] };
}

export type Cause =
  /** The bytes are given, not looked up: the user may be typing in the file all the while. */
  | { type: 'edit'; path: string; from: Buffer | undefined; to: Buffer; isApprovedTestChange: boolean }
  | { type: 'command'; isBackground?: boolean }
  | { type: 'tests' };

export interface Recorded<Result> {
  result: Result;
  /** As the action left them. Undefined after an edit, and when there is a `problem`. */
  files?: Snapshot;
  /** Nothing but by-products changed in the meantime. */
  isSteady?: boolean;
}

export interface TimelineOptions {
  roots: () => readonly string[];
  files: Files;
  blobs: BlobStore;
  /** Where the open changes are stored. */
  folder: string;
  mayUseGit: () => boolean;
}

export class Timeline {
  readonly contents: Contents;
  readonly blobs: BlobStore;
  readonly folder: string;
  /** Why the last snapshot failed, if it did. */
  problem: string | undefined;

  private readonly snapshots: SnapshotStore;
  private readonly ledgerFiles: LedgerFiles;
  private readonly watches: Watches;
  private readonly listeners: ((checkpoint: Checkpoint) => void)[] = [];
  private readonly alone = oneAtATime();
  private readonly departed = new Set<number>();
  /** For each command that runs, the paths that someone else has changed since it began. */
  private readonly changedByOthers = new Set<string[]>();
  private written: Ledger['written'] = {};
  /** The editor reports a write of ours as a save. */
  private editing: string | undefined;

  constructor(private readonly options: TimelineOptions) {
    const { files, blobs, folder } = options;
    [this.blobs, this.folder] = [blobs, folder];
    this.contents = new Contents(files, blobs);
    this.snapshots = new SnapshotStore(blobs, isEvidence, [blobs.stateFolder, folder]);
    this.ledgerFiles = new LedgerFiles(folder);
    this.watches = new Watches(join(folder, 'watches'), this.contents);
  }

  /** Undefined where git may not run, since a repo's configuration can make it run code. */
  get gitEnvironment(): NodeJS.ProcessEnv | undefined {
    return this.options.mayUseGit() ? this.blobs.redactor.childEnvironment() : undefined;
  }

  onCheckpoint(listener: (checkpoint: Checkpoint) => void): void {
    this.listeners.push(listener);
  }

  /** Runs `action`, and logs what it changed. It does not start unless the ledger can be written. */
  async record<Result>(
    author: Author,
    cause: Cause,
    action: () => Promise<Result>,
    signal: AbortSignal,
  ): Promise<Recorded<Result>> {
    if (cause.type === 'edit')
      return { result: await this.alone(() => this.recordEdit(author, cause, action)) };
    const others: string[] = [];
    this.changedByOthers.add(others);
    try {
      const before = await this.alone(async () => {
        const files = await this.take(signal);
        await this.change((open) => {
          open.noteTask(author.task, author.testSettings());
          return this.watches.start(open, author, cause, files ?? this.problem);
        });
        return files;
      });
      const logChanges = await this.startCheckpoint(author, before, others);
      let files: Snapshot | undefined;
      // Also after Stop, or what was written would pass for the user's.
      const result = await action().finally(async () => {
        const pause = (open: OpenChanges, after: Snapshot): void => {
          if (before && cause.type === 'tests') open.noteRewritten(changesBetween(before, after, 'stamp'));
          this.watches.pause(open, author.id);
        };
        files = await this.alone(() => this.take(UNSTOPPABLE, pause));
        await logChanges(files);
      });
      return { result, files, isSteady: before && files && this.isSameWork(before, files) };
    } finally {
      this.changedByOthers.delete(others);
    }
  }

  /** The files as they are now. Undefined when there is a `problem`. */
  look(signal = UNSTOPPABLE): Promise<Snapshot | undefined> {
    return this.alone(() => this.take(signal));
  }

  /** Nothing of that conversation runs any more, so whatever changes from now on is the user's. */
  release(authorId: string): Promise<Snapshot | undefined> {
    return this.alone(async () => {
      if (!this.watches.has(authorId)) return undefined;
      const files = await this.take(UNSTOPPABLE, (open) => this.watches.end(open, authorId));
      this.watches.unlock(authorId);
      return files;
    });
  }

  /** Puts earlier versions back, for the user. */
  restore(steps: FileStep[], by: Exclude<Checkpoint['by'], 'agent'>): Promise<Restored> {
    return this.alone(async () => {
      const restored = await restoreFiles(steps, this.contents);
      const files = restored.done.filter(isOfFile);
      this.noteOthers(files.map(({ path }) => path));
      this.publish({ by, steps: restored.done, heads: {} });
      // The files are back either way, and the next snapshot finds that too.
      await this.change(async (open) => {
        for (const { path } of files) await open.addUsers(path, versionOnDisk(path, this.contents), true);
      }).catch(() => undefined);
      return restored;
    });
  }

  /** The editor is about to save this file, so all that has changed in it until now is not that save's doing. */
  async noteComingSave(spelled: string): Promise<void> {
    const path = existsSync(spelled) ? realpathSync.native(spelled) : spelled;
    if (path === this.editing || !this.watches.follows(path)) return;
    const version = versionOnDisk(path, this.contents);
    this.watches.usersPaths.add(path);
    await this.withOpenChanges((open) => this.watches.catchUpOn(open, path, version));
  }

  /** The user has saved, created, deleted or renamed this file or folder in the editor. */
  async noteUserChange(spelled: string): Promise<void> {
    this.noteOthers([spelled]);
    const path = await resolveLinks(spelled);
    this.noteOthers([path]);
    const { roots } = this.ledgerFiles.peek(await this.realRoots());
    if (!Object.values(roots).some(({ watches }) => watches.length > 0)) return;
    this.watches.usersPaths.add(path);
    // One snapshot serves all that was saved at once.
    await this.alone(async () => this.watches.usersPaths.has(path) && this.take(UNSTOPPABLE));
  }

  /** The user has kept these changes in review. */
  settleKept(kept: FileStep[]): Promise<void> {
    return this.withOpenChanges(async (open) => {
      for (const change of kept)
        for (const [path, file] of open.files(change.path)) {
          await file.follow(versionOnDisk(path, this.contents));
          await open.settleFile(file, change);
        }
    });
  }

  /** Lets `work` read or settle the open changes. */
  withOpenChanges<Result>(work: (open: OpenChanges) => Promise<Result> | Result): Promise<Result> {
    return this.alone(() => this.change(work));
  }

  /** For each file that `task` has an open change in, when it last changed it. */
  async changedIn(task: string): Promise<number[]> {
    const { files } = this.ledgerFiles.peek(await this.realRoots());
    return Object.values(files).flatMap(({ open, approved }) => {
      const own = [...open.filter(({ isByTests }) => !isByTests), approved].filter(
        (step) => step?.task === task,
      );
      return own.length > 0 ? Math.max(...own.map((step) => step?.at ?? 0)) : [];
    });
  }

  /** Equal for files that give the same test results, in any process. */
  fingerprintOf(files: Iterable<[string, FileSummary]>): string {
    const lines = [...files]
      .filter(([path, state]) => !this.isByProduct(path, state))
      .map(([path, { version, mode }]) => `${path}\0${version} ${mode}`);
    return hashOf(lines.sort().join('\0'));
  }

  /** Whether nothing but by-products differs. */
  isSameWork(before: Snapshot, after: Snapshot): boolean {
    return changesBetween(before, after).every(({ path, name, isIgnored, after: state }) =>
      this.isByProduct(path, { name, isIgnored, version: state?.version }),
    );
  }

  private isByProduct(path: string, state: { name: string; isIgnored: boolean; version?: string }): boolean {
    const written = this.written[path];
    return (
      (state.isIgnored && isLitter(state.name)) ||
      (written?.isByProduct === true && written.hash === state.version)
    );
  }

  /** Gives what to call with the snapshot after a command. `others` are the paths that someone else changed. */
  private async startCheckpoint(
    author: Author,
    before: Snapshot | undefined,
    others: string[],
  ): Promise<(after: Snapshot | undefined) => Promise<void>> {
    const [problemBefore, heads] = [this.problem, await this.headsOf(before?.roots ?? [])];
    const look = (path: string): Version | undefined => this.contents.keep(path, onDisk(path));
    // What the edit tools have touched stays covered, wherever it is and ignored or not.
    const edits = author.log.all.flatMap((entry) =>
      entry.type === 'checkpoint' && entry.isEdit ? entry.steps.slice(-1) : [],
    );
    const edited = new Map(
      [...new Set(before && edits.map(({ path }) => path))].map((path) => [path, look(path)]),
    );
    return async (after) => {
      const isOwn = (path: string): boolean => !others.some((other) => contains(other, path));
      const { steps: found = [], uncovered: lost = [] } =
        before && after ? stepsBetween(before, after, this.departed) : {};
      const steps = [
        ...found.filter(({ path }) => !edited.has(path)),
        ...(after ? [...edited] : [])
          .map(([path, was]) => ({ path, before: was, after: look(path) }))
          .filter(isChange),
      ].filter(({ path }) => isOwn(path));
      const uncovered = lost.filter((path) => !edited.has(path) && isOwn(path)).slice(0, MAX_UNCOVERED);
      const problem = problemBefore ?? this.problem;
      if (steps.length === 0 && uncovered.length === 0 && !problem) return;
      const folders = steps.map(({ path }) => dirname(path));
      this.publish(
        {
          by: 'agent',
          steps,
          heads: { ...(await this.headsOf(folders, heads)), ...heads },
          uncovered,
          problem,
        },
        author,
      );
    };
  }

  private async recordEdit<Result>(
    author: Author,
    { path, from, to, isApprovedTestChange }: Extract<Cause, { type: 'edit' }>,
    write: () => Promise<Result>,
  ): Promise<Result> {
    if (path.split(sep).some((part) => part.toLowerCase() === '.git')) return write();
    const newFolders = [...foldersUpTo(dirname(path), parse(path).root)].filter(
      (folder) => !existsSync(folder),
    );
    const versionWith = (bytes: Buffer | undefined): Version | undefined => {
      const stats = statExactly(path);
      return this.contents.keep(path, stats && bytes && contentWith(stats, bytes));
    };
    const before = versionWith(from);
    const planned = this.contents.keep(path, {
      mode: before?.mode ?? NEW_FILE_MODE,
      hash: hashOf(to),
      bytes: to,
    });
    // First, so that no kill can leave the change made and unknown. One that is never made counts as undone.
    await this.change(async (open) => {
      await this.watches.catchUpOn(open, path, versionOnDisk(path, this.contents));
      open.noteTask(author.task, author.testSettings());
      const step = { before, after: planned, task: author.task, at: Date.now() };
      await (isApprovedTestChange ? open.approve(path, step) : open.add(path, step));
    });
    this.editing = path;
    const result = await write().finally(async () => {
      this.editing = undefined;
      const now = versionOnDisk(path, this.contents);
      if (!isSame(now, planned)) await this.change((open) => open.addUsers(path, now));
    });
    this.noteOthers([path]);
    const made = newFolders.map((folder) => ({ path: folder, after: onDisk(folder) }));
    const steps = [...made, { path, before, after: versionWith(to) }].filter(isChange);
    if (steps.length > 0)
      this.publish({ by: 'agent', isEdit: true, steps, heads: await this.headsOf([dirname(path)]) }, author);
    return result;
  }

  /** Takes a snapshot, and brings the open changes up to date with it. */
  private async take(
    signal: AbortSignal,
    then?: (open: OpenChanges, files: Snapshot) => void,
  ): Promise<Snapshot | undefined> {
    try {
      const files = await this.snapshots.take(this.options.roots(), signal);
      await this.change(async (open) => {
        await this.watches.catchUp(open, files);
        then?.(open, files);
      });
      this.problem = undefined;
      return files;
    } catch (error) {
      signal.throwIfAborted();
      this.problem = messageOf(error);
      return undefined;
    }
  }

  private async change<Result>(work: (open: OpenChanges) => Promise<Result> | Result): Promise<Result> {
    const [{ blobs }, roots] = [this, await this.realRoots()];
    return this.ledgerFiles.change(roots, async (ledger) => {
      const open = new OpenChanges(ledger, roots, this.contents, this.gitEnvironment);
      for (const root of roots.map((each) => recordOfRoot(ledger, each)))
        root.stateFolders = [...new Set([...root.stateFolders, blobs.stateFolder])];
      for (const { stateFolders } of Object.values(ledger.roots))
        stateFolders.forEach((each) => blobs.alternates.add(each));
      const result = await work(open);
      open.prune();
      this.written = ledger.written;
      return result;
    });
  }

  private publish(checkpoint: Checkpoint, author?: Author): void {
    for (const listener of this.listeners) listener(checkpoint);
    author?.log.append({ type: 'checkpoint', ...checkpoint });
  }

  private noteOthers(paths: string[]): void {
    for (const others of this.changedByOthers) for (const path of paths) others.push(path);
  }

  realRoots(): Promise<string[]> {
    return Promise.all(this.options.roots().map(resolveLinks));
  }

  private async headsOf(folders: string[], known: Checkpoint['heads'] = {}): Promise<Checkpoint['heads']> {
    const heads: Checkpoint['heads'] = {};
    for (const repo of new Set([...new Set(folders)].map(repoOf))) {
      const head = repo && !known[repo] && (await headOf(repo, this.blobs.redactor.childEnvironment()));
      if (head) heads[repo] = head;
    }
    return heads;
  }
}

function isChange({ before, after }: FileStep): boolean {
  return !isSame(before, after);
}
