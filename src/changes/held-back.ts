// The sandbox can make a file read-only, but cannot keep a name from being taken without putting a file there. So what
// a confined command has created, and what would run by itself, is moved out of the workspace as soon as it is seen.
import { lstatSync } from 'node:fs';
import { cp, rm, writeFile } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { listSome } from '../protocol/wording';
import { entriesOf, statOf } from '../system/file-tree';
import { readTextOrEmpty } from '../system/files';
import { gitFoldersOf } from '../system/git';
import { contains, foldersUpTo, innermostOf, realPathOf, shortName } from '../system/paths';
import { CLOCK_LAG_MS, type Snapshot } from '../system/snapshots/snapshot';

/** What `git init` and `git clone` write, and everyday settings. None of them names a program. */
const PLAIN_SECTION =
  /^\s*\[(core|user|extensions|init|pull|push|commit|(remote|branch|submodule)( "[^"\\]*")?)\]\s*$/i;
const PLAIN_SETTING =
  /^\s*((repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|sparsecheckout(cone)?|objectformat|refstorage|url|fetch|tagopt|promisor|partialclonefilter|remote|merge|rebase|ff|active|default(branch)?|gpgsign|name|email) = [^\\]*)?$/i;

/** What is known of a command that runs in the sandbox. */
export interface Confined {
  /** The repos below a root that such commands have made. They stay writable, so that they can be deleted again. */
  ownRepos: Set<string>;
  /** The paths that have been moved out. A commit that has one does not vouch for it. */
  heldBack: Set<string>;
  /** Is given what to tell the user and the model. */
  onHeldBack: (remark: string) => void;
}

/** `created` are those of the command's new files that run by themselves. True if any was moved to `folder`. */
export async function holdBack(
  created: string[],
  before: Snapshot,
  after: Snapshot,
  folder: string,
  { ownRepos, heldBack, onHeldBack }: Confined,
): Promise<boolean> {
  const paths: string[] = [];
  for (const repo of ownRepos)
    if (!after.repos.includes(repo) || after.roots.includes(repo)) ownRepos.delete(repo);
  for (const repo of after.repos) {
    const isNew = !before.repos.includes(repo) && hasArrived(join(repo, '.git'), before);
    if (isNew && !after.roots.includes(repo) && !before.folders.has(repo)) ownRepos.add(repo);
    paths.push(...(await plantedIn(join(repo, '.git'), isNew || ownRepos.has(repo), before.repos)));
  }
  // In a clone they belong to its checkout, and nothing runs them until the user opens it.
  paths.push(...created.filter((path) => ![...ownRepos].some((repo) => contains(repo, path))));
  const moved = paths.filter(
    (path) => hasArrived(path, before) && realPathOf(dirname(path)) === dirname(path),
  );
  if (moved.length === 0) return false;

  const place = join(folder, 'held-back', String(Date.now()));
  const names = moved.map((path) => shortName(path, after.roots));
  for (const [index, path] of moved.entries()) {
    await cp(path, join(place, names[index] ?? ''), { recursive: true, verbatimSymlinks: true });
    heldBack.add(path);
    const kept = isGitConfig(path) ? plainPartOf(await readTextOrEmpty(path)) : undefined;
    await rm(path, { recursive: true, force: true });
    if (kept) await writeFile(path, kept, { flag: 'wx' });
  }
  onHeldBack(
    `The sandbox does not let a command create a file that runs by itself. It moved ${listSome(names, 5)} to ${place}. write_file can create one, and asks the user.`,
  );
  return true;
}

/** A file can also be new to a snapshot because a root was added, or a folder is no longer ignored. */
function hasArrived(path: string, before: Snapshot): boolean {
  const root = innermostOf(before.roots, path);
  const isTouched = (each: string): boolean =>
    (statOf(each, lstatSync)?.ctimeMs ?? 0) >= before.at - CLOCK_LAG_MS;
  // A folder that is moved in leaves the times of its files as they were. Git itself touches a `.git` all the time.
  const arrivedWith = (each: string): boolean =>
    !before.folders.has(each) && !before.repos.some((repo) => each === join(repo, '.git'));
  return (
    root !== undefined &&
    (isTouched(path) || [...foldersUpTo(dirname(path), root)].filter(arrivedWith).some(isTouched))
  );
}

/** What would have git run a program of the command's choosing. Of a repo that is not `isOpen`, the rest is read-only. */
async function plantedIn(git: string, isOpen: boolean, knownRepos: string[]): Promise<string[]> {
  const isFolder = (path: string): boolean => statOf(path, lstatSync)?.isDirectory() ?? false;
  if (!isFolder(git)) return isOpen && !(await isWorktreeOf(git, knownRepos)) ? [git] : [];
  // It would have git take its hooks and settings from another folder. Only a worktree has a use for it.
  const paths = [join(git, 'commondir')];
  if (!isOpen) return paths.filter((path) => statOf(path, lstatSync));
  const [config, hooks] = [join(git, 'config'), join(git, 'hooks')];
  const text = await readTextOrEmpty(config);
  if (!isGitConfig(config) || plainPartOf(text) !== text) paths.push(config);
  const live = entriesOf(hooks).flatMap(({ name }) => (name.endsWith('.sample') ? [] : join(hooks, name)));
  return [...paths, ...(isFolder(hooks) ? live : [hooks])].filter((path) => statOf(path, lstatSync));
}

function isGitConfig(path: string): boolean {
  return path.endsWith(join(sep, '.git', 'config')) && !!statOf(path, lstatSync)?.isFile();
}

function plainPartOf(config: string): string {
  let isInPlain = true;
  const isPlain = (line: string): boolean =>
    line.includes('[')
      ? (isInPlain = PLAIN_SECTION.test(line))
      : !line || (isInPlain && PLAIN_SETTING.test(line));
  return config.split('\n').filter(isPlain).join('\n');
}

/** A worktree's `.git` is a file, and leads to the hooks and settings of its repo. */
async function isWorktreeOf(git: string, repos: string[]): Promise<boolean> {
  // A link that goes round in a circle leads to no repo.
  const { common } = await gitFoldersOf(dirname(git)).catch(() => ({ common: git }));
  return repos.some((repo) => repo !== dirname(git) && join(repo, '.git') === realPathOf(common));
}
