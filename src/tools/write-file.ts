import { sep } from 'node:path';
import * as z from 'zod';
import { seenHashes, unseenIn } from '../agent/history';
import { ToolError, type PreparedCall, type Tool } from '../agent/tool';
import { cellsOf, isNotebook } from '../system/notebook';
import { checkStaysValid } from '../system/notebook-format';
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
    'Create a file and its folders, or replace one that you have read whole. For part of one use edit_file.',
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
  const bare = content.replace(/^\uFEFF/, '');
  const text = original ? withEndingsOf(original.text, withPlainEndings(bare), '\n') : content;
  const report = original ? 'Replaced.' : 'Created.';
  const call = await prepareChange(needs, { place, original, text, report, isKnown: true });
  if (original) checkIsSeen(needs, place, original);
  await checkStaysValid(needs.files, place.path, original, bare);
  return call;
}

/** What the model was never shown, it would drop without knowing. */
function checkIsSeen(
  { log, redactor }: EditNeeds,
  { path, real }: Place,
  { text, bytes }: { text: string; bytes: Buffer },
): void {
  const refusal = (outcome: string, why: string): Error =>
    new ToolError(outcome, `Nothing was written: ${path} ${why}`);
  const hash = seenHashes(log.entries).get(real);
  const isChanged = hash !== undefined && hash !== hashOf(bytes);
  const [gap] = unseenIn(log.entries, real);
  if (!isChanged && (!gap || !text)) return;
  if (isNotebook(path) && cellsOf(text))
    throw refusal(
      'Not read',
      'is a notebook, with metadata and outputs that read_file does not show. Use edit_file on its cells.',
    );
  if (redactor.redact(text) !== text)
    throw refusal(
      'Not read',
      'holds a secret, of which you see only a stand-in. Use edit_file on the text around it.',
    );
  if (isChanged)
    throw refusal('File changed', 'has changed since you read it. Read it again first, or use edit_file.');
  if (hash === undefined)
    throw refusal('Not read', 'exists, and you have not read it. Read it first, or use edit_file.');
  if (unseenIn(log.entries, real, true).length === 0)
    throw refusal(
      'Not read',
      'was read in this same reply, so you had not seen it. Now you have: write it again.',
    );
  const lines = withPlainEndings(text).slice(0, gap?.[0]).split('\n');
  const column = lines.at(-1)?.length;
  const from = `offset ${lines.length}${column ? `, column ${column + 1}` : ''}`;
  throw refusal('Not read', `has parts that you have not seen. Read it on from ${from}, or use edit_file.`);
}
