import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as vscode from 'vscode';
import which from 'which';

/** The editor's own copy. Where it lies is not a public API, and changed in VS Code 1.122. */
export async function findRipgrep(): Promise<string> {
  const name = process.platform === 'win32' ? 'rg.exe' : 'rg';
  const folders = [`ripgrep-universal/bin/${process.platform}-${process.arch}`, 'ripgrep/bin'];
  const bundled = ['node_modules.asar.unpacked', 'node_modules']
    .flatMap((modules) => folders.map((folder) => join(vscode.env.appRoot, modules, '@vscode', folder, name)))
    .find((candidate) => existsSync(candidate));
  const program = bundled ?? (await which('rg', { nothrow: true }));
  if (program) return program;
  throw new Error(
    'ripgrep was not found in the editor or on PATH. Ask the user to install it, and use read_file until then.',
  );
}
