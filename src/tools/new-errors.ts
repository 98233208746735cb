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

/** Undefined where no server checks the file, and `late` where one has not answered in time. */
type Errors = Problem[] | 'late' | undefined;

/** It never rejects, since the edit stands whatever a server does. */
export async function errorsIn({ language }: ToolContext, place: Place, stop: AbortSignal): Promise<Errors> {
  if (!language || !isFreeToRead(place) || PROSE.test(place.path)) return undefined;
  const answer = await within(WAIT_MS, stop, async (signal) => ({
    problems: await (await language.open(place.real, signal))?.problems(),
  })).catch(() => ({ problems: undefined }));
  return answer ? answer.problems?.filter(({ severity }) => severity === 'error') : 'late';
}

/** An old error has moved with the edit, so errors are compared by their messages and counts. */
export function describeNewErrors(
  earlier: Errors,
  after: Errors = [],
  editedLine = 1,
): { text: string; remark?: string } | undefined {
  if (after === 'late')
    return { text: '[Not checked for errors in time. code_intel diagnostics waits longer.]' };
  const before = earlier === 'late' ? undefined : earlier;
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
