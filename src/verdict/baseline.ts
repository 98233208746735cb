// What a verdict compares with: a run before the first change, and the files as they were then.
import { passesById, type TestRun } from '../runners/test-run';
import type { Snapshot, SnapshotStore } from '../system/snapshots';
import { withPlainEndings } from '../system/text/line-endings';
import { Guard } from './guard';
import { splitSource, testSettingsIn } from './reading/mixed-files';
import { lostExamples } from './reading/test-edits';

export class Baseline {
  readonly guard: Guard;
  /** The ids that both failed and passed before any change. */
  readonly flaky = new Set<string>();
  /** The ids of the failures that the user did not aim at. */
  readonly leftAlone = new Set<string>();
  /** Guarded files as the user let them be changed. They now count as the originals. */
  readonly approved = new Map<string, Buffer>();
  /** Dependencies must be as they were then. */
  startedAt: number;

  constructor(
    readonly run: TestRun,
    readonly files: Snapshot,
    /** The paths that the run itself wrote. */
    readonly written: ReadonlySet<string>,
    private readonly store: SnapshotStore,
  ) {
    this.startedAt = files.at;
    this.guard = new Guard(run, files, (path) => this.firstTextOf(path) ?? '');
  }

  /** Takes two runs between which nothing was changed. */
  noteFlaky(run: TestRun, rerun: TestRun): void {
    const passes = passesById(run);
    for (const [id, passed] of passesById(rerun)) if (passes.get(id) === !passed) this.flaky.add(id);
  }

  /** Undefined for a file that was not there, or whose bytes were not kept. */
  bytesOf(path: string): Buffer | undefined {
    return this.approved.get(path) ?? this.firstBytesOf(path);
  }

  textOf(path: string): string | undefined {
    return plainTextOf(this.bytesOf(path));
  }

  /** From before any approved edit. */
  firstTextOf(path: string): string | undefined {
    return plainTextOf(this.firstBytesOf(path));
  }

  /** Whether going from `before` to `after` changes a guarded part of a file that the baseline had. */
  async isGuardedEdit(path: string, before: Uint8Array | undefined, after: Uint8Array): Promise<boolean> {
    const name = this.files.files.get(path)?.name;
    if (name === undefined) return false;
    const role = this.guard.roleOf(path, name);
    if (role === 'test' || role === 'configuration') return !before || Buffer.compare(before, after) !== 0;
    const [old, now] = [plainTextOf(before) ?? '', plainTextOf(after) ?? ''];
    if (role === 'manifest')
      return testSettingsIn(name, old, this.guard.scripts) !== testSettingsIn(name, now, this.guard.scripts);
    const { blocks } = await splitSource(name, old);
    return (
      blocks.some((block) => !now.includes(block)) ||
      (this.guard.hasDoctests(path) && lostExamples(name, old, now).length > 0)
    );
  }

  /** The user saw this one edit. If the file had been changed before it, their yes does not cover that. */
  async approve(path: string, before: Uint8Array | undefined, after: Uint8Array): Promise<void> {
    const original = this.bytesOf(path);
    if (before && original && !(await this.isGuardedEdit(path, original, before)))
      this.approved.set(path, Buffer.from(after));
  }

  private firstBytesOf(path: string): Buffer | undefined {
    const state = this.files.files.get(path);
    return state && this.store.read(state);
  }
}

/** With plain line endings. Undefined for a binary file. */
export function plainTextOf(bytes: Uint8Array | undefined): string | undefined {
  const text = bytes && new TextDecoder().decode(bytes);
  return text === undefined || text.includes('\0') ? undefined : withPlainEndings(text);
}
