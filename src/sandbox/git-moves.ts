// Git goes on past a file that it cannot write, and leaves a stash or a checkout half done. Those are refused beforehand.
import { join, resolve } from 'node:path';
import { splitGitCommand } from '../system/commands/read-only-git';
import { repoOf } from '../system/git';
import { realPathOf } from '../system/paths';

const TO_A_COMMIT = /^(checkout|switch|merge|rebase)$/;
const TAKES_UNTRACKED = /^(-[a-z]*[ua][a-z]*|--include-untracked|--all)$/;

/** Gives what git prints, or nothing where it fails. */
type AskGit = (repo: string, args: string[]) => Promise<string>;

/** The files that this command of git's would write, as far as its words tell. Empty for any other command. */
export async function filesMovedBy(words: string[], cwd: string, ask: AskGit): Promise<string[]> {
  const git = splitGitCommand(words);
  const [action = '', ...all] = git.rest;
  const repo = words[0] === 'git' && repoOf(realPathOf(resolve(cwd, ...git.folders)));
  const [args, paths] = all.includes('--')
    ? [all.slice(0, all.indexOf('--')), all.slice(all.indexOf('--') + 1)]
    : [all, []];
  // Less the values of options: a message, or the name of a new branch.
  const [first, ...rest] = args.filter(
    (word, index) => !/^-./.test(word) && !/^-[bBcCm]$/.test(args[index - 1] ?? ''),
  );
  const isStash = action === 'stash' && /^(push|save)$/.test(first ?? 'push');
  const isReset = action === 'reset' && args.includes('--hard');
  // With a path, it writes no more than that, and the result says so if it fails.
  const hasPath = [...paths, ...(first === 'save' || action === 'rebase' ? [] : rest)].some(
    (path) => path !== '.',
  );
  if (!repo || hasPath || !(isStash || isReset || TO_A_COMMIT.test(action))) return [];

  const diff = (range: string): Promise<string> =>
    ask(repo, ['diff', '--name-only', '--no-renames', '-z', range, '--']);
  const names = isStash || isReset ? [await diff('HEAD')] : [];
  if (isStash && args.some((word) => TAKES_UNTRACKED.test(word)))
    names.push(await ask(repo, ['ls-files', '-z', '--others', '--exclude-standard']));
  if (first && !isStash) {
    const target = first.replace(/^-$/, '@{-1}');
    const isLocal = await ask(repo, ['rev-parse', '--verify', '--quiet', target]);
    // A merge brings only what the other side has changed.
    names.push(await diff(`HEAD${action === 'merge' ? '...' : '..'}${isLocal ? '' : 'origin/'}${target}`));
  }
  return names.flatMap((list) => list.split('\0').filter(Boolean)).map((name) => join(repo, name));
}
