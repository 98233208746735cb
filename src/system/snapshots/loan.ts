// Git's objects, borrowed so that a snapshot need not copy the files that git already holds. A loan is a bare repo of our
// own with links to the objects, or copies of them, so it outlasts `git gc` and a command that deletes `.git`.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { pacer } from '../async';
import type { BlobStore } from '../blobs';
import { entriesOf, namesIn, statOf } from '../file-tree';
import { blobIdOf, findGit, gitFoldersOf } from '../git';
import { discardSync } from '../held-files';
import { isLocked, tryLock } from '../lock';
import { outputOf, runProcess } from '../process';
import { contentOf, type BorrowedFile, type Lender } from './file-states';

const TIMEOUT_MS = 60_000;
/** Reading from git holds up everything else, so it is done in parts. */
const [FILES_A_PART, BYTES_A_PART] = [200, 16 * 2 ** 20];
const MAX_COPIED_BYTES = 4 * 2 ** 30;
/** In a loan: a file for each thing that relies on it beyond its process, which holds that thing's path. */
const USERS = 'users';

/** Those of this process, each with the function that unlocks it. */
const open = new Map<Loan, (() => void) | undefined>();

export class Loan implements Lender {
  /** By id in git. */
  private readonly hashes = new Map<string, string>();

  /** For one that is there. */
  constructor(
    readonly folder: string,
    private readonly blobs: BlobStore,
  ) {}

  /** It lasts until `end`, or until this process does. */
  static begin(parent: string, blobs: BlobStore): Loan {
    const loan = new Loan(join(parent, randomUUID()), blobs);
    for (const name of ['objects', 'refs', USERS])
      fs.mkdirSync(join(loan.folder, name), { recursive: true, mode: 0o700 });
    if (!process.listeners('exit').includes(endAll)) process.on('exit', endAll);
    open.set(loan, tryLock(loan.folder));
    fs.writeFileSync(join(loan.folder, 'HEAD'), 'ref: refs/heads/main\n');
    return loan;
  }

  /** Another process may have removed it while this one slept. */
  get exists(): boolean {
    return fs.existsSync(join(this.folder, 'HEAD'));
  }

  /** Keeps it for as long as that folder is there, also after a crash. */
  keepFor(user: string): void {
    fs.writeFileSync(join(this.folder, USERS, basename(user)), user);
  }

  end(): void {
    open.get(this)?.();
    open.delete(this);
    removeIfUnused(this.folder);
  }

  /**
   * Brings in the objects of `repo`, and gives the size that each of `ids` has here: NaN for one that is missing. It
   * throws rather than copy more than `worthBytes`.
   */
  async borrow(repo: string, ids: string[], worthBytes: number, signal: AbortSignal): Promise<number[]> {
    const [from, to] = [join((await gitFoldersOf(repo)).common, 'objects'), join(this.folder, 'objects')];
    const names = objectFilesIn(from, ids).filter((name) => !fs.existsSync(join(to, name)));
    for (const folder of new Set(names.map(dirname))) fs.mkdirSync(join(to, folder), { recursive: true });
    const [pace, unlinked] = [pacer(signal), [] as string[]];
    for (const name of names) {
      await pace();
      if (!link(join(from, name), join(to, name))) unlinked.push(name);
    }
    const bytes = unlinked.reduce((sum, name) => sum + (statOf(join(from, name))?.size ?? 0), 0);
    if (bytes > Math.min(worthBytes, MAX_COPIED_BYTES)) throw new Error('Its history is too large to copy.');
    for (const name of unlinked) {
      await pace();
      await copy(join(from, name), join(to, name));
    }

    let printed = '';
    const { code } = await runProcess({
      ...this.catFile('--batch-check=%(objectsize)'),
      signal,
      isBrief: true,
      onInput: (input) => input.end(`${ids.join('\n')}\n`),
      onStdout: (piece) => (printed += piece),
      onStderr: () => undefined,
    });
    return code === 0 ? printed.split('\n', ids.length).map(Number) : [];
  }

  read(file: BorrowedFile): Buffer | undefined {
    return fromWorkspace(file) ?? this.fromGit([file])[0];
  }

  store(file: BorrowedFile): string | undefined {
    return this.storedHashOf(file) ?? this.keep(file, this.read(file));
  }

  /** Does what `store` would do for each, in a fraction of the time. */
  async storeAll(files: BorrowedFile[], signal: AbortSignal): Promise<void> {
    const pace = pacer(signal);
    for (const part of partsOf(files.filter((file) => !this.storedHashOf(file)))) {
      const contents = this.fromGit(part);
      for (const [index, file] of part.entries()) {
        await pace();
        this.keep(file, contents[index]);
      }
    }
  }

