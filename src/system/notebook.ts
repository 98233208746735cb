// A Jupyter notebook as its cells. Its JSON is mostly escapes, metadata and base64.
import { stripVTControlCharacters } from 'node:util';
import * as z from 'zod';
import { clipMiddle } from '../protocol/wording';

const MAX_OUTPUT_CHARS = 1_500;

const lines = z.union([z.string(), z.array(z.string()).transform((parts) => parts.join(''))]);
const output = z.object({
  text: lines.optional(),
  data: z.looseObject({ 'text/plain': lines.optional() }).optional(),
  ename: z.string().optional(),
  evalue: z.string().optional(),
});
const notebook = z.object({
  cells: z.array(z.object({ cell_type: z.string(), source: lines, outputs: z.array(output).default([]) })),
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
        return [
          `[Cell ${index + 1}: ${kind}]`,
          source.trimEnd(),
          printed && `[Output]\n${clipMiddle(printed, MAX_OUTPUT_CHARS)}`,
        ];
      });
    return cells.flat().filter(Boolean).join('\n') || undefined;
  } catch {
    return undefined;
  }
}

function describeOutput({ text, data = {}, ename, evalue = '' }: z.infer<typeof output>): string {
  if (ename !== undefined) return `${ename}: ${evalue}`;
  const images = Object.keys(data).filter((type) => type.startsWith('image/'));
  return [text ?? data['text/plain'] ?? '', ...images.map((type) => `[${type} left out]`)].join(' ').trim();
}
