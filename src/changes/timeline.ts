// What happens to a workspace's files, and who does it. Review, rewind and the verdict all learn it from here.
import { existsSync } from 'node:fs';
import { dirname, join, parse, sep } from 'node:path';
import type { Checkpoint, FileStep, Version } from '../protocol/changes';
import { messageOf } from '../protocol/wording';
import { isLitter, useOfIgnored } from '../runners/roles';
import { oneAtATime, UNSTOPPABLE } from '../system/async';
import type { BlobStore } from '../system/blobs';
import { readPacked, writePacked, type Files } from '../system/files';
import { headsOf } from '../system/git';
import { discardSync } from '../system/held-files';
import { foldersUpTo, realPathOf, resolveLinks } from '../system/paths';
import { payDebts, removeUnusedLoans } from '../system/snapshots/loan';
import { changesBetween, type Snapshot } from '../system/snapshots/snapshot';
import { SnapshotStore } from '../system/snapshots/store';
import { hashOf } from '../system/util';
import { WriteOvertaken } from '../system/whole-writes';
import type { Author, Cause, Recorded } from './causes';
import { CommandRecord, type CommandStart } from './command-record';
import { Contents, contentWith, isChange, isOfFile, isSame, onDisk, statExactly } from './contents';
import { removeScratchCopy } from './copy/scratch-copy';
import { fingerprintOf, isByProduct, type Overrides } from './fingerprint';
import type { RestorePlan } from './last-copies';
import { LedgerFiles, recordOfRoot, type Ledger } from './ledger';
import { OpenChanges } from './open-changes';
import { claim } from './other-writers';
import { restoreFiles } from './restore';
import { removeRunsOf, sweepCopies } from './sweep';
import { INTERRUPTED_FILE, versionOnDisk, Watches, type Interrupted } from './watches';

const NEW_FILE_MODE = 0o100644;
const LOANS = 'loans';
/** In a conversation's folder: the edit that is being made, until the log has it. */
const EDIT_FILE = 'edit.json.gz';

type Edit = Extract<Cause, { type: 'edit' }>;
type Listener = (checkpoint: Checkpoint, conversation: string | undefined) => void;

/** With a `problem`, the files are missing, or some have no copy in the store. */
interface Taken {
  files?: Snapshot;
  problem?: string;
}

interface Recording {
  author: Author;
  command: CommandRecord;
  byUser: string[];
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
  /** The last snapshot, unless it failed. While `record` starts a command, it is the one from just before. */
  latest: Snapshot | undefined;

  private readonly snapshots: SnapshotStore;
  private readonly ledgerFiles: LedgerFiles;
  private readonly watches: Watches;
  private readonly listeners: Listener[] = [];
  private readonly alone = oneAtATime();
  private readonly departed = new Set<number>();
  /** For each command that runs, the paths that the user has changed in the editor since it began. */
  private readonly changedByUser = new Set<string[]>();
  /** For each conversation with a background command, the record of the time since its last call. */
  private readonly betweenCalls = new Map<string, Recording>();
  private written: Ledger['written'] = {};
  /** The editor reports a write of ours as a save. */
  private editing: string | undefined;

  constructor(private readonly options: TimelineOptions) {
    const { files, blobs, folder } = options;
    [this.blobs, this.folder] = [blobs, folder];
    this.contents = new Contents(files, blobs);
    this.snapshots = new SnapshotStore({
      ...{ blobs, useOfIgnored, leftOut: [blobs.stateFolder, folder], loans: join(folder, LOANS) },
      gitEnvironment: () => this.gitEnvironment,
    });
    this.ledgerFiles = new LedgerFiles(folder);
    this.watches = new Watches(join(folder, 'watches'), this.contents, blobs);
  }

  /** Undefined where git may not run, since a repo's configuration can make it run code. */
  get gitEnvironment(): NodeJS.ProcessEnv | undefined {
    return this.options.mayUseGit() ? this.childEnvironment() : undefined;
  }

  onCheckpoint(listener: Listener): void {
    this.listeners.push(listener);
  }

