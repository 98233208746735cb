// Shells: which one runs the model's commands, what a line would run, and building a line safely.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { forEachChild, parse, type Command, type SyntaxNode, type Word } from 'unbash';
import { clip, HIDDEN_CHARACTER } from '../protocol/wording';
import { findOwnProgram } from './programs';
import { systemProgram } from './windows';

export interface SimpleCommand {
  /** Without their quotes. */
  words: string[];
  /** As they stand in the line. */
  spelled: string[];
  /** Where its program's name starts in the line, and where each word ends. */
  start: number;
  ends: number[];
  /** What joins it to the command before. A line break counts as `;`. */
  joiner: string;
  /** Whether the shell passes each word on as it stands, with no glob or `~` to expand. */
  isLiteral: boolean;
}

export interface CommandLine {
  /** Wherever they stand: in a chain, a loop or a substitution. */
  commands: SimpleCommand[];
  /** The files of its redirections, and what its loops go through. */
  otherWords: string[];
  /** The files that its redirections write. */
  redirectedTo: string[];
  isParsed: boolean;
  /** Nothing but words, joined by `&&`, `||`, `;`, `|` or line breaks. Only such a line can be allowed by a rule. */
  isPlain: boolean;
  /** The first thing that keeps it from being plain. */
  unplain?: string;
  /** It puts a command in the background, with `&`. */
  hasJob?: boolean;
  /** Where the commands stand whose exit code a pipe would hide. */
  piped: { start: number; end: number }[];
}

/** Text that takes the place of a part of a line, or with no `end` is put in at `start`. */
export interface LineEdit {
  start: number;
  end?: number;
  text: string;
}

const isWindows = process.platform === 'win32';
const PLAIN_NODES =
  /^(Script|Statement|AndOr|Pipeline|Command|Word|Literal|SingleQuoted|DoubleQuoted|Glob|Redirect|FileDescriptor)$/;
