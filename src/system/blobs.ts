// Bytes by their hash, for the verdict, review and rewind. Every window and conversation shares the folder.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { deflateSync, inflateSync } from 'node:zlib';
import { messageOf } from '../protocol/wording';
import { pacer, UNSTOPPABLE } from './async';
import { entriesOf, pathsIn } from './file-tree';
import { discard, discardSync, patientlySync } from './held-files';
import { isSecretsFile } from './paths';
import type { Redactor } from './redactor';
import { hashOf, isDiskFull } from './util';

const MAX_STORE_BYTES = 2 * 2 ** 30;
/** In a conversation's folder. */
const [SECRETS, HELD] = ['secrets', join('secrets', 'held')];
const HOUR_MS = 3_600_000;
/** What was used so lately is never cleaned up. Whoever relies on a blob must use it more often than this. */
export const PROTECTED_MS = 24 * HOUR_MS;

export class BlobStore {
  /** Secrets are held in memory. Only `keepSecret` puts one on the disk. */
  private readonly secrets = new Map<string, Buffer>();
  private readonly folder: string;
  private readonly sweepMarker: string;
  /** Other state folders to read from. The editor and the command line each have one, and share the baseline. */
  readonly alternates = new Set<string>();

  constructor(
    /** Holds all that Greenlight stores, and may lie inside a root. */
    readonly stateFolder: string,
    readonly redactor: Redactor,
  ) {
    this.folder = join(stateFolder, 'snapshots');
    this.sweepMarker = join(this.folder, 'swept');
  }

  /** `path` is where the bytes are from. It throws when the disk does not take them. */
  keep(path: string, bytes: Buffer): { hash: string; isSecret: boolean } {
    const hash = hashOf(bytes);
    const isSecret = isSecretsFile(path) || this.redactor.isIn(bytes);
    if (isSecret) this.secrets.set(hash, Buffer.from(bytes));
    else if (!this.markUsed(this.pathOf(hash))) write(this.pathOf(hash), bytes);
    return { hash, isSecret };
  }

  /** Keeps bytes in memory, as a secret is kept, and gives their hash. `keepSecret` puts them on the disk. */
  hold(bytes: Buffer): string {
    const hash = hashOf(bytes);
    this.secrets.set(hash, bytes);
    return hash;
  }

  /**
   * Sees to it that these bytes outlast a reload, and tells whether they will. A secret goes to the folder of the
   * conversation that changed it, and so is deleted with that.
   */
  keepSecret(hash: string, conversation: string | undefined): boolean {
    if (this.markUsed(this.find(hash))) return true;
    if (conversation === undefined || !fs.existsSync(conversation)) return false;
    const bytes = this.read(hash) ?? inflated(join(conversation, HELD, hash));
    if (!bytes) return false;
    const path = join(conversation, SECRETS, hash);
    if (!fs.existsSync(path)) write(path, bytes);
    return true;
  }

  /** Puts the secrets among these on the disk until `releaseSecrets`, so that `keepSecret` finds them after a kill. */
  holdSecrets(hashes: string[], conversation: string): void {
    for (const hash of fs.existsSync(conversation) ? hashes : []) {
      const bytes = this.secrets.get(hash);
      if (bytes) write(join(conversation, HELD, hash), bytes);
    }
  }

  releaseSecrets(conversation: string): void {
    discardSync(join(conversation, HELD));
  }

  /** For an error that `keep` has thrown. */
  describeFailure(error: unknown): string {
    const cause = isDiskFull(error) ? 'The disk is full, so no copies can' : 'No copies can';
    return `${cause} be stored in ${this.folder}: ${messageOf(error)}`;
  }

  /** Also counts as a use. */
  has(hash: string): boolean {
    return this.secrets.has(hash) || this.markUsed(this.find(hash)) || this.findSecret(hash) !== undefined;
  }

  /** Gives undefined for what was cleaned up, or damaged by a crash. */
  read(hash: string): Buffer | undefined {
    return this.secrets.get(hash) ?? this.readUnlessSecret(hash) ?? inflated(this.findSecret(hash));
  }

  readUnlessSecret(hash: string): Buffer | undefined {
    return inflated(this.find(hash));
  }

  /** It changes whenever `removeAllBut` has run, in any process. Blobs that were known to be there may then be gone. */
  get lastSweep(): number | undefined {
    return fs.existsSync(this.sweepMarker) ? fs.statSync(this.sweepMarker).mtimeMs : undefined;
  }

  async removeAllBut(needed: ReadonlySet<string>): Promise<void> {
    if (!fs.existsSync(this.folder)) return;
    const markSwept = (): void => fs.writeFileSync(this.sweepMarker, '');
    markSwept();
    for await (const { path, hash } of this.all(UNSTOPPABLE)) if (!needed.has(hash)) await discard(path);
    markSwept();
  }

  /** At most once an hour, deletes what has gone unused longest until the store fits its size. */
  async cleanUp(signal: AbortSignal): Promise<void> {
    const marker = join(this.folder, 'cleaned');
    const cleanedAt = fs.statSync(marker, { throwIfNoEntry: false })?.mtimeMs;
    if (!fs.existsSync(this.folder) || Date.now() - (cleanedAt ?? 0) < HOUR_MS) return;
    const pace = pacer(signal);
    const blobs: { path: string; size: number; usedAt: number }[] = [];
    for await (const { path } of this.all(signal)) {
      const stats = fs.statSync(path, { throwIfNoEntry: false });
      if (stats) blobs.push({ path, size: Math.max(stats.size, stats.blocks * 512), usedAt: stats.mtimeMs });
    }
    let excess = blobs.reduce((sum, { size }) => sum + size, 0) - MAX_STORE_BYTES;
    for (const { path, size, usedAt } of blobs.sort((a, b) => a.usedAt - b.usedAt)) {
      if (excess <= 0 || Date.now() - usedAt < PROTECTED_MS) break;
      await pace();
      await discard(path);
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

  private async *all(signal: AbortSignal): AsyncGenerator<{ path: string; hash: string }> {
    const pace = pacer(signal);
    for (const { name: shard } of entriesOf(this.folder)) {
      await pace();
      for (const { name } of entriesOf(join(this.folder, shard)))
        yield { path: join(this.folder, shard, name), hash: shard + name };
    }
  }

  private findSecret(hash: string): string | undefined {
    return pathsIn(this.stateFolder)
      .flatMap((workspace) => (workspace === this.folder ? [] : pathsIn(workspace)))
      .map((conversation) => join(conversation, SECRETS, hash))
      .find(fs.existsSync);
  }

  private find(hash: string): string {
    const elsewhere = [...this.alternates].map((folder) => this.pathOf(hash, folder));
    return [this.pathOf(hash), ...elsewhere].find(fs.existsSync) ?? this.pathOf(hash);
  }

  private pathOf(hash: string, stateFolder = this.stateFolder): string {
    return join(stateFolder, 'snapshots', hash.slice(0, 2), hash.slice(2));
  }
}

/** A blob appears whole or not at all. write-file-atomic would take twice as long over a first snapshot. */
function write(path: string, bytes: Buffer): void {
  const partial = `${path}.${randomUUID()}`;
  fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    fs.writeFileSync(partial, deflateSync(bytes, { level: 1, chunkSize: bytes.length + 64 }), {
      mode: 0o600,
    });
    patientlySync(() => fs.renameSync(partial, path));
  } catch (error) {
    discardSync(partial);
    throw error;
  }
}

function inflated(path: string | undefined): Buffer | undefined {
  try {
    return path === undefined ? undefined : inflateSync(fs.readFileSync(path));
  } catch {
    return undefined;
  }
}
