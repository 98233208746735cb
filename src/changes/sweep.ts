// After a conversation is deleted: removes the stored copies and test results that nothing else needs.
import { createReadStream, existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createGunzip } from 'node:zlib';
import { glob } from 'tinyglobby';
import type { BlobStore } from '../system/blobs';
import { entriesOf } from '../system/file-tree';
import { readPacked } from '../system/files';
import { discard } from '../system/held-files';
import { loadSnapshot } from '../system/snapshots/stored';
import { SNAPSHOT_FILE } from './watches';

const HASH = /[\da-f]{64}/g;
const HASH_LENGTH = 64;

/**
 * A copy is needed if any log, ledger, watch or review names its hash. That holds for each format that they have
 * had, and errs towards keeping. `baselines` must be locked.
 */
export async function sweepCopies(blobs: BlobStore, baselines: string, reviews: string[]): Promise<void> {
  const needing = [
    ...(await glob(['*/*/log.jsonl', '*/*/*.json.gz'], { cwd: blobs.stateFolder, absolute: true })),
    ...(await glob(['*.json', '*.damaged', 'watches/*/*.json.gz'], { cwd: baselines, absolute: true })),
    ...reviews.filter((path) => existsSync(path)),
  ];
  const needed = new Set<string>();
  for (const path of new Set(needing)) {
    const input = createReadStream(path);
    let rest = '';
    for await (const chunk of path.endsWith('.gz') ? input.compose(createGunzip()) : input) {
      const text = rest + (chunk as Buffer).toString('latin1');
      for (const [hash] of text.matchAll(HASH)) needed.add(hash);
      rest = text.slice(-HASH_LENGTH);
    }
  }
  for (const path of await glob(`watches/*/${SNAPSHOT_FILE}`, { cwd: baselines, absolute: true }))
    for (const { hash } of loadSnapshot(path, blobs)?.files.values() ?? []) if (hash) needed.add(hash);
  await blobs.removeAllBut(needed);
}

/** They hold failure messages. One that a later verdict misses is made again. */
export async function removeRunsOf(conversationId: string, baselines: string): Promise<void> {
  for (const { name } of entriesOf(join(baselines, 'runs'))) {
    const path = join(baselines, 'runs', name);
    if (dirname(readPacked<{ task: string }>(path)?.task ?? '') === conversationId) await discard(path);
  }
}
