// The `@` mentions in a message. They are plain text, so they survive a draft, a queue and a command line.
import { linesLabel } from './attachments';
import type { Location } from './views';

/** Code is skipped: `@Override` and `@types/node` are no mentions there. */
const CODE_OR_MENTION =
  /(?<!`)(`+)(?!`)[^]*?(?<!`)\1(?!`)|(?<![\w@./\\-])@(?:"([^"\n]+)"((?::\d+(?:-\d+)?)?)|([^\s"`，。、；：？！]+))/g;
const LINES = /:(\d{1,9})(?:-(\d{1,9}))?$/;
const PUNCTUATION = /('s|[.,;:!?)\]}'’”])$/;
const MAX_MENTION_CHARS = 1_000;

export interface Suggestion {
  icon: string;
  label: string;
  detail: string;
  /** Takes the place of what was typed. */
  mention: string;
}

export const KEYWORDS = { problems: 'The errors and warnings in the editor', changes: 'The git diff' };

export function mentionOf({ path, ...lines }: Location): string {
  const name = Object.hasOwn(KEYWORDS, path) ? `./${path}` : path;
  return `@${/[\s`，。、；：？！]/.test(name) ? `"${name}"` : name}${linesLabel(lines)}`;
}

/** For each mention, what it may stand for: `@a.js).` may end a sentence, and `@app/(shop)` does not. */
export function mentionsIn(text: string): Location[][] {
  return [...text.matchAll(CODE_OR_MENTION)].flatMap(([whole, code, quoted, lines, bare]) => {
    if (code || whole.length > MAX_MENTION_CHARS) return [];
    const spellings = [bare ?? `${quoted}${lines}`];
    for (let rest = bare ?? ''; PUNCTUATION.test(rest) && spellings.length < 5;)
      spellings.push((rest = rest.replace(PUNCTUATION, '')));
    return [spellings.map(locationIn).filter(({ path }) => /[^.\\/]|[\\/]$/.test(path))];
  });
}

/** The mention that is being typed just before `caret`. */
export function mentionAt(text: string, caret: number): { start: number; query: string } | undefined {
  const from = Math.max(caret - MAX_MENTION_CHARS, 0);
  const match = /(?<![\w@./\\`-])@(?:"([^"\n]*)|([^\s"`]*))$/.exec(text.slice(from, caret));
  return match ? { start: from + match.index, query: match[1] ?? match[2] ?? '' } : undefined;
}

function locationIn(spelling: string): Location {
  const [lines, line, endLine = line] = LINES.exec(spelling) ?? [];
  if (!lines) return { path: spelling };
  const [first, last] = [Number(line), Number(endLine)].sort((a, b) => a - b);
  return { path: spelling.slice(0, -lines.length), line: first, endLine: last };
}
