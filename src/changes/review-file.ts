// What awaits review in one workspace, stored so that it outlives a reload.
import { mkdir, rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import * as z from 'zod';
import { readText } from '../system/files';
import type { Tracked } from './comparison';

const hex = z.string().regex(/^[\da-f]+$/);
const version = z.object({ mode: z.int(), hash: hex.optional(), isHardLinked: z.boolean().optional() });
const schema = z.object({
  version: z.literal(1),
  files: z.record(
    z.string(),
    z.object({ base: version.optional(), seen: version.optional(), commit: hex.optional() }),
  ),
});

export class ReviewFile {
  private saved = textOf(new Map());

  constructor(private readonly path: string) {}

  /** A file that cannot be read is set aside, not written over. */
  async load(): Promise<[string, Tracked][]> {
    this.saved = (await readText(this.path)) || this.saved;
    try {
      return Object.entries(schema.parse(JSON.parse(this.saved)).files);
    } catch (cause) {
      const aside = `${this.path}.${Date.now()}`;
      await rename(this.path, aside);
      throw new Error(
        `The list of changed files is damaged, or from a newer version. It was moved to ${aside}, and your files are as they were.`,
        { cause },
      );
    }
  }

  async save(tracked: ReadonlyMap<string, Tracked>): Promise<void> {
    const text = textOf(tracked);
    if (text === this.saved) return;
    await mkdir(dirname(this.path), { recursive: true });
    await writeFileAtomic(this.path, text);
    this.saved = text;
  }
}

function textOf(tracked: ReadonlyMap<string, Tracked>): string {
  return JSON.stringify({ version: 1, files: Object.fromEntries(tracked) });
}
