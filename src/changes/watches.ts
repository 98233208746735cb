// Tells the agent's changes from the user's. From a turn's first command or test run to its end, and while a
// background command runs, every change is the agent's unless the editor or git says that the user made it.
// A watch is stored, so another process finds those changes too, also after a crash.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import type { Checkpoint, FileStep, Sources, Version } from '../protocol/changes';
import { isLitter } from '../runners/roles';
import { UNSTOPPABLE } from '../system/async';
import type { BlobStore } from '../system/blobs';
import { stampOf } from '../system/file-tree';
import { readPacked, writePacked } from '../system/files';
import { discardSync } from '../system/held-files';
import { heldUntil, isLocked, tryLock } from '../system/lock';
import { areNested, contains, isSecretsFile, realPathOf } from '../system/paths';
import type { FileState } from '../system/snapshots/file-states';
import { changesBetween, type Snapshot } from '../system/snapshots/snapshot';
import { loadFirstFormat, loadSnapshot, saveSnapshot } from '../system/snapshots/stored';
import { isFolder, isSame, onDisk, statExactly, type Contents } from './contents';
import { recordOfRoot, type RootRecord, type Watch } from './ledger';
import { goneSince, joinSources } from './named-paths';
import type { OpenChanges } from './open-changes';

/** A repo can have thousands of keys for its tests. */
const MAX_HELD_SECRETS = 50;
/** In a watch's folder. */
export const SNAPSHOT_FILE = 'snapshot';
/** In a conversation's folder. */
export const INTERRUPTED_FILE = 'interrupted.json.gz';
export type Interrupted = Pick<Checkpoint, 'steps' | 'sources'>;

export class Watches {
  /** The user is changing these files and folders in the editor right now. */
  readonly usersPaths = new Set<string>();
  /** Those of this process, by conversation. */
  private readonly own = new Map<string, { id: string; files: Snapshot; unlock?: () => void }>();

  constructor(
    private readonly folder: string,
    private readonly contents: Contents,
    private readonly blobs: BlobStore,
  ) {}

  /** Whether a watch of this process has a copy of that file, to tell who changes what in it. */
  follows(path: string): boolean {
    return [...this.own.values()].some(({ files }) => files.files.get(path)?.isKept);
  }

  get isAnyOpen(): boolean {
    return this.own.size > 0;
  }

  has(authorId: string): boolean {
    return this.own.has(authorId);
  }

  /** A command or a test run starts. `files` is the snapshot before it, or else why there is none. */
  async start(
    open: OpenChanges,
    { id: authorId, task, folder: conversation }: { id: string; task: string; folder: string },
    { type, isBackground }: { type: 'command' | 'tests'; isBackground?: boolean },
    files: Snapshot | string,
  ): Promise<void> {
    const [roots, now] = [open.roots.map((root) => recordOfRoot(open.ledger, root)), Date.now()];
    if (typeof files === 'object' && this.recordsOf(open, authorId).length < roots.length) {
      this.end(open, authorId);
      this.unlock(authorId);
      const id = randomUUID();
      await saveSnapshot(join(this.folder, id, SNAPSHOT_FILE), files);
      this.own.set(authorId, { id, files, unlock: tryLock(join(this.folder, id)) });
      for (const { watches } of roots) watches.push({ id, conversation, task, since: now, known: {} });
    }
    if (typeof files === 'object') this.blobs.holdSecrets(secretsAtRisk(files), conversation);
    if (typeof files === 'string' && type === 'command' && !this.has(authorId)) {
      const problem = `A command ran while changes to files could not be recorded: ${files}`;
      for (const { periods } of roots) periods.push({ task, from: now, to: now, problem });
    }
    for (const [root, watch] of this.recordsOf(open, authorId)) {
      if (typeof files === 'object') files.loan?.keepFor(join(this.folder, watch.id));
      open.endPeriod(root, watch);
      // After a failed snapshot, what the last command changed is still to be found.
      watch.running = typeof files === 'string' && watch.running === 'command' ? 'command' : type;
      watch.task = task;
      watch.lastMoves = await open.lastMoves();
      watch.hasBackground ||= isBackground;
    }
  }

  /** The command or the test run is over, and its changes are accounted for. */
  pause(open: OpenChanges, authorId: string): void {
    for (const [root, watch] of this.recordsOf(open, authorId)) {
      open.endPeriod(root, watch);
      watch.running = undefined;
      if (watch.conversation && !watch.hasBackground) this.blobs.releaseSecrets(watch.conversation);
    }
  }

