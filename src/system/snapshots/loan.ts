// Git's objects, borrowed so that a snapshot need not copy the files that git already holds. A loan is a bare repo of our
// own with copies of git's packs, so it outlasts `git gc` and a command that deletes or overwrites `.git`.
import { createHash, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { basename, join } from 'node:path';
import { pacer } from '../async';
import type { BlobStore } from '../blobs';
import { namesIn, pathsIn, statOf } from '../file-tree';
import { readPacked, writePacked } from '../files';
import { blobIdOf, findGit, gitFoldersOf } from '../git';
import { discardSync } from '../held-files';
import { isLocked, tryLock } from '../lock';
import { outputOf, runProcess } from '../process';
import { contentOf, type BorrowedFile, type Lender } from './file-states';

const TIMEOUT_MS = 60_000;
/** Reading from git holds up everything else, so it is done in parts. */
const [FILES_A_PART, BYTES_A_PART] = [200, 16 * 2 ** 20];
const MAX_COPIED_BYTES = 4 * 2 ** 30;
const CHECKSUM_BYTES = 20;
/** In a loan: a file for each thing that relies on it beyond its process, which holds that thing's path. */
const USERS = 'users';
/** In a loan: lists of files whose old bytes the disk has refused. The loan stays until they are stored. */
const DEBTS = 'debts';
/** A list that is still unreadable at this age was cut short by a crash. */
const MAX_WRITING_MS = 3_600_000;

/** Those of this process, each with the function that unlocks it. */
const open = new Map<Loan, (() => void) | undefined>();

export class Loan implements Lender {
  /** By id in git. */
  private readonly hashes = new Map<string, string>();
  /** What the disk has refused since the last debt was noted. None is a secret, since those are not written. */
  private refused: BorrowedFile[] = [];

  /** For one that is there. */
  constructor(
    readonly folder: string,
    private readonly blobs: BlobStore,
  ) {}

  /** It lasts until `end`, or until this process does. */
  static begin(parent: string, blobs: BlobStore): Loan {
    const loan = new Loan(join(parent, randomUUID()), blobs);
    for (const name of ['objects', 'refs', USERS, DEBTS])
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
   * Brings in the packs of `repo`, and gives the size that each of `ids` has here: NaN for one that is missing. It
   * throws rather than copy more than `worthBytes`.
   */
  async borrow(repo: string, ids: string[], worthBytes: number, signal: AbortSignal): Promise<number[]> {
    const from = join((await gitFoldersOf(repo)).common, 'objects', 'pack');
    const to = join(this.folder, 'objects', 'pack');
    // Each pack comes before its index, by which git finds it.
    const names = namesIn(from)
      .filter((name) => /^[^.].*\.idx$/.test(name) && !fs.existsSync(join(to, name)))
      .flatMap((name) => [name.replace(/idx$/, 'pack'), name]);
    const bytes = names.reduce((sum, name) => sum + (statOf(join(from, name))?.size ?? 0), 0);
    if (bytes > Math.min(worthBytes, MAX_COPIED_BYTES)) throw new Error('Its history is too large to copy.');
    fs.mkdirSync(to, { recursive: true });
    for (const name of names) await copyIfSound(join(from, name), join(to, name), signal);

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
    for (const [file, bytes] of this.withBytes(files.filter((file) => !this.storedHashOf(file)))) {
      await pace();
      this.keep(file, bytes);
    }
  }

  /** Sees to it that what the disk has refused outlasts this process. */
  async noteDebt(): Promise<void> {
    if (this.refused.length > 0) await writePacked(join(this.folder, DEBTS, randomUUID()), this.refused);
    this.refused = [];
  }

  /** What still does not fit on the disk is held in memory, so that undo works meanwhile. */
  payDebts(): void {
    for (const list of pathsIn(join(this.folder, DEBTS))) {
      const files = readPacked<BorrowedFile[]>(list);
      if (!files && Date.now() - (statOf(list)?.mtimeMs ?? 0) < MAX_WRITING_MS) continue;
      let isPaid = true;
      for (const [file, bytes] of this.withBytes(files ?? [])) if (!this.keep(file, bytes)) isPaid = false;
      if (!isPaid || this.refused.length > 0) continue;
      discardSync(list);
      removeIfUnused(this.folder);
    }
  }

  private storedHashOf({ gitId }: BorrowedFile): string | undefined {
    const hash = this.hashes.get(gitId);
    return hash && this.blobs.has(hash) ? hash : undefined;
  }

  private keep(file: BorrowedFile, bytes: Buffer | undefined): string | undefined {
    if (!bytes) return undefined;
    let hash;
    try {
      hash = this.blobs.keep(file.path, bytes).hash;
    } catch {
      // The command has run by now, so it is too late to refuse it for a full disk.
      hash = this.blobs.hold(bytes);
      this.refused.push(file);
    }
    this.hashes.set(file.gitId, hash);
    return hash;
  }

  private *withBytes(files: BorrowedFile[]): Generator<[BorrowedFile, Buffer | undefined], undefined> {
    for (const part of partsOf(files)) {
      const contents = this.fromGit(part);
      for (const [index, file] of part.entries()) yield [file, contents[index]];
    }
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
  pathsIn(parent).forEach(removeIfUnused);
}

/** Stores what a full disk has left in the loans of any process. */
export function payDebts(parent: string, blobs: BlobStore): void {
  try {
    for (const folder of pathsIn(parent)) new Loan(folder, blobs).payDebts();
  } catch {
    // It is tried again before the next turn.
  }
}

function removeIfUnused(folder: string): void {
  try {
    const isNeeded = pathsIn(join(folder, USERS)).some((user) =>
      fs.existsSync(fs.readFileSync(user, 'utf8')),
    );
    if (isNeeded || namesIn(join(folder, DEBTS)).length > 0 || isLocked(folder)) return;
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

/** For a pack or its index, which ends with the checksum of the rest. A hard link would not do: a command can write through it. */
async function copyIfSound(from: string, to: string, signal: AbortSignal): Promise<void> {
  try {
    await fs.promises.copyFile(from, to, fs.constants.COPYFILE_FICLONE | fs.constants.COPYFILE_EXCL);
    if (!(await endsWithItsChecksum(to, signal))) throw new Error(`${from} is damaged.`);
  } catch (error) {
    discardSync(to);
    throw error;
  }
}

/** It reads into one buffer, since the garbage of a stream would add to the peak of a first snapshot. */
async function endsWithItsChecksum(path: string, signal: AbortSignal): Promise<boolean> {
  const [file, hash, piece] = [await fs.promises.open(path), createHash('sha1'), Buffer.alloc(2 ** 20)];
  try {
    const end = (await file.stat()).size - CHECKSUM_BYTES;
    for (let at = 0; at < end; at += piece.length) {
      signal.throwIfAborted();
      const { bytesRead } = await file.read(piece, 0, Math.min(piece.length, end - at), at);
      hash.update(piece.subarray(0, bytesRead));
    }
    await file.read(piece, 0, CHECKSUM_BYTES, end);
    return hash.digest().equals(piece.subarray(0, CHECKSUM_BYTES));
  } finally {
    await file.close();
  }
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
