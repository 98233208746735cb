// JavaScript projects. Their runners report through injected/preload.ts.
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { glob } from 'tinyglobby';
import which from 'which';
import { readText } from '../../system/files';
import { foldersUpTo } from '../../system/paths';
import { SUITE_FOLDER_VARIABLE } from '../injected/contract';
import type { Launch, Runner, Suite } from '../runner';
import { writeShims } from '../shims';
import {
  packageManagerFor,
  packagesOf,
  readManifest,
  scriptsBehind,
  type Manifest,
  type PackageManager,
} from './package-json';

const CONFIG_FILES = {
  vitest: /^vitest\.(config|workspace)\./,
  jest: /^jest\.config\./,
  mocha: /^\.mocharc\./,
};
/** Each starts an installed program, and never downloads one. */
const EXEC: Record<PackageManager, string> = {
  npm: 'npm exec --no --offline --',
  pnpm: 'pnpm exec',
  yarn: 'yarn run',
  bun: 'bun run',
};
/** What `node --test` finds by itself. */
const NODE_TEST_FILES = ['test/**/*', '{test,test-*,*[._-]test}'].map(
  (name) => `${name}.{js,cjs,mjs,ts,cts,mts}`,
);

export const javascriptRunner: Runner = {
  async detect(folder: string, root: string): Promise<Suite[]> {
    const manifest = await readManifest(folder);
    if (!manifest && folder !== root) return [];
    if (!hasTestScript(manifest)) {
      for (const above of foldersUpTo(dirname(folder), root))
        if (hasTestScript(await readManifest(above))) return [];
      const suites: Suite[] = [];
      for (const member of manifest ? await packagesOf(folder, manifest) : [])
        suites.push(...(await ownSuite(member, root)));
      if (suites.length > 0) return suites;
    }
    return ownSuite(folder, root);
  },

  async scriptsOf({ command, cwd }: Suite): Promise<string[]> {
    // A broken manifest is no reason to refuse a command that may never read it.
    const manifest = await readManifest(cwd).catch(() => undefined);
    return manifest && /\b(p?npm|yarn|bun|turbo)\b/.test(command)
      ? scriptsBehind(command, cwd, manifest)
      : [];
  },

  async attach(launch: Launch): Promise<undefined> {
    const { suite, env, injectedFolder, isCopy } = launch;
    // These describe our own process, and would change how the project's Electron or Node behaves.
    delete env.ELECTRON_RUN_AS_NODE;
    delete env.NODE_TEST_CONTEXT;
    const preload = join(injectedFolder, 'preload.js');
    env.NODE_OPTIONS = `--require ${JSON.stringify(preload)} ${env.NODE_OPTIONS ?? ''}`;
    env[SUITE_FOLDER_VARIABLE] = suite.cwd;
    env.NX_SKIP_NX_CACHE = 'true';
    // pnpm would find a copy's dependencies out of place, and install them again through the link.
    if (isCopy && suite.command.includes('pnpm'))
      env.npm_config_verify_deps_before_run = env.pnpm_config_verify_deps_before_run = 'false';
    if ([suite.command, ...suite.scripts].some((text) => text.includes('NODE_OPTIONS')))
      await shimNode(launch, preload);
  },
};

function hasTestScript(manifest: Manifest | undefined): boolean {
  const script = manifest?.scripts.test;
  return typeof script === 'string' && script !== '' && !script.includes('no test specified');
}

async function ownSuite(cwd: string, root: string): Promise<Suite[]> {
  const manifest = await readManifest(cwd);
  const manager = await packageManagerFor(cwd, root);
  if (manifest && hasTestScript(manifest)) {
    const command = manager === 'bun' ? 'bun run test' : `${manager} test`;
    return [{ command, cwd, root, scripts: [] }];
  }
  const runner = manifest && (await runnerOf(cwd, manifest));
  if (runner) return [{ command: `${EXEC[manager]} ${runner}`, cwd, root, scripts: [] }];
  return (await usesNodeTest(cwd, manifest)) ? [{ command: 'node --test', cwd, root, scripts: [] }] : [];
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

async function usesNodeTest(cwd: string, manifest: Manifest | undefined): Promise<boolean> {
  // With no manifest this may be any kind of project, of any size, so the search stays shallow.
  const folders = manifest ? ['**/'] : ['', '{src,lib,tests}/'];
  const patterns = folders.flatMap((folder) => NODE_TEST_FILES.map((pattern) => folder + pattern));
  for (const name of await glob(patterns, { cwd, ignore: '**/node_modules', followSymbolicLinks: false })) {
    const file = join(cwd, name);
    const home = [...foldersUpTo(dirname(file), cwd)].find((folder) =>
      existsSync(join(folder, 'package.json')),
    );
    if ((home ?? cwd) === cwd && /['"]node:test['"]/.test(await readText(file))) return true;
  }
  return false;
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
