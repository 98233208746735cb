// What is stored of a workspace's review (see README.md).
import { mkdir, rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import * as z from 'zod';
import { readText } from '../system/files';
import { patiently, store } from '../system/held-files';
import type { Tracked } from './comparison';

const hex = z.string().regex(/^[\da-f]+$/);
const version = z.object({ mode: z.int(), hash: hex.optional(), isHardLinked: z.boolean().optional() });
const tracked = z
  .object({
    base: version,
    seen: version,
    commit: hex,
    at: z.number(),
    conversation: z.string(),
    during: z.string(),
    sources: z.record(z.string(), z.number()),
    lost: z.string(),
  })
  .partial();
const pastUndo = z.array(z.object({ path: z.string(), file: tracked, left: version.optional() }));
const schema = z.object({
  version: z.literal(1),
  files: z.record(z.string(), tracked),
  undos: z.array(pastUndo).default([]),
});

/** Each `file` as it was just before the undo, and what the undo `left` at its path. */
export type PastUndo = z.infer<typeof pastUndo>;

export class ReviewFile {
  private saved = textOf(new Map(), []);

  constructor(private readonly path: string) {}

  /** A file that cannot be read is set aside, not written over. */
  async load(): Promise<z.infer<typeof schema>> {
    this.saved = (await readText(this.path)) || this.saved;
    try {
      return schema.parse(JSON.parse(this.saved));
    } catch (cause) {
      const aside = `${this.path}.${Date.now()}`;
      await patiently(() => rename(this.path, aside));
      throw new Error(
        `The list of changed files is damaged, or from a newer version. It was moved to ${aside}, and your files are as they were.`,
        { cause },
      );
    }
  }

  async save(files: ReadonlyMap<string, Tracked>, undos: PastUndo[]): Promise<void> {
    const text = textOf(files, undos);
    if (text === this.saved) return;
    await mkdir(dirname(this.path), { recursive: true });
    await store(this.path, text);
    this.saved = text;
  }
}

function textOf(files: ReadonlyMap<string, Tracked>, undos: PastUndo[]): string {
  return JSON.stringify({ version: 1, files: Object.fromEntries(files), undos });
}
