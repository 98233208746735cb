// The agent's changes that the user has yet to keep or undo. It belongs to a workspace, and never holds up a turn.
import { dirname } from 'node:path';
import type { Checkpoint, FileStep, Pending, PendingFile } from '../protocol/changes';
import { oneAtATime, pacer } from '../system/async';
import { contains, innermostOf, shortName } from '../system/paths';
import { applyHunks, type Hunk } from '../system/text/hunks';
import { committedHunks, takeCommits } from './commits';
import {
  compare,
  isSameHunk,
  isTypedIn,
  PendingFiles,
  withoutHunk,
  type Comparison,
  type Tracked,
} from './comparison';
import { isFile, isNoFile, isOfFile, isSame, onDisk, statExactly, type Contents } from './contents';
import type { RestorePlan, RestoreStep } from './last-copies';
import { joinSources } from './named-paths';
import { renamesToUndo } from './renames';
import { bare, describeLeft, planRestore } from './restore';
import { ReviewFile, type PastUndo } from './review-file';
import { describeDuring, lossIn } from './steps';
import type { Timeline } from './timeline';

const MAX_UNDOS = 50;
const MAX_LISTED = 200;

/** What the user has taken back. `steps` is empty where they did it by hand. */
export interface Undoing {
  paths: string[];
  steps: FileStep[];
  hunk?: Hunk;
  /** The changes are there again, as after Ctrl+Z or `git stash pop`. */
  isTakenBack?: boolean;
}

/** What an undo would do. Files have their short names. */
export interface UndoPreview {
  /** Those that it changes, by path. */
  names: Map<string, string>;
  deleted: string[];
  /** Where the user has typed within the changes. */
  typedIn: string[];
  /** Sentences that name the files which another program may have changed. */
  duringCommands: string[];
  /** Sentences on what it leaves as it is. */
  left: string[];
}

export interface ReviewOptions {
  timeline: Timeline;
  /** Where the list is stored. */
  path: string;
  /** While a turn runs, a file can be back to what it was for just a moment, as in `git stash`. */
  isBusy: () => boolean;
  onError: (error: unknown) => void;
  onChange: () => void;
  onUndo: (undoing: Undoing) => void;
}

export class Review {
  files: PendingFile[] = [];

  private readonly tracked = new Map<string, Tracked>();
  /** Files as they were just before an undo, in case they become so again. */
  private readonly undone = new Map<string, Tracked>();
  /** The latest last. */
  private undos: PastUndo[] = [];
  /** Those that were gone, and have been looked for under another name. */
  private readonly sought = new WeakSet<Tracked>();
  private readonly contents: Contents;
  private readonly file: ReviewFile;
  private readonly pendingFiles: PendingFiles;
  private readonly alone = oneAtATime();

  constructor(private readonly options: ReviewOptions) {
    this.contents = options.timeline.contents;
    this.file = new ReviewFile(options.path);
    this.pendingFiles = new PendingFiles(this.contents);
    options.timeline.onCheckpoint(
      (checkpoint, conversation) => void this.add(checkpoint, conversation).catch(options.onError),
    );
  }

  get pending(): Pending {
    const { files } = this;
    const sum = (side: 'added' | 'removed'): number => files.reduce((total, file) => total + file[side], 0);
    return {
      total: files.length,
      added: sum('added'),
      removed: sum('removed'),
      first: files.slice(0, MAX_LISTED),
    };
  }

  load(): Promise<void> {
    return this.change(async () => {
      const { files, undos } = await this.file.load();
      for (const [path, file] of Object.entries(files)) this.tracked.set(path, file);
      this.undos = undos;
      await this.options.timeline.recover();
      await this.dropCommitted();
    });
  }

