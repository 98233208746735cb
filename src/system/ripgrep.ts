import { stat } from 'node:fs/promises';
import path from 'node:path';
import picomatch from 'picomatch';
import { repoOf } from './git';
import { parseHit, MAX_COLUMNS, type Hit } from './hits';
import { isSecretsFile } from './paths';
import { runProcess } from './process';

const TIMEOUT_MS = 60_000;

export interface Query {
  /** A folder or a file. */
  path: string;
  /** Without one, files are listed. */
  pattern?: string;
  glob?: string;
  literal?: boolean;
  ignoreCase?: boolean;
  context?: number;
}

/** What a search of a folder skips. */
export interface Scope {
  /** What `excludes` are relative to. */
  root?: string;
  excludes: string[];
  /** The folder itself is ignored, so no ignore file has a say in it. */
  isIgnored?: boolean;
}

export interface Ripgrep {
  program: string;
  env: NodeJS.ProcessEnv;
}

/** Gives each hit to `onHit` until that returns false. Resolves with a warning, if the search was not whole. */
export async function ripgrep(
  { program, env }: Ripgrep,
  query: Query,
  scope: Scope,
  onHit: (hit: Hit) => boolean,
  signal: AbortSignal,
): Promise<string | undefined> {
  const isFolder = (await stat(query.path)).isDirectory();
  const cwd = isFolder ? (scope.root ?? query.path) : path.dirname(query.path);
  const target = `.${path.sep}${path.relative(cwd, query.path)}`;
  const nameAt = target.length + Number(!target.endsWith(path.sep));
  const isWanted = isFolder ? fileFilter(query.glob) : (): boolean => true;
  const enough = new AbortController();
  const separator = query.pattern === undefined ? '\0' : '\n';
  let unfinished = '';
  let errors = '';
  let isBinary = false;

  const exit = await runProcess({
    command: program,
    args: [...flagsFor(query, scope), '--', target],
    cwd,
    env,
    timeoutMs: TIMEOUT_MS,
    isBrief: true,
    signal: AbortSignal.any([signal, enough.signal]),
    onStderr: (text) => (errors = (errors + text).slice(0, 1_000)),
    onStdout: (text) => {
      const records = (unfinished + text).split(separator);
      unfinished = records.pop() ?? '';
      for (const record of records) {
        const hit = query.pattern === undefined ? { file: record } : parseHit(record, cwd);
        isBinary ||= !hit && !isFolder && record.includes('binary file matches');
        if (enough.signal.aborted || !hit || !isWanted(hit.file.slice(nameAt))) continue;
        if (!onHit({ ...hit, file: path.join(cwd, hit.file) })) enough.abort();
      }
    },
  });

  signal.throwIfAborted();
  if (exit.interruption === 'timeout')
    return `The search was ended after ${TIMEOUT_MS / 1000} s. Narrow path.`;
  if (isBinary) return 'The pattern is in this file, but it is binary, so its lines are not shown.';
  if (exit.interruption || exit.code === 0 || exit.code === 1) return undefined;
  if (/^(rg: )?(regex|PCRE2|the literal)/i.test(errors)) {
    throw new Error(
      `${errors.trim()}\nFix the pattern, or set literal to search for it as plain text. A match cannot span lines.`,
    );
  }
  return errors.includes('No files were searched')
    ? undefined
    : `Not everything could be searched: ${errors.trim()}`;
}

function flagsFor(query: Query, { excludes, isIgnored }: Scope): string[] {
  // A mapped file counts as memory, all 2 GB of a log.
  const flags = ['--no-config', '--hidden', '--glob=!.git', '--null', '--no-mmap'];
  // Inside a repo, it would bring in the ignore files of another repo above it.
  if (!repoOf(query.path)) flags.push('--no-require-git');
  flags.push(...excludes.map((glob) => `--glob=!/${glob}`), ...(isIgnored ? ['--no-ignore'] : []));
  // Only a shortcut: fileFilter decides. Ripgrep's own --glob would bring ignored files back.
  const name = query.glob?.split('/').at(-1) ?? '';
  if (/^[\w.*-]+$/.test(name) && !/^!|\*\*/.test(query.glob ?? ''))
    flags.push(`--type-add=wanted:${name}`, '--type=wanted');
  if (query.pattern === undefined) return [...flags, '--files'];
  return [
    ...flags,
    ...[
      '--with-filename',
      '--no-heading',
      '--line-number',
      '--column',
      '--byte-offset',
      '--color=never',
      '--crlf',
      '--engine=auto',
    ],
    ...[`--max-columns=${MAX_COLUMNS}`, '--max-columns-preview', `--context=${query.context ?? 0}`],
    ...(query.literal ? ['--fixed-strings'] : []),
    ...(query.ignoreCase ? ['--ignore-case'] : []),
    `--regexp=${query.pattern}`,
  ];
}

function fileFilter(glob: string | undefined): (relative: string) => boolean {
  const options = { dot: true, basename: !glob?.includes('/'), windows: path.sep === '\\' };
  // Parentheses are in folder names more often than they are meant as groups.
  const matchesGlob = glob ? picomatch(glob.replace(/[()]/g, '\\$&'), options) : (): boolean => true;
  return (relative) => !isSecretsFile(relative) && matchesGlob(relative);
}
