// The paths that the words of a command may stand for. Snapshots show what changed, and these what it was made from.
import { lstatSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Sources } from '../protocol/changes';
import type { Entry } from '../protocol/entries';
import { entriesOf, statOf } from '../system/file-tree';
import { contains, isSecretsFile, realPathOf } from '../system/paths';
import { pathOfWord } from '../system/shell';
import { stampOf, type Snapshot } from '../system/snapshots';

const WORD = /"[^"]*"|'[^']*'|[^\s'"=<>|;&()]+/g;
const TEMPORARY = [tmpdir(), '/tmp'].map(realPathOf);

export class NamedPaths {
  readonly all = new Set<string>();
  /** The files and folders among them that git ignores, and of which no copy is kept. */
  private readonly ignored: string[] = [];
  /** What they lead to that no snapshot lists: in a cache, behind a link, outside. A folder has no stamp. */
  private readonly unlisted = new Map<string, string | undefined>();

  /** Call it before the command runs. */
  constructor(
    { command, cwd }: { command: string; cwd: string },
    private readonly before: Snapshot | undefined,
    /** The whole log of its conversation. */
    private readonly entries: readonly Entry[],
  ) {
    const words = (command.match(WORD) ?? []).map((word) => word.replace(/^["']|["']$/g, ''));
    const folders = [realPathOf(cwd)];
    for (const [index, word] of words.entries()) {
      if (words[index - 1] === 'cd') folders.push(pathOfWord(word, folders.at(-1) ?? cwd));
      else
        for (const folder of new Set([folders[0], folders.at(-1)])) this.add(pathOfWord(word, folder ?? cwd));
    }
  }

  /** Of what no snapshot lists, all that has been removed or rewritten since. */
  destroyed(): string[] {
    return [...this.unlisted].flatMap(([path, stamp]) => {
      const stats = statOf(path);
      return !stats || (stamp && stamp !== stampOf(stats)) ? path : [];
    });
  }

  /** The ignored files that the command may have copied, also by way of what earlier commands made of them. */
  sources(): Sources | undefined {
    const isNamed = ({ path }: { path: string }): boolean => [...this.all].some((it) => contains(it, path));
    const inherited = this.entries.map((entry) =>
      entry.type === 'checkpoint' && entry.sources && entry.steps.some(isNamed) ? entry.sources : undefined,
    );
    return joinSources([...inherited, ...this.ignored.map((path) => ({ [path]: this.before?.at ?? 0 }))]);
  }

  private add(named: string): void {
    if (this.all.has(named)) return;
    this.all.add(named);
    if (!this.before) return;
    const { files, folders, roots } = this.before;
    const isPattern = /[*?]/.test(named);
    const spelled = isPattern ? dirname(named) : named;
    const stats = statOf(spelled);
    if (!stats) return;
    const path = realPathOf(spelled);
    const listed = files.get(path) ?? folders.get(path);
    if (listed?.isIgnored && !isSecretsFile(path)) this.ignored.push(path);
    const isIn = (places: string[]): boolean => places.some((folder) => contains(folder, path));
    const isTemporary = isIn(TEMPORARY) && !isIn(roots);
    // The agent's own notes are no loss.
    if (listed || (isTemporary && stats.birthtimeMs > Date.parse(this.entries[0]?.at ?? ''))) return;
    if (stats.isFile()) this.unlisted.set(path, stampOf(stats));
    if (!stats.isDirectory()) return;
    this.unlisted.set(path, undefined);
    // A folder above the workspace is busy with other things.
    if (isPattern || !roots.some((root) => contains(path, root)))
      for (const entry of entriesOf(path))
        if (!entry.isSymbolicLink()) this.unlisted.set(join(path, entry.name), undefined);
  }
}

/** Those that are gone, or hold something else by now. Whoever did that, a copy of one may be the last. */
export function changedSources(sources: Sources): string[] {
  const hasChanged = (path: string, at: number): boolean => {
    const stats = statOf(path, lstatSync);
    // `at` is cut to whole milliseconds.
    if (!stats || stats.ctimeMs >= at + 1) return true;
    return stats.isDirectory() && entriesOf(path).some(({ name }) => hasChanged(join(path, name), at));
  };
  return Object.entries(sources).flatMap(([path, at]) => (hasChanged(path, at) ? path : []));
}

/** With the earliest time of each. Undefined if there are none. */
export function joinSources(all: (Sources | undefined)[]): Sources | undefined {
  const latestFirst = all.flatMap((sources) => Object.entries(sources ?? {})).sort(([, a], [, b]) => b - a);
  return latestFirst.length > 0 ? Object.fromEntries(latestFirst) : undefined;
}