  private async add(checkpoint: Checkpoint, conversation: string | undefined): Promise<void> {
    const [{ by, steps, heads, during }, at] = [checkpoint, Date.now()];
    // `undo` has already done all that there is to do.
    if (by === 'undo') return;
    const { contents } = this;
    return this.change(async () => {
      for (const { path, before, after } of steps) {
        this.undone.delete(path);
        const file = this.tracked.get(path);
        // Going back past a change that was kept is nothing new to review.
        if (!file && by === 'rewind') continue;
        const base = file
          ? (await contents.without({ path, before: file.base, after: file.seen }, before, true)).content
          : before;
        const commit = file?.commit ?? heads[innermostOf(Object.keys(heads), path) ?? '']?.commit;
        if (isSame(base, after)) this.tracked.delete(path);
        else {
          const made = {
            at,
            conversation,
            during: during ?? file?.during,
            sources: joinSources([file?.sources, checkpoint.sources]),
            lost: file?.lost,
          };
          this.tracked.set(path, { base: contents.keepIfPossible(path, base), seen: after, commit, ...made });
        }
      }
      const lost = lossIn(checkpoint, await this.options.timeline.realRoots());
      for (const file of lost ? this.tracked.values() : []) if (file.during) file.lost ??= lost;
      await this.dropCommitted();
    });
  }

  /** Call it when files may have changed, or been committed. */
  refresh(): Promise<void> {
    return this.change(() => this.dropCommitted());
  }

  /** Resolves once `files` holds all that was loaded and added so far. */
  settled(): Promise<void> {
    return this.alone(() => Promise.resolve());
  }

  /** Undefined for a file with nothing to review. */
  comparisonOf(path: string): Promise<Comparison | undefined> {
    return this.alone(() => this.compareNow(path));
  }

  /** Without `path`, keeps all. A `hunk` that is no longer there is left alone. */
  keep(path?: string, hunk?: Hunk): Promise<void> {
    return this.change(async () => {
      this.undone.clear();
      const { contents } = this;
      const kept: FileStep[] = [];
      if (path !== undefined && hunk)
        kept.push(...(await this.keepHunks(path, ({ hunks }) => hunks.filter((it) => isSameHunk(it, hunk)))));
      for (const [other, file] of hunk ? [] : this.tracked) {
        if (other !== (path ?? other)) continue;
        const { base, now } = await compare(other, file, onDisk(other), contents);
        kept.push({ path: other, before: contents.keep(other, base), after: contents.keep(other, now) });
        this.tracked.delete(other);
      }
      await this.options.timeline.settleKept(kept);
    });
  }

  /** Takes the same choices as `keep`, and changes no file. */
  async previewUndo(path?: string, hunk?: Hunk): Promise<UndoPreview> {
    await this.options.timeline.catchUpOnBackground();
    return this.change(async () => {
      await this.dropCommitted();
      const [{ plan, typedIn }, roots] = [
        await this.planUndo(path, hunk),
        await this.options.timeline.realRoots(),
      ];
      const files = plan.steps
        .filter(isOfFile)
        .map((step) => ({ ...step, name: shortName(step.path, roots) }));
      return {
        names: new Map(files.map((file) => [file.path, file.name])),
        deleted: files.flatMap(({ name, after }) => (isNoFile(after) ? name : [])),
        typedIn: files.flatMap((file) => (typedIn.has(file.path) ? file.name : [])),
        duringCommands: describeDuring(files.map((file) => [file.name, this.tracked.get(file.path)?.during])),
        left: describeLeft(plan, roots),
      };
    });
  }

  /** Takes the same choices as `keep`. Gives sentences on what it has left as it is. */
  async undo(path?: string, hunk?: Hunk): Promise<string[]> {
    const { timeline, onUndo } = this.options;
    await timeline.catchUpOnBackground();
    return this.change(async () => {
      const { plan, files } = await this.planUndo(path, hunk);
      const earlier = this.undos;
      const remember = ({ steps }: RestorePlan): void => {
        const undo = steps.map(({ path, after }) => ({ path, file: files.get(path) ?? {}, left: after }));
        this.undos = undo.length > 0 ? [...earlier, undo].slice(-MAX_UNDOS) : earlier;
      };
      // First, so that no kill can leave a file removed with no way back.
      remember(plan);
      await this.file.save(this.tracked, this.undos);
      const restored = await timeline.restore(plan, 'undo');
      remember(restored);
      for (const step of restored.steps) {
        const file = files.get(step.path) ?? {};
        if (isOfFile(step)) this.undone.set(step.path, file);
        if (isSame(file.base, step.after)) this.tracked.delete(step.path);
        else this.tracked.set(step.path, { ...file, seen: step.after });
      }
      if (restored.steps.some(isOfFile)) onUndo({ ...undoingOf(restored), hunk });
      return describeLeft(restored, await timeline.realRoots());
    });
  }