  /** Runs `action`, and logs what it changed. It does not start unless the ledger can be written. */
  async record<Result>(
    author: Author,
    cause: Cause,
    action: () => Promise<Result>,
    signal: AbortSignal,
  ): Promise<Recorded<Result>> {
    if (cause.type === 'edit') return { result: await this.recordEdit(author, cause, action, signal) };
    const [byUser, testSettings]: [string[], string] = [[], author.testSettings()];
    const start = (open: OpenChanges, files: Snapshot | string): Promise<void> => {
      open.noteTask(author.task, testSettings);
      return this.watches.start(open, author, cause, files);
    };
    this.changedByUser.add(byUser);
    try {
      let before = await this.alone(() => this.take(signal, start));
      const isHook = cause.type === 'command' && cause.hook !== undefined;
      // The files may have changed while the user was being asked.
      if (before.problem && !isHook && (await author.permitWithoutUndo(before.problem, signal)))
        before = await this.alone(() => this.take(signal, start));
      const { problem } = before;
      if (problem) await this.withOpenChanges((open) => start(open, problem));
      const hasBackground =
        this.betweenCalls.has(author.id) || (cause.type === 'command' && cause.isBackground);
      const between = await this.alone(() => this.endBetweenCalls(author.id, before));
      const command = await this.begin(cause, author, before.files, byUser, between);
      let files: Snapshot | undefined;
      // Also after Stop, or what was written would pass for the user's.
      const result = await action().finally(() =>
        this.alone(async () => {
          files = await this.finish(command, author, cause, before);
          if (hasBackground) await this.startBetweenCalls(author, files);
        }),
      );
      const isSteady = !problem && before.files && files ? this.isSameWork(before.files, files) : undefined;
      return { result, files, isSteady };
    } finally {
      this.changedByUser.delete(byUser);
    }
  }

  /** The files as they are now. Undefined when there is a `problem`. */
  async look(signal = UNSTOPPABLE): Promise<Snapshot | undefined> {
    const { files, problem } = await this.alone(() => this.take(signal));
    return problem ? undefined : files;
  }

  /** Nothing of that conversation runs any more, so whatever changes from now on is the user's. */
  release(authorId: string): Promise<void> {
    return this.alone(async () => {
      if (!this.watches.has(authorId) && !this.betweenCalls.has(authorId)) return;
      const taken = await this.take(UNSTOPPABLE, (open) => this.watches.end(open, authorId));
      this.watches.unlock(authorId);
      await this.endBetweenCalls(authorId, taken);
    });
  }

  /** Logs what background commands have changed since the last call. An undo must know of that. */
  catchUpOnBackground(): Promise<void> {
    return this.alone(async () => {
      const taken = this.betweenCalls.size > 0 ? await this.take(UNSTOPPABLE) : {};
      for (const { author } of [...this.betweenCalls.values()]) {
        await this.endBetweenCalls(author.id, taken);
        await this.startBetweenCalls(author, taken.files);
      }
    });
  }

  /** Clears up after a full disk or a kill: a write that was cut short, and with `author` an edit or a command whose changes it never logged. */
  async recover(author?: Author): Promise<void> {
    if (this.ledgerFiles.hasUnfinishedWrites)
      await this.alone(() => this.ledgerFiles.whileLocked(() => undefined));
    payDebts(join(this.folder, LOANS), this.blobs);
    if (!author || !existsSync(author.folder)) return;
    if (existsSync(join(author.folder, EDIT_FILE)))
      await this.alone(() => this.ledgerFiles.whileLocked(() => this.recoverEdit(author)));
    const { roots } = this.ledgerFiles.peek(await this.realRoots());
    const watches = Object.values(roots).flatMap((root) => root.watches);
    if (
      !this.watches.has(author.id) &&
      watches.some((it) => (it.running ?? it.hasBackground) && it.conversation === author.folder)
    )
      await this.look();
    const file = join(author.folder, INTERRUPTED_FILE);
    const left = readPacked<Interrupted>(file);
    if (!left) return;
    this.publish(
      { by: 'agent', ...left, heads: {}, during: 'a call that was interrupted', isInterrupted: true },
      author,
    );
    discardSync(file);
  }

