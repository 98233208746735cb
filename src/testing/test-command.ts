// Finds out how a project runs its tests. The model never supplies the command.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import type { CommandPreview } from '../protocol/views';
import { messageOf } from '../protocol/wording';
import { readBytes } from '../system/files';
import { contains } from '../system/paths';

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

/** The configured command, run from `root`, or else the test script that is nearest above `folder`. */
export async function findTestCommand(
  folder: string,
  root: string,
  configured: string,
): Promise<CommandPreview | undefined> {
  if (configured) {
    // A broken manifest is no reason to refuse a command that may never read it.
    const manifest = await readManifest(root).catch(() => undefined);
    const scripts =
      manifest && /\b(p?npm|yarn|bun)\b/.test(configured) ? scriptsBehind(configured, manifest) : [];
    return { type: 'command', command: configured, cwd: root, scripts };
  }
  for (const cwd of foldersUpTo(folder, root)) {
    const manifest = await readManifest(cwd);
    const script = manifest?.scripts.test;
    if (!manifest || typeof script !== 'string' || script.includes('no test specified')) continue;
    const manager = await packageManagerFor(cwd, root);
    const command = manager === 'bun' ? 'bun run test' : `${manager} test`;
    return { type: 'command', command, cwd, scripts: scriptsBehind('test', manifest) };
  }
  return undefined;
}

function* foldersUpTo(start: string, root: string): Generator<string> {
  for (let folder = start; contains(root, folder); folder = dirname(folder)) {
    yield folder;
    if (folder === dirname(folder)) return;
  }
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
