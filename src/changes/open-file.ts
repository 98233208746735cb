// One file's open changes, and how they follow what happens to the file afterwards.
import type { FileStep, Version } from '../protocol/changes';
import { withEndingsOf, withPlainEndings } from '../system/text/line-endings';
import { isSame, type Content, type Contents } from './contents';
import { isRewritten, onlyDeletes, returnedPartOf, withoutMoved, type Texts } from './edited-since';
import type { FileRecord, OpenStep } from './ledger';

const MAX_UNDONE = 20;
const UNDONE_LASTS_MS = 30 * 86_400_000;
/** A longer file, such as a lockfile, is not written by hand. Its steps come back whole or not at all. */
const MAX_EDITED_CHARS = 200_000;

type Change = Omit<FileStep, 'path'>;

/** What git says of a file's repo. */
export interface GitFacts {
  /** Whether HEAD has the file with that text. Undefined stands for no file. */
  isAtHead: (text: string | undefined) => Promise<boolean>;
  /** No stash holds a change that was made after this time. */
  stashedAt: () => Promise<number>;
}

export class OpenFile {
  constructor(
    readonly path: string,
    readonly record: FileRecord,
    private readonly contents: Contents,
    private readonly git: GitFacts,
  ) {}

  /** For each open step: the file as it is now, without that step and those after it. */
  async versionsBefore(): Promise<OpenStep[]> {
    const steps: OpenStep[] = [];
    for (const step of this.record.open.toReversed()) {
      const after = steps[0] ? steps[0].before : this.record.seen;
      steps.unshift({ ...step, before: await this.without([step], after), after });
    }
    return steps;
  }

  async add(step: OpenStep): Promise<void> {
    await this.follow(step.before);
    const { open } = this.record;
    const last = open.at(-1);
    this.record.seen = step.after;
    if (last?.task !== step.task || last.isByTests !== step.isByTests || !isSame(last.after, step.before))
      return void open.push(step);
    // A task's steps count as one, but a rewind can bring back a version from between them.
    open.pop();
    if (!last.isByTests) this.record.undone.push(last);
    if (!isSame(last.before, step.after)) open.push({ ...step, before: last.before });
  }

  /** The file is `now`, and not by the agent's doing. Steps close if they are gone, and open if they are back. */
  async follow(now: Version | undefined, isRewind = false): Promise<void> {
    const previous = this.record.seen;
    if (isSame(previous, now)) return;
    this.record.seen = now;
    await this.closeGone(previous, now);
    await this.reopenReturned(previous, now, isRewind);
  }

  /** The record for the file under its new name. A version that the user has committed there is theirs. */
  rename(committed: Version | undefined): FileRecord {
    const { record } = this;
    // The file has not been deleted, whatever the agent once did to it. Git may still bring that deletion back.
    record.undone = record.undone.filter(({ after, isInGit }) => after ?? isInGit !== false);
    const renamed = structuredClone({ ...record, undone: record.undone.filter(({ after }) => after) });
    if (!committed || record.wasCommittedByAgent) return renamed;
    return { ...renamed, open: [], undone: [...renamed.undone, ...renamed.open], seen: committed };
  }

  /** This file was gone, and `other` has been renamed to it, as when a rename is taken back. */
  async takeOver(other: OpenFile, now: Version | undefined, isCommitted: boolean): Promise<void> {
    const { record } = this;
    const { open, undone, seen, wasCommittedByAgent } = other.record;
    // Where the agent made the rename, the version before its work is the one that it deleted here.
    const base = (await other.without(open, seen)) ?? (await this.without(record.open, undefined));
    await this.follow(now);
    const known = new Set([...record.open, ...record.undone].map(({ after }) => after?.hash));
    for (const step of undone)
      if (step.before && step.after && !known.has(step.after.hash)) record.undone.push({ ...step });
    const last = open.at(-1);
    if (!last || isSame(base, now) || (isCommitted && !wasCommittedByAgent)) return;
    record.wasCommittedByAgent ??= wasCommittedByAgent;
    record.open = [
      { ...last, isByTests: undefined, before: await this.without(record.open, base), after: now },
    ];
  }

