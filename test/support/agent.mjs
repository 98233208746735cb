// The boundary that most tests use: a real conversation on real files, with only the model stood in for.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { rgPath } from '@vscode/ripgrep';
import { ROOT } from '../../scripts/project.mjs';
import { EMPTY_TRANSCRIPT, reduce } from '../../src/protocol/transcript.ts';
import { BlobStore } from '../../src/system/blobs.ts';
import { diskFiles } from '../../src/system/disk-files.ts';
import { Redactor } from '../../src/system/redactor.ts';
import { call, MADE_UP_KEY, resultsIn } from '../stand-in/server.mjs';
import { afterTest, scratchFolder, strictApi, until } from './scratch.mjs';

// tsx would give an import its own copy of these modules, with classes that the product does not recognise.
const require = createRequire(import.meta.url);
const { Conversation } = require('../../src/conversation/conversation.ts');
const { ModelCatalog } = require('../../src/conversation/model-catalog.ts');
const { parseSettings } = require('../../src/conversation/settings.ts');

/** `answer` decides each call that asks. Without it, a call waits for the test to decide. */
export async function startAgent({
  files,
  encoding = 'utf-8',
  canAsk = true,
  answer,
  seed,
  host,
  ...settings
} = {}) {
  const api = await strictApi({ seed });
  const root = scratchFolder(files);
  const labelOf = (name) => `greenlight.${name}`;
  const agent = {
    api,
    root,
    roots: [root],
    key: MADE_UP_KEY,
    settings: { mode: 'edit', baseUrl: api.url, ...settings },
    stateFolder: scratchFolder(),
    events: [],
    transcript: EMPTY_TRANSCRIPT,

    path: (name) => join(root, name),
    read: (name, as = 'utf8') => readFileSync(join(root, name), as),
    logged: (type) => agent.conversation.entries.filter((entry) => entry.type === type),
    awaitedCall: () => until(() => agent.transcript.activity.awaiting[0]),

    /** Plays one turn, and gives its ending. */
    async turn(...steps) {
      api.script(...steps);
      await agent.conversation.send('Go.');
      return agent.conversation.ending;
    },
    /** Has the model make one call, and gives the result as the model got it. */
    async use(name, input) {
      assert.deepEqual(await agent.turn([call(name, input)], 'Done.'), DONE);
      return resultsIn(api.requests.at(-1))[0];
    },
    /** Leaves the last conversation as it is, as a second window would. */
    open(folder) {
      const conversation = (agent.conversation = new Conversation(agent.host, folder));
      afterTest(() => conversation.close());
      return conversation;
    },
    async reload() {
      await agent.conversation.close();
      agent.open(agent.conversation.folder);
    },
    bash: (command, options) => agent.use('bash', { command, cwd: root, ...options }),
  };

  const redactor = new Redactor();
  agent.host = {
    roots: () => agent.roots,
    mode: () => agent.settings.mode,
    isTrusted: () => true,
    rememberRules: (rules) => (agent.settings.allow = [...(agent.settings.allow ?? []), ...rules]),
    apiKey: async () => agent.key,
    settings: () => parseSettings((name) => agent.settings[name], labelOf),
    labelOf,
    homeFolder: join(agent.stateFolder, 'home'),
    findRipgrep: async () => rgPath,
    onEvent(event) {
      agent.events.push(event);
      agent.transcript = reduce(agent.transcript, event);
      agent.onEvent?.(event);
      const [callId] = event.activity?.awaiting ?? [];
      if (callId && answer)
        setImmediate(() => agent.conversation.decide(callId, { approved: answer === 'approve' }));
    },
    catalog: new ModelCatalog(),
    files: diskFiles(encoding),
    blobs: new BlobStore(agent.stateFolder, redactor),
    redactor,
    canAsk,
    injectedFolder: join(ROOT, 'dist', 'injected'),
    ...host,
  };
  agent.open();
  return agent;
}

export const DONE = { status: 'done', message: undefined, remedy: undefined };

export function assertError(result, pattern) {
  assert.match(result.text, pattern);
  assert.equal(result.isError, true);
}

export const PIXEL = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==',
  'base64',
);
