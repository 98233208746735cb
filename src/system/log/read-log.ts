// Reads a conversation's log, whatever a crash or a full disk has left of it.
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { LOG_VERSION, type Entry } from '../../protocol/entries';

/** Just below the longest string that Node can hold. */
const MAX_LOG_BYTES = 500 * 2 ** 20;

interface StoredLog {
  entries: Entry[];
  bytes: number;
  /** Its last line has no end. */
  isTorn: boolean;
  /** How many entries are missing from its middle. */
  lost: number;
}

export function logPathIn(folder: string): string {
  return join(folder, 'log.jsonl');
}

export function readLog(folder: string): StoredLog {
  const path = logPathIn(folder);
  const refusal = (reason: string): Error => new Error(`${reason} It was left as it is: ${path}`);
  if (statSync(path).size > MAX_LOG_BYTES)
    throw refusal(`This conversation is over ${MAX_LOG_BYTES / 2 ** 20} MB, too large to open.`);
  const bytes = readFileSync(path);
  const text = new TextDecoder().decode(bytes);
  const lines = text.split('\n').flatMap((line) => parseLine(line) ?? []);
  const version = lines.find((entry) => entry.type === 'start')?.version;
  if (version !== undefined && version !== LOG_VERSION)
    throw refusal(
      `This conversation is from a newer version of Greenlight (log format ${version}). Update Greenlight to open it.`,
    );
  // A write that failed at its very end leaves an entry that never counted, and whose id was used again.
  const entries = [
    ...new Map(lines.filter(({ id }) => Number.isInteger(id)).map((entry) => [entry.id, entry])).values(),
  ];
  if ((entries.length > 0 || text.includes('\n')) && entries[0]?.type !== 'start')
    throw refusal('The first line of this conversation is damaged.');
  const lost = (entries.at(-1)?.id ?? 0) - entries.length;
  return { entries, bytes: bytes.length, isTorn: text !== '' && !text.endsWith('\n'), lost };
}

/** Undefined for a line that was cut short. */
export function parseLine(line: string): Entry | undefined {
  try {
    const entry = JSON.parse(line) as Entry;
    return typeof entry.type === 'string' ? entry : undefined;
  } catch {
    return undefined;
  }
}
