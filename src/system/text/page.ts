// A page of numbered lines, from a text or from a file that is too large to hold.
import { open } from 'node:fs/promises';
import { count } from '../../protocol/wording';
import { linesOf } from './lines';

const DEFAULT_LINES = 1_000;
const MAX_CHARS = 30_000;
const MAX_LINE_CHARS = 2_000;
/** For a line that was asked for by its column. */
const LONG_LINE_CHARS = 20_000;

export interface PageRequest {
  offset?: number;
  limit?: number;
  column?: number;
}

/** From one offset in a text up to another. */
export type Span = [start: number, end: number];

export interface Page {
  text: string;
  /** What it does not show of the text, in rising order. */
  gaps: Span[];
  first: number;
  last: number;
  total: number;
}

/** Where text lies in a file that is too large to hold. */
export interface Window {
  firstLine: number;
  hasMore: boolean;
  /** Is said in place of the number of lines. */
  extent?: string;
}

/** Numbered lines, with a note at each cut that says how to get the rest. */
export function pageOf(plain: string, { offset, limit, column }: PageRequest, window?: Window): Page {
  const first = offset || 1;
  const wanted = limit ?? (column ? 1 : DEFAULT_LINES);
  const shown: string[] = [];
  const gaps: Span[] = [];
  let chars = 0;
  let [nextStart, shownEnd] = [0, 0];
  let total = (window?.firstLine ?? 1) - 1;
  for (const line of linesOf(plain)) {
    const lineStart = nextStart;
    nextStart += line.length + 1;
    total++;
    if (total < first || shown.length >= wanted || chars >= MAX_CHARS) continue;
    const [start, end] = partOf(line, total, total === first ? column : undefined);
    let row = `${total}\t${line.slice(start, end)}`;
    if (end < line.length) {
      const over = window?.hasMore && !plain.includes('\n') ? 'over ' : '';
      row += `[… line has ${over}${line.length} characters. Continue with offset ${total}, column ${end + 1}.]`;
    }
    if (shownEnd < lineStart + start) gaps.push([shownEnd, lineStart + start]);
    shownEnd = end < line.length ? lineStart + end : nextStart;
    shown.push(row);
    chars += row.length + 1;
  }
  if (total === 0) return { text: '[The file is empty.]', gaps, first: 1, last: 0, total };
  if (first > total) throw pastTheEnd(first, total);
  if (shownEnd < plain.length) gaps.push([shownEnd, plain.length]);

  const last = first + shown.length - 1;
  if (window?.hasMore)
    shown.push(`[Continue with offset ${last + 1}. An offset past the end gives the number of lines.]`);
  else if (last < total)
    shown.push(`[${window?.extent ?? `${total} lines in all.`} Continue with offset ${last + 1}.]`);
  return { text: shown.join('\n'), gaps, first, last, total };
}

export function pastTheEnd(offset: number, total: number): Error {
  return new Error(`offset ${offset} is past the end: the file has ${count(total, 'line')}.`);
}

function partOf(line: string, number: number, column: number | undefined): Span {
  const start = (column ?? 1) - 1;
  if (start > 0 && start >= line.length) {
    throw new Error(
      `column ${column} is past the end: line ${number} has ${count(line.length, 'character')}.`,
    );
  }
  const end = start + (column ? LONG_LINE_CHARS : MAX_LINE_CHARS);
  if (end >= line.length) return [start, line.length];
  // An emoji is two units long, and must land whole on one page or the next.
  return [start, (line.codePointAt(end - 1) ?? 0) > 0xffff ? end - 1 : end];
}

const WINDOW_BYTES = 2 ** 20;
const NEWLINE = 0x0a;

export interface LineWindow {
  /** Whole lines, or the start of one that does not fit. Empty when the file ends before the line. */
  bytes: Buffer;
  hasMore: boolean;
  /** How many lines came before it. */
  skipped: number;
}

export async function windowAt(path: string, line: number, signal?: AbortSignal): Promise<LineWindow> {
  const file = await open(path);
  try {
    const buffer = Buffer.allocUnsafe(WINDOW_BYTES);
    const read = async (position: number): Promise<Buffer> => {
      signal?.throwIfAborted();
      return buffer.subarray(0, (await file.read(buffer, 0, WINDOW_BYTES, position)).bytesRead);
    };
    let [skipped, start] = [0, 0];
    for (let position = 0; skipped < line - 1;) {
      const chunk = await read(position);
      if (chunk.length === 0)
        return { bytes: chunk, hasMore: false, skipped: skipped + Number(position > start) };
      for (let at = -1; skipped < line - 1 && (at = chunk.indexOf(NEWLINE, at + 1)) !== -1; skipped++)
        start = position + at + 1;
      position += chunk.length;
    }
    const bytes = await read(start);
    const hasMore = bytes.length === WINDOW_BYTES;
    const end = (hasMore && bytes.lastIndexOf(NEWLINE) + 1) || bytes.length;
    return { bytes: bytes.subarray(0, end), hasMore, skipped };
  } finally {
    await file.close();
  }
}
