// One hash for all the files of a workspace, equal for files that give the same test results, in any process.
import { dirname } from 'node:path';
import { isLitter } from '../runners/roles';
import type { FileState, FileStates, FolderState } from '../system/snapshots/file-states';
import { groupBy, hashOf } from '../system/util';
import type { Ledger } from './ledger';

export type FileSummary = Pick<FileState, 'name' | 'isIgnored' | 'identity' | 'version' | 'mode'>;

/** By path, what counts in place of the snapshot's file. Undefined leaves it out. */
export type Overrides = ReadonlyMap<string, FileSummary | undefined>;

/** Snapshots share their unchanged folders, so most of these are worked out once. */
const digests = { all: new WeakMap<FolderState, string>(), unignored: new WeakMap<FolderState, string>() };

/** By-products of the tests are left out. */
export function fingerprintOf(
  files: FileStates,
  written: Ledger['written'],
  which: keyof typeof digests,
  given: Overrides = new Map(),
): string {
  const overrides = new Map(given);
  for (const [path, record] of Object.entries(written))
    if (isByProduct(record, given.has(path) ? given.get(path) : files.get(path)))
      overrides.set(path, undefined);
  const counts = ({ name, isIgnored }: FileSummary): boolean =>
    !isIgnored || (which === 'all' && !isLitter(name));
  const byFolder = groupBy([...overrides], ([path]) => dirname(path));
  const all = [...new Set([...files.byFolder.keys(), ...byFolder.keys()])].map((folder) => {
    const [state, own] = [files.byFolder.get(folder), byFolder.get(folder)];
    const known = state && !own ? digests[which].get(state) : undefined;
    if (known !== undefined) return known;
    const found = files.allIn(state).map((file): [string, FileSummary] => [file.path, file]);
    const lines = [...new Map([...found, ...(own ?? [])])].flatMap(([path, file]) =>
      file && counts(file) ? `${path}\0${file.identity} ${file.mode}` : [],
    );
    const digest = lines.length > 0 ? hashOf(lines.sort().join('\0')) : '';
    if (state && !own) digests[which].set(state, digest);
    return digest;
  });
  return hashOf(all.sort().join(''));
}

export function isByProduct(
  written: Ledger['written'][string] | undefined,
  file: FileSummary | undefined,
): boolean {
  return written?.isByProduct === true && written.hash === file?.version;
}
