// The model reads and writes plain \n. Files keep the endings that they have.
import { diffArrays } from 'diff';

const ENDING = /\r\n?|\n/g;
/** Bounds the time that a diff can take. */
export const MAX_DIFF_EDITS = 2_000;

export function withPlainEndings(text: string): string {
  return text.replace(/\r\n?/g, '\n');
}

/** Maps offsets in `withPlainEndings(text)` to offsets in `text`. They must be asked for in rising order. */
function offsetMapper(text: string): (plainOffset: number) => number {
  let dropped = 0;
  let next = text.indexOf('\r\n');
  return (plainOffset) => {
    while (next !== -1 && next - dropped < plainOffset) {
      dropped++;
      next = text.indexOf('\r\n', next + 2);
    }
    return plainOffset + dropped;
  };
}

/** Finds the ending of the line at an offset. Offsets must be asked for in rising order. */
function endingFinder(text: string): (offset: number) => string {
  const endings = text.matchAll(ENDING);
  let found = { index: -1, ending: '\n' };
  return (offset) => {
    while (found.index < offset) {
      const match = endings.next().value;
      // The last line has none, and borrows the one before it.
      found = { index: match?.index ?? Infinity, ending: match?.[0] ?? found.ending };
    }
    return found.ending;
  };
}

/** Gives `plain` the endings of the text that it replaces. Where those are mixed, each kept line keeps its own. */
export function withEndingsOf(replaced: string, plain: string, fallback: string): string {
  const endings: string[] = replaced.match(ENDING) ?? [];
  const usual = endings[0] ?? fallback;
  const lines = plain.split('\n');
  const changes = endings.some((ending) => ending !== usual)
    ? diffArrays(replaced.split(ENDING), lines, { maxEditLength: MAX_DIFF_EDITS })
    : undefined;
  if (!changes) return lines.join(usual);

  const chosen: string[] = [];
  let oldLine = 0;
  let lastRemoved = 0;
  for (const { added, removed, count } of changes) {
    // Lines that take the place of others take their endings too.
    const first = added ? oldLine - lastRemoved : oldLine;
    const last = Math.min(added ? Math.max(oldLine - 1, 0) : Infinity, endings.length - 1);
    if (!removed) for (let i = 0; i < count; i++) chosen.push(endings[Math.min(first + i, last)] ?? usual);
    if (!added) oldLine += count;
    lastRemoved = removed ? count : 0;
  }
  return lines.map((line, index) => (index < lines.length - 1 ? `${line}${chosen[index]}` : line)).join('');
}

export interface Replacement {
  /** Rising offsets into the text with plain endings. */
  starts: number[];
  length: number;
  plain: string;
}

/** Changes nothing outside the replaced spans. A span that overlaps the one before it is left alone. */
export function splice(
  text: string,
  { starts, length, plain }: Replacement,
): { text: string; replaced: number } {
  const offsetOf = offsetMapper(text);
  const endingAt = endingFinder(text);
  const pieces: string[] = [];
  let plainEnd = 0;
  let end = 0;
  for (const plainStart of starts) {
    if (plainStart < plainEnd) continue;
    const start = offsetOf(plainStart);
    pieces.push(text.slice(end, start));
    plainEnd = plainStart + length;
    end = offsetOf(plainEnd);
    pieces.push(withEndingsOf(text.slice(start, end), plain, endingAt(start)));
  }
  return { text: pieces.join('') + text.slice(end), replaced: pieces.length / 2 };
}