  /** Marks the undone steps that git cannot bring back. */
  async markDiscarded(): Promise<void> {
    const { undone } = this.record;
    // A stash that was made after a step was undone cannot hold it.
    await this.askGitAbout(undone.filter(({ isInGit }) => isInGit === undefined));
    for (const step of undone) step.isDiscarded = !step.isInGit;
  }

  /** Ends the steps that were made up to that time, but not those of the `spared` tasks. */
  async settle(until = Infinity, spared: string[] = []): Promise<void> {
    const { record } = this;
    if (record.approved && record.approved.at <= until) record.approved = undefined;
    const settled = record.open.filter(({ at, task }) => at <= until && !spared.includes(task));
    if (settled.length === 0) return;
    record.open = record.open.filter((step) => !settled.includes(step));
    record.undone = await this.notIn(
      [...record.undone, ...settled],
      await this.without(record.open, record.seen),
    );
  }

  /** The user stands by this change, which may be only a part of what is open. */
  async settlePart({ before, after }: Change): Promise<void> {
    const { record, path, contents } = this;
    const [last, base] = [record.open.at(-1), await this.without(record.open, record.seen)];
    const { content } = await contents.without({ path, before: after, after: before }, base, false);
    record.undone = await this.notIn(record.undone, after);
    if (!last || isSame(content, base)) return;
    if (isSame(content, record.seen)) return this.settle();
    record.open = [
      { ...last, isByTests: undefined, before: contents.keep(path, content), after: record.seen },
    ];
  }

  /** Whether there is nothing left to store. It drops what is too old to come back. */
  prune(): boolean {
    const { record } = this;
    record.undone = record.undone.filter(({ at }) => Date.now() - at < UNDONE_LASTS_MS).slice(-MAX_UNDONE);
    return record.open.length + record.undone.length === 0 && !record.approved;
  }

  private async closeGone(previous: Version | undefined, now: Version | undefined): Promise<void> {
    const { open, undone } = this.record;
    for (const index of open.keys()) {
      const before = await this.without(open.slice(index), previous);
      if (await this.isGone({ before, after: previous }, now))
        return void undone.push(...(await this.askGitAbout(await this.notIn(open.splice(index), now))));
    }
  }

  private async reopenReturned(
    previous: Version | undefined,
    now: Version | undefined,
    isRewind: boolean,
  ): Promise<void> {
    const { record } = this;
    const back: OpenStep[] = [];
    let earlier = now;
    for (const step of record.undone.toReversed()) {
      const isNew = back.length > 0 || !(await this.isIn(step, previous));
      const returned = isNew && (await this.partThatIsBack(step, previous, earlier, isRewind));
      if (!returned) continue;
      back.unshift(returned);
      earlier = await this.without([returned], earlier);
    }
    if (isSame(earlier, now)) return;
    // A version that the user committed is theirs, though it may lack the very lines that the agent once deleted.
    const text = await this.plainTextOf(now);
    const mayBeTheirs = !isRewind && !record.wasCommittedByAgent && (!now || text !== undefined);
    if (mayBeTheirs && (await this.git.isAtHead(text))) return;
    record.undone = record.undone.filter((step) => !back.includes(step));
    for (const step of await this.askGitAbout(back))
      record.open.push({ ...step, at: Date.now(), isDiscarded: undefined });
  }

  /** The answer is kept, since a stash is gone once it is popped, and a step that opens again gets a later time. */
  private async askGitAbout(steps: OpenStep[]): Promise<OpenStep[]> {
    for (const step of steps)
      step.isInGit ||= this.record.wasCommittedByAgent ?? step.at <= (await this.git.stashedAt());
    return steps;
  }

  /** What the user has typed within the agent's lines goes with them, as it does in review. */
  private async without(steps: Change[], version: Version | undefined): Promise<Version | undefined> {
    for (const step of steps.toReversed()) {
      const { content, hasConflict } = await this.merge(step, version, true);
      const moved = hasConflict ? await this.withoutMoved(step, version) : undefined;
      version = this.contents.keep(this.path, moved ?? content);
    }
    return version;
  }

