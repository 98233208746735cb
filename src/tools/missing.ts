// A path that does not exist, and those that the model may have meant.
import { existsSync, type Stats } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename, dirname, join, parse, relative } from 'node:path';
import { distance } from 'fastest-levenshtein';
import { ToolError } from '../agent/tool';
import { entriesOf } from '../system/file-tree';
import { isSecretsFile } from '../system/paths';
import { unlessMissing } from '../system/util';
import type { Place } from '../system/workspace';
import type { ToolContext } from './context';

const MAX_SUGGESTIONS = 5;
const MAX_CANDIDATES = 2_000;

export async function statExisting(context: ToolContext, place: Place, signal: AbortSignal): Promise<Stats> {
  const stats = await stat(place.real).catch(unlessMissing);
  if (!stats) throw await missingError(context, place, signal);
  if (!stats.isFile() && !stats.isDirectory())
    throw new Error(`${place.path} is a pipe, socket or device, not a file. Leave it alone.`);
  return stats;
}

export async function missingError(context: ToolContext, place: Place, signal: AbortSignal): Promise<Error> {
  let gap = place.path;
  while (!existsSync(dirname(gap)) && dirname(gap) !== gap) gap = dirname(gap);
  // Names outside the workspace are not the model's to see unasked.
  const near = place.root === undefined ? [] : await nearPaths(context, place.path, gap, signal);
  const advice =
    near.length > 0 ? `Near names:\n${near.join('\n')}` : `Use search to list what is in ${dirname(gap)}.`;
  return new ToolError('Not found', `${place.path} does not exist. ${advice}`);
}

/** `gap` is the first part of `path` that is missing. */
async function nearPaths(
  { workspace, searcher }: ToolContext,
  path: string,
  gap: string,
  signal: AbortSignal,
): Promise<string[]> {
  const candidates = entriesOf(dirname(gap))
    .filter(({ name }) => isNear(name, basename(gap)))
    .map(({ name }) => join(dirname(gap), name, relative(gap, path)))
    .filter((sibling) => existsSync(sibling) && !isSecretsFile(sibling) && !searcher.isForbidden(sibling));
  const stem = stemOf(path);
  for (const root of workspace.roots()) {
    await searcher
      .run(
        { path: root },
        ({ file }) => stemOf(file) !== stem || candidates.push(file) < MAX_CANDIDATES,
        signal,
      )
      .catch(() => undefined);
  }
  return [...new Set(candidates)]
    .map((candidate) => ({ candidate, gap: distance(candidate.toLowerCase(), path.toLowerCase()) }))
    .sort((a, b) => a.gap - b.gap || a.candidate.localeCompare(b.candidate))
    .slice(0, MAX_SUGGESTIONS)
    .map(({ candidate }) => candidate);
}

function isNear(name: string, wanted: string): boolean {
  const [a, b] = [stemOf(name), stemOf(wanted)];
  return distance(a, b) <= Math.min(Math.floor(b.length / 2.5), 2) || (b.length > 3 && a.startsWith(b));
}

/** The same for `UserCard.tsx` and `user-card.js`. */
function stemOf(path: string): string {
  return parse(path).name.normalize().toLowerCase().replace(/[-_ ]/g, '');
}
