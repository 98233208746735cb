// The agent's changes that the user has yet to keep or undo. It belongs to a workspace, and never holds up a turn.
import { dirname } from 'node:path';
import {
  NOTHING_PENDING,
  type Checkpoint,
  type FileStep,
  type Pending,
  type PendingFile,
} from '../protocol/changes';
import { pacer } from '../system/file-tree';
import { oneAtATime } from '../system/one-at-a-time';
import { contains, resolveLinks, shortName } from '../system/paths';
import type { Redactor } from '../system/redactor';
import { SETTLING_MS, stampOf } from '../system/snapshots';
import { applyHunks, type Hunk } from '../system/text/hunks';
import { committedHunks, takeCommits } from './commits';
import { compare, isSameHunk, summarize, withoutHunk, type Comparison, type Tracked } from './comparison';
import { isNoFile, isOfFile, isSame, statExactly, type Contents } from './contents';
import { restore, type Restored } from './restore';
import type { ReviewFile } from './review-file';

const MAX_LISTED = 200;

/** What the user has taken back. `steps` is empty where they did it by hand. */
export interface Undoing {
  paths: string[];
  steps: FileStep[];
  hunk?: Hunk;
}

export interface ReviewOptions {
  contents: Contents;
  redactor: Redactor;
  file: ReviewFile;
  roots: () => readonly string[];
  /** While a turn runs, a file can be back to what it was for just a moment, as in `git stash`. */
  isBusy: () => boolean;
  mayUseGit: () => boolean;
  onChange: () => void;
  onUndo: (undoing: Undoing) => void;
}

export class Review {
  files: PendingFile[] = [];
  pending: Pending = NOTHING_PENDING;

  private readonly tracked = new Map<string, Tracked>();
  private readonly summaries = new WeakMap<Tracked, { stamp?: string; summary: PendingFile | undefined }>();
  private readonly alone = oneAtATime();

  constructor(private readonly options: ReviewOptions) {}

  load(): Promise<void> {
    return this.change(async () => {
      for (const [path, file] of await this.options.file.load()) this.tracked.set(path, file);
      await this.dropCommitted();
    });
  }

  add({ by, steps, heads }: Checkpoint): Promise<void> {
    const { contents } = this.options;
    const repos = Object.keys(heads).sort((a, b) => b.length - a.length);
    return this.change(async () => {
      for (const { path, before, after } of by === 'undo' ? [] : steps) {
        const file = this.tracked.get(path);
        // Going back past a change that was kept is nothing new to review.
        if (!file && by === 'rewind') continue;
        const base = file
          ? (await contents.without({ path, before: file.base, after: file.seen }, before, true)).content
          : before;
        const commit = file?.commit ?? heads[repos.find((repo) => contains(repo, path)) ?? '']?.commit;
        if (isSame(base, after)) this.tracked.delete(path);
        else this.tracked.set(path, { base: contents.keep(path, base), seen: after, commit });
      }
      await this.dropCommitted();
    });
  }

  /** Call it when files may have changed, or been committed. */
  refresh(): Promise<void> {
    return this.change(() => this.dropCommitted());
  }

  /** Undefined for a file with nothing to review. */
  comparisonOf(path: string): Promise<Comparison | undefined> {
    return this.alone(() => this.compareNow(path));
  }

  /** Without `path`, keeps all. A `hunk` that is no longer there is left alone. */
  keep(path?: string, hunk?: Hunk): Promise<void> {
    return this.change(async () => {
      if (path === undefined) this.tracked.clear();
      else if (!hunk) this.tracked.delete(path);
      else await this.keepHunks(path, ({ hunks }) => hunks.filter((other) => isSameHunk(other, hunk)));
    });
  }

