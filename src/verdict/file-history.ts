// How the workspace's files have changed, and whether the tests themselves did it.
import { messageOf } from '../protocol/wording';
import { isBuilt, isLitter } from '../runners/roles';
import { oneAtATime } from '../system/async';
import { changedDependencies } from '../system/file-tree';
import type { Replacements } from '../system/scratch-copy';
import {
  changesBetween,
  CLOCK_LAG_MS,
  type FileChange,
  type Snapshot,
  type SnapshotStore,
} from '../system/snapshots';
import { hashOf } from '../system/util';

export interface TrackedChange extends FileChange {
  /** It changed only while tests ran. */
  isByTests: boolean;
}

interface Span<Result> {
  result: Result;
  generation: number;
  before?: Snapshot;
  files?: Snapshot;
  written: ReadonlySet<string>;
}

export class FileHistory {
  /** Goes up with each change that could alter a test's result. Runs of one generation saw the same files. */
  generation = 0;
  /** Why there are no snapshots. It is not tried again until this is cleared, since finding out is slow. */
  problem: string | undefined;

  private latest: Snapshot | undefined;
  private readonly editedAt = new Map<string, number>();
  private lastWritten: ReadonlySet<string> = new Set();
  private readonly runTimes: [from: number, to: number][] = [];
  private readonly alone = oneAtATime();

  constructor(
    readonly store: SnapshotStore,
    readonly roots: () => readonly string[],
    /** Is given the files before each run, and gives what to call with those after it. */
    private readonly record: (from?: Snapshot) => Promise<(to?: Snapshot, problem?: string) => Promise<void>>,
  ) {}

  /** Waits for a test run or a command that is going on. Undefined when there is a `problem`. */
  look(signal: AbortSignal): Promise<Snapshot | undefined> {
    return this.alone(() => this.take(false, signal));
  }

  /** Runs tests or a command. What changes in the meantime is put down to it. `generation` is from before. */
  around<Result>(
    kind: 'tests' | 'command',
    work: (before: Snapshot | undefined) => Promise<Result>,
    signal: AbortSignal,
  ): Promise<Span<Result>> {
    return this.alone(async () => {
      const before = await this.take(false, signal);
      const finish = await this.record(before);
      const [{ generation }, startedAt] = [this, Date.now()];
      const result = await work(before).finally(async () => {
        if (kind === 'tests') this.runTimes.push([startedAt, Date.now() - CLOCK_LAG_MS]);
        // Also after Stop, or what was written would pass for the user's edits.
        await finish(await this.take(kind === 'tests', new AbortController().signal), this.problem);
      });
      return { result, generation, before, files: this.latest, written: this.lastWritten };
    });
  }

  /** Goes on from a snapshot of an earlier process. All that has changed since counts as an edit. */
  adopt(files: Snapshot): void {
    this.latest = files;
    this.store.adopt(files);
  }

  /** Stands for the files at the last look, in any process. */
  fingerprint(): string | undefined {
    if (!this.latest) return undefined;
    const files = [...this.latest.files].filter(([, { isIgnored, name }]) => !isIgnored || !isLitter(name));
    return hashOf(
      files
        .map(([path, { version, mode }]) => `${path}\0${version} ${mode}`)
        .sort()
        .join('\0'),
    );
  }

  changesSince(from: Snapshot): TrackedChange[] {
    return changesBetween(from, this.latest ?? from).map((change) => ({
      ...change,
      isByTests: (this.editedAt.get(change.path) ?? 0) <= from.at,
    }));
  }

  /** An edit that was undone does not count. */
  async hasChangedSince(from: Snapshot, signal: AbortSignal): Promise<boolean> {
    await this.look(signal);
    if (this.changesSince(from).some((change) => !change.isByTests && !isOutput(change))) return true;
    return (await this.dependenciesChangedSince(from, signal)).length > 0;
  }

  /** What turns a copy of the files back into `from`, as far as their bytes were kept. */
  undoing(from: Snapshot): Replacements {
    return new Map(
      this.changesSince(from).flatMap(({ path, before }) => {
        const bytes = before && this.store.read(before);
        return before && !bytes ? [] : [[path, bytes && { bytes, mode: before.mode }] as const];
      }),
    );
  }

  /** Those that a test run installs or generates are left out. */
  dependenciesChangedSince({ at }: { at: number }, signal: AbortSignal): Promise<string[]> {
    const isEdit = (time: number): boolean =>
      time > at && !this.runTimes.some(([from, to]) => time > from && time < to);
    return changedDependencies(this.latest?.dependencyFolders ?? [], isEdit, signal);
  }

  private async take(isByTests: boolean, signal: AbortSignal): Promise<Snapshot | undefined> {
    const previous = this.latest;
    try {
      this.latest = this.problem ? undefined : await this.store.take(this.roots(), signal);
    } catch (error) {
      signal.throwIfAborted();
      [this.latest, this.problem] = [undefined, messageOf(error)];
    }
    if (!previous || !this.latest) {
      this.generation++;
      return this.latest;
    }
    const changes = changesBetween(previous, this.latest);
    const isRoutine = (path: string): boolean =>
      isByTests && this.lastWritten.has(path) && !this.editedAt.has(path);
    if (changes.some((change) => !isOutput({ ...change, isByTests }) && !isRoutine(change.path)))
      this.generation++;
    if (isByTests)
      this.lastWritten = new Set(changesBetween(previous, this.latest, 'stamp').map(({ path }) => path));
    else for (const { path } of changes) this.editedAt.set(path, this.latest.at);
    return this.latest;
  }
}

/** Whether a change is a by-product, such as coverage, a build or a log. */
export function isOutput({ name, isIgnored, isByTests, before }: TrackedChange): boolean {
  if (!isByTests) return isIgnored && isLitter(name);
  return isIgnored || !before || isBuilt(name);
}
