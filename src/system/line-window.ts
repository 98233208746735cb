// Reads from a line onwards, in bounded memory however large the file is.
import { open } from 'node:fs/promises';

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
