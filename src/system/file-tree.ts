// Lists a project's own files, apart from what it has installed and what its tools have cached.
import { constants, existsSync, lstatSync, readdirSync, statSync, type Dirent, type Stats } from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import { pacer, UNSTOPPABLE } from './async';
import { areSameRules, ignores, ignoresAllIn, rulesAround, rulesIn, type IgnoreRules } from './ignore-rules';
import { DRAFT_NAME } from './whole-writes';

const MAX_FILES = 500_000;
const FILES_A_PACE = 200;
/** File times are this coarse on some disks, so a file changed so lately can change again unmarked. */
export const SETTLING_MS = 2_000;
const UNLESS_MISSING = { throwIfNoEntry: false } as const;
const DEPENDENCY_NAMES = /^(node_modules|bower_components|site-packages|\.tox|\.nox)$/;
const CACHE_NAMES =
  /^(\.(git|hg|svn|jj|idea|cache|turbo|nx|next|nuxt|vite(st|-temp)?|nyc_output|hypothesis|gradle|kotlin|tap|phpunit(\.result)?\.cache|DS_Store|eslintcache|coverage(\..+)?|[\w-]+[_-]cache)|__pycache__|.+\.tsbuildinfo)$/;
const BUILT_NAMES =
  /^(dist|build|out|target|bin|obj|coverage|vendor|go\.sum|.+\.(lockb?|map|min\.(js|css))|.+-lock\.(json|yaml))$/;

/** Of a link itself, not of its target. */
export type FileStats = Pick<Stats, 'size' | 'mode' | 'mtimeMs' | 'ctimeMs' | 'birthtimeMs' | 'ino'>;

/** Where each of a file's stats is in `TreeFolder.stats`. */
const [SIZE, MODE, MTIME, CTIME, BIRTHTIME, INO] = [0, 1, 2, 3, 4, 5];
export const STATS_A_FILE = 6;

export interface TreeFile {
  path: string;
  /** From the root, with forward slashes. */
  name: string;
  stats: FileStats;
  isLink: boolean;
  isIgnored: boolean;
}

/** A folder with the files and links that are directly in it. It stays the same object for as long as they do not change. */
export interface TreeFolder {
  path: string;
  /** What the names of its files start with: its own from the root, and a slash. */
  prefix: string;
  mode: number;
  ino: number;
  bornAt: number;
  isIgnored: boolean;
  /** Those that hold for its files. */
  rules: IgnoreRules[];
  names: string[];
  /** In the order of `names`. An object for each file would take several times the memory. */
  stats: Float64Array;
}

/** A folder's entries, sorted out. */
interface Entries {
  /** The folder's own stamp, where that is sure to change with its entries. */
  stamp: string | undefined;
  isRepo: boolean;
  hasIgnoreFile: boolean;
  files: string[];
  subfolders: { name: string; isIgnored: boolean; isSkipped: boolean }[];
  linkedDependencies: string[];
  skippedFiles: string[];
}

export interface Tree {
  /** By path. A folder comes before those in it. */
  folders: Map<string, { folder: TreeFolder; entries: Entries }>;
  /** The folders that hold a `.git`. */
  repos: string[];
  dependencyFolders: string[];
  /** The outermost dependencies, caches and builds that were not listed. */
  skipped: string[];
  /** The files that were listed although they lie among those, and the folders that lead to them. */
  alsoListed: ReadonlySet<string>;
}

/** What a folder takes from the one that holds it. */
interface Surroundings extends Pick<TreeFolder, 'isIgnored' | 'rules'> {
  /** It is among dependencies, caches or builds, and so counts as ignored. */
  isAmongSkipped?: boolean;
}

/**
 * Ignored files are listed too. Links are not followed. An `earlier` tree of that root, with the same `leftOut`, spares
 * reading the folders that have not changed. The stats of every file are read all the same.
 */
