// What has become of a change of the agent's, where the user has since edited the same lines. All texts have plain line endings.
import { hunksBetween, type Hunk } from '../system/text/hunks';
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

/** Whether most lines of `text` are in `other`, as in a file that was moved and had its imports mended. */
export function isMostlyIn(text: string, other: string): boolean {
  const lines = text.split('\n').filter((line) => line.trim());
  return countMissing(lines, other.split('\n')) < lines.length / 2;
}

function isPutBack(deleted: string[], inserted: string[]): boolean {
  const words = wordsIn(deleted.join(''));
  return (
    inserted.length >= deleted.length &&
    countMissing(deleted, inserted) <= Math.max(deleted.length * MOST_LINES_EDITED, 1) &&
    countMissing(words, wordsIn(inserted.join(''))) <= words.length * (1 - LEAST_WORDS_BACK)
  );
}

function wordsIn(text: string): string[] {
  return text.match(WORD) ?? [];
}

function countMissing(wanted: string[], found: string[]): number {
  const left = groupBy(found, (item) => item);
  return wanted.filter((item) => left.get(item)?.pop() === undefined).length;
}
