// Whether a cited file and its lines exist, and what they hold.
import { existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { linesLabel } from '../protocol/attachments';
import type { Citation, CitationCheck } from '../protocol/messages';
import { clip, count } from '../protocol/wording';
import { currentText, type Files } from './files';
import type { PathIndex } from './path-index';
import { contains, isFullPath, isSecretsFile, pathsNamed, resolveLinks, shortName } from './paths';
import type { Redactor } from './redactor';
import { withPlainEndings } from './text/line-endings';
import { linesOf } from './text/lines';
import { windowAt } from './text/page';

const MAX_NAMESAKES = 500;
const MAX_OFFERED = 20;
const MAX_WHOLE_BYTES = 4 * 2 ** 20;
const PREVIEW_LINES = 12;
const CONTEXT_LINES = 2;

export interface CitationSources {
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

export async function findCited(citation: Citation, sources: CitationSources): Promise<CitationCheck> {
  const { spellings, line, endLine, furthest = endLine ?? line ?? 0 } = citation;
  if (line === 0 || (line !== undefined && (endLine ?? line) < line))
    return { problem: 'No file has such lines.' };
  const firstLine = Math.max((line ?? 1) - CONTEXT_LINES, 1);
  let problem: string | undefined;
  for await (const { spelling, paths } of existing(spellings, sources)) {
    const fitting: (Excerpt & { path: string })[] = [];
    for (const path of paths) {
      const { lines, total } = await excerptOf(path, firstLine, furthest, sources);
      if ((total ?? 0) >= furthest && fitting.push({ path, lines }) === MAX_OFFERED) break;
      problem ??= `${shortName(path, sources.roots)} has ${total === undefined ? 'no lines' : `only ${count(total, 'line')}`}.`;
    }
    const [best] = fitting;
    if (!best) continue;
    const shown = best.lines.slice(0, line && (endLine ?? line) + CONTEXT_LINES + 1 - firstLine);
    const text = shown.map((row) => clip(sources.redactor.redact(row), 200)).join('\n');
    return {
      spelling,
      paths: fitting.map(({ path }) => path),
      label: shortName(best.path, sources.roots) + linesLabel({ line, endLine }),
      preview: text ? { firstLine, text } : undefined,
    };
  }
  return { problem: problem ?? 'There is no such file in this workspace.' };
}

/** A model cites from a root or a root's name, or else by the end of a path alone. */
async function* existing(
  spellings: string[],
  { roots, index }: CitationSources,
): AsyncGenerator<{ spelling: string; paths: string[] }> {
  for (const isByEnd of [false, true])
    for (const spelling of spellings) {
      if (isByEnd && isFullPath(spelling)) continue;
      const names = isByEnd ? (await index()).endingWith(spelling).slice(0, MAX_NAMESAKES) : [spelling];
      const paths = [...new Set(names.flatMap((name) => pathsNamed(name, roots)))].filter(existsSync);
      if (paths.length === 0) continue;
      yield { spelling, paths };
      // A shorter spelling would be another file.
      spellings = [spelling];
      break;
    }
}

async function excerptOf(
  path: string,
  first: number,
  last: number,
  { files, roots }: CitationSources,
): Promise<Excerpt> {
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
  const isInside = (await Promise.all(roots.map(resolveLinks))).some((root) => contains(root, real));
  const isHidden = !isInside || isSecretsFile(path) || isSecretsFile(real);
  return {
    lines: isHidden ? [] : lines.slice(first - 1, first - 1 + PREVIEW_LINES),
    total: Math.max(lines.length, 1),
  };
}
