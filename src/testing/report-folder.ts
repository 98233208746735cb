import { createReadStream } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { ReportRecord } from './injected/contract';

/** Follows the JSONL files that injected reporters write. Each call gives the records that are new. */
export function followReports(folder: string): () => Promise<ReportRecord[]> {
  const offsets = new Map<string, number>();
  const readOn = async (name: string): Promise<ReportRecord[]> => {
    const start = offsets.get(name) ?? 0;
    const bytes = await buffer(createReadStream(join(folder, name), { start }));
    // What follows the last line break is still being written, or was torn by a kill.
    const end = bytes.lastIndexOf('\n') + 1;
    offsets.set(name, start + end);
    const lines = bytes.toString('utf8', 0, end).split('\n').slice(0, -1);
    return lines.map((line) => JSON.parse(line) as ReportRecord);
  };
  return async () => {
    const records: ReportRecord[][] = [];
    for (const name of (await readdir(folder)).sort())
      if (name.endsWith('.jsonl')) records.push(await readOn(name));
    return records.flat();
  };
}
