// One file under review: what the agent has changed in it, apart from what the user has.
import type { PendingFile, Sources, Version } from '../protocol/changes';
import type { Unsaved } from '../system/files';
import { SETTLING_MS, stampOf } from '../system/file-tree';
import { applyHunks, hunksBetween, inverse, overlaps, type Hunk } from '../system/text/hunks';
import { isNoFile, isSame, statExactly, type Content, type Contents } from './contents';

export interface Tracked {
  /** `seen`, as it would be without the changes that await review. */
  base?: Version;
  /** The file as the agent, or review, last left it. What differs from this is the user's. */
  seen?: Version;
  /** Its repo's head, when that was last looked at. */
  commit?: string;
  /** When the agent last changed it, and the folder of that conversation. */
  at?: number;
  conversation?: string;
  /** The last command during which it changed. */
  during?: string;
  /** As in `RestoreStep`. */
  sources?: Sources;
  /** Names what that command or a later one destroyed without a copy. */
  lost?: string;
}

export interface Comparison {
  path: string;
  now: Content | undefined;
  /** `now`, as it would be without the changes that await review. */
  base: Content | undefined;
  /** Undefined unless both sides are text, or nothing. */
  texts?: { base: string; now: string };
  hunks: Hunk[];
  /** The user has typed within a hunk, so undoing it takes that too. */
  holdsOwnChanges: boolean;
}

export async function compare(
  path: string,
  { base: before, seen: after }: Tracked,
  now: Content | undefined,
  contents: Contents,
): Promise<Comparison> {
  const { content: base, hasConflict = false } = await contents.without({ path, before, after }, now, true);
  const [baseText, nowText] = await Promise.all(
    [base, now].map(async (content) => (isNoFile(content) ? '' : contents.textOf(path, content))),
  );
  const texts =
    baseText === undefined || nowText === undefined ? undefined : { base: baseText, now: nowText };
  const hunks = texts ? hunksBetween(texts.base, texts.now) : [];
  return { path, now, base, texts, hunks, holdsOwnChanges: hasConflict };
}

/** Undefined where there is nothing to review. */
function pendingFileOf({ path, base, now, hunks }: Comparison, name: string): PendingFile | undefined {
  if (isSame(base, now) || (isNoFile(base) && isNoFile(now))) return undefined;
  return {
    path,
    name,
    change: isNoFile(base) ? 'added' : isNoFile(now) ? 'deleted' : 'changed',
    added: hunks.reduce((sum, { lines }) => sum + lines.length, 0),
    removed: hunks.reduce((sum, { oldLines }) => sum + oldLines.length, 0),
  };
}

export function isSameHunk(a: Hunk, b: Hunk): boolean {
  return JSON.stringify([a.start, a.lines, a.oldLines]) === JSON.stringify([b.start, b.lines, b.oldLines]);
}

/** Whether the user has typed within that hunk, or without one in any. Undoing it takes that too. */
export async function isTypedIn(
  { path, texts, holdsOwnChanges }: Comparison,
  { seen }: Tracked,
  hunk: Hunk | undefined,
  contents: Contents,
): Promise<boolean> {
  const asLeft = hunk && (await contents.textOf(path, seen));
  if (!hunk || !texts || asLeft === undefined) return holdsOwnChanges;
  return hunksBetween(texts.now, asLeft).some((typed) => overlaps(typed, inverse(hunk)));
}

export async function withoutHunk(
  { path, base, now, texts, hunks }: Comparison,
  wanted: Hunk,
  contents: Contents,
): Promise<Content | undefined> {
  const hunk = hunks.find((other) => isSameHunk(other, wanted));
  if (!hunk || !texts || !now) return now;
  return hunks.length === 1 ? base : contents.withText(path, now, applyHunks(texts.now, [inverse(hunk)]));
}

interface Compared {
  now: Version | undefined;
  /** Undefined where there is nothing to review. */
  summary: PendingFile | undefined;
}

export class PendingFiles {
  private readonly known = new WeakMap<Tracked, Compared & { stamp?: string }>();

  constructor(private readonly contents: Contents) {}

  async of(path: string, name: string, file: Tracked, unsaved: Unsaved | undefined): Promise<Compared> {
    const { contents } = this;
    // Keeps the copies from being cleaned up.
    for (const version of [file.base, file.seen]) contents.isKept(version);
    const stats = statExactly(path);
    const isSettled = !unsaved && Date.now() - (stats?.ctimeMs ?? 0) > SETTLING_MS;
    const stamp = isSettled ? (stats ? stampOf(stats) : 'gone') : undefined;
    const known = this.known.get(file);
    if (stamp && known?.stamp === stamp) return known;
    const now = await contents.current(path, unsaved);
    const summary = pendingFileOf(await compare(path, file, now, contents), name);
    const compared = { stamp, summary, now: now && { mode: now.mode, hash: now.hash } };
    this.known.set(file, compared);
    return compared;
  }
}
