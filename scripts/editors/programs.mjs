// Finds or installs an editor and a browser. Where it cannot, the error gives the command that mends it.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { downloadAndUnzipVSCode } from '@vscode/test-electron';
import envPaths from 'env-paths';
import { chromium } from 'playwright-core';
import which from 'which';
import { resolvePackage, run } from '../project.mjs';

const DESKTOP_VERSION = '1.114.0';
const CODE_SERVER_VERSION = '4.114.0';
const CACHE = envPaths('greenlight', { suffix: '' }).cache;

const onPath = (...names) => names.map((name) => which.sync(name, { nothrow: true })).find(Boolean);

/** Desktop VS Code where there is a screen and it can be downloaded, and code-server otherwise. */
export async function findEditor() {
  const { GREENLIGHT_EDITOR: wanted, DISPLAY, WAYLAND_DISPLAY } = process.env;
  if (wanted && !['desktop', 'code-server'].includes(wanted)) {
    throw new Error(`GREENLIGHT_EDITOR must be desktop or code-server, not ${wanted}.`);
  }
  const hasScreen = process.platform !== 'linux' || Boolean(DISPLAY || WAYLAND_DISPLAY);
  if (wanted ? wanted === 'desktop' : hasScreen) {
    try {
      return {
        kind: 'desktop',
        program: await downloadAndUnzipVSCode({ version: DESKTOP_VERSION, cachePath: CACHE }),
      };
    } catch (cause) {
      const problem = `Desktop VS Code could not be downloaded (${cause.message ?? cause}).`;
      if (wanted || process.platform === 'win32')
        throw new Error(`${problem} Check the network or HTTPS_PROXY.`, { cause });
      console.log(`${problem} Using code-server.`);
    }
  }
  return { kind: 'code-server', program: findCodeServer() };
}

function findCodeServer() {
  if (process.env.GREENLIGHT_CODE_SERVER) return process.env.GREENLIGHT_CODE_SERVER;
  const prefix = join(CACHE, `code-server-${CODE_SERVER_VERSION}`);
  const program = join(prefix, 'bin', 'code-server');
  if (existsSync(program)) return program;

  const args = [
    'create',
    '-y',
    '-p',
    prefix,
    '--override-channels',
    '-c',
    'conda-forge',
    `code-server=${CODE_SERVER_VERSION}`,
  ];
  const conda = onPath('micromamba', 'mamba', 'conda');
  install('code-server', conda ? [[conda, args]] : [], [
    `Install micromamba and run:\n  micromamba ${args.join(' ')}`,
    'Or set GREENLIGHT_CODE_SERVER to a code-server of version 4.109 or later.',
  ]);
  return program;
}

export function findChromium() {
  const find = () =>
    process.env.GREENLIGHT_CHROMIUM ??
    onPath('chromium', 'chromium-browser', 'google-chrome') ??
    [chromium.executablePath()].find(existsSync);
  if (find()) return find();

  const canUseApt = process.getuid?.() === 0 && onPath('apt-get');
  const withApt = [
    ['apt-get', ['update']],
    ['apt-get', ['install', '-y', '--no-install-recommends', 'chromium', 'fonts-dejavu-core', 'procps']],
  ];
  const playwright = join(resolvePackage('playwright-core/package.json'), '..', 'cli.js');
  install(
    'Chromium',
    canUseApt ? withApt : [[process.execPath, [playwright, 'install', '--no-shell', 'chromium']]],
    [
      'On Debian run:\n  sudo apt-get install chromium',
      'Or set GREENLIGHT_CHROMIUM to a Chrome or Chromium program.',
    ],
  );
  return find();
}

function install(name, commands, advice) {
  const problem = [`${name} is missing, and could not be installed.`, ...advice].join('\n');
  if (commands.length === 0) throw new Error(problem);
  console.log(`Installing ${name}…`);
  try {
    for (const [program, args] of commands)
      run(program, args, { env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' } });
  } catch (cause) {
    throw new Error(`${cause.message.slice(-2_000)}\n${problem}`, { cause });
  }
}
