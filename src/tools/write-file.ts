import { sep } from 'node:path';
import * as z from 'zod';
import { ToolError, type PreparedCall, type Tool } from '../agent/tool';
import { withEndingsOf, withPlainEndings } from '../system/text/line-endings';
import type { Place } from '../system/workspace';
import type { ToolContext } from './context';
import { askingFirst, openForChange, prepareChange } from './file-change';

const schema = z.strictObject({ path: z.string().describe('Absolute'), content: z.string() });
type Input = z.infer<typeof schema>;

export function writeFileTool(context: ToolContext): Tool<Input> {
  return {
    name: 'write_file',
    description:
      'Create a file and its folders, or replace one that you have read. For part of one use edit_file.',
    schema,
    access: 'edit',
    icon: 'new-file',
    verb: 'Write',
    async prepare({ path, content }: Input): Promise<PreparedCall> {
      const place = await context.workspace.locate(path);
      if (path.endsWith('/') || path.endsWith(sep))
        throw new Error(`${path} names a folder. Write a file in it, and it is created.`);
      return askingFirst(place, prepareWrite(context, place, content));
    },
  };
}

async function prepareWrite(context: ToolContext, place: Place, content: string): Promise<PreparedCall> {
  const original = await openForChange(context, place);
  if (!original)
    return prepareChange(context, { place, original, text: content, report: 'Created.', isKnown: true });
  const knowledge = context.seen.compare(place.real, original.bytes);
  if (knowledge === 'unseen' && original.text)
    throw new ToolError(
      'Not read',
      `Nothing was written: ${place.path} exists, and you have not read it. Read it first.`,
    );
  if (knowledge === 'changed') {
    throw new ToolError(
      'File changed',
      `Nothing was written: ${place.path} has changed since you read it. Read it again first.`,
    );
  }
  const text = withEndingsOf(original.text, withPlainEndings(content.replace(/^\uFEFF/, '')), '\n');
  return prepareChange(context, { place, original, text, report: 'Replaced.', isKnown: true });
}
