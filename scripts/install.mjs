// Installs the npm packages when they are missing or the lock file has changed. It can import none of them.
// With an argument, it does so for that folder.
import { execSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { lockWithAddresses } from './lock-file.mjs';

const folder = process.argv[2] ?? join(import.meta.dirname, '..');
const packages = join(folder, 'node_modules');
const stamp = join(packages, '.installed-from');
const wanted = createHash('sha256')
  .update(readFileSync(join(folder, 'package-lock.json')))
  .digest('hex');

const installIn = (cwd) =>
  execSync('npm ci --include=dev --ignore-scripts --no-audit --no-fund', { cwd, stdio: 'inherit' });

/** In a folder of its own, so that the real lock file never holds an address. */
function installByAddress() {
  const stage = join(packages, '.stage');
  rmSync(packages, { recursive: true, force: true });
  cpSync(join(folder, 'package.json'), join(stage, 'package.json'));
  writeFileSync(join(stage, 'package-lock.json'), lockWithAddresses(folder));
  installIn(stage);
  for (const name of readdirSync(join(stage, 'node_modules')))
    renameSync(join(stage, 'node_modules', name), join(packages, name));
  rmSync(stage, { recursive: true });
}

if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== wanted) {
  try {
    installByAddress();
  } catch {
    // Some registries keep their archives at other addresses.
    installIn(folder);
  }
  writeFileSync(stamp, wanted);
}
