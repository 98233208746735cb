// Go modules and workspaces. Their tests report through injected/go-test.ts.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { readText } from '../../system/files';
import { contains, resolveLinks } from '../../system/paths';
import type { Launch, Runner, Suite } from './runner';
import { shim } from './shims';

export const go: Runner = {
  /** `./...` stops at the edge of a module, so each module of a workspace is a suite. */
  async detect(folder: string, root: string): Promise<Suite[]> {
    const used = usedFolders(await readText(join(folder, 'go.work')));
    const paths = used.length > 0 ? used : ['.'];
    const modules = await Promise.all(paths.map((path) => resolveLinks(resolve(folder, path))));
    return modules
      .filter((cwd) => contains(root, cwd) && existsSync(join(cwd, 'go.mod')))
      .map((cwd) => ({ command: 'go test ./...', cwd, root, scripts: [] }));
  },

  async attach(launch: Launch): Promise<undefined> {
    await shim('go', launch);
  },
};

function usedFolders(workFile: string): string[] {
  return [...workFile.replace(/\/\/.*/g, '').matchAll(/^\s*use\b\s*(?:\(([^)]*)\)|(.+))/gm)]
    .flatMap(([, block, single]) => (block ?? single)?.match(/".*?"|`.*?`|\S+/g) ?? [])
    .map((word) => word.replace(/^["`]|["`]$/g, ''));
}
