import { existsSync, type Stats } from 'node:fs';
import { stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { unlessMissing } from '../system/errors';
import type { Place } from '../system/workspace';

export function missingError(place: Place): Error {
  let folder = dirname(place.path);
  while (!existsSync(folder) && dirname(folder) !== folder) folder = dirname(folder);
  return new Error(`${place.path} does not exist. Use search to list what is in ${folder}.`);
}

export async function statExisting(place: Place): Promise<Stats> {
  const stats = await stat(place.real).catch(unlessMissing);
  if (!stats) throw missingError(place);
  return stats;
}
