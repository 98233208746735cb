// Changes between texts as runs of whole lines, which can be taken one by one and merged.
import { diffArrays, structuredPatch } from 'diff';
import type { Diff, DiffLine } from '../../protocol/views';
import { clip } from '../../protocol/wording';
import { MAX_DIFF_EDITS, withPlainEndings } from './line-endings';
import { linesOf } from './lines';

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
export function merge(
  base: string,
  winner: string,
  loser: string,
  splitLoser = (hunk: Hunk): Hunk[] => [hunk],
): { text: string; hasConflict: boolean } {
  const [winning, losing] = [hunksBetween(base, winner), hunksBetween(base, loser)];
  const isClear = (hunk: Hunk): boolean => !winning.some((other) => overlaps(hunk, other));
  const isShared = (hunk: Hunk): boolean =>
    winning.some(
      (other) =>
        other.oldStart === hunk.oldStart &&
        other.oldLines.length === hunk.oldLines.length &&
        other.lines.join('') === hunk.lines.join(''),
    );
  const pieces = losing
    .filter((hunk) => !isShared(hunk))
    .flatMap((hunk) => (isClear(hunk) ? hunk : splitLoser(hunk)));
  return {
    text: applyHunks(base, [...winning, ...pieces.filter(isClear)]),
    hasConflict: !pieces.every(isClear),
  };
}

/** Splits a hunk where an old line can be told in a new one, so that a conflict takes no more than it must. */
export function lineByLine(hunk: Hunk): Hunk[] {
  const changes = diffArrays(hunk.oldLines, hunk.lines, {
    comparator: areAlike,
    maxEditLength: MAX_DIFF_EDITS / 10,
  });
  const pieces: Hunk[] = [];
  let [oldAt, at] = [0, 0];
  const cut = (oldCount: number, count: number): void => {
    const oldLines = hunk.oldLines.slice(oldAt, oldAt + oldCount);
    const lines = hunk.lines.slice(at, at + count);
    if (oldCount + count > 0)
      pieces.push({ oldStart: hunk.oldStart + oldAt, oldLines, start: hunk.start + at, lines });
    [oldAt, at] = [oldAt + oldCount, at + count];
  };
  let [removed, added] = [0, 0];
  for (const change of changes ?? []) {
    if (change.removed) removed += change.count;
    else if (change.added) added += change.count;
    else {
      cut(removed, added);
      [removed, added] = [0, 0];
      for (let line = 0; line < change.count; line++) cut(1, 1);
    }
  }
  cut(hunk.oldLines.length - oldAt, hunk.lines.length - at);
  return pieces;
}

/** Whether most of the shorter line is at the start or the end of the other. */
function areAlike(first: string, second: string): boolean {
  const [a, b] = [first.trim(), second.trim()];
  const { head, tail } = commonEnds(a, b);
  return head + tail > Math.min(a.length, b.length) / 2;
}

/** How many items are the same at the start of both, and how many more at the end. */
export function commonEnds(a: string | string[], b: string | string[]): { head: number; tail: number } {
  const shortest = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < shortest && a[head] === b[head]) head++;
  while (head + tail < shortest && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return { head, tail };
}

export function wholeLinesOf(text: string): string[] {
  return text.match(/[^\r\n]*(\r\n?|\n)|[^\r\n]+/g) ?? [];
}

/** For texts too unlike to compare in good time: all that lies between their common ends. */
function oneHunk(oldLines: string[], lines: string[]): Hunk {
  const { head, tail } = commonEnds(oldLines, lines);
  const middleOf = (all: string[]): string[] => all.slice(head, all.length - tail);
  return { oldStart: head, oldLines: middleOf(oldLines), start: head, lines: middleOf(lines) };
}

const CONTEXT_LINES = 3;
const MAX_SHOWN_LINES = 2_000;
const MAX_LINE_CHARS = 2_000;
const LINE_KINDS: Record<string, DiffLine['kind']> = { '+': 'added', '-': 'removed', ' ': 'same' };

/** Enough for one changed line, with the lines around it. */
const MIN_SHOWN_LINES = 2 * CONTEXT_LINES + 2;

/** The files of one edit, `among` in all, share the room. */
export function diffPreview(before: string, after: string, among = 1): Diff {
  const [old = '', now = ''] = [before, after].map(withPlainEndings);
  const options = { context: CONTEXT_LINES, maxEditLength: MAX_DIFF_EDITS };
  const signed = (sign: string, text: string): string[] => [...linesOf(text)].map((line) => sign + line);
  const hunks = structuredPatch('', '', old, now, '', '', options)?.hunks ?? [
    { oldStart: 1, newStart: 1, lines: [...signed('-', old), ...signed('+', now)] },
  ];
  const diff: Diff = { type: 'diff', hunks: [], added: 0, removed: 0, hiddenLines: 0 };
  // A change to the final line break alone would otherwise show as no change.
  const showsLastBreak = old && now && old.endsWith('\n') !== now.endsWith('\n');
  let room = Math.max(MAX_SHOWN_LINES / among, MIN_SHOWN_LINES);
  for (const { lines, ...next } of hunks) {
    const shown: DiffLine[] = [];
    for (const line of lines) {
      const [last, kind] = [shown.at(-1), LINE_KINDS[line.charAt(0)]];
      if (!kind && last && showsLastBreak)
        shown.push({ ...last, text: '\\ No line break at the end of the file' });
      if (!kind) continue;
      const number = kind === 'removed' ? next.oldStart : next.newStart;
      if (kind !== 'added') next.oldStart++;
      if (kind !== 'removed') next.newStart++;
      if (kind !== 'same') diff[kind]++;
      if (room-- > 0) shown.push({ kind, number, text: clip(line.slice(1), MAX_LINE_CHARS) });
      else diff.hiddenLines++;
    }
    if (shown.length > 0) diff.hunks.push(shown);
  }
  return diff;
}
