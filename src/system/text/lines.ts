/** The lines of text with plain endings, one at a time: a large file is never held twice. */
export function* linesOf(plain: string): Generator<string> {
  for (let start = 0; start < plain.length;) {
    const end = plain.indexOf('\n', start);
    yield plain.slice(start, end === -1 ? undefined : end);
    start = end === -1 ? plain.length : end + 1;
  }
}

/** Where `part` starts in `text`, overlaps included. */
export function* occurrences(text: string, part: string): Generator<number> {
  for (let at = text.indexOf(part); at !== -1; at = text.indexOf(part, at + 1)) yield at;
}

/** The number, from 1, of the line that holds `offset`. */
export function lineAt(plain: string, offset: number): number {
  let line = 1;
  for (const at of occurrences(plain, '\n')) {
    if (at >= offset) break;
    line++;
  }
  return line;
}
