import { shellWord } from '../system/shell';
import type { Filter } from './injected/contract';

/** A shell word, with any quoted parts, and the option before it. */
const WORD = /(\s+--?[\w-]+(?=\s+[^\s-]))?(\s+)((?:"[^"]*"|'[^']*'|[^\s"';&|<>()])+)/g;
const PLACEHOLDER = /\{(file|name)\}/g;

/**
 * Fills `{file}` and `{name}` in a command from the settings. A word that lacks a value is left out.
 * `rest` is the part of the filter that found no place, and is left to the runners.
 */
export function fillPlaceholders(
  template: string,
  filter: Filter,
  env: NodeJS.ProcessEnv,
): { command: string; rest: Filter } {
  const { paths, name } = filter;
  const rest = { ...filter };
  const command = template.replace(
    WORD,
    (all, option: string | undefined = '', space: string, quoted: string) => {
      if (!quoted.match(PLACEHOLDER)) return all;
      let word = quoted.replace(/(["'])(.*?)\1/g, '$2');
      // `{file}::{name}` still names a file.
      if (name === undefined) word = word.replace(/(?<=\{file\}).*\{name\}.*/, '');
      const [hasFile, hasName] = [word.includes('{file}'), word.includes('{name}')];
      // In `pytest -q {file}` the option is not the file's.
      if (hasFile && paths.length === 0) return option;
      if (hasName && name === undefined) return word.startsWith('-') ? option : '';
      if (hasFile) rest.paths = [];
      if (hasName) rest.name = undefined;
      const filled = (hasFile ? paths : ['']).map((path) =>
        word.replace(PLACEHOLDER, (_, kind) => (kind === 'file' ? path : (name ?? ''))),
      );
      return option + filled.map((text) => space + shellWord(env, text)).join('');
    },
  );
  return { command, rest };
}
