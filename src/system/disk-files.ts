import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import type Iconv from 'iconv-lite';
import type { Files } from './files';

/** It is loaded on first use, to keep the start quick. */
async function loadIconv(): Promise<typeof Iconv> {
  return (await import('iconv-lite')).default;
}

export async function checkEncoding(encoding: string): Promise<void> {
  const problem = `--encoding: "${encoding}" is not a known encoding. Try utf-8, windows-1252 or shift_jis.`;
  if (!(await loadIconv()).encodingExists(encoding)) throw new Error(problem);
}

/** Files with no editor around them. `encoding` is for those that have no byte order mark. */
export function diskFiles(encoding = 'utf-8'): Files {
  return {
    encodingSetting: 'the --encoding flag',
    unsaved: () => Promise.resolve(new Map()),
    async decode(bytes: Uint8Array): Promise<string | undefined> {
      const text = (await loadIconv()).decode(bytes, getBOMEncoding(bytes) ?? encoding);
      return text.includes('\0') ? undefined : text;
    },
    async encode(text: string, _path: string, original: Uint8Array | undefined): Promise<Uint8Array> {
      const marked = original && getBOMEncoding(original);
      return (await loadIconv()).encode(text, marked ?? encoding, { addBOM: Boolean(marked) });
    },
  };
}