/** All that PowerShell and bash read alike. */
const SHARED_SYNTAX = /^[\w ./:=+|;&'"*~^-]*$/;

export function parseCommandLine(line: string, isBash = true): CommandLine {
  const commands: SimpleCommand[] = [];
  const otherWords: string[] = [];
  const redirectedTo: string[] = [];
  const piped: CommandLine['piped'] = [];
  let unplain = HIDDEN_CHARACTER.test(line.replaceAll('\t', '')) ? 'a hidden character' : undefined;
  let hasJob = false;
  let isParsed = isBash || SHARED_SYNTAX.test(line);
  const visit = (node: SyntaxNode, joiner: string, isInWord: boolean): void => {
    if (node.type === 'Script' && node.errors?.length) isParsed = false;
    if (node.type === 'Statement' && node.background) hasJob = true;
    if (node.type === 'Command') commands.push(simpleCommandOf(node, joiner));
    if (node.type === 'Redirect' && node.target) otherWords.push(node.target.value);
    if (node.type === 'Redirect' && node.target && node.operator.includes('>'))
      redirectedTo.push(node.target.value);
    if (node.type === 'For') otherWords.push(...(node.wordlist ?? []).map(({ value }) => value));
    if (node.type === 'Pipeline' && !isInWord)
      piped.push(...node.commands.slice(0, -1).map(({ pos, end }) => ({ start: pos, end })));
    if (!isPlainNode(node)) unplain ??= `\`${clip(line.slice(node.pos, node.end), 40)}\``;
    const joiners = [joiner, ...(node.type === 'AndOr' || node.type === 'Pipeline' ? node.operators : [])];
    forEachChild(node, (child) =>
      visit(child, joiners.shift() ?? ';', isInWord || /^(Word|HereDoc|Assignment)$/.test(node.type)),
    );
  };
  visit(parse(line), ';', false);
  const files = { otherWords, redirectedTo };
  if (isParsed) return { ...files, commands, isParsed, isPlain: !unplain, unplain, hasJob, piped };
  unplain = 'syntax that could not be read';
  return { ...files, commands: roughCommandsOf(line), isParsed, isPlain: false, unplain, piped: [] };
}

/** Edits that start at the same place come out in the order given. */
export function editLine(line: string, edits: LineEdit[]): string {
  return edits
    .toSorted((a, b) => a.start - b.start)
    .reduceRight(
      (text, edit) => text.slice(0, edit.start) + edit.text + text.slice(edit.end ?? edit.start),
      line,
    );
}

export interface PlacedWord {
  /** Without its quotes. */
  value: string;
  start: number;
  end: number;
  /** Where the option before it starts, if there is one, as in `--grep word`. */
  optionStart?: number;
}

/** The words of a line for the system's shell, in order. In place of a substitution come those inside it. */
export function wordsIn(line: string): PlacedWord[] {
  // To cmd, a backslash is no escape.
  const [backslash, standIn] = ['\\', isWindows ? '\uE000' : '\\'];
  const found: PlacedWord[] = [];
  const visit = (node: SyntaxNode): void => {
    let before: Word | undefined;
    forEachChild(node, (child) => {
      // The `A=b` of `export A=b` is one word.
      const isExported = child.type === 'Assignment' && node.type === 'Command' && node.args.includes(child);
      if (!isExported) visit(child);
      const { pos: start, end } = child;
      const value = isExported
        ? `${child.name}=${child.value?.type === 'Word' ? child.value.value : ''}`
        : child.type === 'Word' && child.value;
      const optionStart = before && /^--?[\w-]+$/.test(before.value) ? before.pos : undefined;
      if (value !== false && !found.some((inner) => inner.start > start && inner.end <= end))
        found.push({ value: value.replaceAll(standIn, backslash), start, end, optionStart });
      before = child.type === 'Word' ? child : undefined;
    });
  };
  visit(parse(line.replaceAll(backslash, standIn)));
  return found.sort((a, b) => a.start - b.start);
}

function isPlainNode(node: SyntaxNode): boolean {
  if (node.type === 'Statement') return !node.background;
  if (node.type === 'Command') return node.name !== undefined && isLiteral(node.name);
  if (node.type !== 'Redirect') return PLAIN_NODES.test(node.type);
  const target = node.target?.text ?? '';
  return target === '/dev/null' || (node.operator === '>&' && /^[12]$/.test(target));
}

function simpleCommandOf({ name, args, pos }: Command, joiner: string): SimpleCommand {
  const words = [...(name ? [name] : []), ...args.filter((arg) => arg.type === 'Word')];
  return {
    words: words.map(({ value }) => value),
    spelled: words.map(({ text }) => text),
    start: name?.pos ?? pos,
    ends: words.map(({ end }) => end),
    joiner,
    isLiteral: words.every(isLiteral),
  };
}

function isLiteral({ text, parts = [] }: Word): boolean {
  return !text.startsWith('~') && parts.every(({ type }) => type !== 'Glob');
}

/** So that a deny rule still finds its command in a line that does not parse. */
function roughCommandsOf(line: string): SimpleCommand[] {
  return line
    .split(/[;|&(){}`\n]/)
    .map((part): string[] => part.match(/[^\s'"]+/g) ?? [])
    .map((words) => ({ words, spelled: words, start: 0, ends: [], joiner: ';', isLiteral: false }));
}

/** `rm` for `/bin/rm` and `RM.EXE`. */
export function programOf(word: string): string {
  return word.replace(/^.*[\\/]|\.(exe|cmd|bat)$/gi, '').toLowerCase();
}

/** Words as one line that parses back to them. */
export function joinWords(words: string[]): string {
  return words
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`))
    .join(' ');
}

export interface Shell {
  name: 'bash' | 'sh' | 'Git Bash' | 'PowerShell';
  program: string;
}

/** PowerShell would read and write the console's code page, and exit with 1 for any failure. */
const POWERSHELL_START =
  "[Console]::InputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new(); $ProgressPreference = 'SilentlyContinue'";
const POWERSHELL_END = 'if (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE } else { exit 1 } }';

export function findShell(platform = process.platform): Shell {
  if (platform !== 'win32') {
    const bash = findOwnProgram('bash');
    return bash ? { name: 'bash', program: bash } : { name: 'sh', program: '/bin/sh' };
  }
  // The bash on PATH is often WSL's, which sees other paths and programs.
  const git = findOwnProgram('git');
  const gitBash = [
    ...(git ? [join(git, '..', '..'), join(git, '..', '..', '..')] : []),
    join(process.env.ProgramFiles ?? 'C:\\Program Files', 'Git'),
  ]
    .map((folder) => join(folder, 'bin', 'bash.exe'))
    .find((program) => existsSync(program));
  return gitBash ? { name: 'Git Bash', program: gitBash } : findPowerShell('pwsh.exe');
}

/** On Windows, it is the system's own unless `preferred` is installed. */
export function findPowerShell(preferred?: string): Shell {
  const usual = isWindows ? systemProgram('WindowsPowerShell', 'v1.0', 'powershell.exe') : 'pwsh';
  return { name: 'PowerShell', program: (preferred && findOwnProgram(preferred)) || usual };
}

/** In bash, this file descriptor leads to our stderr, past the output. No script is likely to use it. */
export const ASIDE = 217;

/** `line`, with its errors in its output. PowerShell keeps them apart. */
export function withOneOutput({ name }: Shell, line: string): string {
  return name === 'PowerShell' ? line : `exec ${name === 'sh' ? '' : `${ASIDE}>&2 `}2>&1; ${line}`;
}

/** How to start the shell so that it runs exactly `line`. */
export function startOf(
  { name, program: command }: Shell,
  line: string,
  env: NodeJS.ProcessEnv,
): { command: string; args: string[]; env: NodeJS.ProcessEnv } {
  // In an argument, Git Bash would halve backslashes and cut the line at 8,186 characters.
  if (name === 'Git Bash')
    return {
      command,
      args: ['-c', 'eval "unset GREENLIGHT_LINE; $GREENLIGHT_LINE"'],
      env: { ...env, GREENLIGHT_LINE: line },
    };
  if (name !== 'PowerShell') return { command, args: ['-c', line], env };
  // By default Windows runs no script, and `npm` is one.
  const flags = ['-NoProfile', '-NonInteractive', '-ExecutionPolicy', 'Bypass', '-Command'];
  return { command, args: [...flags, `${POWERSHELL_START}\n${line}\n${POWERSHELL_END}`], env };
}

/** One word that stands for `text`. The text travels in `env`, so the shell never reads it as code. */
export function shellWord(env: NodeJS.ProcessEnv, text: string): string {
  let number = 1;
  while (`GREENLIGHT_WORD_${number}` in env) number++;
  const name = `GREENLIGHT_WORD_${number}`;
  // cmd parses after it expands: doubled quotes keep it inside the quoted word, and a line break would end it.
  env[name] = isWindows ? text.replace(/(\\*)("|$)/g, '$1$1$2$2').replace(/[\r\n]/g, ' ') : text;
  return isWindows ? `"%${name}%"` : `"$${name}"`;
}

/** Through one pipe, the two streams arrive in the order that they were written. */
export function withErrorsInOutput(command: string): string {
  return isWindows ? `(${command}) 2>&1` : `exec 2>&1\n${command}`;
}

/** Puts `folder` first in a list such as PATH, whose name Windows spells in any case. */
export function prependPath(env: NodeJS.ProcessEnv, variable: string, folder: string): void {
  const name = Object.keys(env).find((key) => isWindows && key.toUpperCase() === variable) ?? variable;
  env[name] = [folder, env[name]].filter(Boolean).join(delimiter);
}

/** What a word of a command line stands for, if it is a path. */
export function pathOfWord(word: string, folder: string): string {
  const expanded = word
    .replace(/^(~|\$HOME|\$\{HOME\})(?=[\\/]|$)/, () => homedir())
    .replace(/^(\$PWD|\$\{PWD\})(?=[\\/]|$)/, '.');
  // Git Bash spells `C:\a` as `/c/a`.
  return resolve(folder, isWindows ? expanded.replace(/^\/([a-z])(\/|$)/i, '$1:/') : expanded);
}
