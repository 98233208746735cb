// A snapshot in a file, for another process to find what a command changed.
import { readFileSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import type { BlobStore } from '../blobs';
import { setStats, STATS_A_FILE } from '../file-tree';
import { readPacked } from '../files';
import { groupBy } from '../util';
import { FileStates, Flag, FolderState, RECORD_BYTES } from './file-states';
import { Loan } from './loan';
import type { Snapshot } from './snapshot';

type Summary = Pick<Snapshot, 'at' | 'roots' | 'repos' | 'dependencyFolders'>;

/** The file's first line, in JSON. The stats and the records of each folder follow as they are in memory. */
interface Header extends Summary {
  loan?: string;
  folders: Pick<FolderState['folder'], 'path' | 'prefix' | 'names'>[];
}

/** As format version 1 has it, in compressed JSON. */
interface FirstFormat extends Summary {
  files: [
    path: string,
    {
      name: string;
      version: string;
      stamp: string;
      mode: number;
      bornAt: number;
      isIgnored: boolean;
      isKept: boolean;
      isSettled: boolean;
    },
  ][];
}

/** What is not stored of a folder. */
const UNKNOWN = { mode: 0, ino: 0, bornAt: 0, isIgnored: false };

export async function saveSnapshot(path: string, snapshot: Snapshot): Promise<void> {
  const { at, roots, repos, dependencyFolders, loan, files } = snapshot;
  const states = [...files.byFolder.values()].filter(({ records }) => records.length > 0);
  const folders = states.map(({ folder: { path, prefix, names } }) => ({ path, prefix, names }));
  const header: Header = { at, roots, repos, dependencyFolders, loan: loan?.folder, folders };
  const parts = states.flatMap(({ folder, records }) => [Buffer.from(folder.stats.buffer), records]);
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await writeFile(path, Buffer.concat([Buffer.from(`${JSON.stringify(header)}\n`), ...parts]), {
    mode: 0o600,
  });
}

/** Without its folders. Undefined when the file is missing or damaged. */
export function loadSnapshot(path: string, blobs: BlobStore): Snapshot | undefined {
  try {
    const bytes = readFileSync(path);
    let at = bytes.indexOf('\n') + 1;
    const next = (length: number): Buffer => bytes.subarray(at, (at += length));
    const { folders, loan: loanFolder, ...summary } = JSON.parse(bytes.toString('utf8', 0, at)) as Header;
    const states = folders.map((folder) => {
      const stats = new Float64Array(folder.names.length * STATS_A_FILE);
      next(stats.byteLength).copy(Buffer.from(stats.buffer));
      return new FolderState({ ...UNKNOWN, ...folder, stats }, next(folder.names.length * RECORD_BYTES));
    });
    const loan = loanFolder === undefined ? undefined : new Loan(loanFolder, blobs);
    return at === bytes.length ? snapshotOf(summary, states, loan) : undefined;
  } catch {
    return undefined;
  }
}

/** The same for format version 1, with whatever else its file has. */
export function loadFirstFormat<More>(path: string): (Snapshot & More) | undefined {
  const saved = readPacked<FirstFormat & More>(path);
  if (!saved) return undefined;
  const states = [...groupBy(saved.files, ([file]) => dirname(file))].map(([folder, files]) => {
    const names = files.map(([file]) => basename(file));
    const prefix = files[0]?.[1].name.replace(/[^/]*$/, '') ?? '';
    const stats = new Float64Array(names.length * STATS_A_FILE);
    const state = new FolderState({ ...UNKNOWN, path: folder, prefix, names, stats });
    for (const [index, [, file]] of files.entries()) {
      const [size = 0, mtimeMs = 0, ino = 0, ctimeMs = 0] = file.stamp.split(' ').map(Number);
      setStats(stats, index, { size, mtimeMs, ino, ctimeMs, mode: file.mode, birthtimeMs: file.bornAt });
      const flags =
        (file.isIgnored ? Flag.ignored : 0) |
        (file.isKept ? Flag.stored : 0) |
        (file.isSettled ? Flag.settled : 0);
      state.set(index, flags, { hash: file.version === file.stamp ? undefined : file.version });
    }
    return state;
  });
  return { ...saved, ...snapshotOf(saved, states) };
}

function snapshotOf(summary: Summary, states: FolderState[], loan?: Loan): Snapshot {
  const files = new FileStates(new Map(states.map((state) => [state.folder.path, state])), loan);
  return { ...summary, files, folders: new Map(), loan };
}
