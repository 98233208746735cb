import type { Tally } from './views';

/** What shows as nothing or as a plain space, or reorders the text around it. A line break is not one. */
export const HIDDEN_CHARACTER = /(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/u;

/** `U+202E` for one of them. */
export function codePointOf(character: string): string {
  return `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}`;
}

export function withHiddenShown(text: string): string {
  return text.replace(new RegExp(HIDDEN_CHARACTER, 'gu'), (character) => `⟨${codePointOf(character)}⟩`);
}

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

/** "a, b and 3 more". */
export function listSome(names: string[], most: number): string {
  const rest = names.length - most;
  return names.slice(0, most).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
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
