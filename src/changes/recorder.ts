// Records what each edit, command and test run does to the files.
import { existsSync } from 'node:fs';
import { dirname, parse, sep } from 'node:path';
import type { Checkpoint, FileStep, Head, Version } from '../protocol/changes';
import { headOf, repoOf } from '../system/git';
import { contains, foldersUpTo, isSecretsFile, resolveLinks } from '../system/paths';
import type { Redactor } from '../system/redactor';
import { changesBetween, type FileState, type Snapshot } from '../system/snapshots';
import { isSame, onDisk, type Contents } from './contents';

export class Recorder {
  /** What the edit tools have touched stays covered, wherever it is and ignored or not. */
  private readonly edited = new Set<string>();
  private readonly changedByUserAt = new Map<string, number>();

  constructor(
    private readonly contents: Contents,
    private readonly redactor: Redactor,
    private readonly onCheckpoint: (checkpoint: Checkpoint) => void,
  ) {}

  /** So that a file which the user saves while a command runs is not put down to the command. */
  noteUserChange(path: string): void {
    this.changedByUserAt.set(path, Date.now());
  }

  async aroundEdit(path: string, write: () => Promise<void>): Promise<void> {
    if (path.split(sep).some((part) => part.toLowerCase() === '.git')) return write();
    const { contents } = this;
    const heads = await this.headsOf([dirname(path)]);
    const newFolders = [...foldersUpTo(dirname(path), parse(path).root)].filter(
      (folder) => !existsSync(folder),
    );
    const look = async (): Promise<Version | undefined> =>
      contents.keep(path, await contents.current(path, (await contents.files.unsaved()).get(path)));
    const before = await look();
    try {
      await write();
    } finally {
      this.edited.add(path);
      const made = newFolders.map((folder) => ({ path: folder, after: onDisk(folder) }));
      this.record([...made, { path, before, after: await look() }].filter(isChange), heads);
    }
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
      const steps = [
        ...(from && to ? stepsBetween(from, to) : []).filter(({ path }) => !edited.has(path)),
        ...[...edited].map(([path, before]) => ({ path, before, after: look(path) })).filter(isChange),
      ].filter(({ path }) => !usersOwn.some((own) => contains(own, path)));
      this.record(
        steps,
        {
          ...(await this.headsOf(
            steps.map(({ path }) => dirname(path)),
            heads,
          )),
          ...heads,
        },
        problem,
      );
    };
  }

  private record(steps: FileStep[], heads: Checkpoint['heads'], problem?: string): void {
    if (steps.length > 0 || problem) this.onCheckpoint({ by: 'agent', steps, heads, problem });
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

function stepsBetween(from: Snapshot, to: Snapshot): FileStep[] {
  const changes = changesBetween(from, to);
  const identityOf = ({ stamp }: FileState): string => stamp.slice(0, stamp.lastIndexOf(' '));
  const arrivals = new Map(
    changes.flatMap(({ after }) => (after && !after.isIgnored ? [[identityOf(after), after]] : [])),
  );
  const files = changes.flatMap(({ path, before, after, isIgnored }): FileStep[] => {
    if (!isIgnored || isSecretsFile(path))
      return [{ path, before: versionOf(before), after: versionOf(after) }];
    // An ignored file that was moved into sight must go back, not just away.
    const moved = before && !after ? arrivals.get(identityOf(before)) : undefined;
    return moved ? [{ path, before: versionOf(moved) }] : [];
  });
  const folders = [...new Set([...from.folders.keys(), ...to.folders.keys()])].flatMap((path): FileStep[] => {
    const [before, after] = [from.folders.get(path), to.folders.get(path)];
    if ((before ?? after)?.isIgnored || before?.mode === after?.mode) return [];
    return [{ path, before: before && { mode: before.mode }, after: after && { mode: after.mode } }];
  });
  // A file can take the place of a folder, or the other way round.
  const steps = new Map<string, FileStep>();
  for (const { path, before, after } of [...files, ...folders]) {
    const other = steps.get(path);
    steps.set(path, { path, before: before ?? other?.before, after: after ?? other?.after });
  }
  // A root that was added in the meantime is not the agent's work.
  const isInBoth = ({ path }: FileStep): boolean =>
    [from, to].every(({ roots }) => roots.some((root) => contains(root, path)));
  return [...steps.values()].filter(isInBoth);
}

function versionOf(state: FileState | undefined): Version | undefined {
  return state && { mode: state.mode, hash: state.version === state.stamp ? undefined : state.version };
}
