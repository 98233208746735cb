// What `@changes` attaches: the diff against the last commit, without the files that may not be read.
import { join } from 'node:path';
import { listSome } from '../protocol/wording';
import { askGit, hasFilter, repoOf, withIndexCopy } from './git';
import type { Redactor } from './redactor';

const MAX_CHARS = 30_000;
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
  const share = MAX_CHARS / inGit.length;
  const parts = inGit.map(async (root) => {
    const text = await withIndexCopy(root, redactor.childEnvironment(), (env) =>
      changesIn(root, env, mayRead, share),
    );
    return `In ${root}:\n${redactor.redact(text)}`;
  });
  return (await Promise.all(parts)).join('\n\n');
}

async function changesIn(
  root: string,
  env: NodeJS.ProcessEnv,
  mayRead: MayRead,
  room: number,
): Promise<string> {
  const git = async (...args: string[]): Promise<string> => {
    const { code, text } = await askGit(root, args, env, args.includes('-z') ? Infinity : MAX_CHARS);
    if (code !== 0 && text.length <= MAX_CHARS) throw new Error(`git could not give the changes in ${root}.`);
    return text;
  };
  const namesBy = async (...args: string[]): Promise<string[]> =>
    (await git(...args, '-z')).split('\0').slice(0, -1);
  if (await hasFilter(root, env))
    throw new Error(`git diff would run a filter program that is configured for ${root}.`);
  const hasCommit = (await askGit(root, ['rev-parse', '--verify', 'HEAD'], env)).code === 0;
  const changed = hasCommit ? (await namesBy(...DIFF, '--numstat', 'HEAD')).map(parseNumstat) : [];
  const added = await namesBy(
    'ls-files',
    '--others',
    '--exclude-standard',
    ...(hasCommit ? [] : ['--cached']),
  );
  const diffs = new Map<string, string>();
  const withheld: string[] = [];
  // The smallest first, so that a lock file cannot crowd out the work.
  for (const { name } of changed.toSorted((a, b) => a.lines - b.lines).slice(0, MAX_FILES)) {
    // The name of a file that became a folder would stand for all that is in it.
    if (changed.some((other) => other.name.startsWith(`${name}/`)) || !(await mayRead(join(root, name)))) {
      withheld.push(name);
      continue;
    }
    const diff = await git(...DIFF, 'HEAD', '--', name);
    if (diff.length > room) continue;
    diffs.set(name, diff);
    room -= diff.length;
  }
  const large = changed
    .map(({ name }) => name)
    .filter((name) => !diffs.has(name) && !withheld.includes(name));
  const parts = [
    added.length > 0 && `New, and not in the diff: ${listSome(added, MAX_FILES)}`,
    withheld.length > 0 && `Changed, and left out of the diff: ${listSome(withheld, MAX_FILES)}`,
    large.length > 0 &&
      `Changed, and too much to show (run git diff HEAD on one): ${listSome(large, MAX_FILES)}`,
    changed.map(({ name }) => diffs.get(name)).join(''),
  ];
  return parts.filter(Boolean).join('\n').trimEnd() || 'Nothing has changed since the last commit.';
}

function parseNumstat(record: string): { name: string; lines: number } {
  const [added, removed, ...name] = record.split('\t');
  return { name: name.join('\t'), lines: Number(added) + Number(removed) || 0 };
}
