// Whether a cited file and its lines exist, and what they hold.
import { stat } from 'node:fs/promises';
import { linesLabel } from '../protocol/attachments';
import type { Citation, Finding } from '../protocol/citations';
import { clip, count } from '../protocol/wording';
import { currentText, type Files } from './files';
import { windowAt } from './line-window';
import type { PathIndex } from './path-index';
import { isFullPath, isSecretsFile, pathsNamed, resolveLinks, shortName } from './paths';
import type { Redactor } from './redactor';
import { withPlainEndings } from './text/line-endings';
import { linesOf } from './text/lines';

const MAX_NAMESAKES = 20;
const MAX_WHOLE_BYTES = 4 * 2 ** 20;
const PREVIEW_LINES = 12;
const CONTEXT_LINES = 2;

export interface Shelf {
  roots: readonly string[];
  files: Files;
  redactor: Redactor;
  index: () => Promise<PathIndex>;
}

/** From the line `first`: at most a preview's worth. `total` is unknown for a folder and a binary file. */
interface Excerpt {
  lines: string[];
  total?: number;
}

export async function findCited({ spellings, line, endLine }: Citation, shelf: Shelf): Promise<Finding> {
  const { spelling, paths } = (await existing(spellings, shelf)) ?? {};
  if (!spelling || !paths) return { problem: 'There is no such file in this workspace.' };
  if (line === 0 || (line !== undefined && (endLine ?? line) < line))
    return { problem: 'No file has such lines.' };
  const [firstLine, last] = [Math.max((line ?? 1) - CONTEXT_LINES, 1), endLine ?? line ?? 0];
  const excerpts = await Promise.all(
    paths.map(async (path) => ({ path, ...(await excerptOf(path, firstLine, last, shelf)) })),
  );
  const fitting = excerpts.filter(({ total }) => (total ?? 0) >= last);
  const [best] = fitting;
  if (!best) {
    const [{ path = '', total } = {}] = excerpts;
    return {
      problem: `${shortName(path, shelf.roots)} has ${total === undefined ? 'no lines' : `only ${count(total, 'line')}`}.`,
    };
  }
  const shown = best.lines.slice(0, line === undefined ? undefined : last + CONTEXT_LINES + 1 - firstLine);
  const text = shown.map((row) => clip(shelf.redactor.redact(row), 200)).join('\n');
  return {
    spelling,
    paths: fitting.map(({ path }) => path),
    label: shortName(best.path, shelf.roots) + linesLabel({ line, endLine }),
    preview: text ? { firstLine, text } : undefined,
  };
}

/** A model cites from a root, from a root's name, or by the end of a path alone. */
async function existing(
  spellings: string[],
  { roots, index }: Shelf,
): Promise<{ spelling: string; paths: string[] } | undefined> {
  for (const isByEnd of [false, true])
    for (const spelling of spellings) {
      if (isByEnd && isFullPath(spelling)) continue;
      const names = isByEnd ? (await index()).endingWith(spelling).slice(0, MAX_NAMESAKES) : [spelling];
      const paths: string[] = [];
      for (const path of new Set(names.flatMap((name) => pathsNamed(name, roots))))
        if (await stat(path).catch(() => undefined)) paths.push(path);
      if (paths.length > 0) return { spelling, paths };
    }
  return undefined;
}

async function excerptOf(path: string, first: number, last: number, { files }: Shelf): Promise<Excerpt> {
  const [real, stats] = await Promise.all([resolveLinks(path), stat(path)]);
  if (!stats.isFile()) return { lines: [] };
  if (stats.size > MAX_WHOLE_BYTES) {
    const { bytes, skipped } = await windowAt(real, last);
    return { lines: [], total: skipped + Number(bytes.length > 0) };
  }
  const text = await currentText(files, real);
  if (text === undefined) return { lines: [] };
  const lines = [...linesOf(withPlainEndings(text))];
  // A hover could show it to whoever watches the screen.
  const isHidden = isSecretsFile(path) || isSecretsFile(real);
  return {
    lines: isHidden ? [] : lines.slice(first - 1, first - 1 + PREVIEW_LINES),
    total: Math.max(lines.length, 1),
  };
}
