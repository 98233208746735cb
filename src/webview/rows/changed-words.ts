// A one-character change is easy to miss, so the part of a line that differs is marked.
import type { DiffLine } from '../../protocol/views';

export type Parts = [before: string, changed: string, after: string];

const WORD_OR_SIGN = /[\p{L}\p{N}_]+|./gsu;

/** Covers the lines that replace others one for one, and have something in common with them. */
export function changedWords(hunk: DiffLine[]): Map<DiffLine, Parts> {
  const parts = new Map<DiffLine, Parts>();
  const kinds = hunk.map(({ kind }) => kind[0]).join('');
  for (const { index, 0: run, 1: removed = '' } of kinds.matchAll(/(r+)a*/g)) {
    if (run.length !== removed.length * 2) continue;
    hunk.slice(index, index + removed.length).forEach((oldLine, offset) => {
      const newLine = hunk[index + removed.length + offset] ?? oldLine;
      const [head, tail] = sharedEnds(oldLine.text, newLine.text);
      if (!(head + tail).trim()) return;
      for (const line of [oldLine, newLine]) {
        parts.set(line, [head, line.text.slice(head.length, line.text.length - tail.length), tail]);
      }
    });
  }
  return parts;
}

function sharedEnds(oldText: string, newText: string): [head: string, tail: string] {
  const [a = [], b = []] = [oldText, newText].map((text): string[] => text.match(WORD_OR_SIGN) ?? []);
  const most = Math.min(a.length, b.length);
  let head = 0;
  let tail = 0;
  while (head < most && a[head] === b[head]) head++;
  while (head + tail < most && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return [a.slice(0, head).join(''), a.slice(a.length - tail).join('')];
}
