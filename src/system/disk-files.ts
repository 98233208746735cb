import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import iconv from 'iconv-lite';
import type { Files } from './files';

/** Files with no editor around them. `encoding` is for those that have no byte order mark. */
export function diskFiles(encoding: string): Files {
  if (!iconv.encodingExists(encoding)) {
    throw new Error(
      `--encoding: "${String(encoding)}" is not a known encoding. Try utf-8, windows-1252 or shift_jis.`,
    );
  }
  return {
    encodingSetting: 'the --encoding flag',
    unsaved: () => Promise.resolve(new Map()),
    decode(bytes: Uint8Array): Promise<string | undefined> {
      const text = iconv.decode(bytes, getBOMEncoding(bytes) ?? encoding);
      return Promise.resolve(text.includes('\0') ? undefined : text);
    },
    encode(text: string, _path: string, original: Uint8Array | undefined): Promise<Uint8Array> {
      const marked = original && getBOMEncoding(original);
      return Promise.resolve(iconv.encode(text, marked ?? encoding, { addBOM: Boolean(marked) }));
    },
  };
}
