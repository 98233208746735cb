// The agent's changes that the user has yet to keep or undo. It belongs to a workspace, and never holds up a turn.
import { mkdir, rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import * as z from 'zod';
import type { Checkpoint, FileStep, Pending, PendingFile } from '../protocol/changes';
import { oneAtATime, pacer } from '../system/async';
import { readText } from '../system/files';
import { contains, innermostOf, shortName } from '../system/paths';
import { applyHunks, type Hunk } from '../system/text/hunks';
import { committedHunks, takeCommits } from './commits';
import { compare, isSameHunk, PendingFiles, withoutHunk, type Comparison, type Tracked } from './comparison';
import { isNoFile, isOfFile, isSame, onDisk, type Contents } from './contents';
import type { Restored } from './restore';
import type { Timeline } from './timeline';

const MAX_LISTED = 200;

/** What the user has taken back. `steps` is empty where they did it by hand. */
export interface Undoing {
  paths: string[];
  steps: FileStep[];
  hunk?: Hunk;
  /** The changes are there again, as after Ctrl+Z or `git stash pop`. */
  isTakenBack?: boolean;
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
  private readonly contents: Contents;
  private readonly file: ReviewFile;
  private readonly pendingFiles: PendingFiles;
  private readonly alone = oneAtATime();

  constructor(private readonly options: ReviewOptions) {
    this.contents = options.timeline.contents;
    this.file = new ReviewFile(options.path);
    this.pendingFiles = new PendingFiles(this.contents);
    options.timeline.onCheckpoint((checkpoint) => void this.add(checkpoint).catch(options.onError));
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
      for (const [path, file] of await this.file.load()) this.tracked.set(path, file);
      await this.dropCommitted();
    });
  }

  private async add({ by, steps, heads }: Checkpoint): Promise<void> {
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
        else this.tracked.set(path, { base: contents.keep(path, base), seen: after, commit });
      }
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

  /** Takes the same choices as `keep`. */
  undo(path?: string, hunk?: Hunk): Promise<Restored> {
    const [{ contents }, { timeline, onUndo }] = [this, this.options];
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
      const restored = await timeline.restore(steps, 'undo');
      const files = restored.done.filter(isOfFile);
      for (const step of restored.done) {
        const file = { ...this.tracked.get(step.path), base: bases.get(step.path) };
        if (isOfFile(step)) this.undone.set(step.path, { ...file, seen: step.before });
        if (isSame(file.base, step.after)) this.tracked.delete(step.path);
        else this.tracked.set(step.path, { ...file, seen: step.after });
      }
      if (files.length > 0) onUndo({ paths: files.map((step) => step.path), steps: restored.done, hunk });
      return restored;
    });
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
      await this.file.save(this.tracked).finally(this.options.onChange);
      return result;
    });
  }
}

const hex = z.string().regex(/^[\da-f]+$/);
const version = z.object({ mode: z.int(), hash: hex.optional(), isHardLinked: z.boolean().optional() });
const schema = z.object({
  version: z.literal(1),
  files: z.record(
    z.string(),
    z.object({ base: version.optional(), seen: version.optional(), commit: hex.optional() }),
  ),
});

class ReviewFile {
  private saved = textOf(new Map());

  constructor(private readonly path: string) {}

  /** A file that cannot be read is set aside, not written over. */
  async load(): Promise<[string, Tracked][]> {
    this.saved = (await readText(this.path)) || this.saved;
    try {
      return Object.entries(schema.parse(JSON.parse(this.saved)).files);
    } catch (cause) {
      const aside = `${this.path}.${Date.now()}`;
      await rename(this.path, aside);
      throw new Error(
        `The list of changed files is damaged, or from a newer version. It was moved to ${aside}, and your files are as they were.`,
        { cause },
      );
    }
  }

  async save(tracked: ReadonlyMap<string, Tracked>): Promise<void> {
    const text = textOf(tracked);
    if (text === this.saved) return;
    await mkdir(dirname(this.path), { recursive: true });
    await writeFileAtomic(this.path, text);
    this.saved = text;
  }
}

function textOf(tracked: ReadonlyMap<string, Tracked>): string {
  return JSON.stringify({ version: 1, files: Object.fromEntries(tracked) });
}
