// Installs the npm packages when they are missing or the lock file has changed. It can import none of them.
// With an argument, it does so for that folder.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const folder = process.argv[2] ?? join(import.meta.dirname, '..');
const stamp = join(folder, 'node_modules', '.installed-from');
const wanted = createHash('sha256')
  .update(readFileSync(join(folder, 'package-lock.json')))
  .digest('hex');

if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== wanted) {
  const command = 'npm ci --include=dev --ignore-scripts --no-audit --no-fund';
  const { status } = spawnSync(command, { cwd: folder, shell: true, stdio: 'inherit' });
  if (status === 0) writeFileSync(stamp, wanted);
  else process.exitCode = 1;
}
