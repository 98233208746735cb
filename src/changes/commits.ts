// Which of the changes under review have been committed, and so need none.
import { dirname, join, relative, sep } from 'node:path';
import { askGit, headOf, repoOf } from '../system/git';
import { hunksBetween, inverse, overlaps, type Hunk } from '../system/text/hunks';
import { withPlainEndings } from '../system/text/line-endings';
import type { Comparison, Tracked } from './comparison';

/** Brings each file's `commit` up to date, and gives those that a commit since then has touched. */
export async function takeCommits(
  tracked: ReadonlyMap<string, Tracked>,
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
          : ['ls-tree', '-rz', '--name-only', head],
        env,
      ),
      askGit(repo, ['status', '--porcelain', '-z', '--no-renames', '--untracked-files=all'], env),
    ]);
    if (touched.code === undefined || status.code !== 0) continue;
    const inCommits = new Set(touched.text.split('\0').map((name) => join(repo, name)));
    const uncommitted = new Set(status.text.split('\0').map((line) => join(repo, line.slice(3))));
    for (const [path, file] of files) {
      file.commit = head;
      if (inCommits.has(path)) committed.push({ path, isWhole: !uncommitted.has(path) });
    }
  }
  return committed;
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
