// One file's open changes, and how they follow what happens to the file afterwards.
import type { FileStep, Version } from '../protocol/changes';
import { hunksBetween, type Hunk } from '../system/text/hunks';
import { isSame, type Content, type Contents } from './contents';
import type { FileRecord, OpenStep } from './ledger';

const MAX_UNDONE = 20;
const UNDONE_LASTS_MS = 30 * 86_400_000;
/** What a formatter leaves as it is. */
const WORD = /[\w.]+|[^\s\w'"`;,()]/g;

export class OpenFile {
  constructor(
    readonly path: string,
    readonly record: FileRecord,
    private readonly contents: Contents,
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
  async follow(now: Version | undefined): Promise<void> {
    const { record } = this;
    if (isSame(record.seen, now)) return;
    const after = record.seen;
    record.seen = now;
    for (const index of record.open.keys()) {
      const before = await this.without(record.open.slice(index), after);
      if (!(await this.isGone({ path: this.path, before, after }, now))) continue;
      record.undone.push(...(await this.notIn(record.open.splice(index), now)));
      break;
    }
    const back: OpenStep[] = [];
    let earlier = now;
    for (const step of record.undone.toReversed()) {
      const isNew = back.length > 0 || !(await this.isIn(step, after));
      if (!isNew || !(await this.isIn(step, earlier))) continue;
      back.unshift(step);
      earlier = await this.without([step], earlier);
    }
    if (isSame(earlier, now)) return;
    record.undone = record.undone.filter((step) => !back.includes(step));
    record.open.push(...back.map((step) => ({ ...step, at: Date.now() })));
  }

  /** Ends the steps that were made up to that time. */
  async settle(until = Infinity): Promise<void> {
    const { record } = this;
    if (record.approved && record.approved.at <= until) record.approved = undefined;
    const settled = record.open.filter(({ at }) => at <= until);
    if (settled.length === 0) return;
    record.open = record.open.filter(({ at }) => at > until);
    record.undone = await this.notIn(
      [...record.undone, ...settled],
      await this.without(record.open, record.seen),
    );
  }

  /** The user stands by this change, which may be only a part of what is open. */
  async settlePart({ before, after }: Omit<FileStep, 'path'>): Promise<void> {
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

  /** What the user has typed within the agent's lines goes with them, as it does in review. */
  private async without(steps: OpenStep[], version: Version | undefined): Promise<Version | undefined> {
    const { path, contents } = this;
    for (const step of steps.toReversed())
      version = contents.keep(path, (await contents.without({ path, ...step }, version, true)).content);
    return version;
  }

  /** Those that `version` lacks, and that could therefore come back unchecked. */
  private async notIn(steps: OpenStep[], version: Content | undefined): Promise<OpenStep[]> {
    const lacking: OpenStep[] = [];
    for (const step of steps) if (!step.isByTests && !(await this.isIn(step, version))) lacking.push(step);
    return lacking;
  }

  private async isIn({ before, after }: OpenStep, version: Content | undefined): Promise<boolean> {
    const redone = await this.contents.without(
      { path: this.path, before: after, after: before },
      version,
      false,
    );
    return !redone.hasConflict && isSame(redone.content, version);
  }

  /** Whether the user has undone all of a change, or replaced every word of it. */
  private async isGone(change: FileStep, now: Version | undefined): Promise<boolean> {
    const { path, contents } = this;
    if (isSame(change.before, change.after)) return false;
    if (!now || !change.after || isSame((await contents.without(change, now, true)).content, now))
      return true;
    const wordsOf = async (version: Version | undefined): Promise<string | undefined> =>
      (version ? await contents.textOf(path, version) : '')?.match(WORD)?.join('\n').concat('\n');
    const [before = '', after, theirs] = await Promise.all([change.before, change.after, now].map(wordsOf));
    if (after === undefined || theirs === undefined) return false;
    const [agents, users] = [hunksBetween(after, before), hunksBetween(after, theirs)];
    const isReplaced = (hunk: Hunk): boolean =>
      users.some(
        ({ oldStart, oldLines }) =>
          hunk.oldLines.length > 0 &&
          oldStart <= hunk.oldStart &&
          oldStart + oldLines.length >= hunk.oldStart + hunk.oldLines.length,
      );
    return agents.length > 0 && agents.every(isReplaced);
  }
}
