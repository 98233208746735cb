// What version 4 of Jupyter's format asks of a notebook, so that no change breaks one.
import { isUtf8 } from 'node:buffer';
import * as z from 'zod';
import { messageOf } from '../protocol/wording';
import type { Files } from './files';
import { isNotebook } from './notebook';

/** Throws if `text` has a fault that the file did not have. Many a notebook that opens has some already. */
export async function checkStaysValid(
  files: Files,
  path: string,
  original: { text: string; bytes: Buffer } | undefined,
  text: string,
): Promise<void> {
  if (!isNotebook(path)) return;
  const refusal = (fault: string): Error =>
    new Error(
      `Nothing was written: ${path} would not be a valid notebook (${fault}). Write whole JSON, or quote a cell to edit_file as read_file shows it.`,
    );
  const isNew = !original?.text.trim();
  const before = parse(original?.text ?? '');
  // One that is broken, as by a merge conflict, is mended a step at a time.
  if (isNew ? !text : before instanceof Error) return;
  const after = parse(text);
  if (after instanceof Error) throw refusal(messageOf(after));
  const old = new Set(faultsOf(before).map(({ kind }) => kind));
  const added = isNew ? undefined : faultsOf(after).find(({ kind }) => !old.has(kind));
  if (added) throw refusal(added.message);
  if (isUtf8(original?.bytes ?? Buffer.of()) && !isUtf8(await files.encode(text, path, original?.bytes)))
    throw refusal(`not UTF-8 in the encoding chosen by ${files.encodingSetting}, so use JSON escapes`);
}

function parse(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    // The parser's own message quotes the file, and may cut a secret in half.
    return new Error('not JSON');
  }
}

/** Faults of one `kind` differ only in the cell or line that has them. */
function faultsOf(notebook: unknown): { kind: string; message: string }[] {
  const minor = z.object({ nbformat_minor: z.number() }).safeParse(notebook).data?.nbformat_minor ?? 0;
  const issues = formatOf(minor).safeParse(notebook).error?.issues ?? [];
  return issues.map(({ path, message }) => ({
    kind: [...path.filter((part) => typeof part === 'string'), message].join(' '),
    message: `${path.join('.') || 'the whole'}: ${message}`,
  }));
}

function formatOf(minor: number): z.ZodType {
  const text = z.string();
  const lines = z.union([text, z.array(text)]);
  const object = z.looseObject({});
  const execution_count = z.int().min(0).nullable();
  const bundle = z.looseRecord(text.regex(/^(?!application\/(.*\+)?json$)/), lines);
  const display = { data: bundle, metadata: object };
  const error = { ename: text, evalue: text, traceback: z.array(text) };
  const output = z.discriminatedUnion('output_type', [
    z.strictObject({ output_type: z.literal('stream'), name: text, text: lines }),
    z.strictObject({ output_type: z.literal('display_data'), ...display }),
    z.strictObject({ output_type: z.literal('execute_result'), ...display, execution_count }),
    z.strictObject({ output_type: z.literal('error'), ...error }),
  ]);
  const common = {
    id: minor >= 5 ? text.regex(/^[\w-]{1,64}$/) : z.never().optional(),
    metadata: z
      .looseObject({
        name: text,
        tags: z.array(text),
        jupyter: object,
        execution: object,
        collapsed: z.boolean(),
        scrolled: z.literal([true, false, 'auto']),
        format: text,
      })
      .partial(),
    source: lines,
  };
  const cell = z.discriminatedUnion('cell_type', [
    z.strictObject({ cell_type: z.literal('code'), ...common, execution_count, outputs: z.array(output) }),
    z.strictObject({
      cell_type: z.enum(['markdown', 'raw']),
      ...common,
      attachments: z.record(text, bundle).optional(),
    }),
  ]);
  return z.strictObject({
    cells: z.array(cell).refine((cells) => {
      const ids = cells.flatMap(({ id }) => id ?? []);
      return new Set(ids).size === ids.length;
    }, 'Two have the same id'),
    metadata: z.looseObject({
      kernelspec: z.looseObject({ name: text, display_name: text }).optional(),
      language_info: z
        .looseObject({
          name: text,
          codemirror_mode: z.union([text, object]).optional(),
          file_extension: text.optional(),
          mimetype: text.optional(),
          pygments_lexer: text.optional(),
        })
        .optional(),
      title: text.optional(),
      authors: z.array(z.unknown()).optional(),
    }),
    nbformat: z.literal(4),
    nbformat_minor: z.int().min(0),
  });
}
