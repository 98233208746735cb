// Search hits as the model reads them: each path once, in a stable order, and within a budget.
import path from 'node:path';
import { count } from '../protocol/wording';
import { compareText, grouped } from '../system/groups';
import type { Redactor } from '../system/redactor';
import type { Hit, HitLine } from '../system/hits';

const MAX_MATCHES = 100;
const MAX_CHARS = 16_000;
const MAX_LINE_CHARS = 300;
const MAX_FILES = 300;
const MAX_FILES_NAMED_AFTER_CUT = 15;

interface Description {
  text: string;
  outcome: string;
}

export function describeFiles(hits: Hit[], isWhole: boolean): Description {
  if (hits.length === 0) return { text: 'No files.', outcome: 'No files' };
  // When not all fit, the shallow ones say the most about a project.
  const shallowest = hits
    .map(({ file }) => ({ file, depth: file.split(path.sep).length }))
    .sort((a, b) => a.depth - b.depth || compareText(a.file, b.file))
    .slice(0, MAX_FILES);
  const rows = grouped(shallowest, ({ file }) => path.join(path.dirname(file), path.sep)).flatMap(
    ([folder, files]) => [folder, ...files.map(({ file }) => ` ${path.basename(file)}`)],
  );
  const outcome = `${isWhole ? '' : 'Over '}${count(hits.length, 'file')}`;
  if (hits.length > MAX_FILES)
    rows.push(`[${outcome}; the ${MAX_FILES} shallowest are shown. Narrow path or glob.]`);
  return { text: rows.join('\n'), outcome };
}

export function describeMatches(hits: Hit[], isWhole: boolean, redactor: Redactor): Description {
  const rows: string[] = [];
  const unshown = new Map<string, number>();
  let matches = 0;
  let chars = 0;
  for (const [file, fileHits] of grouped(hits, (hit) => hit.file)) {
    for (const [index, { line }] of fileHits.entries()) {
      if (!line) continue;
      if (line.column) matches++;
      if (matches > MAX_MATCHES || chars > MAX_CHARS) {
        if (line.column) unshown.set(file, (unshown.get(file) ?? 0) + 1);
        continue;
      }
      const row = `${index === 0 ? `${file}\n` : ''}${line.number}${line.column ? ':' : '-'}${excerpt(line, redactor)}`;
      rows.push(row);
      chars += row.length;
    }
  }
  if (matches === 0) return { text: 'No matches.', outcome: 'No matches' };
  const outcome = `${isWhole ? '' : 'Over '}${count(matches, 'match', 'matches')}`;
  if (unshown.size > 0) {
    const fullest = [...unshown].sort((a, b) => b[1] - a[1]).slice(0, MAX_FILES_NAMED_AFTER_CUT);
    rows.push(
      `[${outcome}. Narrow path, glob or pattern to see the rest, which are in ${count(unshown.size, 'file')}, mostly:]`,
    );
    rows.push(...fullest.map(([file, amount]) => `${file} (${amount})`));
  }
  return { text: rows.join('\n'), outcome };
}

function excerpt({ text, column = 1, isCut, skipped = 0 }: HitLine, redactor: Redactor): string {
  const safe = isCut ? redactor.redactCut(text) : redactor.redact(text);
  if (safe.length <= MAX_LINE_CHARS) return safe;
  const start = Math.max(column - MAX_LINE_CHARS / 3, 0);
  return `${start > 0 ? '…' : ''}${safe.slice(Math.max(start - skipped, 0)).slice(0, MAX_LINE_CHARS)}[… long line: read_file with column ${start + 1}]`;
}