export async function listTree(
  root: string,
  leftOut: string[],
  signal: AbortSignal,
  earlier?: Tree,
  alsoListed = earlier?.alsoListed ?? new Set<string>(),
): Promise<Tree> {
  const tree: Tree = { folders: new Map(), repos: [], dependencyFolders: [], skipped: [], alsoListed };
  const [pace, startedAt, checkSize] = [pacer(signal), Date.now(), sizeCheck(root)];
  const visit = async (path: string, prefix: string, around: Surroundings): Promise<void> => {
    const { rules: inherited, isIgnored, isAmongSkipped } = around;
    const own = lstatSync(path, UNLESS_MISSING);
    if (!own) return;
    const known = earlier?.alsoListed === alsoListed ? earlier.folders.get(path) : undefined;
    const found = known?.entries.stamp === stampOf(own) ? known.entries : readEntries(path);
    const outer = !isIgnored && (found.isRepo || path === root) ? await rulesAround(path) : inherited;
    const rules = !isIgnored && found.hasIgnoreFile ? [...outer, await rulesIn(path)] : outer;
    const hasSameRules = known?.folder.isIgnored === isIgnored && areSameRules(known.folder.rules, rules);
    const entries =
      hasSameRules && found === known.entries
        ? known.entries
        : {
            stamp: isSureToChange(own, startedAt) ? stampOf(own) : undefined,
            ...sortOut(
              path,
              'all' in found ? found : readEntries(path),
              { ...around, rules },
              leftOut,
              alsoListed,
            ),
          };
    const { mode, ino, birthtimeMs: bornAt } = own;
    const files = await statAll(path, entries.files, pace);
    const now = { path, prefix, mode, ino, bornAt, isIgnored, rules, ...files };
    const folder = hasSameRules && isSameFolder(known.folder, now) ? known.folder : now;
    tree.folders.set(path, { folder, entries });
    checkSize(folder);
    if (entries.isRepo) tree.repos.push(path);
    tree.dependencyFolders.push(...entries.linkedDependencies);
    for (const name of entries.skippedFiles) tree.skipped.push(join(path, name));
    for (const { name, isIgnored, isSkipped } of entries.subfolders) {
      const [inner, innerPrefix] = [join(path, name), `${prefix}${name}/`];
      const isDependency = !isAmongSkipped && holdsDependencies(inner, name, isIgnored);
      if (isDependency) tree.dependencyFolders.push(inner);
      // Where packages are committed, as fixtures are, a new one is the project's own too.
      const isOrdinary = !isSkipped && (!isDependency || (!isIgnored && alsoListed.has(inner)));
      if (isOrdinary) await visit(inner, innerPrefix, { rules, isIgnored });
      else if (alsoListed.has(inner))
        await visit(inner, innerPrefix, { rules, isIgnored: true, isAmongSkipped: true });
      else tree.skipped.push(inner);
    }
  };
  await visit(root, '', { rules: [], isIgnored: false });
  return tree;
}

/** By the patterns alone. Git may track the file all the same. */
export function isIgnoredIn({ path, isIgnored, rules }: TreeFolder, name: string): boolean {
  return isIgnored || ignores(rules, join(path, name));
}

export function* filesIn({ folders }: Tree): Generator<TreeFile, undefined> {
  for (const { folder } of folders.values()) {
    const start = join(folder.path, sep);
    for (const [index, name] of folder.names.entries()) {
      const [stats, isIgnored] = [statsAt(folder.stats, index), isIgnoredIn(folder, name)];
      yield {
        path: start + name,
        name: folder.prefix + name,
        stats,
        isLink: isLinkMode(stats.mode),
        isIgnored,
      };
    }
  }
}

export function statsAt(all: Float64Array, index: number): FileStats {
  const at = index * STATS_A_FILE;
  return {
    size: all[at + SIZE] ?? 0,
    mode: all[at + MODE] ?? 0,
    mtimeMs: all[at + MTIME] ?? 0,
    ctimeMs: all[at + CTIME] ?? 0,
    birthtimeMs: all[at + BIRTHTIME] ?? 0,
    ino: all[at + INO] ?? 0,
  };
}

export function setStats(all: Float64Array, index: number, stats: FileStats): void {
  const at = index * STATS_A_FILE;
  all[at + SIZE] = stats.size;
  all[at + MODE] = stats.mode;
  all[at + MTIME] = stats.mtimeMs;
  all[at + CTIME] = stats.ctimeMs;
  all[at + BIRTHTIME] = stats.birthtimeMs;
  all[at + INO] = stats.ino;
}

/** It changes with every write, also of the same bytes. */
export function stampOf({ size, mtimeMs, ctimeMs, ino }: FileStats): string {
  return `${size} ${mtimeMs} ${ino} ${ctimeMs}`;
}

export function isLinkMode(mode: number): boolean {
  return (mode & constants.S_IFMT) === constants.S_IFLNK;
}