  private storedHashOf({ gitId }: BorrowedFile): string | undefined {
    const hash = this.hashes.get(gitId);
    return hash && this.blobs.has(hash) ? hash : undefined;
  }

  private keep({ path, gitId }: BorrowedFile, bytes: Buffer | undefined): string | undefined {
    // The command has run by now, so it is too late to refuse it for a full disk.
    const hash = bytes && this.blobs.keepSomehow(path, bytes);
    if (hash) this.hashes.set(gitId, hash);
    return hash;
  }

  private fromGit(files: BorrowedFile[]): (Buffer | undefined)[] {
    try {
      const printed = outputOf(
        this.catFile('--batch=%(objectsize)'),
        files.map(({ gitId }) => `${gitId}\n`).join(''),
      );
      let at = 0;
      return files.map(({ gitId }) => {
        const start = printed.indexOf('\n', at) + 1;
        const size = Number(printed.toString('latin1', at, start));
        at = Number.isNaN(size) ? start : start + size + 1;
        const bytes = printed.subarray(start, start + (size || 0));
        return blobIdOf(bytes) === gitId ? bytes : undefined;
      });
    } catch {
      // Git gives up at a damaged object, which must not cost the others.
      return files.length > 1 ? files.flatMap((file) => this.fromGit([file])) : [undefined];
    }
  }

  /** With none of the user's variables, which could point git at the very objects that may be deleted. */
  private catFile(option: string): Parameters<typeof outputOf>[0] {
    const args = ['--git-dir=.', 'cat-file', '--buffer', option];
    return { command: findGit(), args, cwd: this.folder, env: {}, timeoutMs: TIMEOUT_MS };
  }
}

/** Those whose process has ended, or was killed. */
export function removeUnusedLoans(parent: string): void {
  for (const { name } of entriesOf(parent)) removeIfUnused(join(parent, name));
}

function removeIfUnused(folder: string): void {
  try {
    const isNeeded = entriesOf(join(folder, USERS)).some(({ name }) =>
      fs.existsSync(fs.readFileSync(join(folder, USERS, name), 'utf8')),
    );
    if (isNeeded || isLocked(folder)) return;
    // First, so that half a loan never passes for a whole one.
    discardSync(join(folder, 'HEAD'));
    discardSync(folder);
  } catch {
    // It is tried again after the next snapshot.
  }
}

function endAll(): void {
  for (const loan of open.keys()) loan.end();
}

/** Every pack, each before its index, and those of `ids` that lie loose. */
function objectFilesIn(objects: string, ids: string[]): string[] {
  const packs = namesIn(join(objects, 'pack'))
    .filter((name) => /^[^.].*\.idx$/.test(name))
    .flatMap((name) => [name.replace(/idx$/, 'pack'), name].map((each) => join('pack', each)));
  const shards = namesIn(objects).filter((name) => name.length === 2);
  const loose = new Set(shards.flatMap((shard) => namesIn(join(objects, shard)).map((rest) => shard + rest)));
  return [...packs, ...ids.filter((id) => loose.delete(id)).map((id) => join(id.slice(0, 2), id.slice(2)))];
}

/** A link shares the file, so it is safe only where no command can write to that. Git makes its objects read-only. */
function link(from: string, to: string): boolean {
  try {
    if (process.getuid?.() === 0 || fs.lstatSync(from).mode & 0o222) return false;
    fs.linkSync(from, to);
    return true;
  } catch {
    return false;
  }
}

async function copy(from: string, to: string): Promise<void> {
  const flags = fs.constants.COPYFILE_FICLONE | fs.constants.COPYFILE_EXCL;
  // Handing a small file to another thread takes longer than copying it.
  if (from.endsWith('.pack')) await fs.promises.copyFile(from, to, flags);
  else fs.copyFileSync(from, to, flags);
}

function fromWorkspace({ path, size, gitId }: BorrowedFile): Buffer | undefined {
  const stats = statOf(path, fs.lstatSync);
  const bytes = stats?.isFile() && stats.size === size ? contentOf({ path, isLink: false }) : undefined;
  return bytes && blobIdOf(bytes) === gitId ? bytes : undefined;
}

function* partsOf(files: BorrowedFile[]): Generator<BorrowedFile[], undefined> {
  let [part, bytes]: [BorrowedFile[], number] = [[], 0];
  for (const file of files) {
    bytes += file.size;
    if (part.push(file) < FILES_A_PART && bytes < BYTES_A_PART) continue;
    yield part;
    [part, bytes] = [[], 0];
  }
  if (part.length > 0) yield part;
}
