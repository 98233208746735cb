// Which git commands can write nothing, run nothing and show no secrets file, and so need no approval.
import { resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { askGit, hasFilter, INERT_OPTIONS, repoOf, withIndexCopy } from '../git';
import { isSecretsFile } from '../paths';
import type { Searcher } from '../searcher';
import type { LineEdit, SimpleCommand } from '../shell';
import type { Workspace } from '../workspace';

// Lists of what is safe, not of what is unsafe: git takes any abbreviation of `--output`.
const LONG_OPTIONS = new Set(
  `abbrev abbrev-commit after all all-match ancestry-path author before branch branches cached check cherry-pick
  color color-words committer compact-summary date date-order decorate diff-filter dirstat exit-code find-renames
  first-parent follow format full-history function-context graph grep histogram ignore-all-space
  ignore-blank-lines ignore-space-change ignored invert-grep left-right line-porcelain long max-count merge-base
  merges minimal name-only name-status no-color no-decorate no-ext-diff no-merges no-patch no-renames no-textconv
  numstat oneline patch patience porcelain pretty quiet raw regexp-ignore-case relative remotes reverse short
  shortstat show-email show-stash since skip staged stat summary tags topo-order unified until untracked-files
  word-diff exclude-standard modified others line-number ignore-case files-with-matches`.split(/\s+/),
);
const HISTORY_OPTIONS = /^-(\d+|[nUMC]\d*%?|[pusbwizRWEF]|[SGL].*)$/s;
const SHORT_OPTIONS = new Map([
  ['status', /^-([sbz]*u?|u(no|normal|all))$/],
  ['blame', /^-([wslenfpMC]+|L.*)$/s],
  ['ls-files', /^-[cdmosz]+$/],
  ['rev-parse', /^/],
  ['grep', /^-([EFHIPchilnvw]*([ABC]\d*|e)?)$/],
  ['log', HISTORY_OPTIONS],
  ['show', HISTORY_OPTIONS],
  ['diff', HISTORY_OPTIONS],
]);
const SHOWS_NO_TEXT = /^(status|ls-files|rev-parse|mv)$/;
const SHOWS_LINES = /^-([puW]$|U|-(patch|unified|word-diff|color-words|check|function-context))/;
const SHOWS_NO_LINES = /^-(s$|-(no-patch|quiet|(short|num)?stat|name-only|name-status|raw))/;
/** They would put other text among the names, or hide the old name of a file. */
const SHAPES_OUTPUT =
  /^-([sz]$|[MC]|-(format|pretty|oneline|graph|name-|no-patch|check|quiet|find-renames|relative))/;
/** A format with these has git start gpg. */
const CHECKS_SIGNATURE = /%[-+ ]?G/;

export interface GitContext {
  cwd: string;
  env: NodeJS.ProcessEnv;
  workspace: Workspace;
  searcher: Searcher;
}

export interface GitJudgement {
  isReadOnly: boolean;
  /** A secrets file that it would show. */
  secret?: string;
  /** The whole path of a file that it would show, and that a rule forbids. */
  forbidden?: string;
}

/** With `isAfterGit`, an earlier part of the line may first stage or commit any change. */
export async function judgeGit(
  command: SimpleCommand,
  start: GitContext,
  isAfterGit: boolean,
): Promise<GitJudgement> {
  const { options, folders, rest } = splitGitCommand(command.words);
  const where = { ...start, cwd: resolve(start.cwd, ...folders) };
  const log = asLog(rest);
  const [subcommand = '', ...args] = log ?? rest;
  const shortOptions = SHORT_OPTIONS.get(subcommand);
  const isKnown = (arg: string): boolean =>
    arg === '--' ||
    subcommand === 'rev-parse' ||
    (arg.startsWith('--')
      ? LONG_OPTIONS.has(arg.slice(2).replace(/=.*/s, '')) && !CHECKS_SIGNATURE.test(arg)
      : !arg.startsWith('-') || shortOptions?.test(arg) === true);
  const startsPlainly = options.slice(options[0] === '-C' ? 2 : 0).every((word) => word === '--no-pager');
  // Any other is never read-only, but a rule holds for it too.
  const isPlain = command.isLiteral && startsPlainly && !log && args.every(isKnown);
  const { hasRules } = start.searcher;
  if (command.words[0] !== 'git' || !shortOptions || (!isPlain && !hasRules)) return { isReadOnly: false };
  // The copy of the index is that of the repo at `cwd`.
  if (repoOf(where.cwd) !== repoOf(start.cwd) || !(await staysInside(['.'], where)))
    return { isReadOnly: false };
  const isFiltered = await hasFilter(where.cwd, where.env);
  const { shown, isWhole } = await filesShownBy(
    subcommand,
    args.filter(isKnown),
    where,
    isFiltered,
    isAfterGit && hasRules,
  );
  const secret = shown.find(({ path }) => isSecretsFile(path))?.name;
  const forbidden = hasRules ? shown.find(({ path }) => start.searcher.isForbidden(path))?.path : undefined;
  if (secret || forbidden) return { isReadOnly: false, secret, forbidden };
  return { isReadOnly: isPlain && isWhole && !isFiltered && (await staysInside(args, where)) };
}

/** These tell a git command to start no program that git's configuration names. */
export function inertGitEdits(command: SimpleCommand): LineEdit[] {
  const at = 1 + splitGitCommand(command.words).options.length;
  const subcommand = command.words[at] ?? '';
  // Unlike the others, grep converts no text unless it is told to.
  const options =
    SHOWS_NO_TEXT.test(subcommand) || subcommand === 'grep' ? '' : ' --no-ext-diff --no-textconv';
  return [
    { start: command.ends[0] ?? 0, text: ` ${INERT_OPTIONS.join(' ')}` },
    { start: command.ends[at] ?? 0, text: options },
  ];
}

/** Git's own `options`, the `folders` that they move it to, and the `rest` from its subcommand on. */
export function splitGitCommand(words: string[]): Record<'options' | 'folders' | 'rest', string[]> {
  let at = 1;
  while (words[at]?.startsWith('-')) at += /^-[cC]$/.test(words[at] ?? '') ? 2 : 1;
  const options = words.slice(1, at);
  return {
    options,
    folders: options.filter((_word, index) => options[index - 1] === '-C'),
    rest: words.slice(at),
  };
}

/** For `stash show` and `format-patch`, the `log` that shows the same files. */
function asLog([subcommand, ...args]: string[]): string[] | undefined {
  if (subcommand === 'stash' && args[0] === 'show') {
    const [stash = '0'] = args.slice(1).filter((arg) => !arg.startsWith('-'));
    const options = args.filter((arg) => arg.startsWith('-'));
    return ['log', '-1', '--first-parent', ...options, stash.replace(/^\d+$/, 'stash@{$&}')];
  }
  if (subcommand !== 'format-patch') return undefined;
  const rest = args.filter((_arg, at) => !/^(-[ov]|--output-directory)$/.test(args[at - 1] ?? ''));
  // A commit alone stands for all since.
  const isAlone = !rest.some((arg) => /^(-\d+|--root)$|\.\./.test(arg));
  const since = isAlone ? rest.findIndex((arg) => !arg.startsWith('-')) : -1;
  // Its own short options mean other things.
  const kept = rest
    .map((arg, at) => (at === since ? `${arg}..` : arg))
    .filter((arg) => !/^-[a-z]/i.test(arg));
  return ['log', '-p', ...kept];
}

/** The files whose text it would show. Unless it `isWhole`, there may be others. */
async function filesShownBy(
  subcommand: string,
  args: string[],
  { cwd, env }: GitContext,
  isFiltered: boolean,
  withChanges: boolean,
): Promise<{ shown: { name: string; path: string }[]; isWhole: boolean }> {
  const [shown, repo] = [[] as { name: string; path: string }[], repoOf(cwd) ?? cwd];
  const add = (names: string[], folder: string): void =>
    names.forEach((name) => name && shown.push({ name, path: resolve(folder, name.trim()) }));
  if (SHOWS_NO_TEXT.test(subcommand)) return { shown, isWhole: true };
  // As in `HEAD:.env` and `-L1,9:.env`. A pathspec such as `:!.env` leaves the file out.
  const named = args
    .filter((arg) => subcommand === 'blame' || /^(?!--|:[!^(]).*:/s.test(arg))
    .map((arg) => arg.replace(/.*:/s, ''));
  for (const folder of new Set([cwd, repo])) add(named, folder);
  if (subcommand === 'blame') return { shown, isWhole: true };
  // Nothing tells which file a bare blob came from.
  for (const hash of args.filter((arg) => /^[\da-f]{4,}/i.test(arg) && !arg.includes(':')))
    for (const end of hash.split(/\.{2,3}/))
      if ((await askGit(cwd, ['cat-file', '-t', end], env)).text.startsWith('blob'))
        return { shown, isWhole: false };

  const has = (option: RegExp): boolean => args.some((arg) => option.test(arg));
  if (subcommand === 'grep') {
    const { code, text } = await askGit(cwd, ['grep', '-lz', ...args], env);
    // In a revision, a name reads `HEAD:a/b` or `HEAD:a:b`.
    const names = stripVTControlCharacters(text)
      .split('\0')
      .flatMap((name) => [name, name.replace(/.*?:/s, '').replaceAll(':', '/')]);
    add(names, cwd);
    return { shown, isWhole: code !== undefined };
  }
  if (!has(SHOWS_LINES) && (subcommand === 'log' || has(SHOWS_NO_LINES))) return { shown, isWhole: true };
  const listing = [subcommand, '--name-only', '--no-renames', '--no-ext-diff', '--no-textconv', '-z'];
  if (subcommand !== 'diff') listing.push('--format=');
  if (isFiltered) return { shown, isWhole: false };
  const { code, text } = await withIndexCopy(cwd, env, (copy) =>
    askGit(cwd, [...listing, ...args.filter((arg) => !SHAPES_OUTPUT.test(arg))], copy),
  );
  add(text.split('\0').slice(0, -1), repo);
  if (withChanges) {
    const pathspec = args.includes('--') ? args.slice(args.indexOf('--')) : [];
    const status = ['status', '--porcelain', '-z', '-uall', '--no-renames', ...pathspec];
    const changes = await withIndexCopy(cwd, env, (copy) => askGit(cwd, status, copy));
    add(
      changes.text.split('\0').map((row) => row.slice('?? '.length)),
      repo,
    );
  }
  return { shown, isWhole: code !== undefined };
}

/** Given a path outside the repo, `git diff` compares any two files. */
async function staysInside(args: string[], { cwd, workspace }: GitContext): Promise<boolean> {
  for (const arg of args.filter((word) => !word.startsWith('-'))) {
    const place = await workspace.locate(resolve(cwd, arg)).catch(() => undefined);
    if (place && place.root === undefined) return false;
  }
  return true;
}