/** Not so on FAT and some network disks, which are known by their coarse times. Windows makes no such promise at all. */
function isSureToChange({ ctimeMs }: Stats, now: number): boolean {
  return process.platform !== 'win32' && ctimeMs % 1 !== 0 && now - ctimeMs > SETTLING_MS;
}

function readEntries(folder: string): Pick<Entries, 'isRepo' | 'hasIgnoreFile'> & { all: Dirent[] } {
  const all = entriesOf(folder);
  return {
    all,
    isRepo: all.some(({ name }) => name === '.git'),
    hasIgnoreFile: all.some((entry) => entry.name === '.gitignore' && entry.isFile()),
  };
}

function sortOut(
  folder: string,
  { all, ...marks }: ReturnType<typeof readEntries>,
  { isIgnored: isInIgnored, rules, isAmongSkipped }: Surroundings,
  leftOut: string[],
  alsoListed: ReadonlySet<string>,
): Omit<Entries, 'stamp'> {
  const entries: Omit<Entries, 'stamp'> = {
    ...marks,
    files: [],
    subfolders: [],
    linkedDependencies: [],
    skippedFiles: [],
  };
  const [start, isBuilt] = [join(folder, sep), buildsAmong(all)];
  const unwanted = leftOut.flatMap((path) => (dirname(path) === folder ? basename(path) : []));
  for (const entry of all) {
    const { name } = entry;
    if (name === '.git' || unwanted.includes(name)) continue;
    // Patterns are slow, and most files need none: git's index already says that they are tracked.
    const isIgnored = (): boolean =>
      isInIgnored || ignores(rules, start + name + (entry.isDirectory() ? sep : ''));
    const isSkipped =
      isAmongSkipped || CACHE_NAMES.test(name) || DRAFT_NAME.test(name) || isBuilt(name, isIgnored);
    if (entry.isDirectory()) {
      entries.subfolders.push({ name, isIgnored: isIgnored(), isSkipped });
      continue;
    }
    const isLinked = !isAmongSkipped && !entry.isFile() && holdsDependencies(start + name, name, isIgnored());
    if (isLinked) entries.linkedDependencies.push(start + name);
    const isListed = !(isSkipped || isLinked) || alsoListed.has(start + name);
    (isListed ? entries.files : entries.skippedFiles).push(name);
  }
  return entries;
}

/** Leaves out what is gone by now, and what is neither a file nor a link. */
async function statAll(
  folder: string,
  listed: string[],
  pace: () => Promise<void> | undefined,
): Promise<Pick<TreeFolder, 'names' | 'stats'>> {
  const [start, names] = [join(folder, sep), [] as string[]];
  const all = new Float64Array(listed.length * STATS_A_FILE);
  await pace();
  for (const name of listed) {
    const stats = lstatSync(start + name, UNLESS_MISSING);
    if (!stats?.isFile() && !stats?.isSymbolicLink()) continue;
    setStats(all, names.length, stats);
    if (names.push(name) % FILES_A_PACE === 0) await pace();
  }
  return names.length === listed.length
    ? { names: listed, stats: all }
    : { names, stats: all.slice(0, names.length * STATS_A_FILE) };
}

function isSameFolder(a: TreeFolder, b: TreeFolder): boolean {
  return (
    a.mode === b.mode &&
    a.ino === b.ino &&
    a.bornAt === b.bornAt &&
    Buffer.from(a.stats.buffer).equals(Buffer.from(b.stats.buffer)) &&
    (a.names === b.names || a.names.every((name, index) => name === b.names[index]))
  );
}

/** Gives a function that is told of each folder, and throws once they hold too many files. */
function sizeCheck(root: string): (folder: TreeFolder) => void {
  const unchecked: TreeFolder[] = [];
  let count = 0;
  return (folder) => {
    if (folder.isIgnored) return;
    unchecked.push(folder);
    count += folder.names.length;
    for (const each of count > MAX_FILES ? unchecked.splice(0) : [])
      count -= each.names.filter((name) => isIgnoredIn(each, name)).length;
    if (count > MAX_FILES)
      throw new Error(`${root} holds more than ${MAX_FILES} files that git does not ignore.`);
  };
}

