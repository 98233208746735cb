// Bytes by their hash, for the verdict, review and rewind. Every window and conversation shares the folder.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { deflateSync, inflateSync } from 'node:zlib';
import { pacer } from './async';
import { entriesOf } from './file-tree';
import { isSecretsFile } from './paths';
import type { Redactor } from './redactor';
import { hashOf } from './util';

const MAX_STORE_BYTES = 2 * 2 ** 30;
const MAX_SECRET_BYTES = 2 ** 20;
const HOUR_MS = 3_600_000;
/** What was used so lately is never cleaned up. Whoever relies on a blob must use it more often than this. */
export const PROTECTED_MS = 24 * HOUR_MS;

export class BlobStore {
  /** Secrets are never copied to the disk, and so last as long as the window. */
  private readonly secrets = new Map<string, Buffer>();
  private readonly folder: string;
  /** Other state folders to read from. The editor and the command line each have one, and share the baseline. */
  readonly alternates = new Set<string>();

  constructor(
    /** Holds all that Greenlight stores, and may lie inside a root. */
    readonly stateFolder: string,
    readonly redactor: Redactor,
  ) {
    this.folder = join(stateFolder, 'snapshots');
  }

  /** `path` is where the bytes are from. */
  keep(path: string, bytes: Buffer): { hash: string; isSecret: boolean } {
    const hash = hashOf(bytes);
    const isSecret = isSecretsFile(path) || this.redactor.isIn(bytes);
    if (!isSecret && !this.markUsed(this.pathOf(hash))) this.write(hash, bytes);
    if (isSecret && bytes.length <= MAX_SECRET_BYTES) this.secrets.set(hash, bytes);
    return { hash, isSecret };
  }

  /** Also counts as a use. */
  has(hash: string): boolean {
    return this.secrets.has(hash) || this.markUsed(this.find(hash));
  }

  /** Gives undefined for what was cleaned up, or damaged by a crash. */
  read(hash: string): Buffer | undefined {
    return this.secrets.get(hash) ?? this.readUnlessSecret(hash);
  }

  readUnlessSecret(hash: string): Buffer | undefined {
    try {
      return inflateSync(fs.readFileSync(this.find(hash)));
    } catch {
      return undefined;
    }
  }

  /** At most once an hour, deletes what has gone unused longest until the store fits its size. */
  async cleanUp(signal: AbortSignal): Promise<void> {
    const marker = join(this.folder, 'cleaned');
    const cleanedAt = fs.statSync(marker, { throwIfNoEntry: false })?.mtimeMs;
    if (!fs.existsSync(this.folder) || Date.now() - (cleanedAt ?? 0) < HOUR_MS) return;
    const pace = pacer(signal);
    const blobs: { path: string; size: number; usedAt: number }[] = [];
    for (const shard of entriesOf(this.folder)) {
      await pace();
      for (const { name } of entriesOf(join(this.folder, shard.name))) {
        const path = join(this.folder, shard.name, name);
        const stats = fs.statSync(path, { throwIfNoEntry: false });
        if (stats)
          blobs.push({ path, size: Math.max(stats.size, stats.blocks * 512), usedAt: stats.mtimeMs });
      }
    }
    let excess = blobs.reduce((sum, { size }) => sum + size, 0) - MAX_STORE_BYTES;
    for (const { path, size, usedAt } of blobs.sort((a, b) => a.usedAt - b.usedAt)) {
      if (excess <= 0 || Date.now() - usedAt < PROTECTED_MS) break;
      await pace();
      fs.rmSync(path, { force: true });
      excess -= size;
    }
    fs.writeFileSync(marker, '');
  }

  /** False when there is no such blob. */
  private markUsed(path: string): boolean {
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    if (stats && Date.now() - stats.mtimeMs > HOUR_MS) fs.utimesSync(path, new Date(), new Date());
    // A power cut can leave an empty one.
    return Boolean(stats?.size);
  }

  /** A blob appears whole or not at all. write-file-atomic would take twice as long over a first snapshot. */
  private write(hash: string, bytes: Buffer): void {
    const path = this.pathOf(hash);
    const partial = `${path}.${randomUUID()}`;
    fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    fs.writeFileSync(partial, deflateSync(bytes, { level: 1, chunkSize: bytes.length + 64 }), {
      mode: 0o600,
    });
    fs.renameSync(partial, path);
  }

  private find(hash: string): string {
    const elsewhere = [...this.alternates].map((folder) => this.pathOf(hash, folder));
    return [this.pathOf(hash), ...elsewhere].find(fs.existsSync) ?? this.pathOf(hash);
  }

  private pathOf(hash: string, stateFolder = this.stateFolder): string {
    return join(stateFolder, 'snapshots', hash.slice(0, 2), hash.slice(2));
  }
}
