// In format version 1, each conversation kept the files from before its work in `origin.json.gz`. Work that was
// unfinished, or had findings, becomes open changes here. The old file is left as it is.
import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { recordOfRoot } from '../changes/ledger';
import type { OpenChanges } from '../changes/open-changes';
import type { Timeline } from '../changes/timeline';
import { versionIn } from '../changes/watches';
import { stepsIn, type Entry } from '../protocol/entries';
import { isEvidence } from '../runners/roles';
import { readLog } from '../system/log/log-file';
import { changesBetween } from '../system/snapshots/snapshot';
import { loadFirstFormat } from '../system/snapshots/stored';

const ORIGIN_FILE = 'origin.json.gz';

/** The first of `folders` is the conversation that asks. */
export async function migrateOrigins(folders: string[], timeline: Timeline): Promise<void> {
  const old = folders.filter((folder) => existsSync(join(folder, ORIGIN_FILE)));
  const isNew = (open: OpenChanges, folder: string): boolean =>
    !open.rootRecords.some(([, { migrated }]) => migrated.includes(basename(folder)));
  if (
    old.length === 0 ||
    !(await timeline.withOpenChanges((open) => old.some((folder) => isNew(open, folder))))
  )
    return;
  const now = await timeline.look();
  if (!now) return;
  await timeline.withOpenChanges(async (open) => {
    for (const folder of old.filter((each) => isNew(open, each))) {
      for (const root of open.roots) recordOfRoot(open.ledger, root).migrated.push(basename(folder));
      const origin = loadFirstFormat<{ afterEntry: number }>(join(folder, ORIGIN_FILE));
      const entries = origin ? entriesAfter(origin.afterEntry, folder) : [];
      if (!origin || !isUnsettled(entries)) continue;
      const logged = stepsIn(entries);
      const lastVersions = new Map(logged.map(({ path, after }) => [path, after]));
      // The conversation that goes on counts all that has changed, as it did. Of any other, only what it logged counts.
      const isResumed = folder === folders[0];
      for (const { path, name, isIgnored, before, after } of changesBetween(origin, now)) {
        if (isResumed ? isIgnored && !isEvidence(name) : !lastVersions.has(path)) continue;
        const step = {
          before: versionIn(before),
          after: isResumed ? versionIn(after) : lastVersions.get(path),
        };
        await open.addEarlier(path, { ...step, task: `${basename(folder)}/0`, at: origin.at });
      }
    }
  });
}

function entriesAfter(id: number, folder: string): Entry[] {
  try {
    return readLog(folder).entries.filter((entry) => entry.id > id);
  } catch {
    // Opening that conversation says what is wrong with it.
    return [];
  }
}

function isUnsettled(entries: Entry[]): boolean {
  const last = entries.findLast(({ type }) => type === 'verdict' || type === 'accepted');
  if (last) return last.type === 'verdict' && last.verdict.status !== 'verified';
  return entries.length > 0 && entries.find((entry) => entry.type === 'end')?.status !== 'done';
}
