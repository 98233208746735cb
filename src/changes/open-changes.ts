// The agent's changes that no verdict has covered and the user has not settled. The baseline is the files without them.
import { basename, dirname } from 'node:path';
import type { FileStep, Version } from '../protocol/changes';
import { isBuilt, roleByName } from '../runners/roles';
import {
  committedText,
  headMovesOf,
  lastStashTime,
  pathsBetween,
  repoOf,
  uncommittedPaths,
  type HeadMove,
} from '../system/git';
import { areNested, contains } from '../system/paths';
import { CLOCK_LAG_MS, type FileChange, type Snapshot } from '../system/snapshots/snapshot';
import { groupBy } from '../system/util';
import { blobIds, blobTest, byRepo } from './commits';
import { isSame, onDisk, type Content, type Contents } from './contents';
import {
  recordOfRoot,
  type FileRecord,
  type Ledger,
  type OpenStep,
  type RootRecord,
  type Watch,
  type WorkPeriod,
} from './ledger';
import { OpenFile } from './open-file';
import { Arrivals } from './renames';

/** Git writes this in the reflog for what a background command does, which no clock can tell from the user's work. */
export const BACKGROUND_ACTION = 'greenlight';
/** The reflog's words for a commit of what is in the files. Its oldest entry stands for all that came before. */
const COMMITS_WORK = /^commit|\(continue\)$/;
/** Of those, the ones that hold nothing else. One that finishes a merge or a rebase may bring the agent's commits too. */
const COMMITS_ONLY_WORK = /^commit( \(amend\))?$/;
const MAX_PERIODS = 1_000;

/** A file with open changes. Each step has the file as it would be now without that step and the later ones. */
export interface OpenChange {
  path: string;
  isIgnored: boolean;
  isApproved: boolean;
  steps: OpenStep[];
}

/** One use of the ledger, while it is locked. */
export class OpenChanges {
  private readonly moves = new Map<string, Promise<HeadMove[]>>();
  private readonly stashTimes = new Map<string, Promise<number>>();

  constructor(
    readonly ledger: Ledger,
    readonly roots: string[],
    private readonly contents: Contents,
    /** Undefined where git may not run. */
    readonly gitEnv: NodeJS.ProcessEnv | undefined,
  ) {}

  /** With those of the folders above and below the roots. */
  get rootRecords(): [string, RootRecord][] {
    return Object.entries(this.ledger.roots).filter(([other]) =>
      this.roots.some((root) => areNested(root, other)),
    );
  }

  private get repos(): Set<string> {
    return new Set(this.roots.flatMap((root) => repoOf(root) ?? []));
  }

  private get isAnyOpen(): boolean {
    return this.files().some(([, { record }]) => record.open.length > 0);
  }

  /** With `only`, gives no other file. */
  async list(only?: string): Promise<OpenChange[]> {
    const changes: OpenChange[] = [];
    for (const [path, file] of this.files(only)) {
      const { isIgnored = false, approved } = file.record;
      const steps = await file.versionsBefore();
      // Keeps the copies from being cleaned up.
      for (const { before, after } of file.record.open)
        [before, after].forEach((it) => this.contents.isKept(it));
      if (steps.length > 0 || approved)
        changes.push({ path, isIgnored, isApproved: Boolean(approved), steps });
    }
    return changes;
  }

  /** The times in which a change to a dependency is the agent's. */
  periods(): WorkPeriod[] {
    const settledAt = Math.min(...this.roots.map((root) => this.ledger.roots[root]?.settledAt ?? 0));
    return this.rootRecords
      .flatMap(([, { periods, watches }]) => [...periods, ...watches.flatMap(periodOf)])
      .filter(({ to }) => to > settledAt)
      .map((period) => ({ ...period, from: Math.max(period.from, settledAt) }));
  }

  /** Notes what a watch has been doing until now, before that changes. */
  endPeriod(root: RootRecord, watch: Watch): void {
    root.periods = [...root.periods, ...periodOf(watch)].slice(-MAX_PERIODS);
    // A file that the tests wrote last can bear a later time than that of their end.
    watch.since = Date.now() - (watch.running === 'tests' ? CLOCK_LAG_MS : 0);
  }

  async add(
    path: string,
    step: OpenStep,
    { isIgnored, during }: { isIgnored?: boolean; during?: Watch } = {},
  ): Promise<void> {
    this.account(path, step.after);
    if (!this.isInRoots(path)) return;
    // The hook that runs it may not be in use just now.
    if (this.ledger.scripts[path]) this.ledger.scripts[path].unapproved = step.after?.hash ?? '';
    const file = await this.fileAt(path, step.before, step.at, during);
    file.record.isIgnored = isIgnored ?? file.record.isIgnored;
    await file.add(step);
  }

