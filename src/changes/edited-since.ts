// What has become of a change of the agent's, where the user has since edited the same lines. All texts have plain line endings.
import { applyHunks, hunksBetween, inverse, lineByLine, type Hunk } from '../system/text/hunks';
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

/** `now` without those hunks of an undone change that are mostly back since `previous`, in whatever layout. */
export function withoutReturned({ before, after, now }: Texts, previous: string): string {
  const hunksTo = (text: string): Hunk[] => hunksBetween(withoutLayout(before), withoutLayout(text));
  const keyOf = (piece: Hunk): string => JSON.stringify([piece.oldStart, piece.oldLines, piece.lines]);
  const arrived = new Map(
    hunksTo(now)
      .flatMap(piecesOf)
      .map((piece) => [keyOf(piece), piece]),
  );
  for (const piece of hunksTo(previous).flatMap(piecesOf)) arrived.delete(keyOf(piece));
  const returned = hunksTo(after).flatMap((hunk) => {
    const pieces = piecesOf(hunk);
    const back = pieces.flatMap((piece) => arrived.get(keyOf(piece)) ?? []);
    return countWorded(back) >= Math.max(countWorded(pieces) / 2, 1) ? back : [];
  });
  const [old = [], lines = []] = [before, now].map((text) => text.split(/(?<=\n)/));
  const asWritten = returned.map((piece) => ({
    ...piece,
    oldLines: old.slice(piece.oldStart, piece.oldStart + piece.oldLines.length),
    lines: lines.slice(piece.start, piece.start + piece.lines.length),
  }));
  return applyHunks(now, asWritten.map(inverse));
}

/** Whether most lines of `text` are in `other`, as in a file that was moved and had its imports mended. */
export function isMostlyIn(text: string, other: string): boolean {
  const lines = text.split('\n').filter((line) => line.trim());
  return countMissing(lines, other.split('\n')) < lines.length / 2;
}

/** A hunk in pieces of one line, so that an edit to the next line does not hide one. */
function piecesOf(hunk: Hunk): Hunk[] {
  return lineByLine(hunk).flatMap((piece) => {
    const { oldStart, oldLines, start, lines } = piece;
    if (oldLines.length > 0 && lines.length > 0) return piece;
    return [
      ...oldLines.map((line, index) => ({ ...piece, oldStart: oldStart + index, oldLines: [line] })),
      ...lines.map((line, index) => ({ ...piece, start: start + index, lines: [line] })),
    ];
  });
}

/** Blank lines and brackets are alike in anyone's change. */
function countWorded(pieces: Hunk[]): number {
  return pieces.filter(({ oldLines, lines }) => [...oldLines, ...lines].some((line) => /\w/.test(line)))
    .length;
}

/** A line or two that are merely alike may be new ones of the user's, and so do not count as put back. */
function isPutBack(deleted: string[], inserted: string[]): boolean {
  const words = wordsIn(deleted.join(''));
  return (
    inserted.length >= deleted.length &&
    countMissing(deleted.map(withoutLayout), inserted.map(withoutLayout)) <=
      deleted.length * MOST_LINES_EDITED &&
    countMissing(words, wordsIn(inserted.join(''))) <= words.length * (1 - LEAST_WORDS_BACK)
  );
}

/** It keeps its lines, each with only its words. */
function withoutLayout(text: string): string {
  return text.replace(/[^\n]*\n|[^\n]+/g, (line) => `${wordsIn(line).join(' ')}\n`);
}

function wordsIn(text: string): string[] {
  return text.match(WORD) ?? [];
}

function countMissing(wanted: string[], found: string[]): number {
  const left = groupBy(found, (item) => item);
  return wanted.filter((item) => left.get(item)?.pop() === undefined).length;
}
