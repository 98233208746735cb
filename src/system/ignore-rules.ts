// Git's ignore rules, from each of their sources: .gitignore files, .git/info/exclude and the user's own list.
import { homedir } from 'node:os';
import { dirname, join, resolve, sep } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { readTextOrEmpty } from './files';
import { askGit, repoOf } from './git';
import { foldersUpTo } from './paths';

/** How long git's word on where a repo's lists are is trusted. The lists themselves are read each time. */
const ASK_AGAIN_MS = 60_000;

export interface IgnoreRules {
  /** The folder that the patterns start from, with a separator at its end. */
  start: string;
  text: string;
  patterns: Ignore;
}

const listsByRepo = new Map<string, { at: number; paths: string[] }>();

/** A list that cannot be read ignores nothing, as in git. */
export async function rulesIn(folder: string, list = join(folder, '.gitignore')): Promise<IgnoreRules> {
  // As git does by default on each system.
  const patterns = ignore({ allowRelativePaths: true, ignorecase: process.platform !== 'linux' });
  const text = await readTextOrEmpty(list);
  return { start: join(folder, sep), text, patterns: patterns.add(text) };
}

export function areSameRules(a: IgnoreRules[], b: IgnoreRules[]): boolean {
  return (
    a.length === b.length && a.every(({ start, text }, at) => start === b[at]?.start && text === b[at].text)
  );
}

/** The rules that hold in `folder` before its own .gitignore is read, the weakest first. */
export async function rulesAround(folder: string): Promise<IgnoreRules[]> {
  const repo = repoOf(folder);
  if (repo === undefined) return [];
  const rules = await Promise.all((await listsOf(repo)).map((list) => rulesIn(repo, list)));
  for (const inner of [...foldersUpTo(folder, repo)].reverse().slice(1)) {
    rules.push(await rulesIn(dirname(inner)));
    // A project that a repo of dotfiles ignores as a whole is no part of it.
    if (ignores(rules, inner + sep)) return [];
  }
  return rules;
}

/** The last rule that speaks of the path decides. A folder's path ends in a separator. */
export function ignores(rules: IgnoreRules[], path: string): boolean {
  const answers = rules.map(({ start, patterns }) =>
    patterns.test(path.slice(start.length).replaceAll(sep, '/')),
  );
  return answers.findLast(({ ignored, unignored }) => ignored || unignored)?.ignored ?? false;
}

/** Whether a .gitignore would fit any new file in `folder`: by `built/`, by `built/*`, or by a `*` inside it. */
export async function ignoresAllIn(folder: string, root: string): Promise<boolean> {
  const rules = await Promise.all([...foldersUpTo(folder, root)].reverse().map((above) => rulesIn(above)));
  return ['-', '-.-'].every((name) => ignores(rules, join(folder, name)));
}

async function listsOf(repo: string): Promise<string[]> {
  const known = listsByRepo.get(repo);
  if (known && Date.now() - known.at < ASK_AGAIN_MS) return known.paths;
  const usual = join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git', 'ignore');
  const answers = await Promise.all([
    askGit(repo, ['config', '--path', '--default', usual, 'core.excludesFile'], process.env),
    askGit(repo, ['rev-parse', '--git-path', 'info/exclude'], process.env),
  ]);
  const paths = answers.flatMap(({ code, text }) => (code === 0 ? resolve(repo, text.trim()) : []));
  listsByRepo.set(repo, { at: Date.now(), paths });
  return paths;
}
