// Projects with a package.json. Their runners report through injected/preload.ts.
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import which from 'which';
import * as z from 'zod';
import { messageOf } from '../../protocol/wording';
import { readBytes } from '../../system/files';
import { foldersUpTo } from '../../system/paths';
import { prependPath } from '../../system/shell';
import { STAGE_VARIABLE, type Stage } from '../injected/contract';
import type { Launch, Runner, Suite } from './runner';

const LOCK_FILES = {
  'package-lock.json': 'npm',
  'pnpm-lock.yaml': 'pnpm',
  'yarn.lock': 'yarn',
  'bun.lock': 'bun',
  'bun.lockb': 'bun',
};

const manifestSchema = z.object({
  scripts: z.record(z.string(), z.unknown()).catch({}),
  packageManager: z.string().catch(''),
});
type Manifest = z.infer<typeof manifestSchema>;

export const javascript: Runner = {
  async detect(folder: string, root: string): Promise<Suite[]> {
    const manifest = await readManifest(folder);
    const script = manifest?.scripts.test;
    if (!manifest || typeof script !== 'string' || script.includes('no test specified')) return [];
    const manager = await packageManagerFor(folder, root);
    const command = manager === 'bun' ? 'bun run test' : `${manager} test`;
    return [{ command, cwd: folder, root, scripts: scriptsBehind('test', manifest) }];
  },

  async attach({ suite, env, tempFolder, injectedFolder }: Launch): Promise<undefined> {
    // These describe our own process, and would change how the project's Electron or Node behaves.
    delete env.ELECTRON_RUN_AS_NODE;
    delete env.NODE_TEST_CONTEXT;
    const preload = join(injectedFolder, 'preload.js');
    env.NODE_OPTIONS = `--require ${JSON.stringify(preload)} ${env.NODE_OPTIONS ?? ''}`;
    env[STAGE_VARIABLE] = 'runner' satisfies Stage;
    if ([suite.command, ...suite.scripts].some((text) => text.includes('NODE_OPTIONS')))
      await shimNode(tempFolder, preload, env);
  },
};

/** The package scripts that a command from the user's settings stands for. */
export async function scriptsOf(command: string, folder: string): Promise<string[]> {
  // A broken manifest is no reason to refuse a command that may never read it.
  const manifest = await readManifest(folder).catch(() => undefined);
  return manifest && /\b(p?npm|yarn|bun)\b/.test(command) ? scriptsBehind(command, manifest) : [];
}

/** A script that sets NODE_OPTIONS drops our preload, so a `node` that adds it back goes first on PATH. */
async function shimNode(folder: string, preload: string, env: NodeJS.ProcessEnv): Promise<void> {
  const node = await which('node', { nothrow: true });
  if (!node) return;
  const posix = '#!/bin/sh\nexec "$GREENLIGHT_NODE" --require "$GREENLIGHT_PRELOAD" "$@"\n';
  await writeFile(join(folder, 'node'), posix, { mode: 0o755 });
  await writeFile(join(folder, 'node.cmd'), '@"%GREENLIGHT_NODE%" --require "%GREENLIGHT_PRELOAD%" %*\r\n');
  Object.assign(env, { GREENLIGHT_NODE: node, GREENLIGHT_PRELOAD: preload });
  prependPath(env, 'PATH', folder);
}

async function readManifest(folder: string): Promise<Manifest | undefined> {
  const path = join(folder, 'package.json');
  const bytes = await readBytes(path);
  try {
    return bytes && manifestSchema.parse(JSON.parse(new TextDecoder().decode(bytes)));
  } catch (cause) {
    const reason = cause instanceof SyntaxError ? messageOf(cause) : 'it is not an object';
    throw new Error(`${path} is not a valid manifest (${reason}). Fix it first.`, { cause });
  }
}

async function packageManagerFor(start: string, root: string): Promise<string> {
  for (const folder of foldersUpTo(start, root)) {
    const declared = /^(npm|pnpm|yarn|bun)@/.exec((await readManifest(folder))?.packageManager ?? '')?.[1];
    const manager =
      declared ?? Object.entries(LOCK_FILES).find(([file]) => existsSync(join(folder, file)))?.[1];
    if (manager) return manager;
  }
  return 'npm';
}

/** The scripts that a command can reach, as `name: text`. They are what the user really approves. */
function scriptsBehind(command: string, { scripts }: Manifest): string[] {
  const reached = new Map<string, string>();
  const visit = (text: string): void => {
    for (const word of text.match(/[\w:.*-]+/g) ?? []) {
      const prefix = /^(.+:)\*+$/.exec(word)?.[1];
      for (const [name, script] of Object.entries(scripts)) {
        const isNamed = prefix ? name.startsWith(prefix) : [word, `pre${word}`, `post${word}`].includes(name);
        if (!isNamed || typeof script !== 'string' || reached.has(name)) continue;
        reached.set(name, script);
        if (/\b(p?npm|yarn|bun|run-[sp]|--run)\b/.test(script)) visit(script);
      }
    }
  };
  visit(command);
  return [...reached].map(([name, script]) => `${name}: ${script}`);
}
