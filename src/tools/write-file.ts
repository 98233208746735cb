import { randomUUID } from 'node:crypto';
import { mkdir, writeFile } from 'node:fs/promises';
import { basename, join, sep } from 'node:path';
import * as z from 'zod';
import { ToolError, type PreparedCall, type Tool } from '../agent/tool';
import { isFreeToRead, type Place } from '../system/workspace';
import type { ToolContext } from './context';
import { openForChange, prepareChange, type Original } from './file-change';
import { withEndingsOf, withPlainEndings } from '../system/text/line-endings';

const schema = z.strictObject({ path: z.string().describe('Absolute'), content: z.string() });
type Input = z.infer<typeof schema>;

export function writeFileTool(context: ToolContext): Tool<Input> {
  return {
    name: 'write_file',
    description: 'Create a file and its folders, or replace a whole file. For part of a file use edit_file.',
    schema,
    access: 'edit',
    icon: 'new-file',
    verb: 'Write',
    async prepare({ path, content }: Input): Promise<PreparedCall> {
      const place = await context.workspace.locate(path);
      if (path.endsWith('/') || path.endsWith(sep))
        throw new Error(`${path} names a folder. Write a file in it, and it is created.`);
      const original = await openForChange(context, place);
      const knowledge = original && context.seen.compare(place.real, original.bytes);
      if (knowledge === 'changed') {
        throw new ToolError(
          'File changed',
          `Nothing was written: ${place.path} has changed since you read it. Read it again first.`,
        );
      }
      const plain = withPlainEndings(content.replace(/^\uFEFF/, ''));
      return prepareChange(context, {
        place,
        original,
        text: original ? withEndingsOf(original.text, plain, '\n') : content,
        async beforeWrite(bytes: Uint8Array): Promise<string> {
          const copy = original && knowledge === 'unseen' && (await keepCopy(context, place, original));
          context.seen.record(place.real, bytes);
          if (copy) return `Replaced a file that you had not read. Its old content is kept at ${copy}`;
          return original ? 'Replaced.' : 'Created.';
        },
      });
    },
  };
}

/** Cheaper than refusing, which would have the model write the whole file twice. */
async function keepCopy(
  { workspace, redactor }: ToolContext,
  place: Place,
  original: Original,
): Promise<string | undefined> {
  // The user saw the diff of such a file, and a copy could be read without asking.
  if (!isFreeToRead(place)) return undefined;
  const folder = join(workspace.outputFolder, `replaced-${randomUUID().slice(0, 8)}`);
  const copy = join(folder, basename(place.path));
  const safe = redactor.redact(original.text);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await writeFile(copy, safe === original.text ? original.bytes : safe);
  return copy;
}
