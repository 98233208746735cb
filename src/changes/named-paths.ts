// The paths that the words of a command may stand for. Snapshots show what changed, and these what it was made from.
import { lstatSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import picomatch from 'picomatch';
import type { Sources } from '../protocol/changes';
import type { Entry } from '../protocol/entries';
import { isByProduct } from '../runners/roles';
import { entriesOf, statOf } from '../system/file-tree';
import { contains, isSecretsFile, realPathOf, shortName } from '../system/paths';
import { pathOfWord } from '../system/shell';
import { stampOf, type Snapshot } from '../system/snapshots';

const WORD = /(?:"[^"]*"|'[^']*'|\$\([^()]*\)(?=\/)|[^\s'"=<>|;&()])+/g;
const QUOTED = /"([^"]*)"|'([^']*)'/g;
const COPIES =
  /(^|[\s;&|(])((cp|mv|rsync|dd|tar|7z|[bg]?zip2?|xz|zstd|copy-item|move-item|compress-archive)\s|cat\s[^;&|>]*[^2]>)/i;
/** Of the files in a named folder. */
const MAX_SOURCES = 100;
/** Past this many files, a source counts as changed. */
const MAX_LOOKED_AT = 100_000;
const TEMPORARY = [tmpdir(), '/tmp'].map(realPathOf);

export class NamedPaths {
  readonly all = new Set<string>();
  /** What they lead to, of which no copy is kept. */
  private readonly uncopied: string[] = [];
  /** Those of them that lie outside the workspace, where no snapshot looks. A folder has no stamp. */
  private readonly outside = new Map<string, string | undefined>();
  /** Any command may save a database somewhere. Builds, logs and caches are saved only by one that says so. */
  private readonly isCopying: boolean;

  /** Call it before the command runs. */
  constructor(
    { command, cwd }: { command: string; cwd: string },
    private readonly before: Snapshot | undefined,
    /** The whole log of its conversation. */
    private readonly entries: readonly Entry[],
  ) {
    this.isCopying = COPIES.test(command);
    const words = command.match(WORD) ?? [];
    const start = realPathOf(cwd);
    let folder = start;
    for (const [index, word] of words.entries()) {
      const [bare, isPattern] = [word.replace(QUOTED, '$1$2'), /[*?]/.test(word.replace(QUOTED, ''))];
      const paths = [start, folder].map((from) => pathOfWord(bare, from));
      if (words[index - 1] === 'cd') folder = pathOfWord(bare, folder);
      else for (const path of isPattern ? paths.flatMap(matchesOf) : paths) this.all.add(path);
    }
    if (before) for (const path of this.all) this.sortOut(path, before);
  }

  /** Of what lies outside, all that has been removed or rewritten since. */
  destroyed(): string[] {
    return [...this.outside].flatMap(([path, stamp]) => {
      const stats = statOf(path);
      return !stats || (stamp && stamp !== stampOf(stats)) ? path : [];
    });
  }

  /** What the command may have copied, also by way of what earlier commands made of it. */
  sources(): Sources | undefined {
    const isNamed = ({ path }: { path: string }): boolean =>
      this.all.has(path) || (this.isCopying && [...this.all].some((it) => contains(it, path)));
    const inherited = this.entries.map((entry) =>
      entry.type === 'checkpoint' && entry.sources && entry.steps.some(isNamed) ? entry.sources : undefined,
    );
    return joinSources([
      ...inherited,
      Object.fromEntries(this.uncopied.map((path) => [path, this.before?.at ?? 0])),
    ]);
  }

  private sortOut(named: string, { files, folders, roots }: Snapshot): void {
    const stats = statOf(named);
    if (!stats?.isFile() && !stats?.isDirectory()) return;
    const path = realPathOf(named);
    const isIn = (places: string[]): boolean => places.some((place) => contains(place, path));
    const isData = (file: string, name: string): boolean => !isByProduct(name) && !isSecretsFile(file);
    const listed = files.get(path) ?? folders.get(path);
    if (listed?.isIgnored) {
      const name = shortName(path, roots).replaceAll('\\', '/') + (stats.isFile() ? '' : '/');
      if (isData(path, name) || (this.isCopying && !isSecretsFile(path))) this.uncopied.push(path);
    } else if (listed) {
      for (const [file, { name, isIgnored }] of this.isCopying && stats.isDirectory() ? files : [])
        if (isIgnored && this.uncopied.length < MAX_SOURCES && contains(path, file) && isData(file, name))
          this.uncopied.push(file);
    } else if (isIn(roots)) {
      if (this.isCopying) this.uncopied.push(path);
    } else {
      // The agent's own notes are no loss, and a folder above the workspace is busy with other things.
      const isNote = isIn(TEMPORARY) && stats.birthtimeMs > Date.parse(this.entries[0]?.at ?? '');
      if (isNote || TEMPORARY.includes(path) || roots.some((root) => contains(path, root))) return;
      this.outside.set(path, stats.isFile() ? stampOf(stats) : undefined);
      if (this.isCopying) this.uncopied.push(path);
    }
  }
}

/** Those that are gone, or hold something else by now. Whoever did that, a copy of one may be the last. */
export function changedSources(sources: Sources): string[] {
  let looked = 0;
  const hasChanged = (path: string, at: number): boolean => {
    const stats = statOf(path, lstatSync);
    // `at` is cut to whole milliseconds.
    if (!stats || stats.ctimeMs >= at + 1 || ++looked > MAX_LOOKED_AT) return true;
    return stats.isDirectory() && entriesOf(path).some(({ name }) => hasChanged(join(path, name), at));
  };
  return Object.entries(sources).flatMap(([path, at]) => (hasChanged(path, at) ? path : []));
}

/** With the earliest time of each. Undefined if there are none. */
export function joinSources(all: (Sources | undefined)[]): Sources | undefined {
  const latestFirst = all.flatMap((sources) => Object.entries(sources ?? {})).sort(([, a], [, b]) => b - a);
  return latestFirst.length > 0 ? Object.fromEntries(latestFirst) : undefined;
}

/** What the shell makes of `*` and `?`. */
function matchesOf(pattern: string): string[] {
  if (!/[*?]/.test(pattern) || pattern === dirname(pattern)) return [pattern];
  const fits = picomatch(basename(pattern));
  return matchesOf(dirname(pattern)).flatMap((folder) =>
    entriesOf(folder).flatMap(({ name }) => (fits(name) ? join(folder, name) : [])),
  );
}

/** Ignored data that is gone after a command may be in any file that it wrote, though only a script names it. */
export function goneSince({ files, at }: Snapshot, paths: string[]): Sources {
  const isGone = (path: string): boolean => {
    const file = files.get(path);
    return file !== undefined && !isByProduct(file.name) && !statOf(path, lstatSync);
  };
  return Object.fromEntries(
    paths
      .filter(isGone)
      .slice(0, MAX_SOURCES)
      .map((path) => [path, at]),
  );
}
