// Finds the Node that a project pins, among those that version managers have installed. It installs nothing.
import { homedir } from 'node:os';
import { join, parse } from 'node:path';
import which from 'which';
import { UNSTOPPABLE } from '../../system/async';
import { entriesOf } from '../../system/file-tree';
import { readTextOrEmpty } from '../../system/files';
import { repoOf } from '../../system/git';
import { contains, foldersUpTo, has } from '../../system/paths';
import { askProcess } from '../../system/process';
import { findOwnProgram } from '../../system/programs';
import { prependPath } from '../../system/shell';

const VERSION_TIMEOUT_MS = 5_000;
const MISE_PIN = /^node\s*=[^"'\n]*["']([^"']+)/m;
/** By file, what finds the version in it. */
const PINS = {
  '.nvmrc': /^\s*([^\s#]+)/m,
  '.node-version': /^\s*([^\s#]+)/m,
  '.tool-versions': /^node(?:js)?\s+(\S+)/m,
  'mise.toml': MISE_PIN,
  '.mise.toml': MISE_PIN,
  'package.json': /"volta"\s*:\s*\{[^}]*"node"\s*:\s*"([^"]+)/,
};

export async function enter(
  env: NodeJS.ProcessEnv,
  folder: string,
  root: string,
): Promise<string | undefined> {
  const pin = await pinFor(folder, repoOf(root) ?? root);
  if (!pin) return undefined;
  const fits = (version: string): boolean => `${version.replace(/^v/, '')}.`.startsWith(`${pin.version}.`);
  const current = await versionOnPath(env, root);
  if (fits(current)) return undefined;
  const installed = installFolders(env)
    .flatMap((parent) => entriesOf(parent).map(({ name }) => ({ name, path: join(parent, name) })))
    .filter(({ name }) => fits(name.replace(/_\d+$/, '')))
    .sort((a, b) => b.name.replace(/^v/, '').localeCompare(a.name.replace(/^v/, ''), 'en', { numeric: true }))
    .flatMap(({ path }) => ['bin', 'installation/bin', 'installation', '.'].map((name) => join(path, name)))
    .find((programs) => has(programs, process.platform === 'win32' ? 'node.exe' : 'node'));
  if (installed) return void prependPath(env, 'PATH', installed);
  return `${pin.file} asks for Node ${pin.version}, which is not installed${current && `, so this ran with ${current}`}.`;
}

/** A name that moves with time, such as `lts/*`, pins nothing. */
async function pinFor(start: string, top: string): Promise<{ file: string; version: string } | undefined> {
  for (const folder of foldersUpTo(start, top))
    for (const [file, pattern] of Object.entries(PINS)) {
      const name = pattern.exec(await readTextOrEmpty(join(folder, file)))?.[1]?.toLowerCase();
      if (name === undefined) continue;
      // The long-term releases are named in the order of the alphabet: Argon is 4, Boron 6, and Iron 20.
      const major =
        /^lts\/(?!latest)[a-z]/.test(name) && String(4 + 2 * (name.charCodeAt(4) - 'a'.charCodeAt(0)));
      const version = major || /^v?(\d+(\.\d+){0,2})(\.x)*$/.exec(name)?.[1];
      return version ? { file, version } : undefined;
    }
  return undefined;
}

/** Empty if there is none. It is asked outside the project, where a version manager has nothing to download. */
async function versionOnPath(env: NodeJS.ProcessEnv, root: string): Promise<string> {
  const node = await which('node', { nothrow: true });
  if (!node || contains(root, node) || node !== findOwnProgram('node')) return '';
  const { printed } = await askProcess({
    command: node,
    args: ['--version'],
    cwd: parse(root).root,
    env,
    timeoutMs: VERSION_TIMEOUT_MS,
    isBrief: true,
    signal: UNSTOPPABLE,
  }).catch(() => ({ printed: '' }));
  return printed.trim();
}

/** Each holds a folder for each version: those of nvm, fnm, Volta, asdf, mise, nodenv, n and Homebrew. */
function installFolders(env: NodeJS.ProcessEnv): string[] {
  const home = (name: string): string => join(homedir(), name);
  const data = env.XDG_DATA_HOME ?? env.LOCALAPPDATA ?? home('.local/share');
  const fnm = [
    env.FNM_DIR,
    join(env.APPDATA ?? data, 'fnm'),
    home('.fnm'),
    home('Library/Application Support/fnm'),
  ];
  const cellars = ['/opt/homebrew/Cellar', '/usr/local/Cellar'].flatMap((cellar) =>
    entriesOf(cellar).flatMap(({ name }) => (/^node(@|$)/.test(name) ? join(cellar, name) : [])),
  );
  return [
    env.NVM_HOME ?? join(env.NVM_DIR ?? home('.nvm'), 'versions/node'),
    ...fnm.flatMap((folder) => (folder ? join(folder, 'node-versions') : [])),
    join(env.VOLTA_HOME ?? (env.LOCALAPPDATA ? join(data, 'Volta') : home('.volta')), 'tools/image/node'),
    join(env.ASDF_DATA_DIR ?? home('.asdf'), 'installs/nodejs'),
    join(env.MISE_DATA_DIR ?? join(data, 'mise'), 'installs/node'),
    join(env.NODENV_ROOT ?? home('.nodenv'), 'versions'),
    join(env.N_PREFIX ?? '/usr/local', 'n/versions/node'),
    ...cellars,
  ];
}