  /** For work from before the ledger, which comes before all that it holds. */
  async addEarlier(path: string, step: OpenStep): Promise<void> {
    const { record } = await this.fileAt(path, step.after, step.at);
    const after = record.open[0] ? record.open[0].before : step.after;
    if (!isSame(step.before, after)) record.open.unshift({ ...step, after });
  }

  /** The user approved this change to a test, so it is theirs. */
  async approve(path: string, { before, after, task, at }: OpenStep): Promise<void> {
    (await this.fileAt(path, before, at)).record.approved = { task, at };
    await this.addUsers(path, after);
  }

  async addUsers(path: string, version: Version | undefined, isRewind = false): Promise<void> {
    this.account(path, version);
    for (const [, file] of this.files(path)) await file.follow(version, isRewind);
  }

  /** Adds what has changed during `watch` and is not accounted for. */
  async addUnaccounted(
    watch: Watch,
    changes: (FileStep & { name: string; isIgnored: boolean })[],
  ): Promise<void> {
    const { isAnyOpen } = this;
    const byGit = watch.running || changes.length === 0 ? [] : await this.checkedOutSince(watch.since);
    for (const { path, name, isIgnored, before, after } of changes) {
      const step = { before, after, task: watch.task, at: Date.now() };
      const more = { isIgnored, during: watch.running && watch };
      if (byGit.some((paths) => paths.has(path))) this.account(path, after);
      else if (watch.running !== 'tests') await this.add(path, step, more);
      // Before the agent has changed anything, the tests are the user's own code.
      else if ((isAnyOpen && !this.wasWrittenByTests(path, before)) || this.ledger.files[path]?.open.length)
        await this.add(path, { ...step, isByTests: true }, more);
      else this.account(path, after);
      if (watch.running !== 'tests') continue;
      const isByProduct = isIgnored || !before || isBuilt(name) || this.wasWrittenByTests(path, before);
      this.ledger.written[path] = { hash: after?.hash, isByProduct };
    }
  }

  /** A file that the user's own tests wrote again with the same bytes is one that they generate. */
  noteRewritten(changes: FileChange[]): void {
    for (const { path, before, after } of this.isAnyOpen ? [] : changes)
      if (after && before?.version === after.version)
        this.ledger.written[path] ??= { hash: after.version, isByProduct: false };
  }

  /** Follows what the user has done to the files that have open changes, and to their repos. */
  async follow(versionAt: (path: string) => Version | undefined, snapshot: Snapshot): Promise<void> {
    const { written } = this.ledger;
    await this.followRenames(versionAt, snapshot);
    for (const [path, file] of this.files()) await file.follow(versionAt(path));
    for (const [path, { hash }] of Object.entries(written))
      if (this.isInRoots(path) && hash !== snapshot.files.get(path)?.version) delete written[path];
  }

  /**
   * Settles what the user has committed since the last call. `agentUntil` gives the time up to which the agent may
   * have been committing in a repo. It takes in the whole of each repo, since a commit does.
   */
  async followCommits(agentUntil: (repo: string) => number): Promise<void> {
    const all = Object.entries(this.ledger.files).map(([path, record]): [string, OpenFile] => [
      path,
      this.fileOf(path, record),
    ]);
    for (const [repo, files] of byRepo(all)) {
      if (!this.roots.some((root) => areNested(root, repo))) continue;
      const [moves, until] = [await this.movesOf(repo), agentUntil(repo)];
      for (const [lastMove, group] of groupBy(files, ([, { record }]) => record.lastMove ?? '')) {
        const known = moves.findIndex(({ id }) => id === lastMove);
        for (const move of moves.slice(0, known === -1 ? undefined : known).reverse()) {
          if (move.from && /^(checkout|reset)/.test(move.action)) continue;
          const touched = await pathsBetween(repo, move.from, move.to, this.gitEnv ?? {});
          const committed = group.filter(([path]) => touched?.has(path));
          if (move.at <= until || move.action === BACKGROUND_ACTION)
            for (const [, { record }] of committed) record.wasCommittedByAgent = true;
          else if (COMMITS_WORK.test(move.action) || !move.from)
            await this.settleCommit(repo, move, committed);
        }
        for (const [, { record }] of group) record.lastMove = moves[0]?.id ?? record.lastMove;
      }
    }
  }

  /** For the repo of each root. */
  async lastMoves(): Promise<Record<string, string>> {
    const ids: Record<string, string> = {};
    for (const repo of this.repos) ids[repo] = (await this.movesOf(repo))[0]?.id ?? '';
    return ids;
  }