/** When each file in the dependency folders last changed, caches aside. There are too many to read. */
export async function dependencyTimes(folders: string[], signal: AbortSignal): Promise<Map<string, number>> {
  const times = new Map<string, number>();
  const pace = pacer(signal);
  const waiting = [...folders];
  for (let folder = waiting.pop(); folder !== undefined; folder = waiting.pop()) {
    await pace();
    for (const entry of entriesOf(folder)) {
      const path = join(folder, entry.name);
      if (CACHE_NAMES.test(entry.name) || /node_modules[\\/]\.(?!(pnpm|bin|store|bun)$)[^\\/]+$/.test(path))
        continue;
      if (entry.isDirectory()) waiting.push(path);
      const stats = lstatSync(path, { throwIfNoEntry: false });
      // Only moving a folder changes its ctime alone. A new cache in it changes both.
      if (!stats || (stats.isDirectory() && stats.ctimeMs === stats.mtimeMs)) continue;
      // ctime cannot be set back. But it also moves when another project links the file from a shared store.
      times.set(path, stats.isFile() && stats.nlink > 1 ? stats.mtimeMs : stats.ctimeMs);
    }
  }
  return times;
}

/** A folder that is gone or closed to us is closed to the tests too. */
export function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

export function namesIn(folder: string): string[] {
  return entriesOf(folder).map(({ name }) => name);
}

export function pathsIn(folder: string): string[] {
  return namesIn(folder).map((name) => join(folder, name));
}

/** The outermost paths below `folder` that are wanted. Links are not followed. */
export async function* findBelow(
  folder: string,
  isWanted: (path: string) => boolean,
  skips?: (entry: Dirent, path: string) => boolean,
  signal = UNSTOPPABLE,
): AsyncGenerator<string, undefined> {
  const [waiting, pace] = [[folder], pacer(signal)];
  for (const current of waiting) {
    await pace();
    for (const entry of entriesOf(current)) {
      const path = join(current, entry.name);
      if (skips?.(entry, path)) continue;
      if (isWanted(path)) yield path;
      else if (entry.isDirectory()) waiting.push(path);
    }
  }
}

/** The same for a file, and for a word that is no path at all. */
export function statOf(path: string, stat = statSync): Stats | undefined {
  try {
    return stat(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

export function isCache(name: string): boolean {
  return CACHE_NAMES.test(name);
}

/** Whether nothing but a tool writes there. A `.cache` or `.http_cache` can hold fixtures, and a `.coverage.yml` settings. */
export function isSurelyCache(name: string): boolean {
  return isCache(name) && !/^\.(cache|coverage\..+|(?!pytest|mypy|ruff)[\w-]+[_-]cache)$/.test(name);
}

/** Whether tools make, or need, what is at `path`: git's files, caches, packages, lock files and builds. */
export function belongsToTools(path: string): boolean {
  const name = basename(path);
  return isCache(name) || BUILT_NAMES.test(name) || holdsDependencies(path, name);
}

/** Whether `folder` is where a project's packages are installed. */
export async function isInstalled(folder: string, root: string): Promise<boolean> {
  const name = basename(folder);
  return holdsDependencies(folder, name, name === 'vendor' && (await ignoresAllIn(folder, root)));
}

export function holdsDependencies(path: string, name: string, isIgnored = false): boolean {
  if (DEPENDENCY_NAMES.test(name) || (name === 'vendor' && isIgnored)) return true;
  return isEnvironment(path);
}

/** Whether `folder` is a virtual environment of Python's, or one of conda's. */
export function isEnvironment(folder: string): boolean {
  return ['pyvenv.cfg', 'conda-meta'].some((mark) => existsSync(join(folder, mark)));
}

/** Tells which of one folder's entries a build tool has made. They hold absolute paths, so no copy could use them. */
function buildsAmong(entries: Dirent[]): (name: string, isIgnored: () => boolean) => boolean {
  const has = (pattern: RegExp): boolean => entries.some(({ name }) => pattern.test(name));
  // From its cache, which has the user's options, CMake can make all the rest again.
  const isCMakes = has(/^CMakeFiles$/) && has(/^CMakeCache\.txt$/) && !has(/^CMakeLists\.txt$/);
  // A subproject of Gradle's needs no build file of its own.
  const isGradles = has(/^classes$/) && has(/^tmp$/) && has(/^(generated|test-results|kotlin)$/);
  return (name, isIgnored) =>
    name === 'CMakeFiles' ||
    (name === 'target' && has(/^(Cargo\.toml|pom\.xml)$/)) ||
    // These folders can hold sources too.
    (isCMakes && name !== 'CMakeCache.txt' && name !== '.gitignore' && isIgnored()) ||
    (isGradles && isIgnored()) ||
    (name === 'build' && has(/^(build|settings)\.gradle(\.kts)?$/) && isIgnored());
}
