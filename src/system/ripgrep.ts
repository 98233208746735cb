// Runs ripgrep, and reads what it prints.
import { closeSync, openSync, readSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import path, { join } from 'node:path';
import picomatch from 'picomatch';
import { repoOf } from './git';
import { isSecretsFile } from './paths';
import { runProcess } from './process';
import { lineSplitter } from './text/lines';

const TIMEOUT_MS = 60_000;

export interface Query {
  /** A folder or a file. */
  path: string;
  /** Without one, files are listed. */
  pattern?: string;
  glob?: string;
  /** Only a shortcut: globs, of which a file's name must fit one. */
  names?: string[];
  literal?: boolean;
  ignoreCase?: boolean;
  /** Lines of context. */
  before?: number;
  after?: number;
  /** Gives one hit for each file that matches, with its `matches`. */
  countsOnly?: boolean;
}

/** What a search of a folder skips. */
export interface Exclusions {
  /** What `excludes` are relative to. */
  root?: string;
  excludes: string[];
  /** The folder itself is ignored, so no ignore file has a say in it. */
  isIgnored?: boolean;
  /** Only the files right in these folders of it are searched. */
  only?: string[];
}

export interface Ripgrep {
  program: string;
  env: NodeJS.ProcessEnv;
}

/** Gives each hit to `onHit` until that returns false. Resolves with a warning, if the search was not whole. */
export async function ripgrep(
  { program, env }: Ripgrep,
  query: Query,
  exclusions: Exclusions,
  onHit: (hit: Hit) => boolean,
  signal: AbortSignal,
): Promise<string | undefined> {
  const isFolder = (await stat(query.path)).isDirectory();
  const cwd = isFolder ? (exclusions.root ?? query.path) : path.dirname(query.path);
  const fromCwd = (file: string): string => `.${path.sep}${path.relative(cwd, file)}`;
  const target = fromCwd(query.path);
  const nameAt = target.length + Number(!target.endsWith(path.sep));
  const [start, fitsGlob] = [join(cwd, path.sep), globFilter(query.glob)];
  const enough = new AbortController();
  let errors = '';
  let isBinary = false;
  const take = (record: string): void => {
    const hit =
      query.pattern === undefined
        ? { file: record }
        : (query.countsOnly ? parseCount : parseHit)(record, cwd);
    isBinary ||= !hit && !isFolder && record.includes('binary file matches');
    if (enough.signal.aborted || !hit || (isFolder && !fitsGlob(hit.file.slice(nameAt)))) return;
    hit.file = start + hit.file.slice('./'.length);
    if (!(isFolder && isSecretsFile(hit.file)) && !onHit(hit)) enough.abort();
  };

  const exit = await runProcess({
    command: program,
    args: [...flagsFor(query, exclusions), '--', ...(exclusions.only?.map(fromCwd) ?? [target])],
    cwd,
    env,
    timeoutMs: TIMEOUT_MS,
    isBrief: true,
    signal: AbortSignal.any([signal, enough.signal]),
    onStderr: (text) => (errors = (errors + text).slice(0, 1_000)),
    onStdout: lineSplitter(Infinity, take, query.pattern === undefined ? '\0' : '\n').push,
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

function flagsFor(query: Query, { excludes, isIgnored, only }: Exclusions): string[] {
  // A mapped file counts as memory, all 2 GB of a log.
  const flags = ['--no-config', '--hidden', '--glob=!.git', '--null', '--no-mmap'];
  // Inside a repo, it would bring in the ignore files of another repo above it.
  if (!repoOf(query.path)) flags.push('--no-require-git');
  flags.push(...excludes.map((glob) => `--glob=!/${glob}`), ...(isIgnored ? ['--no-ignore'] : []));
  if (only) flags.push('--max-depth=1');
  // As a type, since ripgrep's own --glob would bring ignored files back.
  const names = query.names ?? namesFitting(query.glob);
  if (names.length > 0) flags.push(...names.map((name) => `--type-add=wanted:${name}`), '--type=wanted');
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
    ...[`--max-columns=${MAX_COLUMNS}`, '--max-columns-preview'],
    ...(query.countsOnly
      ? ['--count']
      : [`--before-context=${query.before ?? 0}`, `--after-context=${query.after ?? 0}`]),
    ...(query.literal ? ['--fixed-strings'] : []),
    ...(query.ignoreCase ? ['--ignore-case'] : []),
    `--regexp=${query.pattern}`,
  ];
}

/** The last part of a glob, where ripgrep is sure to read it as `globFilter` does. */
function namesFitting(glob = ''): string[] {
  const name = glob.split('/').at(-1) ?? '';
  return /^[\w.*-]+$/.test(name) && !/^!|\*\*/.test(glob) ? [name] : [];
}

function globFilter(glob: string | undefined): (relative: string) => boolean {
  const options = { dot: true, basename: !glob?.includes('/'), windows: path.sep === '\\' };
  // Parentheses are in folder names more often than they are meant as groups.
  return glob ? picomatch(glob.replace(/[()]/g, '\\$&'), options) : (): boolean => true;
}

/** Bounds the memory that one minified line can take. */
const MAX_COLUMNS = 2_000;
const CUT_MARK = / \[\.\.\. (omitted end of long line|\d+ more match(es)?)\]$/;
const BYTES_AROUND = 600;

export interface HitLine {
  number: number;
  text: string;
  isCut: boolean;
  /** Of the first match, in characters from 1. Undefined on a context line. */
  column?: number;
  /** How many characters of the line come before `text`. */
  skipped?: number;
  /** Only the start of the line is cut. */
  hasEnd?: boolean;
}

export interface Hit {
  file: string;
  line?: HitLine;
  matches?: number;
}

function parseCount(record: string): Hit | undefined {
  const [file = '', matches] = record.split('\0');
  return matches ? { file, matches: Number(matches) } : undefined;
}

/** Reads `file NUL line:column:offset:text` for a match, and `file NUL line-offset-text` for context. */
function parseHit(record: string, cwd: string): Hit | undefined {
  const [, file, number, byteColumn, offset, text] =
    /^([^\0]*)\0(\d+)(?::(\d+):(\d+):|-\d+-)(.*?)\r?$/s.exec(record) ?? [];
  if (file === undefined || text === undefined) return undefined;
  const kept = text.replace(CUT_MARK, '');
  const line = { number: Number(number), text: kept, isCut: kept !== text };
  if (!byteColumn) return { file, line };
  const [bytes, before] = [Buffer.from(kept), Number(byteColumn) - 1];
  if (before <= bytes.length && !(line.isCut && before > bytes.length - BYTES_AROUND))
    return { file, line: { ...line, column: bytes.toString('utf8', 0, before).length + 1 } };
  // Ripgrep counts bytes, so past the end of what it printed this is an estimate.
  const column = Math.ceil((before * kept.length) / bytes.length) + 1;
  const [lead, rest] = textAround(join(cwd, file), Number(offset) + before);
  const hasEnd = Buffer.byteLength(rest) < BYTES_AROUND;
  return {
    file,
    line: { ...line, column, ...(rest && { text: lead + rest, skipped: column - 1 - lead.length, hasEnd }) },
  };
}

/** The line before and from `position`. Nothing in UTF-16, where ripgrep's offsets are not the file's. */
function textAround(path: string, position: number): [string, string] {
  const bytes = Buffer.alloc(2 * BYTES_AROUND);
  let file: number | undefined;
  try {
    file = openSync(path, 'r');
    const length = readSync(file, bytes, 0, bytes.length, position - BYTES_AROUND);
    const [rest = ''] = bytes.toString('utf8', BYTES_AROUND, length).split(/\r?\n/);
    return rest.includes('\0') ? ['', ''] : [bytes.toString('utf8', 0, BYTES_AROUND), rest];
  } catch {
    return ['', ''];
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
