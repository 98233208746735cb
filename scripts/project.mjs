// Where things are, and how they are built.
import { spawnSync } from 'node:child_process';
import { renameSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

export const ROOT = join(import.meta.dirname, '..');
export const VSIX = join(ROOT, 'greenlight.vsix');
export const SAMPLE = join(ROOT, 'test', 'fixtures', 'shop');

export const resolvePackage = createRequire(import.meta.url).resolve;

/** Quiet unless it fails. */
export function run(program, args, options) {
  const { status, error, stdout, stderr } = spawnSync(program, args, {
    cwd: ROOT,
    encoding: 'utf8',
    ...options,
  });
  if (status === 0) return stdout;
  throw new Error(
    `${[program, ...args].join(' ')} failed:\n${error?.message ?? `${stdout ?? ''}${stderr ?? ''}`}`,
  );
}

export function packageExtension(folder, vsix, ...flags) {
  // All that the extension needs is bundled.
  const args = [
    'package',
    '--no-dependencies',
    '--allow-missing-repository',
    '--no-rewrite-relative-links',
    ...flags,
  ];
  run(process.execPath, [resolvePackage('@vscode/vsce/vsce'), ...args, '--out', vsix], { cwd: folder });
}

export function buildVsix() {
  run(process.execPath, ['esbuild.js']);
  // A test may be installing the last one.
  const next = join(ROOT, 'next.vsix');
  packageExtension(ROOT, next);
  renameSync(next, VSIX);
}
