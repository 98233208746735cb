// The baseline: the workspace's files as they are now, without the agent's open changes.
import { relative, sep } from 'node:path';
import { isSame } from '../changes/contents';
import type { Replacements } from '../changes/copy/plan';
import type { FileSummary } from '../changes/fingerprint';
import type { OpenChange } from '../changes/open-changes';
import type { Timeline } from '../changes/timeline';
import { versionIn } from '../changes/watches';
import type { Version } from '../protocol/changes';
import { isBuilt, isLitter, isSnapshot, mayBeGuarded } from '../runners/roles';
import { isCache, isSurelyCache } from '../system/file-tree';
import { contains, innermostOf } from '../system/paths';
import type { ByPath, FileState } from '../system/snapshots/file-states';
import type { Snapshot } from '../system/snapshots/snapshot';
import { withPlainEndings } from '../system/text/line-endings';

/** The verdict reads no larger file. */
const MAX_READ_BYTES = 8 * 2 ** 20;

/** A file that has open changes. */
export interface ChangedSinceBaseline extends OpenChange {
  /** From its root, with forward slashes. */
  name: string;
  /** In the baseline, and now. Undefined stands for no file. */
  before: Version | undefined;
  after: Version | undefined;
  /** It changed only while tests ran. */
  isByTests: boolean;
}

export type BaselineFiles = ByPath<Pick<FileState, 'name' | 'isIgnored'>>;

export class Baseline {
  readonly changes: ChangedSinceBaseline[] = [];
  /** The changed dependencies that are known one by one: those that an edit tool wrote, and those that git tracks. */
  readonly editedDependencies: OpenChange[] = [];
  readonly files: BaselineFiles;
  private readonly byPath: Map<string, ChangedSinceBaseline>;

  constructor(
    open: OpenChange[],
    private readonly now: Snapshot,
    private readonly timeline: Timeline,
  ) {
    for (const change of open) {
      const { path, steps } = change;
      const state = now.files.get(path);
      const name = state?.name ?? relative(innermostOf(now.roots, path) ?? '', path).replaceAll(sep, '/');
      const after = steps.length > 0 ? steps.at(-1)?.after : versionIn(state);
      const before = steps[0] ? steps[0].before : after;
      const isByTests = steps.length > 0 && steps.every((step) => step.isByTests);
      const isTrackedCache = state && name.split('/').some(isCache) && !mayBeGuarded(name);
      if (!now.dependencyFolders.some((folder) => contains(folder, path)))
        this.changes.push({
          ...change,
          isIgnored: state?.isIgnored ?? change.isIgnored,
          name,
          before,
          after,
          isByTests,
        });
      else if (!isSame(before, after) && !isByTests && !isTrackedCache) this.editedDependencies.push(change);
    }
    this.byPath = new Map(this.changes.map((change) => [change.path, change]));
    this.files = this.listFiles();
  }

  /** When each task that has open changes made its first one, in order. */
  get taskStarts(): Map<string, number> {
    const steps = this.changes.flatMap((change) => change.steps).filter(({ isByTests }) => !isByTests);
    const starts = new Map<string, number>();
    for (const { task, at } of steps.sort((a, b) => a.at - b.at)) if (!starts.has(task)) starts.set(task, at);
    return starts;
  }

  /** The file without the open changes that were made at that time or later. At 0, that is the baseline's. */
  versionAt(path: string, time: number): Version | undefined {
    const change = this.byPath.get(path);
    const step = change?.steps.find(({ at }) => at >= time);
    return step ? step.before : change ? change.after : versionIn(this.now.files.get(path));
  }

  /** What a run on the files of that time is stored by. */
  keyAt(time: number): string {
    const overrides = this.changes.map(({ path, name, isIgnored }): [string, FileSummary | undefined] => {
      const version = this.versionAt(path, time);
      if (!version?.hash) return [path, undefined];
      const identity = this.timeline.contents.identityOf(version, isIgnored);
      return [path, { name, isIgnored, identity, version: version.hash, mode: version.mode }];
    });
    return this.timeline.runKeyOf(this.now, new Map(overrides));
  }

  /** Undefined for a binary file, and for one whose bytes are not kept. */
  textAt(path: string, time = 0): string | undefined {
    const file = this.byPath.has(path) ? undefined : this.now.files.get(path);
    const borrowed = file?.isKept && file.borrowed;
    if (!borrowed) return plainTextOf(this.bytesOf(this.versionAt(path, time)));
    // The guard may read every source file, and asking for their versions would put them all in the store.
    const bytes = borrowed.size <= MAX_READ_BYTES ? this.now.loan?.read(borrowed) : undefined;
    return bytes && !this.timeline.blobs.redactor.isIn(bytes) ? plainTextOf(bytes) : undefined;
  }

  bytesOf(version: Version | undefined): Buffer | undefined {
    const bytes = version?.hash ? this.timeline.blobs.readUnlessSecret(version.hash) : undefined;
    return bytes && bytes.length <= MAX_READ_BYTES ? bytes : undefined;
  }

  /** What turns a copy of the workspace into the files of that time, as far as the bytes were kept. */
  replacements(time = 0): Replacements {
    return new Map(
      this.changes.flatMap(({ path }) => {
        const version = this.versionAt(path, time);
        const bytes = version && this.timeline.contents.bytesOf(version);
        return version && !bytes ? [] : [[path, bytes && { bytes, mode: version.mode }] as const];
      }),
    );
  }

  changeOf(path: string): ChangedSinceBaseline | undefined {
    return this.byPath.get(path);
  }

  private listFiles(): BaselineFiles {
    const { now, byPath } = this;
    const existed = new Map([...byPath].filter(([path]) => this.versionAt(path, 0)?.hash));
    const get: BaselineFiles['get'] = (path) => (byPath.has(path) ? existed : now.files).get(path);
    return {
      get,
      has: (path) => get(path) !== undefined,
      *[Symbol.iterator]() {
        for (const entry of now.files) if (!byPath.has(entry[0])) yield entry;
        yield* existed;
      },
    };
  }
}

/** Whether a change is only a by-product, such as coverage, a build or a log. */
export function isOutput({ name, isIgnored, isByTests, before }: ChangedSinceBaseline): boolean {
  if (isSnapshot(name)) return false;
  // Git may track a cache, such as `tests/__pycache__`, and every run writes it again.
  if (name.split('/').some(isSurelyCache)) return true;
  return isByTests ? isIgnored || !before || isBuilt(name) : isIgnored && isLitter(name);
}

/** With plain line endings. Undefined for a binary file. */
export function plainTextOf(bytes: Uint8Array | undefined): string | undefined {
  const text = bytes && new TextDecoder().decode(bytes);
  return text === undefined || text.includes('\0') ? undefined : withPlainEndings(text);
}
