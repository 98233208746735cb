// Changes between texts as runs of whole lines, which can be taken one by one and merged.
import { diffArrays } from 'diff';
import { MAX_DIFF_EDITS } from './line-endings';

/** Lines count from 0, and keep their endings. */
export interface Hunk {
  oldStart: number;
  oldLines: string[];
  start: number;
  lines: string[];
}

export function hunksBetween(before: string, after: string): Hunk[] {
  const [oldLines, lines] = [wholeLinesOf(before), wholeLinesOf(after)];
  const changes = diffArrays(oldLines, lines, { maxEditLength: MAX_DIFF_EDITS });
  if (!changes) return [oneHunk(oldLines, lines)];
  const hunks: Hunk[] = [];
  let [oldStart, start] = [0, 0];
  let open: Hunk | undefined;
  for (const { value, added, removed } of changes) {
    if (!added && !removed) open = undefined;
    else {
      if (!open) hunks.push((open = { oldStart, oldLines: [], start, lines: [] }));
      open[added ? 'lines' : 'oldLines'] = open[added ? 'lines' : 'oldLines'].concat(value);
    }
    if (!added) oldStart += value.length;
    if (!removed) start += value.length;
  }
  return hunks;
}

export function inverse({ oldStart, oldLines, start, lines }: Hunk): Hunk {
  return { oldStart: start, oldLines: lines, start: oldStart, lines: oldLines };
}

/** `hunks` are all from `text`, and none overlaps another. */
export function applyHunks(text: string, hunks: Hunk[]): string {
  const lines = wholeLinesOf(text);
  const inOrder = hunks.toSorted((a, b) => a.oldStart - b.oldStart || a.oldLines.length - b.oldLines.length);
  let end = 0;
  const pieces = inOrder.map((hunk) => {
    const kept = lines.slice(end, hunk.oldStart);
    end = hunk.oldStart + hunk.oldLines.length;
    return kept.join('') + hunk.lines.join('');
  });
  return pieces.join('') + lines.slice(end).join('');
}

/** For two hunks from one text. Those that only touch do not overlap, unless both insert at that place. */
export function overlaps(a: Hunk, b: Hunk): boolean {
  const [aEnd, bEnd] = [a.oldStart + a.oldLines.length, b.oldStart + b.oldLines.length];
  return (a.oldStart < bEnd && b.oldStart < aEnd) || (a.oldStart === b.oldStart && aEnd === bEnd);
}

/** Both sets of changes to `base`. Where they overlap and differ, those of `winner` are taken. */
export function merge(base: string, winner: string, loser: string): { text: string; hasConflict: boolean } {
  const [winning, losing] = [hunksBetween(base, winner), hunksBetween(base, loser)];
  const clear = losing.filter((hunk) => !winning.some((other) => overlaps(hunk, other)));
  const isShared = (hunk: Hunk): boolean =>
    winning.some(
      (other) =>
        other.oldStart === hunk.oldStart &&
        other.oldLines.length === hunk.oldLines.length &&
        other.lines.join('') === hunk.lines.join(''),
    );
  return {
    text: applyHunks(base, [...winning, ...clear]),
    hasConflict: losing.some((hunk) => !clear.includes(hunk) && !isShared(hunk)),
  };
}

function wholeLinesOf(text: string): string[] {
  return text.match(/[^\r\n]*(\r\n?|\n)|[^\r\n]+/g) ?? [];
}

/** For texts too unlike to compare in good time: all that lies between their common ends. */
function oneHunk(oldLines: string[], lines: string[]): Hunk {
  const shortest = Math.min(oldLines.length, lines.length);
  let [head, tail] = [0, 0];
  while (head < shortest && oldLines[head] === lines[head]) head++;
  while (head + tail < shortest && oldLines.at(-1 - tail) === lines.at(-1 - tail)) tail++;
  const middleOf = (all: string[]): string[] => all.slice(head, all.length - tail);
  return { oldStart: head, oldLines: middleOf(oldLines), start: head, lines: middleOf(lines) };
}
