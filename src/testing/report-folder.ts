import { createReadStream } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { ReportRecord } from './injected/contract';

/** Follows the JSONL files that injected reporters write. Each call gives the records that are new. */
export function followReports(folder: string): () => Promise<ReportRecord[]> {
  let offsets = new Map<string, number>();
  return async () => {
    const [records, reached] = [[] as ReportRecord[][], new Map(offsets)];
    for (const name of (await readdir(folder)).filter((other) => other.endsWith('.jsonl')).sort()) {
      const start = offsets.get(name) ?? 0;
      const bytes = await buffer(createReadStream(join(folder, name), { start }));
      // What follows the last line break is still being written, or was torn by a kill.
      const end = bytes.lastIndexOf('\n') + 1;
      const lines = bytes.toString('utf8', 0, end).split('\n').slice(0, -1);
      records.push(lines.map((line) => JSON.parse(line) as ReportRecord));
      reached.set(name, start + end);
    }
    // Only now, so that a call that fails loses no record.
    offsets = reached;
    return records.flat();
  };
}
