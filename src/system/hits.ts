// What ripgrep prints for a line.
import { closeSync, openSync, readSync } from 'node:fs';
import { join } from 'node:path';

/** Bounds the memory that one minified line can take. */
export const MAX_COLUMNS = 2_000;
const CUT_MARK = / \[\.\.\. (omitted end of long line|\d+ more match(es)?)\]$/;
const BYTES_AROUND = 600;

export interface HitLine {
  number: number;
  text: string;
  isCut: boolean;
  /** Of the first match, in characters from 1. Undefined on a context line. */
  column?: number;
  /** How many characters of the line come before `text`. */
  skipped?: number;
}

export interface Hit {
  file: string;
  line?: HitLine;
}

/** Reads `file NUL line:column:offset:text` for a match, and `file NUL line-offset-text` for context. */
export function parseHit(record: string, cwd: string): Hit | undefined {
  const [, file, number, byteColumn, offset, text] =
    /^([^\0]*)\0(\d+)(?::(\d+):(\d+):|-\d+-)(.*?)\r?$/s.exec(record) ?? [];
  if (file === undefined || text === undefined) return undefined;
  const kept = text.replace(CUT_MARK, '');
  const line = { number: Number(number), text: kept, isCut: kept !== text };
  if (!byteColumn) return { file, line };
  const [bytes, before] = [Buffer.from(kept), Number(byteColumn) - 1];
  if (before <= bytes.length && !(line.isCut && before > bytes.length - BYTES_AROUND))
    return { file, line: { ...line, column: bytes.toString('utf8', 0, before).length + 1 } };
  // Ripgrep counts bytes, so past the end of what it printed this is an estimate.
  const column = Math.ceil((before * kept.length) / bytes.length) + 1;
  const [lead, rest] = textAround(join(cwd, file), Number(offset) + before);
  return {
    file,
    line: { ...line, column, ...(rest && { text: lead + rest, skipped: column - 1 - lead.length }) },
  };
}

/** The line before and from `position`. Nothing in UTF-16, where ripgrep's offsets are not the file's. */
function textAround(path: string, position: number): [string, string] {
  const bytes = Buffer.alloc(2 * BYTES_AROUND);
  try {
    const file = openSync(path, 'r');
    const length = readSync(file, bytes, 0, bytes.length, position - BYTES_AROUND);
    closeSync(file);
    const [rest = ''] = bytes.toString('utf8', BYTES_AROUND, length).split(/\r?\n/);
    return rest.includes('\0') ? ['', ''] : [bytes.toString('utf8', 0, BYTES_AROUND), rest];
  } catch {
    return ['', ''];
  }
}
