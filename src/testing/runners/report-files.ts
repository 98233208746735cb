// Tells the reports that a run wrote from those that were there before it.
import { readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { globSync } from 'tinyglobby';
import { messageOf } from '../../protocol/wording';
import { readJunit, type Result } from './junit-xml';
import type { SourceFiles } from './source-files';

/** Call it before the run. What it gives lists the files that have been written since. */
export function watchReports(pattern: string, cwd: string): () => string[] {
  const options = { cwd, dot: true, ignore: '**/{node_modules,.git}', followSymbolicLinks: false };
  const stamps = (): [string, string][] => {
    const path = pattern.replaceAll('\\', '/');
    // A plain path may hold signs that mean something in a glob.
    const files = new Set([path, ...globSync(path, options)].map((name) => resolve(cwd, name)));
    return [...files].sort().flatMap((file): [string, string][] => {
      const stats = statSync(file, { bigint: true, throwIfNoEntry: false });
      // Compared with the file's own past, as a clock may differ from the disk's.
      return stats?.isFile() ? [[file, `${stats.mtimeNs} ${stats.size}`]] : [];
    });
  };
  const before = new Map(stamps());
  return () => stamps().flatMap(([file, stamp]) => (before.get(file) === stamp ? [] : file));
}

/** Gives its results, or why there are none. */
export function readReport(file: string, sources: SourceFiles): Result[] | string {
  try {
    return readJunit(legacyHookDecode(readFileSync(file)), { sources, reportFile: file });
  } catch (error) {
    return `${file} is half-written or not JUnit XML (${messageOf(error)}). Look for a crash in the output:`;
  }
}
