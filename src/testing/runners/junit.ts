// Any other runner, by the JUnit XML that the settings say it writes.
import { hasRequestedName, isRequested, NAME_SEPARATOR, type ReportRecord } from '../injected/contract';
import type { Result } from './junit-xml';
import { readReport, watchReports } from './report-files';
import type { Launch, Listener, Runner } from './runner';
import { SourceFiles } from './source-files';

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
