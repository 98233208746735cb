// Which of the changes under review have been committed, and so need none.
import { createHash } from 'node:crypto';
import { dirname, join, relative, sep } from 'node:path';
import { askGit, headOf, repoOf } from '../system/git';
import { hunksBetween, inverse, overlaps, type Hunk } from '../system/text/hunks';
import { withPlainEndings } from '../system/text/line-endings';
import type { Comparison, Tracked } from './comparison';
import type { Contents } from './contents';

/** Brings each file's `commit` up to date, and gives those that a commit since then has touched. */
export async function takeCommits(
  tracked: ReadonlyMap<string, Tracked>,
  contents: Contents,
  env: NodeJS.ProcessEnv,
): Promise<{ path: string; isWhole: boolean }[]> {
  const repos = new Map<string, string | undefined>();
  const groups = new Map<string, { repo: string; commit?: string; files: [string, Tracked][] }>();
  for (const [path, file] of tracked) {
    if (!repos.has(dirname(path))) repos.set(dirname(path), repoOf(dirname(path)));
    const repo = repos.get(dirname(path));
    const key = `${file.commit} ${repo}`;
    if (repo && !groups.get(key)?.files.push([path, file]))
      groups.set(key, { repo, commit: file.commit, files: [[path, file]] });
  }

  const committed = [];
  for (const { repo, commit, files } of groups.values()) {
    const head = (await headOf(repo, env))?.commit;
    if (!head || head === commit) continue;
    const [touched, status] = await Promise.all([
      askGit(
        repo,
        commit
          ? ['diff-tree', '-r', '-z', '--name-only', commit, head]
          : ['ls-tree', '-r', '-z', '--name-only', head],
        env,
      ),
      askGit(repo, ['status', '--porcelain', '-z', '--no-renames', '--untracked-files=all'], env),
    ]);
    if (touched.code === undefined || status.code !== 0) continue;
    const inCommits = new Set(touched.text.split('\0').map((name) => join(repo, name)));
    const uncommitted = new Set(status.text.split('\0').map((line) => join(repo, line.slice(3))));
    const isSafeIn =
      commit && !(await wasCommitMade(repo, env)) ? await blobTest(repo, commit, env) : undefined;
    for (const [path, file] of files) {
      file.commit = head;
      // A reset or a checkout also leaves a file clean, and may have thrown the user's own work away.
      if (inCommits.has(path) && (isSafeIn?.(path, file.base && contents.bytesOf(file.base)) ?? true))
        committed.push({ path, isWhole: !uncommitted.has(path) });
    }
  }
  return committed;
}

async function wasCommitMade(repo: string, env: NodeJS.ProcessEnv): Promise<boolean> {
  return (await askGit(repo, ['reflog', '-1', '--format=%gs'], env)).text.startsWith('commit');
}

/** Gives a test of whether `commit` holds those bytes at that path, line endings aside. */
async function blobTest(
  repo: string,
  commit: string,
  env: NodeJS.ProcessEnv,
): Promise<(path: string, bytes: Buffer | undefined) => boolean> {
  const { text } = await askGit(repo, ['ls-tree', '-r', '-z', commit], env);
  const ids = new Map(
    [...text.matchAll(/(\w+)\t([^\0]+)/g)].map(([, id, name = '']) => [join(repo, name), id]),
  );
  const idOf = (content: string): string =>
    createHash(commit.length > 40 ? 'sha256' : 'sha1')
      .update(`blob ${content.length}\0${content}`, 'latin1')
      .digest('hex');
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
  if (!repo || !texts) return [];
  const name = relative(repo, path).replaceAll(sep, '/');
  const { code, text } = await askGit(repo, ['cat-file', 'blob', `HEAD:${name}`], env);
  if (code !== 0) return [];
  const uncommitted = hunksBetween(
    withPlainEndings(texts.now),
    withPlainEndings(text.replace(/^\uFEFF/, '')),
  );
  return hunks.filter((hunk) => !uncommitted.some((other) => overlaps(inverse(hunk), other)));
}