  /** Brings back what the last undo removed. Gives sentences on what it could not, or undefined if there was none. */
  redo(): Promise<string[] | undefined> {
    const [{ contents }, { timeline, onUndo }] = [this, this.options];
    return this.change(async () => {
      const undo = this.undos.at(-1);
      if (!undo) return undefined;
      const [unsaved, roots] = [await contents.files.unsaved(), await timeline.realRoots()];
      const [steps, conflicts]: [RestoreStep[], RestorePlan['failures']] = [[], []];
      for (const { path, file, left } of undo) {
        const now = await contents.current(path, unsaved.get(path));
        const { content, hasConflict } = await contents.without(
          { path, before: file.seen, after: left },
          now,
          false,
        );
        const step = { path, before: contents.keep(path, now), after: contents.keep(path, content) };
        if (hasConflict)
          conflicts.push({ ...step, after: file.seen, reason: 'The same lines have changed since.' });
        else if (!isSame(now, content))
          steps.push({ ...step, conversation: file.conversation, isByCommand: true });
      }
      const restored = await timeline.restore(
        await planRestore(steps, contents, roots, { failures: conflicts }),
        'undo',
      );
      const files = new Map(undo.map(({ path, file }) => [path, file]));
      for (const { path } of restored.steps) {
        this.undone.delete(path);
        this.tracked.set(path, { ...files.get(path) });
      }
      // What is still missing can be tried again, after the undos before it.
      const missing = undo.filter(({ path }) => restored.failures.some((failure) => failure.path === path));
      this.undos = [...(missing.length > 0 ? [missing] : []), ...this.undos.slice(0, -1)];
      if (restored.steps.some(isOfFile)) onUndo({ ...undoingOf(restored), isTakenBack: true });
      return describeLeft(restored, roots);
    });
  }

  /** `files` has each as it is just before the undo. */
  private async planUndo(
    path: string | undefined,
    hunk: Hunk | undefined,
  ): Promise<{ plan: RestorePlan; files: Map<string, Tracked>; typedIn: Set<string> }> {
    const [{ contents }, roots] = [this, await this.options.timeline.realRoots()];
    await this.followRenames();
    const isAbove = (other: string): boolean => path !== undefined && contains(other, dirname(path));
    const [steps, files, typedIn] = [[] as RestoreStep[], new Map<string, Tracked>(), new Set<string>()];
    // Also where only another file is undone.
    const [unrestorable] = [...this.tracked].flatMap(([other, { base }]) =>
      contents.isKept(base) ? [] : shortName(other, roots),
    );
    for (const [other, file] of [...this.tracked].filter(([it]) => it === (path ?? it) || isAbove(it))) {
      const comparison = await this.compareNow(other);
      if (!comparison) continue;
      const ownHunk = other === path ? hunk : undefined;
      const wanted = ownHunk ? await withoutHunk(comparison, ownHunk, contents) : comparison.base;
      if (isSame(comparison.now, wanted)) continue;
      const [before, after] = [contents.keep(other, comparison.now), contents.keep(other, wanted)];
      const { conversation, during, sources, lost = during && unrestorable } = file;
      steps.push({
        path: other,
        before,
        after,
        conversation,
        isByCommand: Boolean(during),
        sources,
        hasConflict: !ownHunk && comparison.holdsOwnChanges,
        lost,
      });
      files.set(other, { ...file, base: contents.keep(other, comparison.base), seen: before });
      if (await isTypedIn(comparison, file, ownHunk, contents)) typedIn.add(other);
    }
    return { plan: await planRestore(steps, contents, roots), files, typedIn };
  }

