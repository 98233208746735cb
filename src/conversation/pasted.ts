// A file that was pasted, or dropped from outside the editor, and so has a name and no path.
import type { Attachment } from '../protocol/attachments';
import { isSecretsFile } from '../system/paths';
import { withPlainEndings } from '../system/text/line-endings';
import { checkedImage, isImage } from '../tools/read-file';
import type { Host } from './host';

/** The model cannot page it, so it goes whole or not at all. */
const MAX_CHARS = 50_000;

/** Rejects with why it cannot be sent. */
export async function pastedFile(
  { files, redactor }: Pick<Host, 'files' | 'redactor'>,
  name: string,
  bytes: Buffer,
): Promise<Attachment> {
  const pasted = { from: 'paste', label: name } as const;
  if (isImage(name))
    return { ...pasted, icon: 'file-media', text: `[${name}]`, image: checkedImage(name, bytes).image };
  if (isSecretsFile(name)) throw new Error(`${name} may hold secrets, so it was not attached.`);
  const text = await files.decode(bytes, name);
  if (text === undefined) throw new Error(`${name} is not text, nor a PNG, JPEG, GIF or WebP image.`);
  if (text.length > MAX_CHARS)
    throw new Error(
      `${name} is over ${MAX_CHARS} characters. Give its path instead, and it is read in parts.`,
    );
  return {
    ...pasted,
    icon: 'file',
    text: `[Attached file ${name}]\n${withPlainEndings(redactor.redact(text))}`,
  };
}
