import { createHash } from 'node:crypto';

/** Text counts as its UTF-8. */
export function hashOf(data: Uint8Array | string): string {
  return createHash('sha256').update(data).digest('hex');
}
