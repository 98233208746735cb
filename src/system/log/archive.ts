// The stored conversations of a workspace. Each is a folder, below one for the root that it began in.
import { randomUUID } from 'node:crypto';
import { closeSync, existsSync, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import envPaths from 'env-paths';
import { textIn } from '../../protocol/entries';
import { clip } from '../../protocol/wording';
import { pacer, UNSTOPPABLE } from '../async';
import { entriesOf } from '../file-tree';
import { discard, store } from '../held-files';
import { isLocked } from '../lock';
import { realPathOf } from '../paths';
import { hashOf } from '../util';
import { IN_USE, logPathIn, parseLine } from './log-file';

const MAX_TITLE_CHARS = 100;
/** Enough for the prompt, the tools and the first message of most logs. */
const READ_BYTES = 8 * 1024;

/** The command line's state folder by default. The editor keeps baselines there too, so that both have the same. */
export function dataFolder(): string {
  return envPaths('greenlight', { suffix: '' }).data;
}

export interface Stored {
  id: string;
  folder: string;
  /** In epoch milliseconds. */
  updatedAt: number;
}

export interface Titled extends Stored {
  title: string;
}

export class Archive {
  constructor(
    readonly stateFolder: string,
    private readonly roots: () => readonly string[],
  ) {}

  /** It is made when the first entry is written. */
  newFolder(): string {
    const id = `${new Date().toISOString().slice(0, 10)}-${randomUUID().slice(0, 8)}`;
    return join(this.folderFor(this.roots()[0]), id);
  }

  /** The latest first. */
  list(): Stored[] {
    const roots = this.roots();
    const parents = new Set((roots.length > 0 ? roots : [undefined]).map((root) => this.folderFor(root)));
    const folders = [...parents].flatMap((parent) =>
      entriesOf(parent)
        .filter((it) => it.isDirectory())
        .map(({ name }) => join(parent, name)),
    );
    return folders
      .flatMap((folder) => {
        const stats = statSync(logPathIn(folder), { throwIfNoEntry: false });
        return stats?.size ? [{ id: basename(folder), folder, updatedAt: stats.mtimeMs }] : [];
      })
      .sort((a, b) => b.updatedAt - a.updatedAt);
  }

  /** One that cannot be read goes by its id. */
  async listWithTitles(): Promise<Titled[]> {
    const pause = pacer(UNSTOPPABLE);
    const titled: Titled[] = [];
    for (const stored of this.list()) {
      await pause();
      try {
        titled.push({ ...stored, title: titleOf(stored.folder) });
      } catch {
        titled.push({ ...stored, title: stored.id });
      }
    }
    return titled;
  }

  private folderFor(root: string | undefined): string {
    if (root === undefined) return join(this.stateFolder, 'no-folder');
    // One folder has many spellings: through a link, or in another letter case.
    return join(this.stateFolder, hashOf(realPathOf(root)).slice(0, 16));
  }
}

/** The name that the user gave it, or else the start of the first message. */
export function titleOf(folder: string): string {
  const path = join(folder, 'title');
  const given = existsSync(path) && asTitle(readFileSync(path, 'utf8'));
  if (given) return given;
  for (const line of linesIn(logPathIn(folder))) {
    // The long first line is not worth parsing.
    const entry = /"(user|action)"/.test(line) ? parseLine(line) : undefined;
    if (entry?.type === 'user' || entry?.type === 'action') return asTitle(entry.text);
  }
  return 'Untitled';
}

export function asTitle(text: string): string {
  return clip(text.replace(/\s+/g, ' ').trim(), MAX_TITLE_CHARS);
}

/** An empty title brings the first one back. */
export function rename(folder: string, title: string): Promise<void> {
  return store(join(folder, 'title'), title, { mode: 0o600 });
}

export async function remove(folder: string): Promise<void> {
  if (isLocked(folder)) throw new Error(IN_USE);
  await discard(folder);
}

/** What the user and the model said, the names of what was attached, and the files and commands of its calls. */
export async function wordsOf(folder: string): Promise<string> {
  const pause = pacer(UNSTOPPABLE);
  const words: string[] = [];
  for (const line of linesIn(logPathIn(folder))) {
    await pause();
    const entry = parseLine(line);
    if (entry?.type === 'user' || entry?.type === 'action') words.push(entry.text);
    if (entry?.type === 'user') words.push(...(entry.attachments ?? []).map(({ label }) => label));
    if (entry?.type === 'reply' && entry.kept) words.push(textIn(entry.content));
    if (entry?.type === 'call') words.push(entry.title.subject);
  }
  return words.join('\n');
}

/** Reads the file only as far as its lines are asked for. A stream costs far more to set up. */
function* linesIn(path: string): Generator<string> {
  const descriptor = openSync(path, 'r');
  try {
    const [chunk, decoder] = [Buffer.allocUnsafeSlow(READ_BYTES), new StringDecoder('utf8')];
    let unfinished = '';
    for (let size; (size = readSync(descriptor, chunk)) > 0;) {
      const lines = decoder.write(chunk.subarray(0, size)).split('\n');
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? '';
      yield* lines;
    }
    yield unfinished + decoder.end();
  } finally {
    closeSync(descriptor);
  }
}