  private recoverEdit(author: Author): void {
    const step = readPacked<FileStep>(join(author.folder, EDIT_FILE));
    discardSync(join(author.folder, EDIT_FILE));
    if (step && onDisk(step.path)?.hash === step.after?.hash)
      this.publish({ by: 'agent', isEdit: true, steps: [step], heads: {} }, author);
  }

  /** Puts earlier versions back, for the user. Gives the plan as it turned out. */
  restore(plan: RestorePlan, by: Exclude<Checkpoint['by'], 'agent'>): Promise<RestorePlan> {
    const { contents } = this;
    if (plan.steps.length === 0) return Promise.resolve(plan);
    return this.alone(() =>
      this.ledgerFiles.whileWriting(plan.steps, async () => {
        const restored = await restoreFiles(plan, contents, await this.realRoots());
        const { conversation } = restored.steps[0] ?? {};
        for (const listener of this.listeners)
          listener({ by, steps: restored.steps, heads: {} }, conversation);
        // The files are back either way, and the next snapshot finds that too.
        await this.change(async (open) => {
          claim(open, undefined, restored.steps);
          for (const { path } of restored.steps.filter(isOfFile))
            await open.addUsers(path, versionOnDisk(path, contents), true);
        }).catch(() => undefined);
        return restored;
      }),
    );
  }

  /** The conversation has been deleted. `reviews` are the files of all workspaces' reviews, whose copies stay. */
  async forget(conversationId: string, reviews: string[]): Promise<void> {
    await this.alone(() =>
      this.ledgerFiles.whileLocked(async () => {
        await removeRunsOf(conversationId, this.folder);
        this.snapshots.forgetCopies();
        await sweepCopies(this.blobs, this.folder, reviews);
      }),
    );
    // It can hold files that the workspace no longer has.
    await removeScratchCopy(this);
  }

  /** The editor is about to save this file, so all that has changed in it until now is not that save's doing. */
  async noteComingSave(spelled: string): Promise<void> {
    const path = realPathOf(spelled);
    if (path === this.editing || !this.watches.follows(path)) return;
    const version = versionOnDisk(path, this.contents);
    this.watches.usersPaths.add(path);
    await this.withOpenChanges((open) => this.watches.catchUpOn(open, path, version));
  }

  /** The user has saved, created, deleted or renamed this file or folder in the editor. */
  async noteUserChange(spelled: string): Promise<void> {
    for (const paths of this.changedByUser) paths.push(spelled);
    const path = await resolveLinks(spelled);
    for (const paths of this.changedByUser) paths.push(path);
    const { roots } = this.ledgerFiles.peek(await this.realRoots());
    if (!Object.values(roots).some(({ watches }) => watches.length > 0)) return;
    this.watches.usersPaths.add(path);
    // One snapshot serves all that was saved at once.
    await this.alone(async () => this.watches.usersPaths.has(path) && this.take(UNSTOPPABLE));
  }

