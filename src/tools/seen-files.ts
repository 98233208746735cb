import { contentsOf, intactEntries } from '../agent/history';
import type { SeenVersion } from '../protocol/attachments';
import type { Log } from '../protocol/entries';
import { hashOf } from '../system/util';

export function seenVersionOf(real: string, bytes: Uint8Array): SeenVersion {
  return { path: real, hash: hashOf(bytes) };
}

/** Which version of each file the model has in its context, so that it never overwrites another blindly. */
export class SeenFiles {
  constructor(private readonly log: Log) {}

  /** By path. */
  get hashes(): Map<string, string> {
    return new Map(
      intactEntries(this.log.entries)
        .flatMap(contentsOf)
        .flatMap(({ seen }) => (seen ? [[seen.path, seen.hash]] : [])),
    );
  }

  compare(real: string, bytes: Uint8Array): 'unseen' | 'same' | 'changed' {
    const hash = this.hashes.get(real);
    if (hash === undefined) return 'unseen';
    return hash === hashOf(bytes) ? 'same' : 'changed';
  }
}
