// What has become of a change of the agent's, where the user has since edited the same lines. All texts have plain line endings.
import { applyHunks, hunksBetween, wholeLinesOf, type Hunk } from '../system/text/hunks';
import { groupBy } from '../system/util';

const WORD = /[\w.]+|[^\s\w'"`;,()]/g;
/** Of a deleted passage that the user has put back and then edited. */
const LEAST_WORDS_BACK = 0.75;
const MOST_LINES_EDITED = 1 / 3;

export interface Texts {
  before: string;
  after: string;
  now: string;
}

/** `now` without the change, if each part of it was only moved, or is a deletion that was put back. */
export function withoutMoved({ before, after, now }: Texts): string | undefined {
  const inserted = hunksBetween(after, now).flatMap(({ lines }) => lines);
  let text = `\n${now}`;
  for (const { oldLines, lines } of hunksBetween(before, after)) {
    if (lines.length === 0 && isPutBack(oldLines, inserted)) continue;
    const added = `\n${lines.join('')}`;
    const parts = text.split(added);
    if (lines.length === 0 || parts.length !== 2 || `\n${after}`.split(added).length !== 2) return undefined;
    text = parts.join(`\n${oldLines.join('')}`);
  }
  return text.slice(1);
}

/** Whether the user has replaced every word of the change. What a formatter does replaces none. */
export function isRewritten(texts: Texts): boolean {
  const [before = '', after = '', now = ''] = [texts.before, texts.after, texts.now].map(
    (text) => `${wordsIn(text).join('\n')}\n`,
  );
  const [agents, users] = [hunksBetween(after, before), hunksBetween(after, now)];
  const isReplaced = (hunk: Hunk): boolean =>
    hunk.oldLines.length > 0 &&
    users.some(
      ({ oldStart, oldLines }) =>
        oldStart <= hunk.oldStart && oldStart + oldLines.length >= hunk.oldStart + hunk.oldLines.length,
    );
  return agents.length > 0 && agents.every(isReplaced);
}

/** `after` with only those hunks of an undone change that are mostly back since `previous`, in whatever layout. */
export function returnedPartOf({ before, after, now }: Texts, previous: string): string {
  const [base, lines] = [withoutLayout(before), wholeLinesOf(after)];
  const hunksTo = (text: string): Hunk[] => hunksBetween(base, withoutLayout(text));
  const [present, earlier] = [hunksTo(now), hunksTo(previous)];
  const returned = hunksTo(after).filter((hunk) => isMostlyIn(hunk, present) && !isMostlyIn(hunk, earlier));
  return applyHunks(
    before,
    returned.map((hunk) => ({ ...hunk, lines: lines.slice(hunk.start, hunk.start + hunk.lines.length) })),
  );
}

export function onlyDeletes({ before, after }: Texts): boolean {
  return hunksBetween(before, after).every(({ lines }) => lines.length === 0);
}

/** The words of each line that has any. */
export function wordedLinesOf(text: string): string[] {
  return withoutLayout(text).split('\n').filter(Boolean);
}

/** How much of `wanted` is among `found`, from 0 to 1. */
export function shareIn(wanted: string[], found: string[]): number {
  return wanted.length && 1 - missingOf(wanted, found).length / wanted.length;
}

/** Whether the hunks at its place add most of the words that it adds. If it adds none, whether they delete its words. */
function isMostlyIn(hunk: Hunk, hunks: Hunk[]): boolean {
  const endOf = ({ oldStart, oldLines }: Hunk): number => oldStart + oldLines.length;
  const touching = hunks.filter((other) => other.oldStart <= endOf(hunk) && hunk.oldStart <= endOf(other));
  const [own, theirs] = [changedWordsOf([hunk]), changedWordsOf(touching)];
  return own.added.length > 0
    ? shareIn(own.added, theirs.added) > 0.5
    : shareIn(own.deleted, theirs.deleted) >= LEAST_WORDS_BACK;
}

function changedWordsOf(hunks: Hunk[]): { added: string[]; deleted: string[] } {
  const old = wordsIn(hunks.flatMap(({ oldLines }) => oldLines).join(''));
  const now = wordsIn(hunks.flatMap(({ lines }) => lines).join(''));
  return { added: missingOf(now, old), deleted: missingOf(old, now) };
}

/** A line or two that are merely alike may be new ones of the user's, and so do not count as put back. */
function isPutBack(deleted: string[], inserted: string[]): boolean {
  const words = wordsIn(deleted.join(''));
  return (
    inserted.length >= deleted.length &&
    missingOf(deleted.map(withoutLayout), inserted.map(withoutLayout)).length <=
      deleted.length * MOST_LINES_EDITED &&
    missingOf(words, wordsIn(inserted.join(''))).length <= words.length * (1 - LEAST_WORDS_BACK)
  );
}

/** It keeps its lines, each with only its words. */
function withoutLayout(text: string): string {
  return text.replace(/[^\n]*\n|[^\n]+/g, (line) => `${wordsIn(line).join(' ')}\n`);
}

function wordsIn(text: string): string[] {
  return text.match(WORD) ?? [];
}

function missingOf(wanted: string[], found: string[]): string[] {
  const left = groupBy(found, (item) => item);
  return wanted.filter((item) => left.get(item)?.pop() === undefined);
}
