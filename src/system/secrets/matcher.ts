// Finds any of many values in a text, in one pass: whole, or what a cut has left of one.
import { isToken, SHORTEST_SECRET } from './values';

/** How test runners, and Greenlight itself, mark a cut. */
const CUT_AFTER = /^(\n?\[?(\.{3}|…)|\[\d+ chars\])/;
const CUT_BEFORE = /(\.{3}|…(\]\n)?|\d chars\])$/;
const MARK_CHARS = 16;
/** A text this long may have been cut at either end, with no mark. */
const LONG_TEXT_CHARS = 400;
/** As in `...dbOptions` and `sk_test_...`. */
const ORDINARY_PIECE = /^([A-Z]{1,11}|[A-Za-z][a-z]{0,10}([A-Z][a-z]{3,8})?|.{0,15}[-_])$/;
const PRIVATE_KEY = /BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:(?!-----END)[^]){0,9999}/g;
const KEY_LINE = /(?<!\\)[A-Za-z\d+/=]{40,}/g;
/** Each character takes this many bits of a hash, so the oldest falls out of 30 as the next comes in. */
const BITS = 30 / SHORTEST_SECRET;

export interface Match {
  start: number;
  end: number;
  /** The value that it is, or is a piece of. */
  value: string;
}

export class Matcher {
  /** By the hashes of their first and of their last characters. */
  private readonly byEnds = new Map<number, string[]>();
  /** Tells faster than the map that a hash is not in it. */
  private readonly sieve = new Uint8Array(2 ** 18);

  constructor(private readonly values: string[]) {
    for (const value of values)
      for (const end of [value.slice(0, SHORTEST_SECRET), value.slice(-SHORTEST_SECRET)]) {
        const hash = end.split('').reduce((sum, character) => rolled(sum, character.charCodeAt(0)), 0);
        if (!this.byEnds.get(hash)?.push(value)) this.byEnds.set(hash, [value]);
        this.sieve[slotOf(hash)] = 1;
      }
  }

  /** In order. Those that overlap are one. */
  matchesIn(text: string): Match[] {
    const { sieve, byEnds } = this;
    const found = privateKeysIn(text);
    for (let end = 1, hash = 0; end <= text.length && byEnds.size > 0; end++) {
      hash = rolled(hash, text.charCodeAt(end - 1));
      if (sieve[slotOf(hash)] === 0) continue;
      for (const value of byEnds.get(hash) ?? []) {
        const match = startAt(text, end - SHORTEST_SECRET, value) ?? endAt(text, end, value);
        if (match) found.push(match);
      }
    }
    const merged: Match[] = [];
    for (const match of found.sort((a, b) => a.start - b.start || b.end - a.end)) {
      const last = merged.at(-1);
      if (last && match.start < last.end) last.end = Math.max(last.end, match.end);
      else merged.push(match);
    }
    return merged;
  }

  /** Where the end of `text` begins to read like the start of a value. Its length, if it does not. */
  unfinishedAt(text: string): number {
    let earliest = text.length;
    for (const value of this.values) {
      const first = value.charAt(0);
      let at = text.indexOf(first, text.length - value.length + 1);
      while (at !== -1 && at < earliest && !value.startsWith(text.slice(at)))
        at = text.indexOf(first, at + 1);
      if (at !== -1 && at < earliest) earliest = at;
    }
    return earliest;
  }
}

/** A private key says what it is, whatever its file is called. Line by line, so that line numbers stay. */
function privateKeysIn(text: string): Match[] {
  return [...text.matchAll(PRIVATE_KEY)].flatMap((block) =>
    [...block[0].matchAll(KEY_LINE)]
      .filter(([line]) => /[a-z]/.test(line) && /[A-Z]/.test(line) && isToken(line))
      .map(({ 0: value, index }) => {
        const start = block.index + index;
        return { start, end: start + value.length, value };
      }),
  );
}

function rolled(hash: number, code: number): number {
  return ((hash << BITS) ^ (code & ((1 << BITS) - 1))) & (2 ** 30 - 1);
}

function slotOf(hash: number): number {
  return Math.imul(hash, 0x9e3779b1) >>> 14;
}

function startAt(text: string, start: number, value: string): Match | undefined {
  let length = 0;
  while (length < value.length && text[start + length] === value[length]) length++;
  const match = { start, end: start + length, value };
  return length === value.length || isTelling(text, match) ? match : undefined;
}

function endAt(text: string, end: number, value: string): Match | undefined {
  let length = 0;
  while (length < value.length && text[end - length - 1] === value.at(-length - 1)) length++;
  const match = { start: end - length, end, value };
  return isTelling(text, match) ? match : undefined;
}

/** Whether a piece of a value gives it away. */
function isTelling(text: string, { start, end, value }: Match): boolean {
  if (end - start < SHORTEST_SECRET) return false;
  const piece = text.slice(start, end);
  const isLong = text.length >= LONG_TEXT_CHARS;
  const isCut = value.startsWith(piece)
    ? CUT_AFTER.test(text.slice(end, end + MARK_CHARS)) || (isLong && end === text.length)
    : CUT_BEFORE.test(text.slice(Math.max(start - MARK_CHARS, 0), start)) || (isLong && start === 0);
  return isToken(piece) || (isCut && !ORDINARY_PIECE.test(piece));
}
