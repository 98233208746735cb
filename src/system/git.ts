// Asking git, in ways that change nothing in the repo.
import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join, parse, resolve } from 'node:path';
import which from 'which';
import type { Head } from '../protocol/changes';
import { withTempFolder } from './files';
import { foldersUpTo } from './paths';
import { runProcess } from './process';
import { unlessMissing } from './util';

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
      command: await which('git'),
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

/** The innermost repo that holds `folder`. */
export function repoOf(folder: string): string | undefined {
  return [...foldersUpTo(folder, parse(folder).root)].find((above) => existsSync(join(above, '.git')));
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
