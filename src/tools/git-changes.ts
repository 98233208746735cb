// What `@changes` attaches: the diff against the last commit, without the files that may not be read.
import { join } from 'node:path';
import { listSome } from '../protocol/wording';
import { askGit, repoOf, withIndexCopy } from '../system/git';
import type { Redactor } from '../system/redactor';
import { hasFilter } from './read-only-git';

const MAX_CHARS = 30_000;
/** Their names go on one command line. */
const MAX_FILES = 100;
const DIFF = [
  '--literal-pathspecs',
  '-c',
  'core.quotePath=false',
  'diff',
  '--relative',
  '--no-renames',
  '--no-color',
  '--no-ext-diff',
  '--no-textconv',
  '--submodule=short',
];

type MayRead = (path: string) => Promise<boolean>;

export async function describeChanges(
  roots: readonly string[],
  redactor: Redactor,
  mayRead: MayRead,
): Promise<string> {
  const inGit = roots.filter(repoOf);
  if (inGit.length === 0) throw new Error('The workspace is not in a git repository.');
  const parts = inGit.map(async (root) => {
    const text = await withIndexCopy(root, redactor.childEnvironment(), (env) =>
      changesIn(root, env, mayRead),
    );
    const share = Math.floor(MAX_CHARS / inGit.length);
    if (text.length <= share) return `In ${root}:\n${redactor.redact(text)}`;
    return `In ${root}:\n${redactor.redactCut(text.slice(0, share))}\n[Cut here. Run git diff HEAD on a file for the rest.]`;
  });
  return (await Promise.all(parts)).join('\n\n');
}

async function changesIn(root: string, env: NodeJS.ProcessEnv, mayRead: MayRead): Promise<string> {
  const git = async (...args: string[]): Promise<string> => {
    const { code, text } = await askGit(root, args, env, args.includes('-z') ? Infinity : MAX_CHARS);
    if (code !== 0 && text.length <= MAX_CHARS) throw new Error(`git could not give the changes in ${root}.`);
    return text;
  };
  const namesBy = async (...args: string[]): Promise<string[]> =>
    (await git(...args, '-z')).split('\0').slice(0, -1);
  if (await hasFilter({ cwd: root, env }))
    throw new Error(`git diff would run a filter program that is configured for ${root}.`);
  const hasCommit = (await askGit(root, ['rev-parse', '--verify', 'HEAD'], env)).code === 0;
  const changed = hasCommit ? await namesBy(...DIFF, '--name-only', 'HEAD') : [];
  const added = await namesBy(
    'ls-files',
    '--others',
    '--exclude-standard',
    ...(hasCommit ? [] : ['--cached']),
  );
  const shown: string[] = [];
  for (const name of changed.slice(0, MAX_FILES)) if (await mayRead(join(root, name))) shown.push(name);
  const others = changed.filter((name) => !shown.includes(name));
  const parts = [
    added.length > 0 && `New, and not in the diff: ${listSome(added, MAX_FILES)}`,
    others.length > 0 && `Changed, and left out of the diff: ${listSome(others, MAX_FILES)}`,
    shown.length > 0 && `Changed: ${shown.join(', ')}\n${await git(...DIFF, 'HEAD', '--', ...shown)}`,
  ];
  return parts.filter(Boolean).join('\n').trimEnd() || 'Nothing has changed since the last commit.';
}
