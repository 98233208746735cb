// Lists a project's own files, apart from what it has installed and what its tools have cached.
import { existsSync, lstatSync, readdirSync, type Dirent, type Stats } from 'node:fs';
import { basename, join, relative, sep } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { pacer } from './async';
import { readText } from './files';
import { foldersUpTo } from './paths';

const MAX_FILES = 500_000;
const FILES_A_PACE = 100;
const DEPENDENCY_NAMES = /^(node_modules|bower_components|site-packages|\.tox|\.nox)$/;
const CACHE_NAMES =
  /^(\.(git|hg|svn|jj|idea|cache|turbo|nx|next|nuxt|vite(st|-temp)?|nyc_output|hypothesis|gradle|DS_Store|eslintcache|coverage(\..+)?|[\w-]+[_-]cache)|__pycache__|.+\.tsbuildinfo)$/;

export interface TreeFile {
  path: string;
  /** From the root, with forward slashes. */
  name: string;
  /** Of a link itself, not of its target. A whole `Stats` for each file would triple the memory. */
  stats: Pick<Stats, 'size' | 'mode' | 'mtimeMs' | 'ctimeMs' | 'birthtimeMs' | 'ino'>;
  isLink: boolean;
  isIgnored: boolean;
}

export interface TreeFolder {
  path: string;
  mode: number;
  ino: number;
  bornAt: number;
  isIgnored: boolean;
}

export interface Tree {
  files: TreeFile[];
  folders: TreeFolder[];
  /** The folders that hold a `.git`. */
  repos: string[];
  dependencyFolders: string[];
}

interface Rules {
  prefix: string;
  patterns: Ignore;
}

/** Ignored files are listed too, and marked. Links are not followed. `isPlain` spares a file the ignore patterns. */
export async function listTree(
  root: string,
  leftOut: string[],
  signal: AbortSignal,
  isPlain?: (path: string) => boolean,
): Promise<Tree> {
  const tree: Tree = { files: [], folders: [], repos: [], dependencyFolders: [] };
  const pace = pacer(signal);
  const visit = async (
    folder: string,
    prefix: string,
    inherited: Rules[],
    isInIgnored: boolean,
  ): Promise<void> => {
    const { mode, ino = 0, birthtimeMs: bornAt = 0 } = lstatSync(folder, { throwIfNoEntry: false }) ?? {};
    if (mode !== undefined) tree.folders.push({ path: folder, mode, ino, bornAt, isIgnored: isInIgnored });
    const entries = entriesOf(folder);
    if (entries.some(({ name }) => name === '.git')) tree.repos.push(folder);
    const own = !isInIgnored && entries.some((entry) => entry.name === '.gitignore' && entry.isFile());
    const rules = own ? [...inherited, await rulesIn(folder, prefix)] : inherited;
    const start = join(folder, sep);
    for (const [index, entry] of entries.entries()) {
      if (index % FILES_A_PACE === 0) await pace();
      const [path, name] = [start + entry.name, prefix + entry.name];
      if (leftOut.includes(path)) continue;
      const isIgnored =
        isInIgnored ||
        (entry.isDirectory() ? ignores(rules, `${name}/`) : !isPlain?.(path) && ignores(rules, name));
      if (!entry.isFile() && holdsDependencies(path, entry.name, isIgnored))
        tree.dependencyFolders.push(path);
      else if (CACHE_NAMES.test(entry.name) || isBuildCache(entry.name, entries)) continue;
      else if (entry.isDirectory()) await visit(path, `${name}/`, rules, isIgnored);
      else {
        const stats = lstatSync(path, { throwIfNoEntry: false });
        if (!stats?.isFile() && !stats?.isSymbolicLink()) continue;
        const { size, mode, mtimeMs, ctimeMs, birthtimeMs, ino } = stats;
        tree.files.push({
          path,
          name,
          stats: { size, mode, mtimeMs, ctimeMs, birthtimeMs, ino },
          isLink: stats.isSymbolicLink(),
          isIgnored,
        });
        if (tree.files.length > MAX_FILES) throw new Error(`${root} holds more than ${MAX_FILES} files.`);
      }
    }
  };
  await visit(root, '', [], false);
  return tree;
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

export function isCache(name: string): boolean {
  return CACHE_NAMES.test(name);
}

/** Whether git would ignore any new file in `folder`: by `built/`, by `built/*`, or by a `*` inside it. */
export async function ignoresAllIn(folder: string, root: string): Promise<boolean> {
  const prefixOf = (path: string): string =>
    relative(root, join(path, '-')).replaceAll(sep, '/').slice(0, -1);
  const folders = [...foldersUpTo(folder, root)].reverse();
  const rules = await Promise.all(folders.map((above) => rulesIn(above, prefixOf(above)).catch(() => [])));
  return ['-', '-.-'].every((name) => ignores(rules.flat(), prefixOf(folder) + name));
}

/** Whether `folder` is where a project's packages are installed. */
export async function isInstalled(folder: string, root: string): Promise<boolean> {
  const name = basename(folder);
  return holdsDependencies(folder, name, name === 'vendor' && (await ignoresAllIn(folder, root)));
}

async function rulesIn(folder: string, prefix: string): Promise<Rules> {
  return {
    prefix,
    // As git does by default on each system.
    patterns: ignore({ allowRelativePaths: true, ignorecase: process.platform !== 'linux' }).add(
      await readText(join(folder, '.gitignore')),
    ),
  };
}

/** The innermost rule that speaks of the name decides. */
function ignores(rules: Rules[], name: string): boolean {
  const answers = rules.map(({ prefix, patterns }) => patterns.test(name.slice(prefix.length)));
  return answers.findLast(({ ignored, unignored }) => ignored || unignored)?.ignored ?? false;
}

function holdsDependencies(path: string, name: string, isIgnored: boolean): boolean {
  if (DEPENDENCY_NAMES.test(name) || (name === 'vendor' && isIgnored)) return true;
  return ['pyvenv.cfg', 'conda-meta'].some((mark) => existsSync(join(path, mark)));
}

function isBuildCache(name: string, siblings: Dirent[]): boolean {
  return name === 'target' && siblings.some((sibling) => /^(Cargo\.toml|pom\.xml)$/.test(sibling.name));
}
