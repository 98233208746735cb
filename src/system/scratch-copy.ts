// A copy of a project to run tests in, so that no experiment touches the user's files.
import fs from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, relative } from 'node:path';
import { pacer } from './async';
import { entriesOf, isCache, listTree } from './file-tree';
import { repoOf } from './git';
import { contains } from './paths';

/** Larger files, such as data sets, are linked. */
const MAX_COPIED_BYTES = 32 * 2 ** 20;

/** What a path holds in the copy. Undefined leaves it out. */
export type Replacements = Map<string, { bytes: Uint8Array; mode: number } | undefined>;

/** Copies `root` to somewhere in `scratch`, and gives that place. */
export async function copyProject(
  root: string,
  scratch: string,
  replacements: Replacements,
  leftOut: string[],
  signal: AbortSignal,
): Promise<string> {
  // A package that is opened alone still needs the rest of its repo. A repo of dotfiles is not that.
  const above = repoOf(root);
  const repo = above === undefined || contains(above, homedir()) ? root : above;
  const inCopy = (path: string): string => join(scratch, basename(repo), relative(repo, path));
  const tree = await listTree(repo, leftOut, signal);
  const pace = pacer(signal);

  for (const { path } of tree.folders) fs.mkdirSync(inCopy(path), { recursive: true });
  // These go first, so that none is written through a link.
  for (const [path, file] of replacements) {
    if (!file || !contains(repo, path)) continue;
    fs.mkdirSync(dirname(inCopy(path)), { recursive: true });
    if ((file.mode & fs.constants.S_IFMT) === fs.constants.S_IFLNK)
      fs.symlinkSync(Buffer.from(file.bytes), inCopy(path));
    else fs.writeFileSync(inCopy(path), file.bytes, { mode: file.mode });
  }
  for (const { path, stats, isLink } of tree.files) {
    await pace();
    if (replacements.has(path) || fs.existsSync(inCopy(path))) continue;
    if (isLink) copyLink(path, inCopy(path), repo);
    else if (stats.size > MAX_COPIED_BYTES) link(path, inCopy(path));
    else {
      fs.copyFileSync(path, inCopy(path), fs.constants.COPYFILE_FICLONE);
      // Build tools compare times, and must find the replaced files newest.
      fs.utimesSync(inCopy(path), new Date(), stats.mtimeMs / 1000);
    }
  }
  for (const folder of tree.dependencyFolders) {
    if (basename(folder) === 'node_modules' && !fs.lstatSync(folder).isSymbolicLink())
      linkPackages(folder, inCopy(folder), repo);
    else link(folder, inCopy(folder));
  }
  copyGit(join(repo, '.git'), inCopy(join(repo, '.git')));
  return inCopy(root);
}

/** Enough for tests that ask git for a version or a file list. The objects are borrowed, for reading only. */
function copyGit(git: string, copy: string): void {
  if (!fs.existsSync(join(git, 'objects'))) return;
  fs.mkdirSync(join(copy, 'objects', 'info'), { recursive: true });
  fs.writeFileSync(join(copy, 'objects', 'info', 'alternates'), join(git, 'objects'));
  for (const name of ['HEAD', 'index', 'refs', 'packed-refs', 'shallow'])
    if (fs.existsSync(join(git, name))) fs.cpSync(join(git, name), join(copy, name), { recursive: true });
}

/** One link for each package, so that those of the workspace itself lead into the copy. */
function linkPackages(folder: string, copy: string, repo: string): void {
  fs.mkdirSync(copy);
  for (const entry of entriesOf(folder)) {
    const [from, to] = [join(folder, entry.name), join(copy, entry.name)];
    if (isCache(entry.name)) continue;
    if (entry.isSymbolicLink()) copyLink(from, to, repo);
    else if (entry.name.startsWith('@')) linkPackages(from, to, repo);
    // Package managers and code generators write to these, as in `.bin` and `.prisma`.
    else if (/^\.(?!(pnpm|store|bun)$)/.test(entry.name))
      fs.cpSync(from, to, { recursive: true, verbatimSymlinks: true });
    else link(from, to);
  }
}

function copyLink(from: string, to: string, repo: string): void {
  if (!fs.existsSync(from)) return;
  const target = fs.realpathSync(from);
  const place = contains(repo, target) ? join(dirname(to), relative(dirname(from), target)) : target;
  if (fs.statSync(target).isDirectory() || process.platform !== 'win32')
    fs.symlinkSync(place, to, 'junction');
  else fs.copyFileSync(target, to);
}

/** Windows lets anyone link a folder, but not a file. */
function link(from: string, to: string): void {
  if (process.platform === 'win32' && fs.statSync(from, { throwIfNoEntry: false })?.isFile())
    fs.copyFileSync(from, to);
  else fs.symlinkSync(from, to, 'junction');
}
