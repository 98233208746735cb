// The mention or the slash command that is being typed, and completing it.
import { MAX_MENTION_CHARS } from '../../protocol/mentions';

const BEING_TYPED = /(?<![\w\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}@./\\`-])@(?:"([^"\n]*)|([^\s"`]*))$/u;

export interface Typed {
  start: number;
  end: number;
  /** With its `@` or `/`. */
  query: string;
}

/** The mention or the slash command that is being typed just before `end`. */
export function mentionAt(text: string, end: number): Typed | undefined {
  if (/^\/[^\s/]*$/.test(text.slice(0, end))) return { start: 0, end, query: text.slice(0, end) };
  const from = Math.max(end - MAX_MENTION_CHARS, 0);
  const match = BEING_TYPED.exec(text.slice(from, end));
  if (!match || text.slice(0, end).split('```').length % 2 === 0) return undefined;
  return { start: from + match.index, end, query: `@${match[1] ?? match[2]}` };
}

/** What to write for a mention that was picked, and how much of the `rest` after the caret was already part of it. */
export function completed(
  mention: string,
  rest: string,
  goesOn: boolean,
): { text: string; replaces: number } {
  if (goesOn) return { text: mention.replace(/"$/, ''), replaces: 0 };
  let replaces = Math.min(mention.length, rest.length);
  while (
    replaces > 0 &&
    !(mention.endsWith(rest.slice(0, replaces)) && /^($|[\s:])/.test(rest.slice(replaces)))
  )
    replaces--;
  if (/^:\d/.test(rest.slice(replaces))) return { text: mention, replaces };
  return { text: `${mention} `, replaces: replaces + Number(rest[replaces] === ' ') };
}