  /** A change follows a file that the user moves. */
  private async followRenames(): Promise<void> {
    const gone = [...this.tracked].flatMap(([path, file]) => {
      const { base, seen, at } = file;
      if (statExactly(path)) this.sought.delete(file);
      else if (isFile(seen) && at && !this.sought.has(file)) return { path, file, base, seen, changedAt: at };
      return [];
    });
    for (const { file } of gone) this.sought.add(file);
    const isTaken = (path: string): boolean => this.tracked.has(path);
    for (const [{ path, file }, to] of await renamesToUndo(gone, isTaken, this.options.timeline)) {
      this.tracked.delete(path);
      this.tracked.set(to, { ...file });
    }
  }

  /** Gives the change that was kept, if any. */
  private async keepHunks(
    path: string,
    choose: (comparison: Comparison) => Hunk[] | Promise<Hunk[]>,
  ): Promise<FileStep[]> {
    const { contents } = this;
    const comparison = await this.compareNow(path);
    const chosen = comparison ? await choose(comparison) : [];
    if (!comparison?.texts || chosen.length === 0) return [];
    const { base, now, texts, hunks } = comparison;
    const isAll = !base || chosen.length === hunks.length;
    const kept = contents.keep(
      path,
      isAll ? now : await contents.withText(path, base, applyHunks(texts.base, chosen)),
    );
    if (isAll) this.tracked.delete(path);
    else this.tracked.set(path, { ...this.tracked.get(path), base: kept, seen: contents.keep(path, now) });
    return [{ path, before: base, after: kept }];
  }

  private async dropCommitted(): Promise<void> {
    const env = this.options.timeline.gitEnvironment;
    if (!env) return;
    for (const { path, isWhole } of await takeCommits(this.tracked, this.contents, env)) {
      if (isWhole) this.tracked.delete(path);
      else await this.keepHunks(path, (comparison) => committedHunks(comparison, env));
    }
  }

  private async compareNow(path: string): Promise<Comparison | undefined> {
    const { contents } = this;
    const file = this.tracked.get(path);
    if (!file) return undefined;
    return compare(
      path,
      file,
      await contents.current(path, (await contents.files.unsaved()).get(path)),
      contents,
    );
  }

  private async summarizeAll(): Promise<void> {
    const [{ contents }, { timeline, isBusy, onUndo }] = [this, this.options];
    if (!isBusy()) await this.followRenames();
    const [unsaved, realRoots] = [await contents.files.unsaved(), await timeline.realRoots()];
    const pace = pacer(new AbortController().signal);
    const look = async (path: string, file: Tracked): ReturnType<PendingFiles['of']> => {
      await pace();
      return this.pendingFiles.of(path, shortName(path, realRoots), file, unsaved.get(path));
    };
    const [files, undoneByHand, redone]: [PendingFile[], string[], string[]] = [[], [], []];
    for (const [path, file] of this.undone) {
      if (!isSame((await look(path, file)).now, file.seen)) continue;
      this.undone.delete(path);
      this.tracked.set(path, file);
      redone.push(path);
    }
    for (const [path, file] of this.tracked) {
      if (isNoFile(file.base) && isNoFile(file.seen)) continue;
      const { summary } = await look(path, file);
      if (summary) files.push(summary);
      if (summary || isBusy() || unsaved.has(path)) continue;
      this.tracked.delete(path);
      this.undone.set(path, file);
      undoneByHand.push(path);
    }
    if (undoneByHand.length > 0) onUndo({ paths: undoneByHand, steps: [] });
    if (redone.length > 0) onUndo({ paths: redone, steps: [], isTakenBack: true });
    this.files = files.sort((a, b) => a.name.localeCompare(b.name));
  }

  private change<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.alone(async () => {
      const result = await work();
      await this.summarizeAll();
      await this.file.save(this.tracked, this.undos).finally(this.options.onChange);
      return result;
    });
  }
}

function undoingOf({ steps }: RestorePlan): Undoing {
  return {
    paths: steps.filter(isOfFile).map(({ path }) => path),
    steps: steps.map(bare),
  };
}
