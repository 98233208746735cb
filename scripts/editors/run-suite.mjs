// Runs test/editor/ in the extension host of a clean editor.
import { join } from 'node:path';
import { runTests } from '@vscode/test-electron';
import { ROOT } from '../project.mjs';
import { createProfile, ISOLATION_FLAGS } from './profile.mjs';
import { findChromium, findEditor } from './programs.mjs';

const editor = await findEditor();
const profile = createProfile(editor);
const isDesktop = editor.kind === 'desktop';
const dropped = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
await runTests({
  vscodeExecutablePath: isDesktop ? editor.program : join(import.meta.dirname, 'code-server-as-desktop.mjs'),
  extensionDevelopmentPath: ROOT,
  extensionTestsPath: join(ROOT, 'test', 'editor', 'index.cjs'),
  launchArgs: [profile.workspace, ...profile.args, ...ISOLATION_FLAGS],
  extensionTestsEnv: {
    ...dropped,
    ...profile.env,
    ...(!isDesktop && { GREENLIGHT_CODE_SERVER: editor.program, GREENLIGHT_CHROMIUM: findChromium() }),
  },
}).finally(profile.remove);