  end(open: OpenChanges, authorId: string): void {
    this.pause(open, authorId);
    for (const [root, watch] of this.recordsOf(open, authorId)) this.remove(open, root, watch);
  }

  /** If it could not be ended, the next snapshot finds it abandoned. */
  unlock(authorId: string): void {
    this.own.get(authorId)?.unlock?.();
    this.own.delete(authorId);
  }

  /** Accounts for every change in the snapshot `now`. */
  async catchUp(open: OpenChanges, now: Snapshot): Promise<void> {
    const versionAt = (path: string): Version | undefined => {
      const state = now.files.get(path);
      return isFollowed(state) ? versionIn(state) : versionOnDisk(path, this.contents);
    };
    const running = Object.entries(open.ledger.roots).flatMap(([path, { watches }]) =>
      watches.flatMap(({ id, running: what }) =>
        what ? { path, until: heldUntil(join(this.folder, id)) } : [],
      ),
    );
    const all = open.rootRecords.flatMap(([path, root]) =>
      root.watches.map((watch) => ({ path, root, watch })),
    );
    const rank = ({ running }: Watch): number => ['tests', 'command'].indexOf(running ?? '');
    for (const { path: rootPath, root, watch } of all.sort((a, b) => rank(b.watch) - rank(a.watch))) {
      const isAbandoned = !isLocked(join(this.folder, watch.id));
      // A process that died while it waited for the model or the user has changed nothing since.
      const wasIdle = isAbandoned && !watch.running && !watch.hasBackground;
      const from = wasIdle ? undefined : this.snapshotOf(watch);
      const isWatched = (path: string): boolean =>
        contains(rootPath, path) && now.roots.some((it) => contains(it, path));
      const found = from ? changesBetween(from, now) : [];
      const touched = found.map(({ path }) => path);
      const borrowed = found.flatMap(({ before }) => before?.borrowed ?? []);
      await from?.loan?.storeAll(borrowed, UNSTOPPABLE);
      const [changes, unread] = [[] as (FileStep & Pick<FileState, 'name' | 'isIgnored'>)[], [] as string[]];
      for (const path of new Set(from ? [...touched, ...Object.keys(watch.known)].filter(isWatched) : [])) {
        const state = now.files.get(path) ?? from?.files.get(path);
        if (state?.isIgnored && isLitter(state.name)) continue;
        const [before, after] = [
          accounted(watch, from, path),
          state ? versionIn(now.files.get(path)) : versionAt(path),
        ];
        if (isSame(before, after)) continue;
        const isUnread = state !== undefined && !isFollowed(state);
        if (isUnread) unread.push(path);
        if (isUnread && watch.running === 'tests')
          open.ledger.written[path] = { hash: after?.hash, isByProduct: true };
        if (isUnread || [...this.usersPaths].some((users) => contains(users, path)))
          open.account(path, after);
        else
          changes.push({
            path,
            name: state?.name ?? basename(path),
            isIgnored: state?.isIgnored ?? false,
            before,
            after,
          });
      }
      for (const loan of [from?.loan, now.loan]) await loan?.noteDebt();
      await open.addUnaccounted(watch, changes);
      if (isAbandoned && !wasIdle)
        await this.leaveForConversation(watch, changes, from && goneSince(from, unread));
      if (!from && !wasIdle)
        root.periods.push({
          task: watch.task,
          from: watch.since,
          to: Date.now(),
          problem: 'The record of a running command was lost.',
        });
      if (!wasIdle && isAbandoned) open.endPeriod(root, watch);
      if (wasIdle || (isAbandoned && now.roots.some((it) => contains(it, rootPath))))
        this.remove(open, root, watch);
    }
    this.usersPaths.clear();
    await open.follow(versionAt, now);
    await open.followCommits((repo) =>
      Math.max(0, ...running.flatMap(({ path, until }) => (areNested(path, repo) ? until : []))),
    );
  }

