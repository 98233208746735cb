// Allow and deny rules. A rule is a tool's name, `mcp__SERVER`, `bash:PREFIX` or `read:FOLDER`.
import { parseCommandLine, programOf } from '../system/command-line';
import { contains, isFullPath } from '../system/paths';

export interface Rules {
  allow: string[];
  deny: string[];
}

/** Programs that run their arguments as a command. */
const WRAPPERS =
  /^(sudo|doas|env|command|builtin|exec|eval|nohup|setsid|nice|ionice|stdbuf|time|timeout|watch|xargs|find|npx|bunx|uvx|(ba|z|da|k)?sh|pwsh|powershell|cmd)$/;

/** Whether `rule` could ever match a call to one of `tools`. A mistyped deny rule must not pass in silence. */
export function isRule(rule: string, tools: readonly string[]): boolean {
  return (
    tools.includes(rule) ||
    (/^mcp__[a-z\d-]([\w-]*|((?!__)[\w-])*__\*)$/i.test(rule) && !rule.endsWith('__')) ||
    prefixOf(rule) !== undefined ||
    folderOf(rule) !== undefined
  );
}

/** The rule whose words `command` starts with. */
export function ruleAllowing(command: string[], rules: string[]): string | undefined {
  return rules.find((rule) => prefixOf(rule)?.every((word, index) => word === command[index]));
}

/** Looser than allowing: it also sees `sudo /bin/rm`, `sh -c 'rm a'` and `git -C a push`. */
export function ruleDenying(commands: string[][], rules: string[]): string | undefined {
  const prefixes = rules.map(prefixOf);
  if (!prefixes.some(Boolean)) return undefined;
  const candidates = commands.flatMap(unwrapped);
  return rules[
    prefixes.findIndex((prefix) => prefix && candidates.some((words) => resembles(words, prefix)))
  ];
}

export function ruleForFolder(path: string, rules: string[]): string | undefined {
  return rules.find((rule) => {
    const folder = folderOf(rule);
    return folder !== undefined && contains(folder, path);
  });
}

export function foldersIn(rules: string[]): string[] {
  return rules.flatMap((rule) => folderOf(rule) ?? []);
}

function prefixOf(rule: string): string[] | undefined {
  if (!rule.startsWith('bash:')) return undefined;
  const { commands, isPlain } = parseCommandLine(rule.slice('bash:'.length));
  const [only] = commands;
  return isPlain && commands.length === 1 && only?.isLiteral && !only.words.at(-1)?.endsWith('*')
    ? only.words
    : undefined;
}

function folderOf(rule: string): string | undefined {
  const folder = rule.slice('read:'.length);
  return rule.startsWith('read:') && isFullPath(folder) ? folder : undefined;
}

/** A wrapper's own options are not known, so any of its arguments could start the command. */
function unwrapped(words: string[]): string[][] {
  if (!WRAPPERS.test(programOf(words[0] ?? ''))) return [words];
  const scripts = words.slice(1).filter((word) => /[\s;|&]/.test(word));
  return [
    ...words.map((_word, index) => words.slice(index, index + 50)),
    ...scripts.flatMap((script) =>
      parseCommandLine(script).commands.flatMap((inner) => unwrapped(inner.words)),
    ),
  ];
}

function resembles([program = '', ...args]: string[], [wanted = '', ...rest]: string[]): boolean {
  if (programOf(program) !== programOf(wanted)) return false;
  const isOption = (word = ''): boolean => word.startsWith('-');
  const operands = rest.filter((word) => !isOption(word));
  for (const [index, arg] of args.entries()) {
    if (arg === operands[0]) operands.shift();
    else if (!isOption(arg) && !isOption(args[index - 1])) break;
  }
  return operands.length === 0 && rest.filter(isOption).every((option) => args.includes(option));
}
