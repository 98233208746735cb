// Finds the test commands of JavaScript projects, and has their runners report through injected/preload.ts.
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { glob } from 'tinyglobby';
import which from 'which';
import * as z from 'zod';
import { messageOf } from '../../protocol/wording';
import { readBytes, readText } from '../../system/files';
import { foldersUpTo, has, nearestWith } from '../../system/paths';
import { NEW_SNAPSHOTS_VARIABLE, SUITE_FOLDER_VARIABLE } from '../injected/contract';
import type { Launch, Suite, SuiteCommand } from '../runner';
import { intercept, writeShims } from '../shims';

type PackageManager = keyof typeof EXEC;

const LOCK_FILES = {
  'package-lock.json': 'npm',
  'pnpm-lock.yaml': 'pnpm',
  'yarn.lock': 'yarn',
  'bun.lock': 'bun',
  'bun.lockb': 'bun',
};
const CONFIG_FILES = {
  vitest: /^vitest\.(config|workspace)\./,
  jest: /^jest\.config\./,
  mocha: /^\.mocharc\./,
  ava: /^ava\.config\./,
  tap: /^\.taprc$/,
};
/** Each starts an installed program, and never downloads one. */
const EXEC = {
  npm: 'npm exec --no --offline --',
  pnpm: 'pnpm exec',
  yarn: 'yarn run',
  bun: 'bun run',
};
/** pnpm would install a copy's packages again, and as hard links to those of the real project. */
const PNPM_IN_COPY = { verify_deps_before_run: 'false', package_import_method: 'clone-or-copy' };
/** Where a script does this, packages must keep their order. */
const BUILDS = /\b(build|compile|generate|tsc(?!.*--noEmit)|tsup|rollup)\b/;
const PNP_FILES = ['.pnp.cjs', '.pnp.js', '.pnp.data.json'];
/** What `node --test` finds by itself, and the specs that `bun test` finds too. */
const NODE_TEST_FILES = ['test/**/*', '{test,test-*,*[._-]test,*.spec}'].map(
  (name) => `${name}.{js,cjs,mjs,ts,cts,mts}`,
);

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
type Manifest = z.infer<typeof manifestSchema>;

export async function detect(folder: string, root: string): Promise<SuiteCommand[]> {
  const manifest = await readManifest(folder);
  if (!manifest && folder !== root) return [];
  if (!hasTestScript(manifest)) {
    for (const above of foldersUpTo(dirname(folder), root))
      if (hasTestScript(await readManifest(above))) return [];
    const suites: SuiteCommand[] = [];
    for (const member of manifest ? await packagesOf(folder, manifest) : [])
      suites.push(...(await ownSuite(member, root)));
    if (suites.length > 0) return suites;
  }
  return ownSuite(folder, root);
}

function hasTestScript(manifest: Manifest | undefined): boolean {
  const script = manifest?.scripts.test;
  return typeof script === 'string' && script !== '' && !script.includes('no test specified');
}

async function ownSuite(cwd: string, root: string): Promise<SuiteCommand[]> {
  const manifest = await readManifest(cwd);
  const manager = await packageManagerFor(cwd, root);
  if (hasTestScript(manifest))
    return [{ command: manager === 'bun' ? 'bun run test' : `${manager} test`, cwd }];
  const runner = manifest && (await runnerOf(cwd, manifest));
  if (runner) return [{ command: `${EXEC[manager]} ${runner}`, cwd }];
  const builtIn = await builtInRunnerOf(cwd, manifest);
  return builtIn ? [{ command: builtIn === 'bun' ? 'bun test' : 'node --test', cwd }] : [];
}

/** One that is configured comes before one that is only installed. */
async function runnerOf(folder: string, manifest: Manifest): Promise<string | undefined> {
  const files = await readdir(folder);
  const [configured] =
    Object.entries(CONFIG_FILES).find(
      ([name, pattern]) => name in manifest || files.some((file) => pattern.test(file)),
    ) ?? [];
  const installed = { ...manifest.dependencies, ...manifest.devDependencies };
  return configured ?? Object.keys(CONFIG_FILES).find((name) => name in installed);
}

