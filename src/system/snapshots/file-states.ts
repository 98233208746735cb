// What a snapshot knows of each file. It is packed folder by folder, so that 100,000 files take 15 MB, and snapshots
// share every folder that has not changed.
import { readFileSync, readlinkSync } from 'node:fs';
import { basename, dirname, sep } from 'node:path';
import { stampOf, statsAt, type FileStats, type TreeFile, type TreeFolder } from '../file-tree';
import { isSecretsFile } from '../paths';

/** A file's record is a byte of these flags, its SHA-256, and its id in git. */
export const Flag = {
  ignored: 1,
  /** Its stamp is sure to change with its bytes. */
  settled: 2,
  hashed: 4,
  /** Its bytes are on the disk, in the store. */
  stored: 8,
  /** Its bytes are held in memory alone. */
  secret: 16,
  hasGitId: 32,
  /** It was not read, since git holds the same bytes. */
  borrowed: 64,
} as const;
const [HASH_AT, GIT_ID_AT] = [1, 33];
export const RECORD_BYTES = 53;

export interface BorrowedFile {
  path: string;
  size: number;
  gitId: string;
}

/** Where the bytes of borrowed files are. Each gives undefined if they are lost. */
export interface Lender {
  read(file: BorrowedFile): Buffer | undefined;
  /** Puts them in the store, and gives their hash. */
  store(file: BorrowedFile): string | undefined;
}

export type FolderFacts = Omit<TreeFolder, 'rules'>;

/** Nothing in it changes once its snapshot has been taken. */
export class FolderState {
  private indexes: Map<string, number> | undefined;

  constructor(
    readonly folder: FolderFacts,
    readonly records: Buffer = Buffer.alloc(folder.names.length * RECORD_BYTES),
  ) {}

  indexOf(name: string): number | undefined {
    const { names } = this.folder;
    // A table for every folder would double the memory.
    if (names.length > 200) this.indexes ??= new Map(names.map((each, index) => [each, index]));
    const index = this.indexes ? this.indexes.get(name) : names.indexOf(name);
    return index === -1 ? undefined : index;
  }

  flagsAt(index: number): number {
    return this.records[index * RECORD_BYTES] ?? 0;
  }

  set(index: number, flags: number, { hash, gitId }: { hash?: string; gitId?: string } = {}): void {
    const at = index * RECORD_BYTES;
    this.records[at] = flags | (hash ? Flag.hashed : 0) | (gitId ? Flag.hasGitId : 0);
    if (hash) this.records.write(hash, at + HASH_AT, 'hex');
    if (gitId) this.records.write(gitId, at + GIT_ID_AT, 'hex');
  }

  copy(index: number, from: FolderState, fromIndex: number): void {
    const start = fromIndex * RECORD_BYTES;
    from.records.copy(this.records, index * RECORD_BYTES, start, start + RECORD_BYTES);
  }

  hashAt(index: number): string | undefined {
    const at = index * RECORD_BYTES;
    return this.flagsAt(index) & Flag.hashed
      ? this.records.toString('hex', at + HASH_AT, at + GIT_ID_AT)
      : undefined;
  }

  gitIdAt(index: number): string | undefined {
    const at = index * RECORD_BYTES;
    return this.flagsAt(index) & Flag.hasGitId
      ? this.records.toString('hex', at + GIT_ID_AT, at + RECORD_BYTES)
      : undefined;
  }
}

/** One file of a snapshot. It only points into its folder's records. */
export class FileState {
  constructor(
    private readonly state: FolderState,
    private readonly index: number,
    private readonly lender?: Lender,
  ) {}

  get path(): string {
    const { path, names } = this.state.folder;
    return (path.endsWith(sep) ? path : path + sep) + names[this.index];
  }

  /** From its root, with forward slashes. */
  get name(): string {
    const { prefix, names } = this.state.folder;
    return prefix + names[this.index];
  }

  get stats(): FileStats {
    return statsAt(this.state.folder.stats, this.index);
  }

  /** With the file's type, so it tells a link. */
  get mode(): number {
    return this.stats.mode;
  }

  get stamp(): string {
    return stampOf(this.stats);
  }

  /**
   * The hash of its bytes, or its stamp where they are not known. A borrowed file is read and stored when this is first
   * asked, so ask it of the files that matter, and tell the others apart by `identity`.
   */
  get version(): string {
    const { borrowed } = this;
    return (borrowed ? this.lender?.store(borrowed) : this.hash) ?? this.stamp;
  }

  /** Equal for equal bytes, however they are known. It is their id in git, and for an ignored file its `version`. */
  get identity(): string {
    return this.state.gitIdAt(this.index) ?? this.hash ?? this.stamp;
  }

  /** Undefined if the snapshot has not read it. */
  get hash(): string | undefined {
    return this.state.hashAt(this.index);
  }

  get borrowed(): BorrowedFile | undefined {
    const gitId = this.has(Flag.borrowed) && this.state.gitIdAt(this.index);
    return gitId ? { path: this.path, size: this.stats.size, gitId } : undefined;
  }

  get isIgnored(): boolean {
    return this.has(Flag.ignored);
  }

  /** Whether its bytes are in the store, or would go there. A secret's do not. */
  get isKept(): boolean {
    return this.has(Flag.stored) || (this.has(Flag.borrowed) && !isSecretsFile(this.path));
  }

  get isSecret(): boolean {
    return this.has(Flag.secret);
  }

  /** Whether `later` is sure to have the same bytes, by its stats alone. */
  isUntouchedIn(later: FileState): boolean {
    const [a, b] = [this.stats, later.stats];
    // Of a file that was not read, nothing but the stamp can ever tell.
    const isSure = this.has(Flag.settled) || !this.has(Flag.hashed);
    return isSure && a.mode === b.mode && haveSameStamp(a, b);
  }

  private has(flags: number): boolean {
    return (this.state.flagsAt(this.index) & flags) !== 0;
  }
}

/** A map by absolute path, as far as its readers need one. */
export interface ByPath<File> extends Iterable<[path: string, File]> {
  get(path: string): File | undefined;
  has(path: string): boolean;
}

export class FileStates implements ByPath<FileState> {
  constructor(
    readonly byFolder: ReadonlyMap<string, FolderState>,
    readonly lender?: Lender,
  ) {}

  get(path: string): FileState | undefined {
    return this.getIn(this.byFolder.get(dirname(path)), basename(path));
  }

  getIn(state: FolderState | undefined, name: string): FileState | undefined {
    const index = state?.indexOf(name);
    return state && index !== undefined ? new FileState(state, index, this.lender) : undefined;
  }

  has(path: string): boolean {
    return this.get(path) !== undefined;
  }

  /** In the order of the folder's `names`. */
  allIn(state: FolderState | undefined): FileState[] {
    return state?.folder.names.map((_, index) => new FileState(state, index, this.lender)) ?? [];
  }

  *values(): Generator<FileState, undefined> {
    for (const state of this.byFolder.values()) yield* this.allIn(state);
  }

  *[Symbol.iterator](): Generator<[string, FileState], undefined> {
    for (const file of this.values()) yield [file.path, file];
  }
}

export function haveSameStamp(a: FileStats, b: FileStats): boolean {
  return a.size === b.size && a.mtimeMs === b.mtimeMs && a.ctimeMs === b.ctimeMs && a.ino === b.ino;
}

export function contentOf({ path, isLink }: Pick<TreeFile, 'path' | 'isLink'>): Buffer | undefined {
  try {
    return isLink ? readlinkSync(path, 'buffer') : readFileSync(path);
  } catch {
    // It is locked, closed to us, or was just deleted.
    return undefined;
  }
}