  /** The same for one file, which is at `version` and about to be written. */
  async catchUpOn(open: OpenChanges, path: string, version: Version | undefined): Promise<void> {
    for (const [authorId, { files }] of this.own) {
      const state = files.files.get(path);
      for (const [, watch] of this.recordsOf(open, authorId, path)) {
        const before = accounted(watch, files, path);
        if (state && isFollowed(state) && !isSame(before, version))
          await open.addUnaccounted(watch, [
            { path, name: state.name, isIgnored: state.isIgnored, before, after: version },
          ]);
      }
    }
  }

  /** What a command had changed when its process was killed. That conversation logs it when it is next opened. */
  private async leaveForConversation(
    { id, conversation }: Watch,
    changes: (FileStep & { isIgnored: boolean })[],
    gone: Sources | undefined,
  ): Promise<void> {
    if (conversation === undefined || !existsSync(conversation)) return;
    const [file, until] = [join(conversation, INTERRUPTED_FILE), heldUntil(join(this.folder, id))];
    const isHash = (version?: Version): boolean => !version?.hash?.includes(' ');
    const steps = changes
      .filter(({ path, isIgnored }) => !isIgnored || isSecretsFile(path))
      .filter(({ path }) => (statExactly(path)?.ctimeMs ?? 0) <= until)
      .filter(({ before, after }) => isHash(before) && isHash(after))
      .map(({ path, before, after }) => ({ path, before, after }));
    for (const { before } of steps) this.contents.outlastsReload(before, conversation);
    const earlier = readPacked<Interrupted>(file);
    await writePacked(file, {
      steps: [...(earlier?.steps ?? []), ...steps],
      sources: joinSources([earlier?.sources, gone]),
    } satisfies Interrupted);
  }

  private recordsOf(open: OpenChanges, authorId: string, holding?: string): [RootRecord, Watch][] {
    return open.rootRecords.flatMap(([path, root]) =>
      root.watches
        .filter(({ id }) => id === this.own.get(authorId)?.id && contains(path, holding ?? path))
        .map((watch): [RootRecord, Watch] => [root, watch]),
    );
  }

  private snapshotOf({ id }: Watch): Snapshot | undefined {
    const own = [...this.own.values()].find((watch) => watch.id === id);
    const file = join(this.folder, id, SNAPSHOT_FILE);
    return own?.files ?? loadSnapshot(file, this.blobs) ?? loadFirstFormat(`${file}.json.gz`);
  }

  private remove(open: OpenChanges, root: RootRecord, watch: Watch): void {
    root.watches = root.watches.filter((other) => other !== watch);
    if (!Object.values(open.ledger.roots).some(({ watches }) => watches.some(({ id }) => id === watch.id)))
      discardSync(join(this.folder, watch.id));
    const isSuccessor = ({ conversation }: Watch): boolean => conversation === watch.conversation;
    if (
      watch.conversation &&
      !Object.values(open.ledger.roots).some(({ watches }) => watches.some(isSuccessor))
    )
      this.blobs.releaseSecrets(watch.conversation);
  }
}

/** The hashes of a project's secrets files, ignored and shallow ones first. A home folder's keys are not stored. */
function secretsAtRisk({ files, roots }: Snapshot): string[] {
  if (roots.some((root) => contains(root, realPathOf(homedir())))) return [];
  const secrets: FileState[] = [];
  for (const state of files.values()) if (state.isSecret && isSecretsFile(state.path)) secrets.push(state);
  return secrets
    .sort((a, b) => Number(b.isIgnored) - Number(a.isIgnored) || a.name.length - b.name.length)
    .slice(0, MAX_HELD_SECRETS)
    .map(({ version }) => version);
}

/** Of an ignored file that no snapshot reads, such as a database, nothing can be told. */
function isFollowed(state: FileState | undefined): boolean {
  return state !== undefined && (!state.isIgnored || state.version !== state.stamp);
}

function accounted({ known }: Watch, from: Snapshot | undefined, path: string): Version | undefined {
  return Object.hasOwn(known, path) ? (known[path] ?? undefined) : versionIn(from?.files.get(path));
}

/** A file that is too large to read has its stamp in place of a hash. */
export function versionIn(state: FileState | undefined): Version | undefined {
  return state && { mode: state.mode, hash: state.version };
}

export function versionOnDisk(path: string, contents: Contents): Version | undefined {
  const [content, stats] = [contents.keepIfPossible(path, onDisk(path)), statExactly(path)];
  return content && stats && !isFolder(content)
    ? { mode: content.mode, hash: content.hash ?? stampOf(stats) }
    : undefined;
}
