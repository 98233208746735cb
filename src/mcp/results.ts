import type { Image } from '../protocol/attachments';
import { messageOf } from '../protocol/wording';
import { checkedImage } from '../system/images';
import type { CallResult } from './client/mcp-client';

/** What the model can be given of a call's result: its text, and its first image. */
export function readResult({ content, structuredContent, isError }: CallResult): {
  words: string;
  image?: Image;
} {
  let image: Image | undefined;
  const take = (base64: string): string => {
    if (image || isError) return '[An image was left out.]';
    try {
      image = checkedImage('It', Buffer.from(base64, 'base64')).image;
      return '[image]';
    } catch (error) {
      return `[An image was left out. ${messageOf(error)}]`;
    }
  };
  const parts = (content ?? []).map((block) => {
    if (block.type === 'text') return block.text;
    if (block.type === 'image') return take(block.data);
    if (block.type === 'resource_link') return `[${block.name}: ${block.uri}]`;
    if (block.type === 'other') return `[Content of the type ${block.kind} was left out.]`;
    const { uri, text, blob, mimeType } = block.resource;
    if (!blob) return `[${uri}]\n${text ?? ''}`;
    return mimeType?.startsWith('image/') ? take(blob) : `[${uri} is binary, and was left out.]`;
  });
  // Mostly the text says the same. A much shorter one is only a caption.
  const structured = JSON.stringify(structuredContent ?? undefined) as string | undefined;
  if (
    structured &&
    !image &&
    parts.join('').length < structured.length / 2 &&
    !structured.includes(JSON.stringify(parts.join('\n')))
  )
    parts.push(structured);
  return { words: parts.join('\n'), image };
}
