import { readFileSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { imageSize } from 'image-size';
import * as z from 'zod';
import { ToolError, type PreparedCall, type Tool, type ToolResult } from '../agent/tool';
import { MAX_IMAGE_BYTES, type Image } from '../protocol/attachments';
import type { ResultView } from '../protocol/views';
import { clipMiddle, count } from '../protocol/wording';
import { MAX_FILE_BYTES, type Files } from '../system/files';
import { withPlainEndings } from '../system/text/line-endings';
import { pageOf, pastTheEnd, windowAt, type Page } from '../system/text/page';
import type { Place } from '../system/workspace';
import type { ToolContext } from './context';
import { statExisting } from './missing';
import { seenVersionOf } from './seen-files';

const MAX_FOLDER_ENTRIES = 500;
const SMALL_BYTES = 64 * 1024;
const LONG_LINE = 'Only the first megabyte of this line can be read. search shows the text around a match.';

const schema = z.strictObject({
  path: z.string().describe('Absolute'),
  offset: z.int().min(0).optional().describe('First line, from 1'),
  limit: z.int().min(1).optional().describe('Lines, default 1000'),
  column: z.int().min(1).optional().describe('To page a very long line'),
});
type Input = z.infer<typeof schema>;

export function readFileTool(context: ToolContext): Tool<Input> {
  return {
    name: 'read_file',
    description: 'Read a text file as numbered lines, view an image, or list a folder.',
    schema,
    access: 'read',
    icon: 'file',
    verb: 'Read',
    async prepare(input: Input): Promise<PreparedCall> {
      const place = await context.workspace.locate(input.path);
      const run = async (signal: AbortSignal): Promise<ToolResult> => {
        const stats = await statExisting(context, place, signal);
        if (stats.isDirectory()) return readFolder(place, input);
        return stats.size > MAX_FILE_BYTES
          ? readPart(context, place, input, signal)
          : readWhole(context, place, input, stats.size);
      };
      return { subject: place.label, place, run };
    },
  };
}

async function readWhole(
  { files, redactor }: ToolContext,
  place: Place,
  input: Input,
  size: number,
): Promise<ToolResult> {
  // For a small file, four trips through the thread pool take longer than the read.
  const bytes = size < SMALL_BYTES ? readFileSync(place.real) : await readFile(place.real);
  if (isImage(place.path)) {
    const { image, size: outcome } = checkedImage(place.path, bytes);
    return { text: `${outcome} image`, image, view: { outcome, location: { path: place.path } } };
  }
  const unsaved = (await files.unsaved()).get(place.real);
  const decoded = unsaved?.text ?? (await textOf(files, bytes, place));
  const safe = redactor.redact(decoded);
  const cells = isNotebook(place.path) ? cellsOf(safe) : undefined;
  if (cells && (input.offset ?? 0) > cells.split('\n').length)
    throw new Error(`offset is past the end. ${NOTEBOOK_NOTE}`);
  const page = pageOf(withPlainEndings(cells ?? safe), input);
  const state =
    unsaved?.text === undefined
      ? '[This is the saved notebook. The editor holds unsaved changes to it.]'
      : '[With unsaved changes, which commands and tests do not see.]';
  return {
    text: [page.text, cells && NOTEBOOK_NOTE, unsaved && state].filter(Boolean).join('\n'),
    seen: seenVersionOf(place.real, unsaved ? await files.encode(decoded, place.path, bytes) : bytes),
    view: viewOf(place, page),
  };
}

async function readPart(
  { files, redactor }: ToolContext,
  place: Place,
  input: Input,
  signal: AbortSignal,
): Promise<ToolResult> {
  const firstLine = input.offset || 1;
  const { bytes, hasMore, skipped } = await windowAt(place.real, firstLine, signal);
  if (bytes.length === 0) throw pastTheEnd(firstLine, skipped);
  const text = await textOf(files, bytes, place);
  const plain = withPlainEndings(hasMore ? redactor.redactCut(text) : redactor.redact(text));
  const isCut = hasMore && !plain.includes('\n');
  if (isCut && (input.column ?? 0) > plain.length) throw new Error(LONG_LINE);
  const page = pageOf(plain, input, { firstLine, hasMore });
  const shown = isCut
    ? `${page.text.replace(`has ${plain.length} `, `has over ${plain.length} `)}\n[${LONG_LINE}]`
    : page.text;
  return { text: shown, view: viewOf(place, { ...page, total: Infinity }) };
}

async function textOf(files: Files, bytes: Buffer, { path }: Place): Promise<string> {
  const text = await files.decode(bytes, path);
  if (text !== undefined) return text;
  throw new ToolError(
    'Binary',
    `${path} is binary, or not in the encoding chosen by ${files.encodingSetting}. Go on without it.`,
  );
}

function viewOf({ path }: Place, { first, last, total }: Page): ResultView {
  const outcome = first === 1 && last === total ? count(total, 'line') : `lines ${first}–${last}`;
  return { outcome, location: { path, line: first } };
}

async function readFolder(place: Place, { offset, limit }: Input): Promise<ToolResult> {
  const entries = await readdir(place.real, { withFileTypes: true });
  const names = entries.map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name)).sort();
  const start = (offset || 1) - 1;
  const end = start + Math.min(limit ?? Infinity, MAX_FOLDER_ENTRIES);
  const total = count(names.length, 'entry', 'entries');
  const shown = names.slice(start, end);
  if (end < names.length) shown.push(`[${total} in all. Continue with offset ${end + 1}.]`);
  return { text: shown.join('\n') || `[The folder has ${total}.]`, view: { outcome: total } };
}

