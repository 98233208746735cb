import { sep } from 'node:path';
import * as z from 'zod';
import { seenHashes } from '../agent/history';
import { ToolError, type PreparedCall, type Tool } from '../agent/tool';
import { withEndingsOf, withPlainEndings } from '../system/text/line-endings';
import { hashOf } from '../system/util';
import type { Place } from '../system/workspace';
import { askingFirst, openForChange, prepareChange } from './file-change';
import type { EditNeeds } from './needs';

const schema = z.strictObject({ path: z.string().describe('Absolute'), content: z.string() });
type Input = z.infer<typeof schema>;

export const writeFileTool: Tool<Input, EditNeeds> = {
  name: 'write_file',
  description:
    'Create a file and its folders, or replace one that you have read. For part of one use edit_file.',
  schema,
  access: 'edit',
  icon: 'new-file',
  verb: 'Write',
  async prepare({ path, content }, needs) {
    const place = await needs.workspace.locate(path);
    if (path.endsWith('/') || path.endsWith(sep))
      throw new Error(`${path} names a folder. Write a file in it, and it is created.`);
    return askingFirst(place, prepareWrite(needs, place, content));
  },
};

async function prepareWrite(needs: EditNeeds, place: Place, content: string): Promise<PreparedCall> {
  const original = await openForChange(needs, place);
  if (!original)
    return prepareChange(needs, { place, original, text: content, report: 'Created.', isKnown: true });
  const seen = seenHashes(needs.log.entries).get(place.real);
  if (seen === undefined && original.text)
    throw new ToolError(
      'Not read',
      `Nothing was written: ${place.path} exists, and you have not read it. Read it first.`,
    );
  if (seen !== undefined && seen !== hashOf(original.bytes)) {
    throw new ToolError(
      'File changed',
      `Nothing was written: ${place.path} has changed since you read it. Read it again first.`,
    );
  }
  const text = withEndingsOf(original.text, withPlainEndings(content.replace(/^\uFEFF/, '')), '\n');
  return prepareChange(needs, { place, original, text, report: 'Replaced.', isKnown: true });
}
