import * as z from 'zod';
import { seenHashes } from '../agent/history';
import { ToolError, type PreparedCall, type Tool } from '../agent/tool';
import { count } from '../protocol/wording';
import { cellsOf, isNotebook } from '../system/notebook';
import { editCells, matchesIn } from '../system/notebook-edit';
import { checkStaysValid } from '../system/notebook-format';
import { addedBlank, type Redactor } from '../system/redactor';
import { splice, withPlainEndings } from '../system/text/line-endings';
import { lineAt, occurrences } from '../system/text/lines';
import { nearestLines } from '../system/text/nearest';
import { hashOf } from '../system/util';
import { isFreeToRead, type Place } from '../system/workspace';
import { askingFirst, openForChange, prepareChange } from './file-change';
import type { EditNeeds } from './needs';
import { missingError } from './read-file';

const schema = z.strictObject({
  path: z.string().describe('Absolute'),
  old_text: z.string().describe('Exact, without line numbers. Just enough to be unique'),
  new_text: z.string(),
  replace_all: z.boolean().optional(),
});
type Input = z.infer<typeof schema>;

export const editFileTool: Tool<Input, EditNeeds> = {
  name: 'edit_file',
  description: 'Replace text in a file. Line endings and encoding are kept for you.',
  schema,
  access: 'edit',
  icon: 'edit',
  verb: 'Edit',
  async prepare(input, needs, signal) {
    const place = await needs.workspace.locate(input.path);
    return askingFirst(place, prepareEdit(needs, place, input, signal));
  },
};

async function prepareEdit(
  needs: EditNeeds,
  place: Place,
  input: Input,
  signal: AbortSignal,
): Promise<PreparedCall> {
  const quote = withPlainEndings(input.old_text);
  const newText = withPlainEndings(input.new_text);
  if (!quote) throw new Error('old_text is empty. Quote the text next to the change, or use write_file.');
  if (quote === newText) throw new Error('old_text and new_text are the same, so nothing would change.');
  const original = await openForChange(needs, place);
  if (!original) {
    const { message } = await missingError(needs, place, signal);
    throw new ToolError('Not found', `${message}\nwrite_file creates a file.`);
  }

  // A secret can be taken out of a file, though the model has only its stand-in to quote.
  const unblanked = addedBlank(quote) && needs.redactor.partQuotedAs(quote, withPlainEndings(original.text));
  const oldText = unblanked || quote;
  // A notebook is quoted as read_file shows it, or else as the JSON that search shows.
  const cells = (isNotebook(place.path) && cellsOf(original.text)) || '';
  const inCells = matchesIn(cells, oldText);
  const plain = inCells.length > 0 ? cells : withPlainEndings(original.text);
  const starts = inCells.length > 0 ? inCells : [...occurrences(plain, oldText)];
  if (starts[0] === undefined) throw new Error(describeMiss(place, plain, oldText, needs.redactor));
  if (starts.length > 1 && !input.replace_all) throw new Error(describeAmbiguity(plain, starts));
  const replacement = { starts, length: oldText.length, plain: newText };
  const { text, replaced } = (inCells.length > 0 ? editCells : splice)(original.text, replacement);
  await checkStaysValid(needs.files, place.path, original, text);
  const report = `Edited ${replaced > 1 ? `${count(replaced, 'place')}, the first ` : ''}at line ${lineAt(plain, starts[0])}.`;

  const isKnown = seenHashes(needs.log.entries).get(place.real) === hashOf(original.bytes);
  return prepareChange(needs, { place, original, text, report, isKnown });
}

function describeMiss(place: Place, plain: string, oldText: string, redactor: Redactor): string {
  const safe = redactor.redact(plain);
  const blank = addedBlank(oldText);
  if (blank)
    return `${blank} is a stand-in for the real value. Quote it whole, with enough around it to fit one place.`;
  const cells = isNotebook(place.path) ? cellsOf(safe) : undefined;
  // Approving an edit is not approving a read.
  const nearest = isFreeToRead(place) && nearestLines(cells ?? safe, oldText);
  if (nearest && cells?.includes(oldText)) return "old_text is in no cell's source. Quote that instead.";
  return nearest
    ? `old_text was not found. It must match exactly, whitespace included. The nearest text:\n${nearest}`
    : 'old_text was not found. Read the file, and copy the text exactly.';
}

function describeAmbiguity(plain: string, starts: number[]): string {
  const lines = starts.slice(0, 10).map((start) => lineAt(plain, start));
  const more = starts.length > lines.length ? ', …' : '';
  return `old_text matches ${starts.length} places (lines ${lines.join(', ')}${more}). Quote more of the text around it, or set replace_all.`;
}