  /** Notes which test settings a task began under. */
  noteTask(task: string, testSettings: string): void {
    for (const root of this.roots) recordOfRoot(this.ledger, root).testSettings[task] ??= testSettings;
  }

  /** A run under other test settings may leave out the very tests that a task has tampered with, so it ends none of that. */
  settleVerified(until: number, testSettings: string): Promise<void> {
    const tasks = this.rootRecords.flatMap(([, root]) => Object.entries(root.testSettings));
    return this.settle(
      until,
      this.roots,
      tasks.flatMap(([task, hash]) => (hash === testSettings ? [] : task)),
    );
  }

  /** Ends the changes that were made up to that time, in or below `paths`, but not those of the `spared` tasks. */
  async settle(until: number, paths = this.roots, spared: string[] = []): Promise<void> {
    for (const [path, file] of this.files())
      if (paths.some((above) => contains(above, path))) await file.settle(until, spared);
    for (const [, file] of this.files()) await file.markDiscarded();
    for (const root of this.roots) recordOfRoot(this.ledger, root).settledAt = until;
    for (const [root, record] of this.rootRecords)
      if (this.isInRoots(root)) record.periods = record.periods.filter(({ to }) => to > until);
  }

  /** The user stands by this change. Without `change`, by all that is open in the file. */
  async settleFile(file: OpenFile, change?: Omit<FileStep, 'path'>): Promise<void> {
    const tasks = file.record.open.map(({ task }) => task);
    await (change ? file.settlePart(change) : file.settle());
    if (file.record.open.length > 0 || roleByName(basename(file.path)) !== 'manifest') return;
    // With a manifest, they stand by the packages that were installed for it.
    for (const [, root] of this.rootRecords)
      root.periods = root.periods.filter(
        ({ task, problem }) => problem !== undefined || !tasks.includes(task),
      );
  }

  files(only?: string): [string, OpenFile][] {
    const { files } = this.ledger;
    return (only === undefined ? Object.keys(files) : [only]).flatMap((path): [string, OpenFile][] =>
      files[path] && this.isInRoots(path) ? [[path, this.fileOf(path, files[path])]] : [],
    );
  }

  prune(): void {
    const { files, roots } = this.ledger;
    for (const [path, file] of this.files()) if (file.prune()) delete files[path];
    const steps = Object.values(files).flatMap(({ open, undone }) => [...open, ...undone]);
    const tasks = new Set(steps.map(({ task }) => task));
    for (const { testSettings, watches } of Object.values(roots))
      for (const task of Object.keys(testSettings))
        if (!tasks.has(task) && !watches.some((watch) => watch.task === task)) delete testSettings[task];
  }

  private async followRenames(
    versionAt: (path: string) => Version | undefined,
    snapshot: Snapshot,
  ): Promise<void> {
    const gone = this.files().flatMap(([path, file]) => (file.record.seen && !versionAt(path) ? file : []));
    const { files } = this.ledger;
    for (const [lastMove, group] of groupBy(gone, ({ record }) => record.lastMove ?? '')) {
      const unclaimed = [...snapshot.files].filter(([path]) => !files[path]?.seen);
      const known = await this.pathsAt(lastMove);
      const sought = group.map((file) => {
        const { open, undone, seen, isIgnored } = file.record;
        const changedAt = Math.max(...[...open, ...undone].map(({ at }) => at));
        return { file, path: file.path, seen, isIgnored, changedAt };
      });
      const renames = [...(await new Arrivals(unclaimed, known, this.contents).renamesOf(sought))]
        .map(([{ file }, path]): [string, OpenFile] => [path, file])
        // A new file that the user moves over one of their own is theirs, as what they paste is.
        .filter(([path, { record }]) => !known.has(path) || (files[path] ?? record.open[0]?.before));
      const committed = await this.committedOf(renames);
      for (const [path, file] of renames)
        if (files[path])
          await this.fileOf(path, files[path]).takeOver(file, versionAt(path), committed.has(path));
        else files[path] = file.rename(committed.has(path) ? versionAt(path) : undefined);
    }
  }

  /** The paths of those that git tracks and finds unchanged. */
  private async committedOf(files: [string, OpenFile][]): Promise<Set<string>> {
    const committed = new Set<string>();
    for (const [repo, inRepo] of byRepo(files.filter(([, { record }]) => !record.isIgnored))) {
      const uncommitted = this.gitEnv && (await uncommittedPaths(repo, this.gitEnv));
      for (const [path] of inRepo) if (uncommitted?.has(path) === false) committed.add(path);
    }
    return committed;
  }

