// What each file under review is now, looked at again only once it has changed.
import type { PendingFile, Version } from '../protocol/changes';
import type { Unsaved } from '../system/files';
import { SETTLING_MS, stampOf } from '../system/snapshots';
import { compare, summarize, type Tracked } from './comparison';
import { statExactly, type Contents } from './contents';

interface Sighting {
  now: Version | undefined;
  /** Undefined where there is nothing to review. */
  summary: PendingFile | undefined;
}

export class Sightings {
  private readonly known = new WeakMap<Tracked, Sighting & { stamp?: string }>();

  constructor(private readonly contents: Contents) {}

  async of(path: string, name: string, file: Tracked, unsaved: Unsaved | undefined): Promise<Sighting> {
    const { contents } = this;
    // Keeps the copies from being cleaned up.
    for (const version of [file.base, file.seen]) contents.isKept(version);
    const stats = statExactly(path);
    const isSettled = !unsaved && Date.now() - (stats?.ctimeMs ?? 0) > SETTLING_MS;
    const stamp = isSettled ? (stats ? stampOf(stats) : 'gone') : undefined;
    const known = this.known.get(file);
    if (stamp && known?.stamp === stamp) return known;
    const now = await contents.current(path, unsaved);
    const summary = summarize(await compare(path, file, now, contents), name);
    const sighting = { stamp, summary, now: now && { mode: now.mode, hash: now.hash } };
    this.known.set(file, sighting);
    return sighting;
  }
}
