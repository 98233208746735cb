// The agent's changes that no verdict has covered and the user has not settled. The baseline is the files without them.
import { basename, dirname } from 'node:path';
import type { FileStep, Version } from '../protocol/changes';
import { isBuilt, roleByName } from '../runners/roles';
import {
  committedText,
  headMovesOf,
  pathsBetween,
  repoOf,
  uncommittedPaths,
  type HeadMove,
} from '../system/git';
import { contains } from '../system/paths';
import { CLOCK_LAG_MS, type FileChange, type FileState, type Snapshot } from '../system/snapshots';
import { withEndingsOf } from '../system/text/line-endings';
import { groupBy } from '../system/util';
import { byRepo } from './commits';
import { isSame, statExactly, type Content, type Contents } from './contents';
import {
  recordOfRoot,
  type Ledger,
  type OpenStep,
  type RootRecord,
  type Watch,
  type WorkPeriod,
} from './ledger';
import { OpenFile } from './open-file';

/** Git writes this in the reflog for what a background command does, which no clock can tell from the user's work. */
export const BACKGROUND_ACTION = 'greenlight';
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

  constructor(
    readonly ledger: Ledger,
    readonly roots: string[],
    private readonly contents: Contents,
    /** Undefined where git may not run. */
    private readonly gitEnv: NodeJS.ProcessEnv | undefined,
  ) {}

  /** With those of the folders above and below the roots. */
  get rootRecords(): [string, RootRecord][] {
    return Object.entries(this.ledger.roots).filter(([other]) =>
      this.roots.some((root) => contains(root, other) || contains(other, root)),
    );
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
    { isIgnored, startedAt = step.at }: { isIgnored?: boolean; startedAt?: number } = {},
  ): Promise<void> {
    this.account(path, step.after);
    if (!this.isInRoots(path)) return;
    const file = await this.fileAt(path, step.before, startedAt);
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

  async addUsers(path: string, version: Version | undefined): Promise<void> {
    this.account(path, version);
    for (const [, file] of this.files(path)) await file.follow(version);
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
      // The command may have committed the change too. The reflog counts in whole seconds.
      const more = { isIgnored, startedAt: watch.running ? watch.since - 1000 : undefined };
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
    const { files, written } = this.ledger;
    for (const [path, file] of this.files()) {
      const [now, { seen, open }] = [versionAt(path), file.record];
      // Renaming a file renews its ctime, which tells it from an older one with the same bytes.
      const isMoved = ([other, { version }]: [string, FileState]): boolean =>
        version === seen?.hash &&
        !files[other] &&
        (statExactly(other)?.ctimeMs ?? 0) > (open.at(-1)?.at ?? 0) - CLOCK_LAG_MS;
      const [renamed] = (!now && seen && open.length > 0 && [...snapshot.files].find(isMoved)) || [];
      if (renamed) files[renamed] = structuredClone(file.record);
      await file.follow(now);
    }
    for (const [path, { hash }] of Object.entries(written))
      if (this.isInRoots(path) && hash !== snapshot.files.get(path)?.version) delete written[path];
  }

  /** Settles what has been committed since the last call, unless the agent may have done that. */
  async followCommits(isByAgent: boolean): Promise<void> {
    for (const [repo, files] of byRepo(this.files())) {
      const moves = await this.movesOf(repo);
      for (const [lastMove, group] of groupBy(files, ([, { record }]) => record.lastMove ?? '')) {
        const news = moves.slice(
          0,
          lastMove
            ? Math.max(
                moves.findIndex(({ id }) => id === lastMove),
                0,
              )
            : undefined,
        );
        const isUsers = ({ action }: HeadMove): boolean => !isByAgent && action !== BACKGROUND_ACTION;
        for (const [, { record }] of group) {
          record.lastMove = moves[0]?.id ?? record.lastMove;
          if (!news.every(isUsers)) record.wasCommittedByAgent = true;
        }
        for (const move of news.toReversed())
          if (isUsers(move) && /^commit(?! \(merge)/.test(move.action))
            await this.settleCommit(repo, move, group);
      }
    }
  }

  /** Ends the changes that were made up to that time, in or below `paths`. */
  async settle(until: number, paths = this.roots): Promise<void> {
    for (const [path, file] of this.files())
      if (paths.some((above) => contains(above, path))) await file.settle(until);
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
      files[path] && this.isInRoots(path) ? [[path, new OpenFile(path, files[path], this.contents)]] : [],
    );
  }

  prune(): void {
    for (const [path, file] of this.files()) if (file.prune()) delete this.ledger.files[path];
  }

  private async settleCommit(
    repo: string,
    { from, to }: HeadMove,
    files: [string, OpenFile][],
  ): Promise<void> {
    const { contents, gitEnv = {} } = this;
    const [touched, uncommitted] = [
      await pathsBetween(repo, from, to, gitEnv),
      await uncommittedPaths(repo, gitEnv),
    ];
    for (const [path, file] of files.filter(([each]) => touched?.has(each))) {
      const { open, seen, wasCommittedByAgent } = file.record;
      if (open.length > 0 && !wasCommittedByAgent && uncommitted?.has(path) === false) {
        await this.settleFile(file);
        continue;
      }
      // Only what this commit changed is theirs. Git may store it with other line endings.
      const like = await contents.textOf(path, seen);
      const versionIn = async (commit = ''): Promise<Content | undefined> => {
        const text = commit ? await committedText(repo, commit, path, gitEnv) : undefined;
        return seen && text !== undefined
          ? contents.withText(path, seen, withEndingsOf(like ?? '', text, '\n'))
          : undefined;
      };
      if (like !== undefined)
        await this.settleFile(file, { before: await versionIn(from), after: await versionIn(to) });
    }
  }

  /** The files that the user's own pulls and checkouts have changed. */
  private async checkedOutSince(time: number): Promise<Set<string>[]> {
    const changed: Set<string>[] = [];
    for (const repo of new Set(this.roots.flatMap((root) => repoOf(root) ?? [])))
      for (const { at, action, from, to } of await this.movesOf(repo))
        if (from && at + 1000 > time && action !== BACKGROUND_ACTION && !action.startsWith('commit'))
          changed.push((await pathsBetween(repo, from, to, this.gitEnv ?? {})) ?? new Set());
    return changed;
  }

  private async fileAt(path: string, seen: Version | undefined, time: number): Promise<OpenFile> {
    const record = (this.ledger.files[path] ??= { open: [], undone: [], seen });
    const repo = record.open.length === 0 && repoOf(dirname(path));
    if (repo) {
      record.lastMove = (await this.movesOf(repo)).find(({ at }) => at <= time)?.id;
      record.wasCommittedByAgent = undefined;
    }
    return new OpenFile(path, record, this.contents);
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
