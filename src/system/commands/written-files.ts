// The files that a command line says it writes. What a script or a variable hides cannot be told.
import { basename, join } from 'node:path';
import { statOf } from '../file-tree';
import { parseCommandLine, pathOfWord, programOf, type CommandLine } from '../shell';

const COPIES = /^(cp|mv|ln|install|rsync|copy|move|copy-item|move-item)$/;
const WRITES = /^(tee|touch|chmod|truncate|sponge|(set|add)-content|out-file|new-item)$/;
const EDITS = /^(g?sed|perl)$/;
const IN_PLACE = /^(-[a-zA-Z]*i|--in-place)/;
const DOWNLOADS = /^(curl|wget)$/;
const OUTPUT_OPTION = /^(-[a-zA-Z]*[oO]|--output(-document)?)$/;
const SHELLS = /^(ba|z|da)?sh$/;
const WRAPS = /^(sudo|doas|env|command|exec|time|timeout|nice|nohup|stdbuf|xargs|find|\w+ (exec|run)) /;
/** Settings of git. */
const RUNS_CODE =
  /^(alias|filter|pager|include(if)?)\.|\.(hookspath|fsmonitor|editor|pager|helper|driver|textconv|external|cmd|\w*command)$/i;
/** Tested on the program and its operands. */
const INSTALLS_HOOKS =
  /^((p?npx|bunx|uvx|yarn|pnpm|bun|python[\d.]*|\w+ (exec|dlx|run)) )?((pre[-_]commit|prek|lefthook) install|husky|simple-git-hooks)( |$)/;

/** Absolute. After a `cd`, a name is taken from each folder that the line has been in. */
export function filesWrittenBy({ commands, redirectedTo }: CommandLine, cwd: string): string[] {
  const folders = [cwd];
  const written: string[] = [];
  for (const { words } of commands) {
    const folder = folders.at(-1) ?? cwd;
    if (/^(cd|pushd)$/.test(words[0] ?? '')) folders.push(pathOfWord(words[1] ?? '~', folder));
    else for (const each of folders) written.push(...writtenBy(words, each));
  }
  const redirected = folders.flatMap((folder) => redirectedTo.map((word) => pathOfWord(word, folder)));
  return [...new Set([...written, ...redirected])];
}

function writtenBy(words: string[], folder: string): string[] {
  const pathsOf = (names: string[]): string[] => names.map((name) => pathOfWord(name, folder));
  return unwrapped(words).flatMap((command, index) => {
    const [program, args, operands] = [programOf(command[0] ?? ''), command.slice(1), operandsOf(command)];
    if (WRITES.test(program) || (EDITS.test(program) && args.some((arg) => IN_PLACE.test(arg))))
      return pathsOf(operands);
    if (COPIES.test(program)) {
      const [target = operands.at(-1)] = valuesOf(args, /^(-t|--target-directory)$/);
      const sources = operands.filter((operand) => operand !== target);
      return target === undefined ? [] : copiesOf(sources, pathOfWord(target, folder));
    }
    if (DOWNLOADS.test(program)) return pathsOf(valuesOf(args, OUTPUT_OPTION));
    if (program === 'dd') return pathsOf(args.flatMap((arg) => /(?<=^of=).+/.exec(arg) ?? []));
    if (SHELLS.test(program)) return linesRunBy(command).flatMap((line) => filesWrittenBy(line, folder));
    if (program === 'git' && args.includes('mv')) return writtenBy(args.slice(args.indexOf('mv')), folder);
    if (program === 'git' && args.includes('config') && RUNS_CODE.test(operands.at(-2) ?? ''))
      return pathsOf([join('.git', 'config')]);
    return index === 0 && INSTALLS_HOOKS.test([program, ...operands].join(' '))
      ? pathsOf([join('.git', 'hooks')])
      : [];
  });
}

function copiesOf(sources: string[], target: string): string[] {
  const inside = sources.map((source) => join(target, basename(source)));
  const stats = statOf(target);
  // An earlier part of the line may make it a folder.
  if (!stats) return [target, ...inside];
  return stats.isDirectory() ? inside : [target];
}

/** The commands that `words` could be. After a wrapper such as `sudo`, any word can be the program. */
export function unwrapped(words: string[]): string[][] {
  return WRAPS.test(words.map(programOf).join(' ')) ? words.map((_word, at) => words.slice(at)) : [words];
}

/** As in `sh -c 'line'`. */
export function linesRunBy([program = '', ...args]: string[]): CommandLine[] {
  const lines = SHELLS.test(programOf(program)) ? valuesOf(args, /^-\w*c$/) : [];
  return lines.map((line) => parseCommandLine(line));
}

export function operandsOf([, ...args]: string[]): string[] {
  return args.filter((arg) => arg && !arg.startsWith('-'));
}

function valuesOf(args: string[], option: RegExp): string[] {
  return args.filter((_arg, at) => option.test(args[at - 1] ?? ''));
}
