// Our lock files name no registry, so npm has to fetch and read each package's whole list of versions to find
// its archive. That takes as long as the rest of an install.
import { execSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The text of the folder's lock file, with each archive's address in the registry that npm is set to use. */
export function lockWithAddresses(folder) {
  const registry = execSync('npm config get registry', { encoding: 'utf8' }).trim().replace(/\/$/, '');
  const lock = JSON.parse(readFileSync(join(folder, 'package-lock.json'), 'utf8'));
  for (const [path, entry] of Object.entries(lock.packages)) {
    if (!entry.integrity) continue;
    const name = entry.name ?? path.split('node_modules/').at(-1);
    entry.resolved ??= `${registry}/${name}/-/${name.split('/').at(-1)}-${entry.version}.tgz`;
  }
  return JSON.stringify(lock);
}
