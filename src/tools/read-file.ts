import { readdir } from 'node:fs/promises';
import * as z from 'zod';
import type { PreparedCall, Tool, ToolResult } from '../agent/tool';
import { count } from '../protocol/wording';
import { readBytes } from '../system/files';
import type { Place } from '../system/workspace';
import type { ToolContext } from './context';
import { imageResult, isImage } from './images';
import { missingError, statExisting } from './missing';
import { sightingOf } from './seen-files';
import { withPlainEndings } from '../system/text/line-endings';
import { pageOf } from '../system/text/page';

const MAX_FOLDER_ENTRIES = 500;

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
      const run = async (): Promise<ToolResult> =>
        (await statExisting(place)).isDirectory()
          ? readFolder(place, input)
          : readFile(context, place, input);
      return { subject: place.label, place, run };
    },
  };
}

async function readFile({ files, redactor }: ToolContext, place: Place, input: Input): Promise<ToolResult> {
  const bytes = await readBytes(place.real);
  if (!bytes) throw missingError(place);
  if (isImage(place.path)) return imageResult(place.path, bytes);
  const unsaved = (await files.unsaved()).get(place.real);
  const decoded = unsaved?.text ?? (await files.decode(bytes, place.path));
  if (decoded === undefined) {
    throw new Error(
      `${place.path} is binary, or not in the encoding chosen by ${files.encodingSetting}. Go on without it.`,
    );
  }

  const { text, first, last, total } = pageOf(withPlainEndings(redactor.redact(decoded)), input);
  const seen = sightingOf(place.real, unsaved ? await files.encode(decoded, place.path, bytes) : bytes);
  const isWhole = first === 1 && last === total;
  const state =
    unsaved?.text === undefined
      ? 'This is the saved notebook. The editor holds unsaved changes to it'
      : 'With unsaved changes, which commands and tests do not see';
  return {
    text: unsaved ? `${text}\n[${state}.]` : text,
    seen,
    view: {
      outcome: isWhole ? count(total, 'line') : `lines ${first}–${last}`,
      location: { path: place.path, line: first },
    },
  };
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