  /** `Contents.without`, also for a file whose line endings git or an editor has converted since. */
  private async merge(
    { before, after }: Change,
    now: Content | undefined,
    overwrites: boolean,
  ): ReturnType<Contents['without']> {
    const { path, contents } = this;
    const merged = await contents.without({ path, before, after }, now, overwrites);
    const texts = merged.hasConflict ? await this.textsOf({ before, after }, now) : undefined;
    if (!texts || !now || !before || !after) return merged;
    const converted = {
      path,
      before: await this.like(now, texts.before),
      after: await this.like(now, texts.after),
    };
    return contents.without(converted, now, overwrites);
  }

  private async withoutMoved(change: Change, now: Content | undefined): Promise<Content | undefined> {
    const texts = change.before && (await this.textsOf(change, now));
    const text = texts && withoutMoved(texts);
    return now && text !== undefined ? this.like(now, text) : undefined;
  }

  /** The step itself if `now` has all of it. Otherwise what `now` has of it and `previous` had not, as a step. */
  private async partThatIsBack(
    step: OpenStep,
    previous: Version | undefined,
    now: Version | undefined,
    isRewind: boolean,
  ): Promise<OpenStep | undefined> {
    const isWhole = await this.isIn(step, now);
    if (isWhole && isRewind) return step;
    if (!step.after) return isWhole && !step.isDiscarded ? step : undefined;
    const texts = await this.textsOf(step, now);
    if (!texts || texts.now.length > MAX_EDITED_CHARS) return isWhole ? step : undefined;
    // The lines that it deleted have only moved.
    if (step.isInGit === false && withoutMoved(texts) === texts.now) return undefined;
    const text = isWhole ? texts.after : returnedPartOf(texts, (await this.plainTextOf(previous)) ?? '');
    // Anyone can delete the same lines. Lines that the agent wrote are its own, whoever brings them back.
    if (step.isDiscarded && onlyDeletes({ ...texts, after: text })) return undefined;
    if (isWhole) return step;
    if (text === texts.before) return undefined;
    return { ...step, after: this.contents.keep(this.path, await this.like(step.after, text)) };
  }

  /** Those that `version` lacks, and that could therefore come back unchecked. */
  private async notIn(steps: OpenStep[], version: Content | undefined): Promise<OpenStep[]> {
    const lacking: OpenStep[] = [];
    for (const step of steps) if (!step.isByTests && !(await this.isIn(step, version))) lacking.push(step);
    return lacking;
  }

  private async isIn({ before, after }: OpenStep, version: Content | undefined): Promise<boolean> {
    const redone = await this.merge({ before: after, after: before }, version, false);
    return !redone.hasConflict && isSame(redone.content, version);
  }

  /** Whether the user has undone all of a change, or replaced every word of it. */
  private async isGone(change: Change, now: Version | undefined): Promise<boolean> {
    if (isSame(change.before, change.after)) return false;
    if (!now || !change.after) return true;
    const { content, hasConflict } = await this.merge(change, now, true);
    const moved = hasConflict ? await this.withoutMoved(change, now) : undefined;
    if (moved || !hasConflict || isSame(content, now)) return isSame(moved ?? content, now);
    const texts = await this.textsOf(change, now);
    return texts !== undefined && isRewritten(texts);
  }

  /** Undefined unless all are text. A new file was empty before. */
  private async textsOf(change: Change, version: Content | undefined): Promise<Texts | undefined> {
    const before = change.before ? await this.plainTextOf(change.before) : '';
    const [after, now] = [await this.plainTextOf(change.after), await this.plainTextOf(version)];
    return before === undefined || after === undefined || now === undefined
      ? undefined
      : { before, after, now };
  }

  async plainTextOf(version: Content | undefined): Promise<string | undefined> {
    const text = await this.contents.textOf(this.path, version);
    return text && withPlainEndings(text);
  }

  /** A text with plain line endings, in those of `version` and in its encoding. */
  async like(version: Content, plain: string): Promise<Content> {
    const { path, contents } = this;
    return contents.withText(
      path,
      version,
      withEndingsOf((await contents.textOf(path, version)) ?? '', plain, '\n'),
    );
  }
}
