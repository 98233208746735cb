// Where a file has gone that the user has moved or renamed.
import { basename, extname } from 'node:path';
import { CLOCK_LAG_MS, type FileState } from '../system/snapshots';
import { onDisk, statExactly } from './contents';
import { isMostlyIn } from './edited-since';
import type { OpenFile } from './open-file';

/** Of the files with another name, since each has to be read. */
const MAX_COMPARED = 50;

/** For each of the files that are `gone`, the one among `arrivals` that it has become. */
export async function findRenames(
  gone: OpenFile[],
  arrivals: [string, FileState][],
): Promise<Map<string, OpenFile>> {
  // Renaming a file renews its ctime.
  const newestFirst = arrivals
    .map(([path, state]) => ({ ...state, path, changedAt: statExactly(path)?.ctimeMs ?? 0 }))
    .sort((a, b) => b.changedAt - a.changedAt);
  const renames = new Map<string, OpenFile>();
  for (const file of gone) {
    const { open, undone, isIgnored = false } = file.record;
    const since = Math.max(...[...open, ...undone].map(({ at }) => at)) - CLOCK_LAG_MS;
    const newer = newestFirst.filter(
      (other) => other.changedAt >= since && other.isIgnored === isIgnored && !renames.has(other.path),
    );
    const path = await newNameOf(file, newer);
    if (path) renames.set(path, file);
  }
  return renames;
}

/** One with the same bytes, or else with most of its lines. Its namesakes come first. */
async function newNameOf(
  file: OpenFile,
  others: { path: string; version: string }[],
): Promise<string | undefined> {
  const { seen } = file.record;
  const namesakes = others.filter(({ path }) => basename(path) === basename(file.path));
  const twin = [...namesakes, ...others].find(({ version }) => version === seen?.hash);
  const text = twin ? undefined : await file.plainTextOf(seen);
  if (!text) return twin?.path;
  const ofItsKind = others.filter(({ path }) => extname(path) === extname(file.path)).slice(0, MAX_COMPARED);
  for (const { path } of [...namesakes, ...ofItsKind])
    if (isMostlyIn(text, (await file.plainTextOf(onDisk(path))) ?? '')) return path;
  return undefined;
}
