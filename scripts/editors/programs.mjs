// Finds or installs an editor and a browser. Where it cannot, the error gives the command that mends it.
import { existsSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { downloadAndUnzipVSCode } from '@vscode/test-electron';
import { chromium } from 'playwright-core';
import { aptCommands, CACHE, install, installFromConda, onPath } from '../installers.mjs';
import { resolvePackage } from '../project.mjs';

/** The oldest that the manifest allows, the usual one, and the newest that is tested. */
const VERSIONS = { 1.109: '109.2', 1.114: '114.0', 1.139: '139.1' };

/** Desktop VS Code where there is a screen and it can be downloaded, and code-server otherwise. */
export async function findEditor() {
  const { GREENLIGHT_EDITOR: wanted, GREENLIGHT_VSCODE, DISPLAY, WAYLAND_DISPLAY } = process.env;
  const release = VERSIONS[GREENLIGHT_VSCODE || '1.114'];
  if (!release) throw new Error(`GREENLIGHT_VSCODE must be one of ${Object.keys(VERSIONS).join(', ')}.`);
  if (wanted && !['desktop', 'code-server'].includes(wanted)) {
    throw new Error(`GREENLIGHT_EDITOR must be desktop or code-server, not ${wanted}.`);
  }
  const hasScreen = process.platform !== 'linux' || Boolean(DISPLAY || WAYLAND_DISPLAY);
  if (wanted ? wanted === 'desktop' : hasScreen) {
    try {
      return {
        kind: 'desktop',
        program: await downloadAndUnzipVSCode({ version: `1.${release}`, cachePath: CACHE }),
      };
    } catch (cause) {
      const problem = `Desktop VS Code could not be downloaded (${cause.message ?? cause}).`;
      if (wanted || process.platform === 'win32')
        throw new Error(`${problem} Check the network or HTTPS_PROXY.`, { cause });
      console.log(`${problem} Using code-server.`);
    }
  }
  return { kind: 'code-server', program: findCodeServer(`4.${release}`) };
}

function findCodeServer(version) {
  if (process.env.GREENLIGHT_CODE_SERVER) return process.env.GREENLIGHT_CODE_SERVER;
  const advice = 'Or set GREENLIGHT_CODE_SERVER to a code-server of version 4.109 or later.';
  if (version !== '4.139.1') return join(installFromConda(`code-server=${version}`, advice), 'code-server');

  // conda-forge has no build of it, so its makers' package is compiled against conda-forge's Node.
  const programs = installFromConda('nodejs=24 krb5', advice);
  const [prefix, program] = [dirname(programs), join(programs, 'code-server')];
  if (existsSync(program)) return program;
  // Its install script runs npm again, and would inherit `--global`.
  const folder = join(prefix, 'code-server');
  const args = ['install', '--prefix', folder, '--unsafe-perm', '--no-audit', `code-server@${version}`];
  const env = {
    PATH: programs + delimiter + process.env.PATH,
    CPATH: join(prefix, 'include'),
    npm_config_nodedir: prefix,
    // Its install script reads Node's version here, where `npm test` has left that of its own Node.
    npm_config_user_agent: undefined,
  };
  install(
    `code-server ${version}`,
    [[join(programs, 'npm'), args]],
    ['It needs a C++ compiler, make and Python.', advice],
    env,
  );
  symlinkSync(join(folder, 'node_modules', '.bin', 'code-server'), program);
  return program;
}

/** The headless shell comes first: it has no tabs or address bar to draw. */
export function findChromium() {
  const find = () =>
    process.env.GREENLIGHT_CHROMIUM ??
    onPath('chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome') ??
    [chromium.executablePath()].find(existsSync);
  if (find()) return find();

  const playwright = join(resolvePackage('playwright-core/package.json'), '..', 'cli.js');
  install(
    'Chromium',
    aptCommands('chromium-headless-shell', 'fonts-dejavu-core', 'procps') ?? [
      [process.execPath, [playwright, 'install', '--no-shell', 'chromium']],
    ],
    [
      'On Debian run:\n  sudo apt-get install chromium-headless-shell',
      'Or set GREENLIGHT_CHROMIUM to a Chrome or Chromium program.',
    ],
  );
  return find();
}
