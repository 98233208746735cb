// Asking git, in ways that change nothing in the repo.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join, parse, relative, resolve, sep } from 'node:path';
import type { Head } from '../protocol/changes';
import { readTextOrEmpty, withTempFolder } from './files';
import { foldersUpTo, resolveLinks } from './paths';
import { runProcess } from './process';
import { findOwnProgram } from './programs';
import { withPlainEndings } from './text/line-endings';
import { hashOf, unlessMissing } from './util';

const TIMEOUT_MS = 10_000;

/** They keep git from refreshing its index, and from starting the programs that its configuration names. */
export const INERT_OPTIONS = [
  '--no-optional-locks',
  ...[
    'core.fsmonitor=',
    'core.hooksPath=/dev/null',
    'log.showSignature=false',
    'safe.bareRepository=explicit',
  ].flatMap((setting) => ['-c', setting]),
];

export interface GitAnswer {
  /** Undefined when git is missing, or took too long. */
  code?: number | string;
  text: string;
}

export function findGit(): string {
  const git = findOwnProgram('git');
  if (!git) throw new Error('git is not installed.');
  return git;
}

/** Git is ended once it has printed more than `maxChars`. */
export async function askGit(
  cwd: string,
  args: string[],
  env: NodeJS.ProcessEnv,
  maxChars = Infinity,
): Promise<GitAnswer> {
  const enough = new AbortController();
  let text = '';
  try {
    const { code, interruption } = await runProcess({
      command: findGit(),
      args: [...INERT_OPTIONS, ...args],
      cwd,
      env,
      timeoutMs: TIMEOUT_MS,
      isBrief: true,
      signal: enough.signal,
      onStdout: (piece) => (text += piece).length > maxChars && enough.abort(),
      onStderr: () => undefined,
    });
    return { code: interruption ? undefined : code, text };
  } catch {
    return { text: '' };
  }
}

/** `git diff` rewrites the index whatever it is told, so `work` gets an environment with a copy. */
export async function withIndexCopy<Result>(
  cwd: string,
  env: NodeJS.ProcessEnv,
  work: (env: NodeJS.ProcessEnv) => Promise<Result>,
): Promise<Result> {
  const { code, text } = await askGit(cwd, ['rev-parse', '--git-path', 'index'], env);
  if (code !== 0) return work(env);
  return withTempFolder(async (folder) => {
    const copy = join(folder, 'index');
    await cp(resolve(cwd, text.trim()), copy, { preserveTimestamps: true }).catch(unlessMissing);
    return work({ ...env, GIT_INDEX_FILE: copy });
  });
}

/** Git runs a filter to compare a file, and no option turns that off. Git LFS is let through. */
export async function hasFilter(cwd: string, env: NodeJS.ProcessEnv): Promise<boolean> {
  const { text } = await askGit(cwd, ['config', '--get-regexp', '^filter\\..*\\.(clean|process)$'], env);
  return text
    .split('\n')
    .some((line) => line && !/^\S+ git-lfs (clean -- %f|filter-process)( --skip)?$/.test(line));
}

/** What git calls a file with these bytes. */
export function blobIdOf(bytes: Uint8Array, algorithm: 'sha1' | 'sha256' = 'sha1'): string {
  return createHash(algorithm).update(`blob ${bytes.length}\0`).update(bytes).digest('hex');
}

/** The innermost repo that holds `folder`. */
export function repoOf(folder: string): string | undefined {
  return [...foldersUpTo(folder, parse(folder).root)].find((above) => existsSync(join(above, '.git')));
}

/** For a worktree or a submodule, its `.git` only leads to its `own` folder. A worktree's repo has the `common` one. */
export async function gitFoldersOf(repo: string): Promise<{ own: string; common: string }> {
  const git = join(repo, '.git');
  const textOf = async (path: string): Promise<string> => (await readTextOrEmpty(path)).trim();
  const own = await resolveLinks(resolve(repo, /^gitdir: (.+)/.exec(await textOf(git))?.[1] ?? git));
  return { own, common: resolve(own, await textOf(join(own, 'commondir'))) };
}

