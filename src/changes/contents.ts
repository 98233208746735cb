// What a path holds, on the disk, in the editor or in the store, and taking one change out of it.
import { constants, lstatSync, realpathSync, type Stats } from 'node:fs';
import { dirname } from 'node:path';
import type { FileStep, Version } from '../protocol/changes';
import type { BlobStore } from '../system/blobs';
import { exactText, MAX_FILE_BYTES, type Files, type Unsaved } from '../system/files';
import { blobIdOf } from '../system/git';
import { cellsOf, isNotebook } from '../system/notebook';
import { contentOf } from '../system/snapshots/file-states';
import { lineByLine, merge } from '../system/text/hunks';
import { hashOf } from '../system/util';

/** A version whose bytes may not be in the store yet. Undefined stands for nothing at that path. */
export interface Content extends Version {
  bytes?: Buffer;
}

const typeOf = ({ mode }: Version): number => mode & constants.S_IFMT;
export const isFolder = (version?: Version): boolean => !!version && typeOf(version) === constants.S_IFDIR;
export const isLink = (version?: Version): boolean => !!version && typeOf(version) === constants.S_IFLNK;
export const isFile = (version?: Version): boolean => !!version && typeOf(version) === constants.S_IFREG;
export const isNoFile = (version?: Version): boolean => !version || isFolder(version);
/** Folders are restored too, but never shown. */
export const isOfFile = ({ before, after }: FileStep): boolean => !isNoFile(before) || !isNoFile(after);

export function isSame(a: Version | undefined, b: Version | undefined): boolean {
  return a?.mode === b?.mode && a?.hash === b?.hash;
}

export function isChange({ before, after }: FileStep): boolean {
  return !isSame(before, after);
}

/** Nothing is at a path that leads through a link, or that differs from the file's own name in letter case. */
export function statExactly(path: string): Stats | undefined {
  try {
    const stats = lstatSync(path);
    const resolvable = stats.isSymbolicLink() ? dirname(path) : path;
    return realpathSync.native(resolvable) === resolvable ? stats : undefined;
  } catch {
    return undefined;
  }
}

export function onDisk(path: string): Content | undefined {
  const stats = statExactly(path);
  if (!stats) return undefined;
  const isReadable = stats.isSymbolicLink() || (stats.isFile() && stats.size <= MAX_FILE_BYTES);
  return contentWith(stats, isReadable ? contentOf({ path, isLink: stats.isSymbolicLink() }) : undefined);
}

export function contentWith(stats: Stats, bytes: Buffer | undefined): Content {
  const isHardLinked = (stats.isFile() && stats.nlink > 1) || undefined;
  return { mode: stats.mode, hash: bytes && hashOf(bytes), bytes, isHardLinked };
}

export class Contents {
  constructor(
    readonly files: Files,
    private readonly blobs: BlobStore,
  ) {}

  /** As the user sees it: with the text of `unsaved`, unless that has missed a change on the disk. */
  async current(path: string, unsaved: Unsaved | undefined): Promise<Content | undefined> {
    const saved = onDisk(path);
    if (unsaved?.text === undefined || unsaved.isBehindDisk || !saved?.bytes || !isFile(saved)) return saved;
    return this.withText(path, saved, unsaved.text);
  }

  keep(path: string, content: Content | undefined): Version | undefined {
    if (!content) return undefined;
    const { bytes, ...version } = content;
    if (bytes) this.blobs.keep(path, bytes);
    return version;
  }

  /** For what must be noted even on a full disk. `isKept` tells later whether there is a copy. */
  keepIfPossible(path: string, content: Content | undefined): Version | undefined {
    try {
      return this.keep(path, content);
    } catch {
      return this.keep(path, content && { ...content, bytes: undefined });
    }
  }

  /** Whether it could be put back. */
  isKept(version: Version | undefined): boolean {
    return !version || isFolder(version) || (version.hash !== undefined && this.blobs.has(version.hash));
  }

  /** The same, also after a reload. A secret is stored in the folder of `conversation` to that end. */
  outlastsReload(version: Version | undefined, conversation: string | undefined): boolean {
    try {
      return version?.hash ? this.blobs.keepSecret(version.hash, conversation) : this.isKept(version);
    } catch {
      return false;
    }
  }

  bytesOf({ bytes, hash }: Content): Buffer | undefined {
    return bytes ?? (hash === undefined ? undefined : this.blobs.read(hash));
  }

  /** What a snapshot would give as the `identity` of a file at that version. */
  identityOf(version: Version, isIgnored = false): string {
    const bytes = isIgnored ? undefined : this.bytesOf(version);
    return bytes ? blobIdOf(bytes) : (version.hash ?? '');
  }

  /** Undefined for all but a text file. */
  async textOf(path: string, content: Content | undefined): Promise<string | undefined> {
    const bytes = content && isFile(content) ? this.bytesOf(content) : undefined;
    return bytes && exactText(this.files, bytes, path);
  }

  /** In the encoding of `like`, and with its mode. */
  async withText(path: string, like: Content, text: string): Promise<Content> {
    const bytes = Buffer.from(await this.files.encode(text, path, this.bytesOf(like)));
    return { ...like, hash: hashOf(bytes), bytes };
  }

  /** `now`, as it would be without `step`. What was changed after the step stays, unless it conflicts and `overwrites`. */
  async without(
    { path, before, after }: FileStep,
    now: Content | undefined,
    overwrites: boolean,
  ): Promise<{ content: Content | undefined; hasConflict?: boolean }> {
    if (isSame(now, after) || isSame(now, before)) return { content: before };
    const conflict = { content: overwrites ? before : now, hasConflict: true };
    if (!now || !after || typeOf(now) !== typeOf(after)) return conflict;
    if (!before || typeOf(before) !== typeOf(after))
      return now.hash === after.hash ? { content: before } : conflict;

    const mode = now.mode === after.mode ? before.mode : now.mode;
    if (now.hash === after.hash) return { content: { ...before, mode } };
    if (before.hash === after.hash || before.hash === now.hash) return { content: { ...now, mode } };
    const [base, earlier, later] = await Promise.all([after, before, now].map((it) => this.textOf(path, it)));
    if (base === undefined || earlier === undefined || later === undefined) return conflict;
    const { text, hasConflict } = overwrites
      ? merge(base, earlier, later, lineByLine)
      : merge(base, later, earlier);
    // Lines that merge can still break a notebook's JSON.
    if (isNotebook(path) && cellsOf(later) && !cellsOf(text)) return conflict;
    return { content: await this.withText(path, { ...now, mode }, text), hasConflict };
  }
}
