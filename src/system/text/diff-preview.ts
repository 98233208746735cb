import { diffArrays } from 'diff';
import type { Diff, DiffLine } from '../../protocol/views';
import { clip } from '../../protocol/wording';
import { MAX_DIFF_EDITS, withPlainEndings } from './line-endings';
import { linesOf } from './lines';

const CONTEXT_LINES = 3;
const MAX_SHOWN_LINES = 2_000;
const MAX_LINE_CHARS = 2_000;

export function diffPreview(before: string, after: string): Diff {
  const [oldLines = [], newLines = []] = [before, after].map((text) => [...linesOf(withPlainEndings(text))]);
  // A change to the final line break alone would otherwise show as no change.
  const lacksBreak = (text: string): boolean => /[^\r\n]/.test(text.slice(-1));
  if (before && after && lacksBreak(before) !== lacksBreak(after)) {
    (lacksBreak(before) ? oldLines : newLines).push('\\ No line break at the end of the file');
  }
  const changes = diffArrays(oldLines, newLines, { maxEditLength: MAX_DIFF_EDITS }) ?? [
    { value: oldLines, added: false, removed: true },
    { value: newLines, added: true, removed: false },
  ];

  const diff: Diff = { type: 'diff', hunks: [[]], added: 0, removed: 0, hiddenLines: 0 };
  let shown = 0;
  const show = (kind: DiffLine['kind'], first: number, lines: string[]): void => {
    const fitting = lines.slice(0, MAX_SHOWN_LINES - shown);
    shown += fitting.length;
    diff.hiddenLines += lines.length - fitting.length;
    diff.hunks
      .at(-1)
      ?.push(...fitting.map((text, i) => ({ kind, number: first + i, text: clip(text, MAX_LINE_CHARS) })));
  };

  let unchanged = 0;
  changes.forEach(({ value, added, removed }, index) => {
    const newLine = 1 + unchanged + diff.added;
    if (added || removed) {
      const kind = added ? 'added' : 'removed';
      show(kind, added ? newLine : 1 + unchanged + diff.removed, value);
      diff[kind] += value.length;
      return;
    }
    const headEnd = index === 0 ? 0 : CONTEXT_LINES;
    const tailStart = Math.max(headEnd, value.length - (index === changes.length - 1 ? 0 : CONTEXT_LINES));
    show('same', newLine, value.slice(0, headEnd));
    if (tailStart > headEnd) diff.hunks.push([]);
    show('same', newLine + tailStart, value.slice(tailStart));
    unchanged += value.length;
  });
  return { ...diff, hunks: diff.hunks.filter((hunk) => hunk.length > 0) };
}
