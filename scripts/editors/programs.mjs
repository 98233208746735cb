// Finds or installs an editor and a browser. Where it cannot, the error gives the command that mends it.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { downloadAndUnzipVSCode } from '@vscode/test-electron';
import { chromium } from 'playwright-core';
import { aptCommands, CACHE, install, installFromConda, onPath } from '../installers.mjs';
import { resolvePackage } from '../project.mjs';

const DESKTOP_VERSION = '1.114.0';
const CODE_SERVER_VERSION = '4.114.0';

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
  const advice = 'Or set GREENLIGHT_CODE_SERVER to a code-server of version 4.109 or later.';
  return join(installFromConda(`code-server=${CODE_SERVER_VERSION}`, advice), 'code-server');
}

export function findChromium() {
  const find = () =>
    process.env.GREENLIGHT_CHROMIUM ??
    onPath('chromium', 'chromium-browser', 'google-chrome') ??
    [chromium.executablePath()].find(existsSync);
  if (find()) return find();

  const playwright = join(resolvePackage('playwright-core/package.json'), '..', 'cli.js');
  install(
    'Chromium',
    aptCommands('chromium', 'fonts-dejavu-core', 'procps') ?? [
      [process.execPath, [playwright, 'install', '--no-shell', 'chromium']],
    ],
    [
      'On Debian run:\n  sudo apt-get install chromium',
      'Or set GREENLIGHT_CHROMIUM to a Chrome or Chromium program.',
    ],
  );
  return find();
}
