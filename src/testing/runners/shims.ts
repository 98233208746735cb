// Go and Cargo take no reporter from the environment, so injected/shim.ts stands before them on PATH.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import which from 'which';
import { prependPath } from '../../system/shell';
import type { Launch } from './runner';

export async function shim(
  program: string,
  { command, env, tempFolder, injectedFolder }: Launch,
): Promise<void> {
  // A batch file that starts another one never gets control back.
  if (/\.(bat|cmd)\b/i.test(command) || !(await which(program, { nothrow: true }))) return;
  const folder = join(tempFolder, 'shims');
  // The project's NODE_OPTIONS are for its own Node, not for ours.
  const posix = [
    '#!/bin/sh',
    'export GREENLIGHT_NODE_OPTIONS="$NODE_OPTIONS" NODE_OPTIONS= ELECTRON_RUN_AS_NODE=1',
    `exec "$GREENLIGHT_SHIM_NODE" "$GREENLIGHT_SHIM" ${program} "$@"\n`,
  ];
  const windows = [
    '@setlocal',
    '@set "GREENLIGHT_NODE_OPTIONS=%NODE_OPTIONS%"',
    '@set NODE_OPTIONS=',
    '@set ELECTRON_RUN_AS_NODE=1',
    `@"%GREENLIGHT_SHIM_NODE%" "%GREENLIGHT_SHIM%" ${program} %*\r\n`,
  ];
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, program), posix.join('\n'), { mode: 0o755 });
  await writeFile(join(folder, `${program}.cmd`), windows.join('\r\n'));
  env.GREENLIGHT_SHIM_NODE = process.execPath;
  env.GREENLIGHT_SHIM = join(injectedFolder, 'shim.js');
  env.GREENLIGHT_SHIM_FOLDER = folder;
  prependPath(env, 'PATH', folder);
}
