// Which of the changes under review have been committed, and so need none.
import { dirname, join } from 'node:path';
import {
  askGit,
  blobIdOf,
  committedText,
  headMovesOf,
  headOf,
  pathsBetween,
  repoOf,
  uncommittedPaths,
} from '../system/git';
import { hunksBetween, inverse, overlaps, type Hunk } from '../system/text/hunks';
import { withPlainEndings } from '../system/text/line-endings';
import { groupBy } from '../system/util';
import type { Comparison, Tracked } from './comparison';
import type { Contents } from './contents';

/** Leaves out those that are in no repo. */
export function byRepo<Item extends [path: string, unknown]>(items: Item[]): Map<string, Item[]> {
  const byFolder = groupBy(items, ([path]) => dirname(path));
  const repos = new Map([...byFolder.keys()].map((folder) => [folder, repoOf(folder)]));
  const groups = groupBy(items, ([path]) => repos.get(dirname(path)) ?? '');
  groups.delete('');
  return groups;
}

/** Brings each file's `commit` up to date, and gives those that a commit since then has touched. */
export async function takeCommits(
  tracked: ReadonlyMap<string, Tracked>,
  contents: Contents,
  env: NodeJS.ProcessEnv,
): Promise<{ path: string; isWhole: boolean }[]> {
  const committed = [];
  for (const [repo, inRepo] of byRepo([...tracked]))
    for (const [commit, files] of groupBy(inRepo, ([, file]) => file.commit ?? '')) {
      const head = (await headOf(repo, env))?.commit;
      if (!head || head === commit) continue;
      const [inCommits, uncommitted] = await Promise.all([
        pathsBetween(repo, commit, head, env),
        uncommittedPaths(repo, env),
      ]);
      if (!inCommits || !uncommitted) continue;
      const wasCommitMade = (await headMovesOf(repo, env))[0]?.action.startsWith('commit');
      const isSafeIn = commit && !wasCommitMade ? await blobTest(repo, commit, env) : undefined;
      for (const [path, file] of files) {
        file.commit = head;
        // A reset or a checkout also leaves a file clean, and may have thrown the user's own work away.
        if (inCommits.has(path) && (isSafeIn?.(path, file.base && contents.bytesOf(file.base)) ?? true))
          committed.push({ path, isWhole: !uncommitted.has(path) });
      }
    }
  return committed;
}

/** The ids of the files in a commit, by path. */
export async function blobIds(
  repo: string,
  commit: string,
  env: NodeJS.ProcessEnv,
): Promise<Map<string, string | undefined>> {
  const { text } = await askGit(repo, ['ls-tree', '-r', '-z', commit], env);
  return new Map([...text.matchAll(/(\w+)\t([^\0]+)/g)].map(([, id, name = '']) => [join(repo, name), id]));
}

/** Gives a test of whether `commit` holds those bytes at that path, line endings aside. */
export async function blobTest(
  repo: string,
  commit: string,
  env: NodeJS.ProcessEnv,
): Promise<(path: string, bytes: Buffer | undefined) => boolean> {
  const ids = await blobIds(repo, commit, env);
  const idOf = (content: string): string =>
    blobIdOf(Buffer.from(content, 'latin1'), commit.length > 40 ? 'sha256' : 'sha1');
  return (path, bytes) => {
    const content = bytes?.toString('latin1');
    return (
      content === undefined ||
      [content, content.replaceAll('\r\n', '\n')].some((it) => idOf(it) === ids.get(path))
    );
  };
}

/** For a file that was committed in part, or has changed again since. */
export async function committedHunks(
  { path, texts, hunks }: Comparison,
  env: NodeJS.ProcessEnv,
): Promise<Hunk[]> {
  const repo = repoOf(dirname(path));
  const committed = repo && (await committedText(repo, 'HEAD', path, env));
  if (committed === undefined || !texts) return [];
  const uncommitted = hunksBetween(withPlainEndings(texts.now), committed);
  return hunks.filter((hunk) => !uncommitted.some((other) => overlaps(inverse(hunk), other)));
}