  /** The user has kept these changes in review. */
  settleKept(kept: FileStep[]): Promise<void> {
    return this.withOpenChanges(async (open) => {
      for (const { path, after } of kept)
        if (open.ledger.scripts[path]) open.ledger.scripts[path].trusted = after?.hash ?? '';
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
  async changedIn(task: string): Promise<{ path: string; at: number; isIgnored?: boolean }[]> {
    const { files } = this.ledgerFiles.peek(await this.realRoots());
    return Object.entries(files).flatMap(([path, { open, approved, isIgnored }]) => {
      const own = [...open.filter(({ isByTests }) => !isByTests), approved].filter(
        (step) => step?.task === task,
      );
      return own.length > 0 ? { path, isIgnored, at: Math.max(...own.map((step) => step?.at ?? 0)) } : [];
    });
  }

  /** Equal for files that give the same test results, in any process. */
  fingerprintOf({ files }: Snapshot): string {
    return fingerprintOf(files, this.written, 'all');
  }

  /** What runs are stored by. Builds and other ignored files are left out, since they change without meaning much. */
  runKeyOf({ files }: Snapshot, overrides?: Overrides): string {
    return fingerprintOf(files, this.written, 'unignored', overrides);
  }

  /** Whether nothing but by-products differs. */
  isSameWork(before: Snapshot, after: Snapshot): boolean {
    return changesBetween(before, after).every(
      ({ path, name, isIgnored, after: file }) =>
        (isIgnored && isLitter(name)) || isByProduct(this.written[path], file),
    );
  }

  private async begin(
    { type, hook }: Pick<CommandStart, 'type' | 'hook'>,
    { folder: conversation, log }: Author,
    before: Snapshot | undefined,
    changedByUser: string[],
    between?: CommandRecord,
  ): Promise<CommandRecord> {
    const heads = await headsOf(before?.roots ?? [], this.childEnvironment());
    return new CommandRecord(
      { type, hook, conversation, entries: log.all, before, heads, changedByUser, between },
      this.contents,
    );
  }

  private async startBetweenCalls(author: Author, files: Snapshot | undefined): Promise<void> {
    const byUser: string[] = [];
    this.changedByUser.add(byUser);
    const command = await this.begin({ type: 'background' }, author, files, byUser);
    this.betweenCalls.set(author.id, { author, command, byUser });
  }

  private async endBetweenCalls(
    authorId: string,
    { files, problem }: Taken,
  ): Promise<CommandRecord | undefined> {
    const recording = this.betweenCalls.get(authorId);
    if (!recording) return undefined;
    const { author, command, byUser } = recording;
    this.betweenCalls.delete(authorId);
    this.changedByUser.delete(byUser);
    if (files) command.compare(files, this.departed);
    if (!problem) await this.change((open) => command.keepOwn(open));
    const checkpoint = await command.checkpoint(problem, this.childEnvironment());
    if (checkpoint) this.publish(checkpoint, author);
    return command;
  }

  /** Logs what a command has changed. Gives the files, unless there is a problem. */
  private async finish(
    command: CommandRecord,
    author: Author,
    { type, confined }: Exclude<Cause, Edit>,
    before: Taken,
  ): Promise<Snapshot | undefined> {
    const { files, problem } = await this.take(UNSTOPPABLE, async (open, after) => {
      command.compare(after, this.departed);
      await command.keepOwn(open);
      if (confined && (await command.holdBack(after, open, confined))) return 'again';
      if (before.files && type === 'tests') open.noteRewritten(changesBetween(before.files, after, 'stamp'));
      return this.watches.pause(open, author.id);
    });
    // A disk that the command has filled must not cost the way back.
    if (files && problem) command.compare(files, this.departed);
    const checkpoint = await command.checkpoint(
      before.problem ?? (files ? undefined : problem),
      this.childEnvironment(),
    );
    if (checkpoint) this.publish(checkpoint, author);
    return problem ? undefined : files;
  }

  /** It rejects with `WriteOvertaken` if the file no longer holds what the edit began from. */
  private async recordEdit<Result>(
    author: Author,
    edit: Edit,
    write: () => Promise<Result>,
    signal: AbortSignal,
  ): Promise<Result> {
    const { path, from, to } = edit;
    if (path.split(sep).some((part) => part.toLowerCase() === '.git')) return write();
    try {
      for (const bytes of from ? [from, to] : [to])
        this.blobs.keepSecret(this.blobs.keep(path, bytes).hash, author.folder);
    } catch (error) {
      await author.permitWithoutUndo(this.blobs.describeFailure(error), signal);
    }
    const planned = { mode: statExactly(path)?.mode ?? NEW_FILE_MODE, hash: hashOf(to) };
    return this.alone(() =>
      this.ledgerFiles.whileWriting([{ path, after: planned }], () =>
        this.makeEdit(author, edit, planned, write).finally(() =>
          discardSync(join(author.folder, EDIT_FILE)),
        ),
      ),
    );
  }

  /** No other process can write or look at the ledger meanwhile. */
  private async makeEdit<Result>(
    author: Author,
    { path, from, to, isApprovedTestChange }: Edit,
    planned: Version,
    write: () => Promise<Result>,
  ): Promise<Result> {
    const { contents } = this;
    const isUnsaved = (await contents.files.unsaved()).has(path);
    if (!isUnsaved && onDisk(path)?.hash !== (from && hashOf(from))) throw new WriteOvertaken();
    const newFolders = [...foldersUpTo(dirname(path), parse(path).root)].filter(
      (folder) => !existsSync(folder),
    );
    const versionWith = (bytes: Buffer | undefined): Version | undefined => {
      const stats = statExactly(path);
      return contents.keepIfPossible(path, stats && bytes && contentWith(stats, bytes));
    };
    const before = versionWith(from);
    // First, so that no kill can leave the change made and unknown. One that is never made counts as undone.
    await this.change(async (open) => {
      await this.watches.catchUpOn(open, path, versionOnDisk(path, contents));
      open.noteTask(author.task, author.testSettings());
      const step = { before, after: planned, task: author.task, at: Date.now() };
      await (isApprovedTestChange ? open.approve(path, step) : open.add(path, step));
      claim(open, author.folder, [{ path, before, after: planned }]);
    });
    if (existsSync(author.folder))
      await writePacked(join(author.folder, EDIT_FILE), { path, before, after: planned });
    this.editing = path;
    const result = await write().finally(async () => {
      this.editing = undefined;
      const now = versionOnDisk(path, contents);
      if (!isSame(now, planned)) await this.change((open) => open.addUsers(path, now));
    });
    const made = newFolders.map((folder) => ({ path: folder, after: onDisk(folder) }));
    const steps = [...made, { path, before, after: versionWith(to) }].filter(isChange);
    if (steps.length > 0)
      this.publish(
        { by: 'agent', isEdit: true, steps, heads: await headsOf([dirname(path)], this.childEnvironment()) },
        author,
      );
    return result;
  }

  /** Takes a snapshot. Unless it has a problem, this brings the open changes up to date with it, and calls `then`, which can ask for another. */
  private async take(
    signal: AbortSignal,
    then?: (open: OpenChanges, files: Snapshot) => Promise<'again' | void> | void,
  ): Promise<Taken> {
    let files: Snapshot | undefined;
    this.latest = undefined;
    try {
      const taken = await this.snapshots.take(this.options.roots(), signal, this.watches.isAnyOpen);
      this.latest = files = taken;
      if (taken.problem) throw new Error(taken.problem);
      const isWhole = await this.change(async (open) => {
        // Another window has deleted a conversation, and perhaps copies that this snapshot relies on.
        if (taken.sweep !== this.blobs.lastSweep || taken.loan?.exists === false) return false;
        await this.watches.catchUp(open, taken);
        removeUnusedLoans(join(this.folder, LOANS));
        return (await then?.(open, taken)) !== 'again';
      });
      this.problem = undefined;
      return isWhole ? { files } : await this.take(signal, then);
    } catch (error) {
      signal.throwIfAborted();
      return { files, problem: (this.problem = messageOf(error)) };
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

  private publish(checkpoint: Checkpoint, { folder, log }: Author): void {
    for (const { before, after } of checkpoint.steps)
      for (const version of [before, after]) this.contents.outlastsReload(version, folder);
    for (const listener of this.listeners) listener(checkpoint, folder);
    log.append({ type: 'checkpoint', ...checkpoint });
  }

  /** As the user has spelled them. */
  roots(): readonly string[] {
    return this.options.roots();
  }

  realRoots(): Promise<string[]> {
    return Promise.all(this.options.roots().map(resolveLinks));
  }

  private childEnvironment(): NodeJS.ProcessEnv {
    return this.blobs.redactor.childEnvironment();
  }
}