/** Undefined before the first commit. */
export async function headOf(repo: string, env: NodeJS.ProcessEnv): Promise<Head | undefined> {
  // As a pattern, a stash that is not there is no error.
  const { code, text } = await askGit(
    repo,
    ['rev-parse', 'HEAD', '--glob=refs/stas[h]', '--abbrev-ref', 'HEAD'],
    env,
  );
  const lines = text.trimEnd().split('\n');
  const [name = '', [commit = '', stash]] = [lines.pop(), lines];
  return code === 0 ? { commit, stash, branch: name === 'HEAD' ? commit.slice(0, 8) : name } : undefined;
}

/** `known`, with the heads of those folders' repos that it lacks. */
export async function headsOf(
  folders: string[],
  env: NodeJS.ProcessEnv,
  known: Record<string, Head> = {},
): Promise<Record<string, Head>> {
  const heads = { ...known };
  for (const repo of new Set([...new Set(folders)].map(repoOf))) {
    const head = repo && !heads[repo] && (await headOf(repo, env));
    if (head) heads[repo] = head;
  }
  return heads;
}

/** One move of a repo's HEAD, by a commit, a checkout, a pull or the like. */
export interface HeadMove {
  id: string;
  /** In epoch milliseconds, rounded down to the second. */
  at: number;
  /** Such as `commit`, `commit (amend)` or `checkout`. */
  action: string;
  from?: string;
  to: string;
}

/** The latest first, as far as the reflog has them. */
export async function headMovesOf(repo: string, env: NodeJS.ProcessEnv): Promise<HeadMove[]> {
  const { text } = await askGit(repo, ['log', '-g', '-200', '--date=unix', '--format=%H %gd %gs'], env);
  const moves = [...text.matchAll(/^(\w+) \S+\{(\d+)\} ([^:\n]*).*/gm)];
  return moves.map(([line, to = '', seconds, action = ''], index) => ({
    id: hashOf(line),
    at: Number(seconds) * 1000,
    action,
    from: moves[index + 1]?.[1],
    to,
  }));
}

/** The end of the second in which the newest stash was made, in epoch milliseconds. 0 if there is none. */
export async function lastStashTime(repo: string, env: NodeJS.ProcessEnv): Promise<number> {
  const { code, text } = await askGit(repo, ['log', '-1', '--format=%ct', 'refs/stash', '--'], env);
  return code === 0 ? (Number(text) + 1) * 1000 : 0;
}

/** The files that differ between two commits. Without `from`, all those of `to`. Undefined when git cannot tell. */
export async function pathsBetween(
  repo: string,
  from: string | undefined,
  to: string,
  env: NodeJS.ProcessEnv,
): Promise<Set<string> | undefined> {
  const listing = from
    ? ['diff-tree', '-r', '-z', '--name-only', from]
    : ['ls-tree', '-r', '-z', '--name-only'];
  const { code, text } = await askGit(repo, [...listing, to], env);
  return code === undefined ? undefined : new Set(text.split('\0').map((name) => join(repo, name)));
}

/** Undefined when git cannot tell. */
export async function uncommittedPaths(
  repo: string,
  env: NodeJS.ProcessEnv,
): Promise<Set<string> | undefined> {
  // In a submodule, git would follow that repo's settings.
  const { code, text } = await askGit(
    repo,
    ['status', '--porcelain', '-z', '--no-renames', '--ignore-submodules', '--untracked-files=all'],
    env,
  );
  return code === 0 ? new Set(text.split('\0').map((line) => join(repo, line.slice(3)))) : undefined;
}

/** With plain line endings. Undefined when the commit has no such file. */
export async function committedText(
  repo: string,
  commit: string,
  path: string,
  env: NodeJS.ProcessEnv,
): Promise<string | undefined> {
  const name = relative(repo, path).replaceAll(sep, '/');
  const { code, text } = await askGit(repo, ['cat-file', 'blob', `${commit}:${name}`], env);
  return code === 0 ? withPlainEndings(text.replace(/^\uFEFF/, '')) : undefined;
}

/** The files that git tracks although an ignore pattern fits them. */
export async function trackedThoughIgnored(repos: string[], env: NodeJS.ProcessEnv): Promise<Set<string>> {
  const paths = new Set<string>();
  for (const repo of new Set(repos)) {
    const { text } = await askGit(
      repo,
      ['ls-files', '-z', '--cached', '--ignored', '--exclude-standard'],
      env,
    );
    for (const name of text.split('\0')) paths.add(join(repo, name));
  }
  return paths;
}
