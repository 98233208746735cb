// What a package.json says about scripts, workspaces and the package manager.
import { existsSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { glob } from 'tinyglobby';
import * as z from 'zod';
import { messageOf } from '../../protocol/wording';
import { readBytes, readText } from '../../system/files';
import { foldersUpTo } from '../../system/paths';

export type PackageManager = 'npm' | 'pnpm' | 'yarn' | 'bun';

const LOCK_FILES = {
  'package-lock.json': 'npm',
  'pnpm-lock.yaml': 'pnpm',
  'yarn.lock': 'yarn',
  'bun.lock': 'bun',
  'bun.lockb': 'bun',
};

const table = z.record(z.string(), z.unknown()).catch({});
const workspacesSchema = z
  .union([
    z.array(z.string()),
    z.object({ packages: z.array(z.string()) }).transform(({ packages }) => packages),
  ])
  .catch([]);
const manifestSchema = z.object({
  scripts: table,
  dependencies: table,
  devDependencies: table,
  packageManager: z.string().catch(''),
  workspaces: workspacesSchema,
  jest: z.unknown().optional(),
  mocha: z.unknown().optional(),
});
export type Manifest = z.infer<typeof manifestSchema>;

export async function readManifest(folder: string): Promise<Manifest | undefined> {
  const path = join(folder, 'package.json');
  const bytes = await readBytes(path);
  try {
    return bytes && manifestSchema.parse(JSON.parse(new TextDecoder().decode(bytes)));
  } catch (cause) {
    const reason = cause instanceof SyntaxError ? messageOf(cause) : 'it is not an object';
    throw new Error(`${path} is not a valid manifest (${reason}). Fix it first.`, { cause });
  }
}

export async function packageManagerFor(start: string, root: string): Promise<PackageManager> {
  for (const folder of foldersUpTo(start, root)) {
    const declared = /^(npm|pnpm|yarn|bun)@/.exec((await readManifest(folder))?.packageManager ?? '')?.[1];
    const manager =
      declared ?? Object.entries(LOCK_FILES).find(([file]) => existsSync(join(folder, file)))?.[1];
    if (manager) return manager as PackageManager;
  }
  return 'npm';
}

/** The folders of a monorepo's packages. */
export async function packagesOf(folder: string, { workspaces }: Manifest): Promise<string[]> {
  const yaml = await readText(join(folder, 'pnpm-workspace.yaml'));
  const pnpm = yaml ? workspacesSchema.parse((await import('yaml')).parseDocument(yaml).toJS()) : [];
  const patterns = [...workspaces, ...pnpm].map((pattern) => `${pattern.replace(/\/$/, '')}/package.json`);
  const manifests = await glob(patterns, {
    cwd: folder,
    ignore: '**/node_modules',
    followSymbolicLinks: false,
  });
  return manifests
    .map((path) => dirname(resolve(folder, path)))
    .filter((found) => found !== folder)
    .sort();
}

/** The scripts that a command can reach, as `name: text`. They are what the user really approves. */
export async function scriptsBehind(command: string, folder: string, manifest: Manifest): Promise<string[]> {
  const own = scriptsReached(command, manifest);
  const lines = [...own].map(([name, script]) => `${name}: ${script}`);
  for (const member of await packagesOf(folder, manifest)) {
    const theirs = await readManifest(member).catch(() => undefined);
    for (const [name, script] of theirs ? scriptsReached([command, ...own.values()].join(' '), theirs) : [])
      lines.push(`${relative(folder, member)} ${name}: ${script}`);
  }
  return lines;
}

function scriptsReached(command: string, { scripts }: Manifest): Map<string, string> {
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
  return reached;
}
