// Leaves out of a restore each file that may hold the last copy of something.
import { dirname, join, parse } from 'node:path';
import type { FileStep, Sources, Version } from '../protocol/changes';
import { entriesOf } from '../system/file-tree';
import { foldersUpTo, shortName } from '../system/paths';
import { isFile, isFolder, isNoFile, statExactly, type Contents } from './contents';
import { shareIn, wordedLinesOf } from './edited-since';

/** From what is there now to what should be. */
export interface RestoreStep extends FileStep {
  /** The folder of the conversation that changed the file. It keeps the copy, if the file is secret. */
  conversation?: string;
  /** A command wrote the file, so it may be a backup, an archive or the like. */
  isByCommand?: boolean;
  /** What that command may have copied. Where there is any, even a text that it only changed may hold a copy. */
  sources?: Sources;
  /** It has changed since in a way that no record explains, and that would go too. */
  hasConflict?: boolean;
  /** Names what was destroyed by that command or a later one, and cannot be restored. */
  lost?: string;
}

export interface RestorePlan {
  steps: RestoreStep[];
  failures: (FileStep & { reason: string })[];
  /** The files that stay, since they may be the last copy of what is `lost`. */
  spared: (FileStep & { lost: string })[];
  /** Earlier versions that are not put back, since that would overwrite the user's work. */
  withheld?: FileStep[];
}

/** So that a restore of thousands does not compare every file with every other. */
const MAX_COMPARED = 50;

/** Only steps that are `pending` can still be left out. */
export async function spareLastCopies(
  given: RestorePlan,
  contents: Contents,
  roots: string[],
  isPending: (step: FileStep) => boolean = () => true,
): Promise<RestorePlan> {
  const plan = { ...given, failures: [...given.failures], spared: [...given.spared] };
  const copies = new Copies(contents, roots);
  // What stays keeps an earlier version from coming back, and that can make more files stay.
  for (let count = -1; count !== plan.steps.length;) {
    count = plan.steps.length;
    const [blocked, steps] = [blockedIn(plan), [] as RestoreStep[]];
    const comingBack = new Set(plan.steps.map(({ after }) => after?.hash));
    const missing = [...plan.failures, ...(plan.withheld ?? []), ...plan.spared].filter(({ after }) =>
      isFile(after),
    );
    for (const step of plan.steps) {
      const isUnique = isPending(step) && isFile(step.before) && !comingBack.has(step.before?.hash);
      const lost = isUnique ? await copies.heldIn(step, plan, missing) : undefined;
      if (lost) plan.spared.push({ ...step, lost });
      else if (isPending(step) && blocked.has(step))
        plan.failures.push({ ...step, reason: 'What stays is in its way.' });
      else steps.push(step);
    }
    plan.steps = steps;
  }
  return plan;
}

class Copies {
  private readonly lines = new Map<string | undefined, string[]>();

  constructor(
    private readonly contents: Contents,
    private readonly roots: string[],
  ) {}

  /** Names what the file of `step` may hold a copy of. The `after` of each of the `missing` will not come back. */
  async heldIn(
    step: RestoreStep,
    { failures }: RestorePlan,
    missing: FileStep[],
  ): Promise<string | undefined> {
    const { path, before, after, isByCommand } = step;
    const failed = isByCommand ? failures.find((failure) => !isNoFile(failure.after)) : undefined;
    const lost = step.lost ?? (failed && shortName(failed.path, this.roots));
    // Text that a command has changed is the usual work to undo. A backup is mostly a new file, or not text.
    const isDoubtful = isNoFile(after) || step.sources !== undefined || step.hasConflict;
    if (lost && (isDoubtful || (await this.contents.textOf(path, before)) === undefined)) return lost;
    for (const other of isByCommand ? missing.slice(0, MAX_COMPARED) : []) {
      const lines = await this.linesOf(other.path, other.after);
      const shareAt = async (version?: Version): Promise<number> =>
        shareIn(lines, await this.linesOf(path, version));
      if (other.after?.hash === before?.hash || (await shareAt(before)) > Math.max(0.5, await shareAt(after)))
        return shortName(other.path, this.roots);
    }
    return undefined;
  }

  private async linesOf(path: string, version: Version | undefined): Promise<string[]> {
    const lines =
      this.lines.get(version?.hash) ?? wordedLinesOf((await this.contents.textOf(path, version)) ?? '');
    this.lines.set(version?.hash, lines);
    return lines;
  }
}

/** The steps that need a folder where a file stays, or the other way round. */
function blockedIn({ steps }: RestorePlan): Set<FileStep> {
  const planned = new Set(steps.map(({ path }) => path));
  const fileStaysAt = (path: string): boolean => !planned.has(path) && statExactly(path)?.isFile() === true;
  const keepsEntries = (folder: string): boolean =>
    entriesOf(folder).some(
      (entry) =>
        !planned.has(join(folder, entry.name)) ||
        (entry.isDirectory() && keepsEntries(join(folder, entry.name))),
    );
  const isBlocked = ({ path, before, after }: FileStep): boolean =>
    before
      ? isFolder(before) && !isFolder(after) && keepsEntries(path)
      : [...foldersUpTo(dirname(path), parse(path).root)].some(fileStaysAt);
  return new Set(steps.filter((step) => step.after && isBlocked(step)));
}