/** `node` or `bun`, where a test file imports its runner. */
async function builtInRunnerOf(cwd: string, manifest: Manifest | undefined): Promise<string | undefined> {
  // With no manifest this may be any kind of project, of any size, so the search stays shallow.
  const folders = manifest ? ['**/'] : ['', '{src,lib,tests}/'];
  const patterns = folders.flatMap((folder) => NODE_TEST_FILES.map((pattern) => folder + pattern));
  for (const name of await glob(patterns, { cwd, ignore: '**/node_modules', followSymbolicLinks: false })) {
    const file = join(cwd, name);
    const home = nearestWith(['package.json'], dirname(file), cwd);
    const runner = (home ?? cwd) === cwd && /['"](node|bun):test['"]/.exec(await readText(file))?.[1];
    if (runner === 'bun' || (runner && !name.includes('spec.'))) return runner;
  }
  return undefined;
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

async function packageManagerFor(start: string, root: string): Promise<PackageManager> {
  for (const folder of foldersUpTo(start, root)) {
    const declared = /^(npm|pnpm|yarn|bun)@/.exec((await readManifest(folder))?.packageManager ?? '')?.[1];
    const manager = declared ?? Object.entries(LOCK_FILES).find(([file]) => has(folder, file))?.[1];
    if (manager) return manager as PackageManager;
  }
  return 'npm';
}

/** The folders of a monorepo's packages. */
async function packagesOf(folder: string, { workspaces }: Manifest): Promise<string[]> {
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
export async function scriptsOf({ command, cwd }: Suite): Promise<string[]> {
  // A broken manifest is no reason to refuse a command that may never read it.
  const manifest = await readManifest(cwd).catch(() => undefined);
  if (!manifest || !/\b(p?npm|yarn|bun|turbo)\b/.test(command)) return [];
  const own = scriptsReached(command, manifest);
  const lines = [...own].map(([name, script]) => `${name}: ${script}`);
  for (const member of await packagesOf(cwd, manifest)) {
    const theirs = await readManifest(member).catch(() => undefined);
    for (const [name, script] of theirs ? scriptsReached([command, ...own.values()].join(' '), theirs) : [])
      lines.push(`${relative(cwd, member)} ${name}: ${script}`);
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
        if (/\b(p?npm|yarn|bun|run)\b/.test(script)) visit(script);
      }
    }
  };
  visit(command);
  return reached;
}

/** Yarn's Plug'n'Play names each package by a relative path, most often into a cache outside the project. */
export async function installedFor({ cwd }: Suite): Promise<string[]> {
  const project = nearestWith(PNP_FILES, cwd);
  if (project === undefined) return [];
  const maps = PNP_FILES.map((name) => join(project, name)).filter(existsSync);
  const text = (await Promise.all(maps.map(readText))).join('\n');
  const places = [...text.matchAll(/"packageLocation": ?"([^"]+?\.zip(?=\/)|\.\.\/[^"]*)/g)].map(
    ([, place = '']) => resolve(project, place.replaceAll("\\'", "'")),
  );
  return [...maps, ...new Set(places)];
}

export async function attach(launch: Launch): Promise<void> {
  const { suite, env, injectedFolder, isCopy } = launch;
  // These describe our own process, and would change how the project's Electron or Node behaves.
  delete env.ELECTRON_RUN_AS_NODE;
  delete env.NODE_TEST_CONTEXT;
  const preload = join(injectedFolder, 'preload.js');
  env.NODE_OPTIONS = `--require ${JSON.stringify(preload)} ${env.NODE_OPTIONS ?? ''}`;
  env[SUITE_FOLDER_VARIABLE] = suite.cwd;
  env.NX_SKIP_NX_CACHE = 'true';
  const commands = [suite.command, ...suite.scripts].join('\n');
  // In an experiment, a snapshot that is written would pass whatever the code does. A script can forbid it too.
  env[NEW_SNAPSHOTS_VARIABLE] = isCopy || /\bCI=["']?(true|1)\b/.test(commands) ? '' : 'true';
  if (/\bpnpm\b.* (-r\b|-F|--recursive|--filter)/.test(commands)) {
    // From version 12 it is no Node program, and it skips the packages that depend on one that fails.
    env.pnpm_config_bail = 'false';
    if (!BUILDS.test(commands)) env.pnpm_config_sort = 'false';
  }
  if (isCopy && commands.includes('pnpm'))
    for (const [name, value] of Object.entries(PNPM_IN_COPY))
      env[`npm_config_${name}`] = env[`pnpm_config_${name}`] = value;
  if (commands.includes('NODE_OPTIONS')) await shimNode(launch, preload);
  await intercept('bun', launch);
}

/** A script that sets NODE_OPTIONS drops our preload, so a `node` that adds it back goes first on PATH. */
async function shimNode(launch: Launch, preload: string): Promise<void> {
  const { env } = launch;
  const node = await which('node', { nothrow: true });
  if (!node) return;
  const folder = await writeShims(launch, ['node'], {
    posix: ['exec "$GREENLIGHT_NODE" --require "$GREENLIGHT_PRELOAD" "$@"'],
    windows: ['"%GREENLIGHT_NODE%" --require "%GREENLIGHT_PRELOAD%" %*'],
  });
  Object.assign(env, {
    GREENLIGHT_NODE: node,
    GREENLIGHT_PRELOAD: preload,
    GREENLIGHT_NODE_SHIM: join(folder, 'node'),
  });
}