const MAX_OUTPUT_CHARS = 1_500;

export const NOTEBOOK_NOTE =
  "[Shown as cells, whose line numbers are not the file's: cite it without one. The file is JSON: search for the exact line before you edit it.]";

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

/** The API's limit. */
const MAX_PIXELS = 8_000;

/** A file that was cut short has a sound header, and the API rejects it all the same. */
const FORMATS: Record<string, { mediaType: Image['mediaType']; isWhole: (bytes: Buffer) => boolean }> = {
  png: { mediaType: 'image/png', isWhole: (bytes) => bytes.includes('IEND') },
  jpg: {
    mediaType: 'image/jpeg',
    isWhole: (bytes) => bytes.includes('ffd9', bytes.indexOf('ffda', 0, 'hex'), 'hex'),
  },
  gif: { mediaType: 'image/gif', isWhole: (bytes) => bytes.subarray(-16).includes(';') },
  webp: { mediaType: 'image/webp', isWhole: (bytes) => bytes.length >= bytes.readUInt32LE(4) + 8 },
};

export function isImage(path: string): boolean {
  return /^\.(png|jpe?g|gif|webp)$/i.test(extname(path));
}

/** Throws why the API would not take it. */
export function checkedImage(name: string, bytes: Buffer): { image: Image; size: string } {
  const { width, height, type = '' } = measure(bytes);
  const format = FORMATS[type];
  if (!format || !width || !height) throw new Error(`${name} is not a valid PNG, JPEG, GIF or WebP image.`);
  if (!format.isWhole(bytes)) throw new Error(`${name} is an image that was cut short.`);
  const size = `${width}×${height}`;
  if (bytes.length > MAX_IMAGE_BYTES || Math.max(width, height) > MAX_PIXELS) {
    throw new Error(
      `${name} (${size}, ${bytes.length} bytes) is over the limit of ${MAX_PIXELS} px a side and ${MAX_IMAGE_BYTES} bytes. It takes a smaller copy.`,
    );
  }
  return { image: { mediaType: format.mediaType, base64: bytes.toString('base64') }, size };
}

function measure(bytes: Buffer): { width: number; height: number; type?: string } {
  try {
    return imageSize(bytes);
  } catch {
    return { width: 0, height: 0 };
  }
}
