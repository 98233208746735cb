// The one path by which a tool changes a file, and all that is checked on the way.
import { ToolError, type PreparedCall, type ToolResult } from '../agent/tool';
import { readBytes, writeBytes } from '../system/files';
import { BLANK } from '../system/redactor';
import type { Place } from '../system/workspace';
import type { ToolContext } from './context';
import { diffPreview } from '../system/text/diff-preview';

export interface Original {
  bytes: Buffer;
  text: string;
}

export interface Change {
  place: Place;
  /** Undefined for a new file. */
  original: Original | undefined;
  text: string;
  /** Runs just before the write, and gives what the model is told after it. */
  beforeWrite(bytes: Uint8Array): Promise<string> | string;
}

/** Gives undefined when there is no such file. Refuses one that could not be written back byte for byte. */
export async function openForChange(context: ToolContext, place: Place): Promise<Original | undefined> {
  const { files } = context;
  await refuseUnsaved(context, place);
  const bytes = await readBytes(place.real);
  if (!bytes) return undefined;
  const text = await files.decode(bytes, place.path);
  if (text !== undefined && bytes.equals(await files.encode(text, place.path, bytes))) return { bytes, text };
  throw new ToolError(
    'Wrong encoding',
    `Nothing was written: ${place.path} is binary, or not in the encoding chosen by ${files.encodingSetting}, so saving it would damage it. Tell the user.`,
  );
}

export async function prepareChange(context: ToolContext, change: Change): Promise<PreparedCall> {
  const { place, original, text } = change;
  const before = original?.text ?? '';
  if (text.split(BLANK).length > before.split(BLANK).length) {
    throw new Error(
      `Nothing was written: ${BLANK} is a stand-in for the real key. Use edit_file on the text around it.`,
    );
  }
  const bytes = await encodeExactly(context, change);
  const preview = diffPreview(context.redactor.redact(before), context.redactor.redact(text));

  const caution = await context.watcher.cautionFor(place, original?.bytes, bytes);

  const run = async (signal: AbortSignal): Promise<ToolResult> => {
    await context.watcher.beforeEdit(signal);
    await refuseUnsaved(context, place);
    const now = await readBytes(place.real);
    const isSame = now && original ? now.equals(original.bytes) : now === original;
    if (!isSame || (await context.workspace.locate(place.path)).real !== place.real) {
      throw new ToolError(
        'File changed',
        `Nothing was written: ${place.path} changed while this call waited. Read it and try again.`,
      );
    }
    const report = await change.beforeWrite(bytes);
    await writeBytes(place.real, bytes);
    if (caution) await context.watcher.approved(place, original?.bytes, bytes);
    const line = preview.hunks[0]?.find(({ kind }) => kind !== 'same')?.number;
    const outcome = `+${preview.added} −${preview.removed}`;
    return { text: report, view: { outcome, location: { path: place.path, line } } };
  };
  return { subject: place.label, place, preview, caution, run };
}

async function encodeExactly({ files }: ToolContext, { place, original, text }: Change): Promise<Uint8Array> {
  const bytes = await files.encode(text, place.path, original?.bytes);
  // Decoding drops a byte order mark, which a new file may be given on purpose.
  if ((await files.decode(bytes, place.path)) === (original ? text : text.replace(/^\uFEFF/, '')))
    return bytes;
  throw new Error(
    `Nothing was written: the new text has characters that ${place.path} cannot hold in the encoding chosen by ${files.encodingSetting}. Write them as escapes.`,
  );
}

async function refuseUnsaved({ files }: ToolContext, place: Place): Promise<void> {
  if (!(await files.hasUnsavedChanges(place.real))) return;
  throw new ToolError(
    'Unsaved changes',
    `Nothing was written: ${place.path} has unsaved changes in the editor. Ask the user to save it.`,
  );
}
