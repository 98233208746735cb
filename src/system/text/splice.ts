import { endingFinder, offsetMapper, withEndingsOf } from './line-endings';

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
