import type { Tally } from './views';

/** "1 line", "2 lines". */
export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${amount} ${amount === 1 ? noun : plural}`;
}

/** "1 error, 2 failed, 30 passed". */
export function describeTally(tally: Tally): string {
  const tests = (['failed', 'cancelled', 'passed', 'skipped'] as const).map(
    (status) => tally[status] > 0 && `${tally[status]} ${status}`,
  );
  return [tally.errors > 0 && count(tally.errors, 'error'), ...tests].filter(Boolean).join(', ');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The start of `text`, with a mark where the rest was. */
export function clip(text: string, maxChars: number): string {
  return text.length <= maxChars ? text : `${text.slice(0, maxChars)}…`;
}

/** Keeps both ends, where commands print what matters. */
export function clipMiddle(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const head = Math.floor(maxChars / 3);
  return `${text.slice(0, head)}\n[… ${text.length - maxChars} characters cut …]\n${text.slice(head - maxChars)}`;
}
