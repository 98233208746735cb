// Small helpers for errors, groups and hashes.
import { hash } from 'node:crypto';
import type { Remedy } from '../protocol/entries';

/** Node's code for a failed system call, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error ? (error as NodeJS.ErrnoException).code : undefined;
}

export function isDiskFull(error: unknown): boolean {
  return ['ENOSPC', 'EDQUOT', 'EFBIG'].includes(codeOf(error) ?? '');
}

/** For `.catch()`: a path that does not exist gives undefined, and any other failure stays one. */
export function unlessMissing(error: unknown): undefined {
  if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
  throw error;
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Item>(items: Item[], keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** Sorted by key, for items whose order changes from run to run, as ripgrep's does. */
export function grouped<Item>(items: Item[], keyOf: (item: Item) => string): [string, Item[]][] {
  return [...groupBy(items, keyOf)].sort(([a], [b]) => compareText(a, b));
}

/** The same in every locale. */
export function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}

/** Text counts as its UTF-8. */
export function hashOf(data: Uint8Array | string): string {
  return hash('sha256', data);
}

/** A failure that the user can mend. The turn's ending offers the button for it. */
export class RemediableError extends Error {
  constructor(
    message: string,
    readonly remedy: Remedy,
  ) {
    super(message);
  }
}

/** The mode, a rule or the user forbids what Greenlight itself was about to do. */
export class NotPermitted extends Error {}
