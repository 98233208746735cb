// Opens a real editor with Greenlight installed, on a scratch copy of the sample project.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { startDemo } from './demo/demo.mjs';
import { startCodeServer } from './editors/code-server.mjs';
import { createProfile } from './editors/profile.mjs';
import { findEditor } from './editors/programs.mjs';
import { buildVsix, VSIX } from './project.mjs';

async function openDesktop(editor, args, env) {
  const window = spawn(editor.program, ['--skip-welcome', '--skip-release-notes', ...args], {
    env,
    stdio: 'ignore',
  });
  await once(window, 'spawn');
  console.log('Greenlight is open in VS Code. Close the window, or press Ctrl+C, to end.');
  const closed = once(window, 'exit');
  return { closed, close: () => (window.kill(), closed) };
}

async function openServer(editor, args, env) {
  const password = randomBytes(12).toString('base64url');
  const server = await startCodeServer(editor.program, args, { ...env, PASSWORD: password });
  console.log(`\nOpen      ${server.origin}/\nPassword  ${password}\n\nPress Ctrl+C to end.`);
  return server;
}

async function start() {
  const editor = await findEditor();
  console.log('Building…');
  buildVsix();
  const profile = createProfile(editor);
  process.once('exit', profile.remove);
  const interrupted = Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal)));
  const demo = await startDemo(profile.workspace, join(profile.folder, 'demo.vsix'));
  for (const vsix of [VSIX, demo.vsix]) profile.install(vsix);

  console.log(`The sample project is in ${profile.workspace}, which is deleted at the end.`);
  console.log('No API key? Press "Scripted demo" in the status bar.');
  // Greenlight offers to import the key. It never uses it unasked.
  const env = { ...profile.env, ...demo.env, ANTHROPIC_API_KEY: process.env.ANTHROPIC_API_KEY };
  const open = editor.kind === 'desktop' ? openDesktop : openServer;
  const window = await open(editor, [...profile.args, '--disable-workspace-trust', profile.workspace], env);
  await Promise.race([window.closed, interrupted]);
  await window.close();
}

try {
  await start();
  process.exit(0);
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
