// Drives the extension by its commands, from inside the extension host.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { call, MADE_UP_KEY, resultsIn } from '../stand-in/server.mjs';
import { afterTest, setEnvironment, strictApi } from '../support/scratch.mjs';

const { commands, workspace } = globalThis.vscode;
export const root = workspace.workspaceFolders[0].uri.fsPath;
let api;

export async function configure(settings) {
  for (const [name, value] of Object.entries(settings)) {
    await workspace.getConfiguration().update(name, value, true);
    afterTest(() => workspace.getConfiguration().update(name, undefined, true));
  }
}

/** A new conversation in Auto-edit, with no test run after each edit. Gives its stand-in. */
export async function startAfresh() {
  api = await strictApi();
  await configure({ 'greenlight.baseUrl': api.url, 'greenlight.mode': 'edit', 'greenlight.verify': 'never' });
  setEnvironment({ ANTHROPIC_API_KEY: MADE_UP_KEY });
  await commands.executeCommand('greenlight.newConversation');
  await commands.executeCommand('greenlight.importApiKey');
  return api;
}

export function ask(...steps) {
  api.script(...steps);
  return commands.executeCommand('greenlight.open', 'Go.');
}

export async function use(name, file, input) {
  assert.equal((await ask([call(name, { path: join(root, file), ...input })], 'Done.')).status, 'done');
  return resultsIn(api.requests.at(-1))[0].text;
}
