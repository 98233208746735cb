// Records what each edit, command and test run does to the files.
import { existsSync } from 'node:fs';
import { dirname, parse, sep } from 'node:path';
import type { Checkpoint, FileStep, Head, Version } from '../protocol/changes';
import { headOf, repoOf } from '../system/git';
import { contains, foldersUpTo, resolveLinks } from '../system/paths';
import type { Redactor } from '../system/redactor';
import type { Snapshot } from '../system/snapshots';
import { contentWith, isSame, onDisk, statExactly, type Contents } from './contents';
import type { StepReader } from './snapshot-steps';

const MAX_UNCOVERED = 8;

export class Recorder {
  /** What the edit tools have touched stays covered, wherever it is and ignored or not. */
  readonly edited = new Set<string>();
  private readonly changedByUserAt = new Map<string, number>();

  constructor(
    private readonly contents: Contents,
    private readonly reader: StepReader,
    private readonly redactor: Redactor,
    private readonly onCheckpoint: (checkpoint: Checkpoint) => void,
  ) {}

  /** So that a file which the user saves while a command runs is not put down to the command. */
  noteUserChange(path: string): void {
    this.changedByUserAt.set(path, Date.now());
  }

  /** The bytes are given, not looked up: the user may be typing in the file all the while. */
  async aroundEdit(
    path: string,
    from: Buffer | undefined,
    to: Buffer,
    write: () => Promise<void>,
  ): Promise<void> {
    if (path.split(sep).some((part) => part.toLowerCase() === '.git')) return write();
    const newFolders = [...foldersUpTo(dirname(path), parse(path).root)].filter(
      (folder) => !existsSync(folder),
    );
    const versionWith = (bytes: Buffer | undefined): Version | undefined => {
      const stats = statExactly(path);
      return this.contents.keep(path, stats && bytes && contentWith(stats, bytes));
    };
    const before = versionWith(from);
    await write();
    this.edited.add(path);
    const made = newFolders.map((folder) => ({ path: folder, after: onDisk(folder) }));
    const steps = [...made, { path, before, after: versionWith(to) }].filter(isChange);
    if (steps.length > 0)
      this.onCheckpoint({ by: 'agent', isEdit: true, steps, heads: await this.headsOf([dirname(path)]) });
  }

  /** Call it as a command or a test run starts, and what it gives as that ends. */
  async begin(
    from: Snapshot | undefined,
  ): Promise<(to: Snapshot | undefined, problem?: string) => Promise<void>> {
    const startedAt = from?.at ?? Date.now();
    const heads = await this.headsOf(from?.roots ?? []);
    const look = (path: string): Version | undefined => this.contents.keep(path, onDisk(path));
    const edited = new Map([...this.edited].map((path) => [path, look(path)]));
    return async (to, problem) => {
      const recent = [...this.changedByUserAt].filter(([, at]) => at >= startedAt);
      const usersOwn = await Promise.all(recent.map(([path]) => resolveLinks(path).catch(() => path)));
      const isAgents = (path: string): boolean => !usersOwn.some((own) => contains(own, path));
      const found = from && to ? this.reader.between(from, to) : { steps: [], uncovered: [] };
      const steps = [
        ...found.steps.filter(({ path }) => !edited.has(path)),
        ...[...edited].map(([path, before]) => ({ path, before, after: look(path) })).filter(isChange),
      ].filter(({ path }) => isAgents(path));
      const uncovered = found.uncovered
        .filter((path) => !edited.has(path) && isAgents(path))
        .slice(0, MAX_UNCOVERED);
      if (steps.length === 0 && uncovered.length === 0 && !problem) return;
      const folders = steps.map(({ path }) => dirname(path));
      this.onCheckpoint({
        by: 'agent',
        steps,
        heads: { ...(await this.headsOf(folders, heads)), ...heads },
        uncovered,
        problem,
      });
    };
  }

  private async headsOf(folders: string[], known: Checkpoint['heads'] = {}): Promise<Record<string, Head>> {
    const heads: Record<string, Head> = {};
    for (const repo of new Set([...new Set(folders)].map(repoOf))) {
      const head = repo && !known[repo] && (await headOf(repo, this.redactor.childEnvironment()));
      if (head) heads[repo] = head;
    }
    return heads;
  }
}

function isChange({ before, after }: FileStep): boolean {
  return !isSame(before, after);
}
