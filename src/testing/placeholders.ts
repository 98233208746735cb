import { shellWord } from '../system/shell';
import type { Filter } from './injected/contract';

/** A word that holds a placeholder, in quotes or not, and the option before it. */
const PLACEHOLDER = /(\s+--?[\w-]+(?=\s))?(\s+)([^\s"'{;&|]*)(["']?)\{(file|name)\}\4/g;

/** Fills `{file}` and `{name}` in a command from the settings. One with no value is left out, with its option. */
export function fillPlaceholders(command: string, { paths, name }: Filter, env: NodeJS.ProcessEnv): string {
  return command.replace(
    PLACEHOLDER,
    (_all, option: string | undefined = '', space: string, prefix: string, _quote, kind: string) => {
      const values = kind === 'file' ? paths : name === undefined ? [] : [name];
      if (values.length > 0)
        return option + values.map((text) => space + prefix + shellWord(env, text)).join('');
      // In `pytest -q {file}` the option is not the file's.
      return kind === 'name' && !prefix ? '' : option;
    },
  );
}

/** The part of a filter that the command has no placeholder for, which is left to the runners. */
export function withoutPlaceholders(command: string, { paths, name }: Filter): Filter {
  const kinds = [...command.matchAll(PLACEHOLDER)].map((match) => match.at(-1));
  return { paths: kinds.includes('file') ? [] : paths, name: kinds.includes('name') ? undefined : name };
}
