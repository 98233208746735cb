// A Jupyter notebook as its cells. Its JSON is mostly escapes, metadata and base64.
import { stripVTControlCharacters } from 'node:util';
import * as z from 'zod';
import { clipMiddle } from '../protocol/wording';
import { withPlainEndings } from './text/line-endings';

const MAX_OUTPUT_CHARS = 1_500;

/** Starts a cell or its output, on a line of its own. A new cell needs no number. */
export const HEADING = String.raw`\[(?:Cell(?: (\d+))?: (\w+)|Output)\]`;
/** A cell's own line that looks like a heading is shown with one more backslash before it. */
const LIKE_HEADING = new RegExp(String.raw`(?<=^|\n)\\*${HEADING}(?=\n|$)`, 'g');

const lines = z.union([z.string(), z.array(z.string()).transform((parts) => parts.join(''))]);
const output = z.object({
  text: lines.optional(),
  data: z.looseObject({ 'text/plain': lines.optional() }).optional(),
  ename: z.string().optional(),
  evalue: z.string().optional(),
});
const notebook = z.object({
  cells: z.array(
    z.object({ cell_type: z.string().regex(/^\w+$/), source: lines, outputs: z.array(output).default([]) }),
  ),
});

export function isNotebook(path: string): boolean {
  return /\.ipynb$/i.test(path);
}

/** Undefined for a broken one, such as after a merge conflict, which is better read as it is. */
export function cellsOf(json: string): string | undefined {
  try {
    const cells = notebook
      .parse(JSON.parse(json))
      .cells.map(({ cell_type: kind, source, outputs }, index) => {
        const printed = stripVTControlCharacters(outputs.map(describeOutput).join('\n'));
        const cell = section(`[Cell ${index + 1}: ${kind}]`, source.trimEnd());
        return printed ? cell + section('[Output]', clipMiddle(printed, MAX_OUTPUT_CHARS)) : cell;
      });
    return cells.join('') || undefined;
  } catch {
    return undefined;
  }
}

function section(heading: string, text: string): string {
  return `${heading}\n${text && `${withPlainEndings(text).replace(LIKE_HEADING, '\\$&')}\n`}`;
}

export interface Section {
  /** The cell's type. Undefined for an output. */
  kind?: string;
  number?: number;
  text: string;
  /** The offsets of its heading, of its text, and of the next heading. */
  start: number;
  textStart: number;
  end: number;
}

/** Reads back what `cellsOf` gives, also after an edit. */
export function sectionsOf(cells: string): Section[] {
  const headings = [...cells.matchAll(LIKE_HEADING)].filter(([line]) => line.startsWith('['));
  return headings.map(({ 0: line, 1: number, 2: kind, index: start }, index) => {
    const [textStart, end] = [start + line.length + 1, headings[index + 1]?.index ?? cells.length];
    const text = cells
      .slice(textStart, end)
      .replace(/\n$/, '')
      .replace(LIKE_HEADING, (escaped) => escaped.slice(1));
    return { kind, number: number ? Number(number) : undefined, text, start, textStart, end };
  });
}

function describeOutput({ text, data = {}, ename, evalue = '' }: z.infer<typeof output>): string {
  if (ename !== undefined) return `${ename}: ${evalue}`;
  const images = Object.keys(data).filter((type) => type.startsWith('image/'));
  return [text ?? data['text/plain'] ?? '', ...images.map((type) => `[${type} left out]`)].join(' ').trim();
}