  /** Takes the same choices as `keep`. */
  undo(path?: string, hunk?: Hunk): Promise<Restored> {
    const { contents, onUndo } = this.options;
    return this.change(async () => {
      const isAbove = (other: string): boolean => path !== undefined && contains(other, dirname(path));
      const steps: FileStep[] = [];
      const bases = new Map<string, Tracked['base']>();
      for (const other of [...this.tracked.keys()].filter((it) => it === (path ?? it) || isAbove(it))) {
        const comparison = await this.compareNow(other);
        if (!comparison) continue;
        const wanted =
          hunk && other === path ? await withoutHunk(comparison, hunk, contents) : comparison.base;
        if (isSame(comparison.now, wanted)) continue;
        steps.push({
          path: other,
          before: contents.keep(other, comparison.now),
          after: contents.keep(other, wanted),
        });
        bases.set(other, contents.keep(other, comparison.base));
      }
      const restored = await restore(steps, contents);
      for (const { path: other, after } of restored.done) {
        if (isSame(bases.get(other), after)) this.tracked.delete(other);
        else this.tracked.set(other, { ...this.tracked.get(other), base: bases.get(other), seen: after });
      }
      const files = restored.done.filter(isOfFile);
      if (files.length > 0) onUndo({ paths: files.map((step) => step.path), steps: restored.done, hunk });
      return restored;
    });
  }

  private async keepHunks(
    path: string,
    choose: (comparison: Comparison) => Hunk[] | Promise<Hunk[]>,
  ): Promise<void> {
    const { contents } = this.options;
    const comparison = await this.compareNow(path);
    const chosen = comparison ? await choose(comparison) : [];
    if (!comparison?.texts || chosen.length === 0) return;
    const { base, now, texts, hunks } = comparison;
    if (!base || chosen.length === hunks.length) return void this.tracked.delete(path);
    const kept = await contents.withText(path, base, applyHunks(texts.base, chosen));
    this.tracked.set(path, {
      ...this.tracked.get(path),
      base: contents.keep(path, kept),
      seen: contents.keep(path, now),
    });
  }

  private async dropCommitted(): Promise<void> {
    if (!this.options.mayUseGit()) return;
    const env = this.options.redactor.childEnvironment();
    for (const { path, isWhole } of await takeCommits(this.tracked, this.options.contents, env)) {
      if (isWhole) this.tracked.delete(path);
      else await this.keepHunks(path, (comparison) => committedHunks(comparison, env));
    }
  }

  private async compareNow(path: string): Promise<Comparison | undefined> {
    const { contents } = this.options;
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
    const { contents, roots, isBusy, onUndo } = this.options;
    const [unsaved, realRoots] = [
      await contents.files.unsaved(),
      await Promise.all(roots().map(resolveLinks)),
    ];
    const files: PendingFile[] = [];
    const undoneByHand: string[] = [];
    const pace = pacer(new AbortController().signal);
    for (const [path, file] of this.tracked) {
      await pace();
      if (isNoFile(file.base) && isNoFile(file.seen)) continue;
      const stats = statExactly(path);
      const isSettled = Date.now() - (stats?.ctimeMs ?? 0) > SETTLING_MS && !unsaved.has(path);
      const stamp = isSettled ? (stats ? stampOf(stats) : 'gone') : undefined;
      let known = this.summaries.get(file);
      if (!stamp || known?.stamp !== stamp) {
        const comparison = await compare(
          path,
          file,
          await contents.current(path, unsaved.get(path)),
          contents,
        );
        this.summaries.set(
          file,
          (known = { stamp, summary: summarize(comparison, shortName(path, realRoots)) }),
        );
      }
      // Keeps the copies from being cleaned up.
      for (const version of [file.base, file.seen]) contents.isKept(version);
      if (known.summary) files.push(known.summary);
      else if (!isBusy() && !unsaved.has(path) && this.tracked.delete(path)) undoneByHand.push(path);
    }
    if (undoneByHand.length > 0) onUndo({ paths: undoneByHand, steps: [] });
    this.files = files.sort((a, b) => a.name.localeCompare(b.name));
    const sum = (side: 'added' | 'removed'): number => files.reduce((total, file) => total + file[side], 0);
    this.pending = {
      total: files.length,
      added: sum('added'),
      removed: sum('removed'),
      first: files.slice(0, MAX_LISTED),
    };
  }

  private change<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.alone(async () => {
      const result = await work();
      await this.summarizeAll();
      await this.options.file.save(this.tracked).finally(this.options.onChange);
      return result;
    });
  }
}
