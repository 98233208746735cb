// A verdict for a terminal, and for programs (docs/headless.md).
import { STATUS_LABELS, TEST_LIST_LABELS, type TestListName, type Verdict } from '../protocol/verdict';
import type { Diff } from '../protocol/views';

const MAX_NAMES = 10;
const LISTS = Object.keys(TEST_LIST_LABELS) as TestListName[];

export function verdictAsText({ status, summary, scope, tests, files, findings, caveats }: Verdict): string {
  const line = (label: string, names: string[], total: number): string[] => {
    const rest = total > MAX_NAMES ? `; and ${total - MAX_NAMES} more` : '';
    return total > 0 ? [`${label}: ${names.slice(0, MAX_NAMES).join('; ')}${rest}`] : [];
  };
  return [
    `\n${STATUS_LABELS[status]}: ${summary}`,
    `Ran: ${scope}`,
    ...LISTS.flatMap((list) =>
      line(
        TEST_LIST_LABELS[list],
        tests[list].first.map(({ name }) => name),
        tests[list].total,
      ),
    ),
    ...line(
      'Files',
      files.first.map(({ name, change }) => `${name} (${change})`),
      files.total,
    ),
    ...findings.flatMap(({ message, location, diff }) => [
      `! ${message}`,
      ...(location ? [`  at ${location.path}${location.line ? `:${location.line}` : ''}`] : []),
      ...changedLines(diff).map((text) => `  ${text}`),
    ]),
    ...caveats,
  ].join('\n  ');
}

/** A fix that ended before its check has no evidence. */
export function verdictAsJson(verdict: Verdict | undefined): object {
  if (!verdict) return { status: 'unverified', summary: 'The fix ended before its check.', findings: [] };
  const { status, summary, scope, tests, files, findings, caveats } = verdict;
  return {
    status,
    summary,
    scope,
    findings: findings.map(({ kind, message, location, diff }) => ({
      kind,
      message,
      ...location,
      diff: diff && changedLines(diff).join('\n'),
    })),
    ...Object.fromEntries(
      LISTS.map((list) => [list, tests[list].first.map(({ name, location }) => ({ name, ...location }))]),
    ),
    files: files.first.map(({ path, change }) => ({ path, change })),
    totals: { ...Object.fromEntries(LISTS.map((list) => [list, tests[list].total])), files: files.total },
    caveats,
  };
}

function changedLines(diff: Diff | undefined): string[] {
  return (diff?.hunks.flat() ?? []).flatMap(({ kind, text }) =>
    kind === 'same' ? [] : `${kind === 'added' ? '+' : '-'} ${text}`,
  );
}
