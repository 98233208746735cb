// The errors that an edit brings into its file, as far as a language server tells them in time.
import { count } from '../protocol/wording';
import type { Problem } from '../system/language';
import { within } from '../system/within';
import { isFreeToRead, type Place } from '../system/workspace';
import { messageIn } from './code-intel-results';
import type { ToolContext } from './context';

const WAIT_MS = 2_500;
const MAX_ERRORS = 10;
const PROSE = /\.(md|mdx|txt|rst)$/i;

/** Undefined when that is not known. It never rejects, since the edit stands whatever a server does. */
export async function errorsIn(
  { language }: ToolContext,
  place: Place,
  stop: AbortSignal,
): Promise<Problem[] | undefined> {
  if (!language || !isFreeToRead(place) || PROSE.test(place.path)) return undefined;
  const asking = within(WAIT_MS, stop, async (signal) =>
    (await language.open(place.real, signal))?.problems(),
  );
  return (await asking.catch(() => undefined))?.filter(({ severity }) => severity === 'error');
}

/** An old error has moved with the edit, so errors are compared by their messages and counts. */
export function describeNewErrors(
  before: Problem[] | undefined,
  after: Problem[] = [],
  editedLine = 1,
): { text: string; remark: string } | undefined {
  const old = new Map<string, number>();
  for (const { message } of before ?? []) old.set(message, (old.get(message) ?? 0) + 1);
  // Of several that are alike, the one nearest the edit is the new one.
  const added = after
    .toSorted((a, b) => Math.abs(b.line - editedLine) - Math.abs(a.line - editedLine))
    .filter(({ message }) => (old.set(message, (old.get(message) ?? 0) - 1).get(message) ?? 0) < 0)
    .sort((a, b) => a.line - b.line);
  if (added.length === 0) return undefined;
  const title = before
    ? `${count(added.length, 'new error')} in this file`
    : `${count(added.length, 'error')} in this file, new or not`;
  const rows = added.slice(0, MAX_ERRORS).map((problem) => `${problem.line}: ${messageIn(problem)}`);
  const rest = added.length > MAX_ERRORS ? ['[code_intel diagnostics has the rest.]'] : [];
  return { text: [`${title}:`, ...rows, ...rest].join('\n'), remark: `${title}. Line ${rows[0]}` };
}
