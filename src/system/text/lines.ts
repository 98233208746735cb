// Splitting text into lines.

/** Takes any line ending. Text that ends with one has an empty last line. */
export function splitLines(text: string): string[] {
  return text.split(/\r\n?|\n/);
}

/** For text that arrives in pieces. Empty lines are skipped. Of a longer line, `onLine` gets the first `maxChars` at once, and no more. */
export function lineSplitter(
  maxChars: number,
  onLine: (line: string, isCut: boolean) => void,
  separator = '\n',
): { push: (piece: string) => void; end: () => void } {
  /** Undefined while the rest of a long line is skipped. */
  let line: string | undefined = '';
  const end = (): void => {
    if (line) onLine(line.replace(/\r$/, ''), false);
    line = '';
  };
  const push = (piece: string): void => {
    for (const [index, part] of piece.split(separator).entries()) {
      if (index > 0) end();
      if (line === undefined || (line += part).length <= maxChars) continue;
      onLine(line.slice(0, maxChars), true);
      line = undefined;
    }
  };
  return { push, end };
}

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
