// Ripgrep reads the disk, so files with unsaved typing are searched again, as copies.
import { writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Files } from '../system/files';
import { contains } from '../system/paths';
import type { Hit } from '../system/hits';
import type { Query } from '../system/ripgrep';
import { withTempFolder } from '../system/temp-folder';
import type { Place } from '../system/workspace';

type Search = (query: Query, onHit: (hit: Hit) => boolean) => Promise<unknown>;

/** `hits`, with those in unsaved files replaced by what the editor holds. */
export async function withUnsavedHits(
  hits: Hit[],
  query: Query,
  place: Place,
  files: Files,
  search: Search,
): Promise<Hit[]> {
  const texts = new Map<string, string>();
  for (const [real, { text }] of await files.unsaved())
    if (text !== undefined && contains(place.real, real))
      texts.set(join(place.path, relative(place.real, real)), text);
  if (texts.size === 0 || query.pattern === undefined) return hits;

  // The listing leaves out what is ignored, secret or outside the glob.
  const searched: string[] = [];
  await search(
    { ...query, pattern: undefined },
    ({ file }) => !texts.has(file) || searched.push(file) < texts.size,
  );
  const merged = hits.filter(({ file }) => !texts.has(file));
  return withTempFolder(async (folder) => {
    const copy = join(folder, 'unsaved');
    for (const file of searched) {
      await writeFile(copy, texts.get(file) ?? '');
      await search({ ...query, path: copy }, ({ line }) => merged.push({ file, line }) > 0);
    }
    return merged;
  });
}
