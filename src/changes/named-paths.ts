// The paths that the words of a command may stand for. Snapshots show what changed, and these what it was made from.
import { lstatSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, parse } from 'node:path';
import picomatch from 'picomatch';
import type { Sources } from '../protocol/changes';
import type { Entry } from '../protocol/entries';
import { isByProduct } from '../runners/roles';
import { entriesOf, stampOf, statOf } from '../system/file-tree';
import { contains, foldersUpTo, isSecretsFile, realPathOf, shortName } from '../system/paths';
import { pathOfWord } from '../system/shell';
import type { Snapshot } from '../system/snapshots/snapshot';

const WORD = /(?:"[^"]*"|'[^']*'|\$\([^()]*\)(?=\/)|[^\s'"=<>|;&()])+/g;
const QUOTED = /"([^"]*)"|'([^']*)'/g;
const COPIES =
  /(^|[\s;&|(])((cp|mv|rsync|dd|tar|7z|[bg]?zip2?|xz|zstd|copy-item|move-item|compress-archive)\s|cat +[^\s;&|>][^\n;&|>]*(?<!2)>)/i;
/** One that is not fed to a shell, with the rest of its first line. */
const HERE_DOCUMENT = /(?<!sh( -\w+)? ?)<<-? ?(['"]?)(\w+)\2(.*)\n[^]*?^\s*\3$/gm;
const REMOVAL = /(?<![\w./-])rm [^\n;&|]*/g;
/** Of the files in a named folder. */
const MAX_SOURCES = 100;
/** Past this many files, a source counts as changed. */
const MAX_LOOKED_AT = 100_000;
const TEMPORARY = [tmpdir(), '/tmp'].map(realPathOf);

export class NamedPaths {
  readonly all = new Set<string>();
  /** Those that it may read, as it does more than remove them. */
  private readonly read = new Set<string>();
  /** What they lead to, of which no copy is kept. */
  private readonly uncopied: string[] = [];
  /** What they lead to that no snapshot lists, as in a cache or outside. With a stamp, a rewrite is a loss too. */
  private readonly unlisted = new Map<string, string | undefined>();
  /** The files that it may read and that have no copy, caches and logs too. */
  private readonly uncopiedFiles: string[] = [];
  /** Whether the command copies or packs files. Only then may it have saved a build, a log or a cache that stays. */
  private readonly isCopying: boolean;

  /** Call it before the command runs. */
  constructor(
    { command, cwd }: { command: string; cwd: string },
    private readonly before: Snapshot | undefined,
    /** The whole log of its conversation. */
    private readonly entries: readonly Entry[],
  ) {
    // The text of a here-document can name a path too, but the shell neither runs nor expands it.
    const shellText = command.replace(HERE_DOCUMENT, '$4');
    this.isCopying = COPIES.test(shellText);
    const expanded = new Set(shellText.match(WORD));
    const notJustRemoved = new Set(command.replace(REMOVAL, '').match(WORD));
    const words = command.match(WORD) ?? [];
    const start = realPathOf(cwd);
    let folder = start;
    for (const [index, word] of words.entries()) {
      const bare = word.replace(QUOTED, '$1$2');
      const isPattern = expanded.has(word) && /[*?]/.test(word.replace(QUOTED, ''));
      const paths = [start, folder].map((from) => pathOfWord(bare, from));
      if (words[index - 1] === 'cd') folder = pathOfWord(bare, folder);
      else
        for (const path of isPattern ? paths.flatMap(matchesOf) : paths) {
          this.all.add(path);
          if (notJustRemoved.has(word)) this.read.add(path);
        }
    }
    if (before) for (const path of this.all) this.sortOut(path, before);
  }

  /** Of what no snapshot lists, all that has been removed or rewritten since. */
  destroyed(): string[] {
    return [...this.unlisted].flatMap(([path, stamp]) => {
      const stats = statOf(path);
      return !stats || (stamp && stamp !== stampOf(stats)) ? path : [];
    });
  }

  /** What the command may have copied, also by way of what earlier commands made of it. */
  sources(): Sources | undefined {
    const isNamed = ({ path }: { path: string }): boolean =>
      this.all.has(path) ||
      (this.isCopying && [...foldersUpTo(path, parse(path).root)].some((it) => this.all.has(it)));
    const inherited = this.entries.map((entry) =>
      entry.type === 'checkpoint' && entry.sources && entry.steps.some(isNamed) ? entry.sources : undefined,
    );
    const gone = this.uncopiedFiles.filter((path) => !statOf(path));
    return joinSources([
      ...inherited,
      Object.fromEntries([...this.uncopied, ...gone].map((path) => [path, this.before?.at ?? 0])),
    ]);
  }

  private sortOut(named: string, { files, folders, roots }: Snapshot): void {
    const stats = statOf(named);
    if (!stats?.isFile() && !stats?.isDirectory()) return;
    const path = realPathOf(named);
    const isIn = (places: string[]): boolean => places.some((place) => contains(place, path));
    const isData = (file: string, name: string): boolean => !isByProduct(name) && !isSecretsFile(file);
    const listed = files.get(path) ?? folders.get(path);
    const isReadFile = stats.isFile() && this.read.has(named) && !isSecretsFile(path);
    if (isReadFile && (listed?.isIgnored ?? isIn(roots))) this.uncopiedFiles.push(path);
    if (listed?.isIgnored) {
      const name = shortName(path, roots).replaceAll('\\', '/') + (stats.isFile() ? '' : '/');
      if (isData(path, name) || (this.isCopying && !isSecretsFile(path))) this.uncopied.push(path);
    } else if (listed) {
      for (const [file, { name, isIgnored }] of this.isCopying && stats.isDirectory() ? files : [])
        if (isIgnored && this.uncopied.length < MAX_SOURCES && contains(path, file) && isData(file, name))
          this.uncopied.push(file);
    } else if (isIn(roots)) {
      if (isReadFile) this.unlisted.set(path, undefined);
      if (this.isCopying) this.uncopied.push(path);
    } else {
      // The agent's own notes are no loss, and a folder above the workspace is busy with other things.
      const isNote = isIn(TEMPORARY) && stats.birthtimeMs > Date.parse(this.entries[0]?.at ?? '');
      if (isNote || TEMPORARY.includes(path) || roots.some((root) => contains(path, root))) return;
      this.unlisted.set(path, stats.isFile() ? stampOf(stats) : undefined);
      for (const entry of entriesOf(path))
        if (!entry.isSymbolicLink()) this.unlisted.set(join(path, entry.name), undefined);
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