  private async settleCommit(
    repo: string,
    { action, from, to }: HeadMove,
    files: [string, OpenFile][],
  ): Promise<void> {
    const { contents, gitEnv = {} } = this;
    if (files.length === 0) return;
    const [uncommitted, isIn] = [await uncommittedPaths(repo, gitEnv), await blobTest(repo, to, gitEnv)];
    for (const [path, file] of files) {
      const { open, undone, seen, wasCommittedByAgent } = file.record;
      const { after } = open.at(-1) ?? {};
      const bytes = after && contents.bytesOf(after);
      // One outside the roots may have changed since it was seen.
      const isClean = uncommitted?.has(path) === false && isSame(onDisk(path), seen);
      const isWhole = isClean || (bytes && isIn(path, bytes));
      if (open.length > 0 && !wasCommittedByAgent && isWhole) await this.settleFile(file);
      // Otherwise only what this commit changed is theirs.
      else if (seen && from && open.length + undone.length > 0 && COMMITS_ONLY_WORK.test(action)) {
        const versionIn = async (commit: string): Promise<Content | undefined> => {
          const text = await committedText(repo, commit, path, gitEnv);
          return text === undefined ? undefined : file.like(seen, text);
        };
        if ((await file.plainTextOf(seen)) !== undefined)
          await this.settleFile(file, { before: await versionIn(from), after: await versionIn(to) });
      }
    }
  }

  /** The files that the user's own pulls and checkouts have changed. */
  async checkedOutSince(time: number): Promise<Set<string>[]> {
    const changed: Set<string>[] = [];
    for (const repo of this.repos)
      for (const { at, action, from, to } of await this.movesOf(repo))
        if (from && at + 1000 > time && action !== BACKGROUND_ACTION && !action.startsWith('commit'))
          changed.push((await pathsBetween(repo, from, to, this.gitEnv ?? {})) ?? new Set());
    return changed;
  }

  /** `during` is the running command that made a change, and that may have committed it too. */
  private async fileAt(
    path: string,
    seen: Version | undefined,
    time: number,
    during?: Watch,
  ): Promise<OpenFile> {
    const record = (this.ledger.files[path] ??= { open: [], undone: [], seen });
    const repo = record.open.length === 0 && repoOf(dirname(path));
    if (repo) {
      // The reflog counts in whole seconds.
      const before = during ? during.since - 1000 : time;
      record.lastMove =
        during?.lastMoves?.[repo] ?? (await this.movesOf(repo)).find(({ at }) => at <= before)?.id;
      if (record.undone.length === 0) record.wasCommittedByAgent = undefined;
    }
    return this.fileOf(path, record);
  }

  private fileOf(path: string, record: FileRecord): OpenFile {
    const { gitEnv } = this;
    return new OpenFile(path, record, this.contents, {
      async isAtHead(text) {
        const repo = repoOf(dirname(path));
        return repo && gitEnv ? (await committedText(repo, 'HEAD', path, gitEnv)) === text : false;
      },
      stashedAt: () => this.stashedAt(repoOf(dirname(path))),
    });
  }

  private async stashedAt(repo: string | undefined): Promise<number> {
    if (!repo || !this.gitEnv) return repo ? Infinity : 0;
    const time = this.stashTimes.get(repo) ?? lastStashTime(repo, this.gitEnv);
    this.stashTimes.set(repo, time);
    return time;
  }

  /** The files of the commit that this move of HEAD went to. */
  private async pathsAt(move: string): Promise<Set<string>> {
    const paths = new Set<string>();
    for (const repo of this.repos) {
      const commit = (await this.movesOf(repo)).find(({ id }) => id === move)?.to;
      const blobs = commit ? await blobIds(repo, commit, this.gitEnv ?? {}) : undefined;
      for (const path of blobs?.keys() ?? []) paths.add(path);
    }
    return paths;
  }

  /** So that no watch takes this version for a change of its own. */
  account(path: string, version: Version | undefined): void {
    for (const [root, { watches }] of Object.entries(this.ledger.roots))
      for (const { known } of watches) if (contains(root, path)) known[path] = version ?? null;
  }

  private wasWrittenByTests(path: string, version: Version | undefined): boolean {
    const written = this.ledger.written[path];
    return written !== undefined && written.hash === version?.hash;
  }

  private movesOf(repo: string): Promise<HeadMove[]> {
    const moves =
      this.moves.get(repo) ?? (this.gitEnv ? headMovesOf(repo, this.gitEnv) : Promise.resolve([]));
    this.moves.set(repo, moves);
    return moves;
  }

  private isInRoots(path: string): boolean {
    return this.roots.some((root) => contains(root, path));
  }
}

/** Test runs are left out, since they may install or generate packages. */
function periodOf({ task, running, since }: Watch): WorkPeriod[] {
  return running === 'tests' ? [] : [{ task, from: since, to: Date.now() + 1 }];
}
