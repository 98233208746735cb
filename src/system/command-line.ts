// What a line of shell would run, as far as that can be told without running it.
import { forEachChild, parse, type Command, type SyntaxNode, type Word } from 'unbash';
import { HIDDEN_CHARACTER } from '../protocol/wording';

export interface SimpleCommand {
  /** Without their quotes. */
  words: string[];
  /** Where each word ends in the line. */
  ends: number[];
  /** Whether the shell passes each word on as it stands, with no glob or `~` to expand. */
  isLiteral: boolean;
}

export interface CommandLine {
  /** Wherever they stand: in a chain, a loop or a substitution. */
  commands: SimpleCommand[];
  /** The files of its redirections, and what its loops go through. */
  otherWords: string[];
  /** Nothing but words, joined by `&&`, `||`, `;`, `|` or line breaks. Only such a line can be allowed by a rule. */
  isPlain: boolean;
}

const PLAIN_NODES =
  /^(Script|Statement|AndOr|Pipeline|Command|Word|Literal|SingleQuoted|DoubleQuoted|Glob|Redirect|FileDescriptor)$/;
/** All that PowerShell and bash read alike. */
const SHARED_SYNTAX = /^[\w ./:=+|;&'"*~^-]*$/;

export function parseCommandLine(line: string, isBash = true): CommandLine {
  const commands: SimpleCommand[] = [];
  const otherWords: string[] = [];
  let isPlain = !HIDDEN_CHARACTER.test(line.replaceAll('\t', ''));
  let isParsed = isBash || SHARED_SYNTAX.test(line);
  const visit = (node: SyntaxNode): void => {
    if (node.type === 'Script' && node.errors?.length) isParsed = false;
    if (node.type === 'Command') commands.push(simpleCommandOf(node));
    if (node.type === 'Redirect' && node.target) otherWords.push(node.target.value);
    if (node.type === 'For') otherWords.push(...(node.wordlist ?? []).map(({ value }) => value));
    isPlain &&= isPlainNode(node);
    forEachChild(node, visit);
  };
  visit(parse(line));
  return isParsed
    ? { commands, otherWords, isPlain }
    : { commands: roughCommandsOf(line), otherWords, isPlain: false };
}

function isPlainNode(node: SyntaxNode): boolean {
  if (node.type === 'Statement') return !node.background;
  if (node.type === 'Command') return node.name !== undefined && isLiteral(node.name);
  if (node.type !== 'Redirect') return PLAIN_NODES.test(node.type);
  const target = node.target?.text ?? '';
  return target === '/dev/null' || (node.operator === '>&' && /^[12]$/.test(target));
}

function simpleCommandOf({ name, args }: Command): SimpleCommand {
  const words = [...(name ? [name] : []), ...args.filter((arg) => arg.type === 'Word')];
  return {
    words: words.map(({ value }) => value),
    ends: words.map(({ end }) => end),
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
    .map((part) => ({ words: part.match(/[^\s'"]+/g) ?? [], ends: [], isLiteral: false }));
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
