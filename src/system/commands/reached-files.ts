// The files that a command line says it shows, copies, writes or removes, for the rules that forbid some.
import { join } from 'node:path';
import { globSync, isDynamicPattern } from 'tinyglobby';
import { findBelow } from '../file-tree';
import { realPathOf } from '../paths';
import type { Searcher } from '../searcher';
import { pathOfWord, programOf, type CommandLine } from '../shell';
import { isLookingProgram, pathsShownBy, type ShownPaths } from './looking';
import type { Part } from './parts';
import { splitGitCommand } from './read-only-git';
import { filesWrittenBy, linesRunBy, operandsOf, unwrapped } from './written-files';

/** Any other program may only use a file, as `node dist/main.js` does, or mean no file at all. */
const SHOWS =
  /^(cat|tac|head|tail|less|more|bat|nl|od|xxd|hexdump|strings|base64|cut|sort|uniq|paste|diff|cmp|g?sed|g?awk|[jy]q|[ef]?grep|rg|cp|mv|tar|zip|rsync|scp|get-content|gc|select-string|copy-item|move-item)$/;
const SEARCHES = /^([ef]?grep|rg)$/;
const SEARCH_TAKES_VALUE = /^(-[gtTABCm]|--(i?glob|type|include|exclude|exclude-dir))$/;
const GIT_SHOWS = /^(show|diff|blame|cat-file)$/;
const REMOVES = /^(rm|rmdir|unlink|mv|del|remove-item|move-item)$/;

type Named = Pick<ShownPaths, 'paths' | 'skips'> & { isDeep?: boolean };

/** Absolute, both as they are spelled and behind links. Of those that are read, it gives only the forbidden ones. */
export async function filesReachedBy(
  line: CommandLine,
  parts: Part[],
  cwd: string,
  searcher: Searcher,
  signal?: AbortSignal,
): Promise<{ read: string[]; written: string[] }> {
  const read = parts.flatMap(({ forbidden }) => forbidden ?? []);
  const written = [
    ...filesWrittenBy(line, cwd),
    ...parts.flatMap(({ replaced = [], created = [] }) => [...replaced, ...created]),
  ];
  const isForbidden = searcher.rules();
  const allFolders = [cwd, ...parts.flatMap(({ folders }) => folders)];
  const inputs = line.otherWords.filter((word) => !line.redirectedTo.includes(word));
  if (isForbidden) read.push(...pathsOf(inputs, allFolders).filter(isForbidden));
  for (const { words: outer, folders } of parts)
    for (const words of commandsIn(outer)) {
      if (REMOVES.test(programOf(words[0] ?? ''))) written.push(...pathsOf(operandsOf(words), folders));
      if (!isForbidden) continue;
      const { paths, skips, isDeep } = shownBy(words);
      for (const path of pathsOf(paths, folders)) {
        const found =
          isForbidden(path) || !isDeep
            ? path
            : (await findBelow(path, isForbidden, skips, signal).next()).value;
        if (found && isForbidden(found)) read.push(found);
      }
    }
  return { read, written: [...written, ...written.map(realPathOf)] };
}

function commandsIn(words: string[]): string[][] {
  return unwrapped(words).flatMap((command) => {
    const inner = linesRunBy(command).flatMap(({ commands }) => commands);
    return inner.length > 0 ? inner.flatMap((each) => commandsIn(each.words)) : [command];
  });
}

function shownBy([first = '', ...args]: string[]): Named {
  const program = programOf(first);
  const operands = operandsOf([program, ...args]);
  if (program === 'git') return { paths: shownByGit([program, ...args]) };
  if (!SHOWS.test(program)) return { paths: [] };
  try {
    if (isLookingProgram(program)) {
      const { paths, skips, shows } = pathsShownBy([program, ...args]);
      return { paths, skips, isDeep: shows === 'tree' };
    }
  } catch {
    // With an option that is not known, any operand may be a file.
  }
  if (!SEARCHES.test(program))
    return { paths: program === 'cp' || program === 'mv' ? operands.slice(0, -1) : operands };
  const isDeep = program === 'rg' || args.some((arg) => /^(-[a-zA-Z]*[rR]|--recursive)/.test(arg));
  // Unless it is told otherwise, ripgrep passes over hidden files and, as a rule, packages.
  const isChoosy =
    program === 'rg' && !args.some((arg) => /^(-[a-zA-Z]*[u.]|--(hidden|no-ignore))/.test(arg));
  const skips: Named['skips'] = ({ name }) => isChoosy && (name.startsWith('.') || name === 'node_modules');
  const withoutValues = args.filter((_arg, at) => !SEARCH_TAKES_VALUE.test(args[at - 1] ?? ''));
  const [, ...paths] = operandsOf([program, ...withoutValues]);
  return { paths: paths.length > 0 || !isDeep ? paths : ['.'], isDeep, skips };
}

function shownByGit(words: string[]): string[] {
  const { folders, rest } = splitGitCommand(words);
  if (!GIT_SHOWS.test(rest[0] ?? '')) return [];
  // As in `HEAD:a/b`. A pathspec such as `:!a` leaves the file out.
  const names = operandsOf(rest).map((operand) => operand.replace(/^(?!:[!^(])[^:]*:/, ''));
  return names.flatMap((name) => [name, join(...folders, name)]);
}

function pathsOf(words: string[], folders: string[]): string[] {
  const paths = [...new Set(folders)].flatMap((cwd) =>
    words.flatMap((word) => [pathOfWord(word, cwd), ...expanded(word, cwd)]),
  );
  return [...new Set([...paths, ...paths.map(realPathOf)])];
}

function expanded(word: string, cwd: string): string[] {
  if (!/[*?[{]/.test(word) || !isDynamicPattern(word)) return [];
  // To the shell, `**` is no deeper than `*`.
  const options = { cwd, onlyFiles: false, expandDirectories: false, absolute: true };
  return globSync(word.replace(/\*+/g, '*'), options).map((path) => pathOfWord(path, cwd));
}
