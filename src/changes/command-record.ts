// One command or test run, from the snapshot before it to the checkpoint that says what it changed. The time
// between two calls is recorded alike while a background command runs.
import { dirname, parse } from 'node:path';
import type { Checkpoint, FileStep, Sources, Version } from '../protocol/changes';
import type { Entry } from '../protocol/entries';
import { clip } from '../protocol/wording';
import { readTextOrEmpty } from '../system/files';
import { committedText, headsOf, repoOf } from '../system/git';
import { contains, foldersUpTo } from '../system/paths';
import { selfRunningAmong } from '../system/self-running';
import type { Snapshot } from '../system/snapshots/snapshot';
import { withPlainEndings } from '../system/text/line-endings';
import { isChange, isLink, onDisk, type Contents } from './contents';
import { holdBack, type Confined } from './held-back';
import { goneSince, joinSources, NamedPaths } from './named-paths';
import type { OpenChanges } from './open-changes';
import { ownSteps } from './other-writers';
import { stepsBetween } from './steps';

const MAX_TITLE_CHARS = 60;
const MAX_UNCOVERED = 8;

export interface CommandStart {
  type: 'command' | 'tests' | 'background';
  /** The event, if it is hooks that run. */
  hook?: string;
  /** The folder and the whole log of its conversation. */
  conversation: string;
  entries: readonly Entry[];
  /** Undefined if no snapshot could be taken. */
  before: Snapshot | undefined;
  heads: Checkpoint['heads'];
  /** It grows with the paths that the user changes in the editor. */
  changedByUser: string[];
  /** The time since the call before, if a background command ran in it. */
  between?: CommandRecord;
}

export class CommandRecord {
  /** The files that it has created, ignored ones too. */
  private added: string[] = [];
  private readonly during: string;
  private readonly named: NamedPaths;
  /** What the edit tools have touched stays covered, wherever it is and ignored or not. */
  private readonly edited: Map<string, Version | undefined>;
  private steps: FileStep[] = [];
  private uncovered: string[] = [];
  private gone: Sources = {};
  private hasHeldBack = false;

  constructor(
    private readonly start: CommandStart,
    private readonly contents: Contents,
  ) {
    const { type, hook, entries, before } = start;
    const calls = entries.flatMap((entry) => (entry.type === 'call' && !entry.isOwn ? entry : []));
    const isMeant = ({ preview }: (typeof calls)[number]): boolean =>
      type === 'command' || (type === 'background' && preview?.type === 'shell' && !!preview.isBackground);
    const { title, preview } = (hook ? undefined : calls.findLast(isMeant)) ?? {};
    this.during = title ? clip(title.subject, MAX_TITLE_CHARS) : hook ? `a ${hook} hook` : 'the tests';
    this.named = new NamedPaths(
      preview?.type === 'shell' ? preview : { command: '', cwd: '.' },
      before,
      entries,
    );
    this.edited = new Map([...(before ? editedIn(entries) : [])].map((path) => [path, this.look(path)]));
  }

  /** Reads its changes from the snapshot after it. `departed` is as in `stepsBetween`. */
  compare(after: Snapshot, departed: Set<number>): void {
    const [{ type, before, changedByUser, entries }, { edited, named }] = [this.start, this];
    if (!before) return;
    const isAgents = (path: string): boolean => !changedByUser.some((users) => contains(users, path));
    const { steps, uncovered, changes } = stepsBetween(before, after, departed);
    this.gone = goneSince(before, uncovered.filter(isAgents));
    const editedByNow = editedIn(entries);
    // A link cannot be made read-only, so a command can put a file in its place.
    this.added = changes
      .filter((change) => change.after && (!change.before || isLink(change.before)))
      .map(({ path }) => path)
      .filter((path) => isAgents(path) && !editedByNow.has(path));
    // Between calls, it is as likely another program that changes what lies outside.
    this.uncovered = [...new Set([...uncovered, ...(type === 'background' ? [] : named.destroyed())])]
      .filter((path) => !editedByNow.has(path) && isAgents(path))
      .slice(0, MAX_UNCOVERED);
    this.steps = [
      ...steps.filter(({ path }) => !edited.has(path)),
      ...[...edited].map(([path, was]) => ({ path, before: was, after: this.look(path) })).filter(isChange),
    ].filter(({ path }) => isAgents(path));
  }

  /** Leaves out what other conversations did meanwhile. Between calls, also the edits, and the user's own checkouts. */
  async keepOwn(open: OpenChanges): Promise<void> {
    const { type, conversation, before } = this.start;
    const command = { type, conversation, named: this.named.all, startedAt: before?.at ?? 0 };
    const byGit =
      type === 'background' && this.steps.length > 0 ? await open.checkedOutSince(command.startedAt) : [];
    const users = new Set(
      byGit.flatMap((paths) => [...paths].flatMap((it) => [...foldersUpTo(it, parse(it).root)])),
    );
    const found = this.steps.filter(({ path }) => !users.has(path));
    const own = await ownSteps(found, command, open, this.contents);
    const others = new Set(this.steps.map(({ path }) => path));
    for (const { path } of own) others.delete(path);
    [this.steps, this.added] = [own, this.added.filter((path) => !others.has(path))];
  }

  /** For a command in the sandbox. True if it has moved files out of the workspace, which it does only once. */
  async holdBack(after: Snapshot, open: OpenChanges, confined: Confined): Promise<boolean> {
    const { conversation, between } = this.start;
    const before = between?.start.before ?? this.start.before;
    if (!before || this.hasHeldBack) return false;
    const added = [...(between?.added ?? []), ...this.added].filter((path) => after.files.has(path));
    const created = await selfRunningAmong(added, after.roots, after, open.gitEnv);
    // A checkout brings only what a commit already has, and may be the user's.
    const checkedOut = created.length > 0 ? await open.checkedOutSince(before.at) : [];
    const own: string[] = [];
    for (const path of created) {
      const isGits = checkedOut.some((paths) => paths.has(path)) || (await this.wasCommitted(path, open));
      if (!isGits || confined.heldBack.has(path)) own.push(path);
    }
    return (this.hasHeldBack = await holdBack(own, before, after, conversation, confined));
  }

  /** Undefined if there is nothing to say. */
  async checkpoint(problem: string | undefined, env: NodeJS.ProcessEnv): Promise<Checkpoint | undefined> {
    const { steps, uncovered, during } = this;
    if (steps.length === 0 && uncovered.length === 0 && !problem) return undefined;
    const heads = await headsOf(
      steps.map(({ path }) => dirname(path)),
      env,
      this.start.heads,
    );
    return {
      by: 'agent',
      steps,
      during,
      hook: this.start.hook,
      sources: steps.length > 0 ? joinSources([this.named.sources(), this.gone]) : undefined,
      heads,
      uncovered,
      problem,
    };
  }

  /** Whether the file is as the last commit had it when the command began, as after `git restore`. */
  private async wasCommitted(path: string, { gitEnv }: OpenChanges): Promise<boolean> {
    const repo = repoOf(dirname(path));
    const commit = repo && this.start.heads[repo]?.commit;
    const committed = repo && commit && gitEnv ? await committedText(repo, commit, path, gitEnv) : undefined;
    return committed === withPlainEndings(await readTextOrEmpty(path));
  }

  private look(path: string): Version | undefined {
    return this.contents.keepIfPossible(path, onDisk(path));
  }
}

function editedIn(entries: readonly Entry[]): Set<string> {
  const edits = entries.flatMap((entry) =>
    entry.type === 'checkpoint' && entry.isEdit ? entry.steps.slice(-1) : [],
  );
  return new Set(edits.map(({ path }) => path));
}
