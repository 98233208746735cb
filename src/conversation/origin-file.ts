// The files as they were before the work in hand, stored so that a reload cannot turn a weakened test into the original.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import writeFileAtomic from 'write-file-atomic';
import type { TreeFolder } from '../system/file-tree';
import type { FileState, Snapshot } from '../system/snapshots';

interface Saved extends Omit<Snapshot, 'files' | 'folders'> {
  afterEntry: number;
  files: [string, FileState][];
  folders: [string, TreeFolder][];
}

export interface Origin {
  /** The id of the log's last entry when the work began. */
  afterEntry: number;
  files: Snapshot;
}

export class OriginFile {
  private readonly path: string;

  constructor(folder: string) {
    this.path = join(folder, 'origin.json.gz');
  }

  save({ afterEntry, files }: Origin): Promise<void> {
    const saved: Saved = { ...files, afterEntry, files: [...files.files], folders: [...files.folders] };
    return writeFileAtomic(this.path, gzipSync(JSON.stringify(saved), { level: 1 }), {
      mode: 0o600,
      fsync: false,
    });
  }

  /** Undefined when it is missing or damaged. */
  load(): Origin | undefined {
    try {
      const { afterEntry, ...saved } = JSON.parse(gunzipSync(readFileSync(this.path)).toString()) as Saved;
      return {
        afterEntry,
        files: { ...saved, files: new Map(saved.files), folders: new Map(saved.folders) },
      };
    } catch {
      return undefined;
    }
  }
}
