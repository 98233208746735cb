// Any other runner, by the JUnit XML that the settings say it writes.
import { readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { globSync } from 'tinyglobby';
import { messageOf } from '../../protocol/wording';
import { hasRequestedName, isRequested, NAME_SEPARATOR, type ReportRecord } from '../injected/contract';
import type { Launch, Listener, Runner } from '../runner';
import { readJunit, SourceFiles, type Result } from './junit-xml';

/** It goes last in the list of runners, to see what the others have reported. */
export const junit: Runner = {
  attach({ suite: { report: pattern, cwd }, filter, report }: Launch): Listener | undefined {
    if (!pattern) return undefined;
    const freshFiles = watchReports(pattern, cwd);
    const finish = (records: readonly ReportRecord[]): void => {
      const sources = new SourceFiles(cwd);
      const reports = freshFiles().map((file) => readReport(file, sources));
      if (reports.length === 0)
        reports.push(
          `It wrote no file that matches ${pattern}, and one from an earlier run does not count. Look for a build error, a cached run or a wrong testReport setting:`,
        );
      const isWanted = ({ type, name, file }: Result): boolean =>
        type === 'error' || (hasRequestedName(filter, name) && (!file || isRequested(filter, file)));
      const isRepeat = repeatsAnyOf(records);
      const results = reports.flatMap((read) =>
        typeof read === 'string' || isRepeat(read.filter(isWanted)) ? [] : read,
      );
      report({ type: 'start' });
      // With no placeholder, the command ran everything. That is no pass for a name that nothing has.
      if (results.some(isWanted)) results.forEach(report);
      for (const reason of reports) if (typeof reason === 'string') report({ type: 'noReport', reason });
      report({ type: 'end' });
    };
    return { finish };
  },
};

/** Whether a file tells of a run that we heard of directly. Each side joins and prefixes names in its own way. */
function repeatsAnyOf(records: readonly ReportRecord[]): (results: Result[]) => boolean {
  const wordsOf = (name: string): string[] => name.match(/[\p{L}\p{N}]+/gu) ?? [];
  const leafOf = (name: string): string => wordsOf(name.split(NAME_SEPARATOR).at(-1) ?? '').join();
  const names = records.flatMap((record) => ('name' in record ? record.name : []));
  const [wholes, leaves] = [new Set(names.map((name) => wordsOf(name).join())), new Set(names.map(leafOf))];
  const isKnown = ({ name }: Result): boolean =>
    leaves.has(leafOf(name)) ||
    wordsOf(name).some((_, index, words) => wholes.has(words.slice(index).join()));
  return (results) =>
    names.length > 0 && (results.length === 0 || results.filter(isKnown).length * 2 > results.length);
}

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
