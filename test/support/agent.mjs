// The boundary that most tests use: a real conversation on real files, with only the model stood in for.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { rgPath } from '@vscode/ripgrep';
import { ROOT } from '../../scripts/project.mjs';
import { EMPTY_TRANSCRIPT, reduce } from '../../src/protocol/transcript.ts';
import { call, MADE_UP_KEY, resultsIn } from '../stand-in/server.mjs';
import { afterTest, scratchFolder, strictApi, until } from './scratch.mjs';

// tsx would give an import its own copy of these modules, with classes that the product does not recognise.
const require = createRequire(import.meta.url);
const { Review } = require('../../src/changes/review.ts');
const { Timeline } = require('../../src/changes/timeline.ts');
const { BlobStore } = require('../../src/system/blobs.ts');
const { diskFiles } = require('../../src/system/disk-files.ts');
const { Archive } = require('../../src/system/log/archive.ts');
const { Redactor } = require('../../src/system/redactor.ts');
const { Conversation } = require('../../src/conversation/conversation.ts');
const { ModelCatalog } = require('../../src/model/endpoint.ts');
const { parseSettings } = require('../../src/conversation/settings.ts');

/** `answer` decides each call that asks. Without it, a call waits for the test to decide. */
export async function startAgent({
  files,
  encoding = 'utf-8',
  canAsk = true,
  answer,
  seed,
  host,
  root = scratchFolder(files),
  stateFolder = scratchFolder(),
  ...settings
} = {}) {
  const api = await strictApi({ seed });
  const labelOf = (name) => `greenlight.${name}`;
  // After the conversations have closed, and before their folders go.
  afterTest(() => Promise.all(agent.reviews.map((review) => review.settled())));
  const agent = {
    reviews: [],
    api,
    root,
    roots: [root],
    key: MADE_UP_KEY,
    settings: { mode: 'edit', baseUrl: api.url, ...settings },
    stateFolder,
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
    /** As in a new process: nothing is left but what was stored. */
    async reload() {
      await agent.conversation.close();
      agent.host = { ...agent.host, timeline: newTimeline() };
      agent.open(agent.conversation.entries.length > 0 ? agent.conversation.folder : undefined);
    },
    bash: (command, options) => agent.use('bash', { command, cwd: root, ...options }),
  };

  const [redactor, roots, disk] = [new Redactor(), () => agent.roots, diskFiles(encoding)];
  const newTimeline = () =>
    new Timeline({
      roots,
      files: host?.files ?? disk,
      blobs: new BlobStore(agent.stateFolder, redactor),
      folder: join(agent.stateFolder, 'baselines'),
      mayUseGit: () => true,
    });
  agent.host = {
    roots,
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
    files: disk,
    archive: new Archive(agent.stateFolder, roots),
    timeline: newTimeline(),
    redactor,
    canAsk,
    injectedFolder: join(ROOT, 'dist', 'injected'),
    ...host,
  };
  agent.open();
  return agent;
}

/** The review of the agent's changes, as the editor sets it up. */
export function reviewFor(agent) {
  const review = new Review({
    timeline: agent.host.timeline,
    path: join(agent.stateFolder, 'review.json'),
    isBusy: () => agent.transcript.activity.busy,
    onError: assert.ifError,
    onChange: () => undefined,
    onUndo: (undoing) => agent.conversation.noticeUndo(undoing),
  });
  agent.reviews.push(review);
  return review;
}

/** In Full auto, with a review that is loaded again at each reload. */
export async function startReviewing(files, options) {
  const agent = await startAgent({ mode: 'auto', answer: 'approve', files, ...options });
  const { reload } = agent;
  return Object.assign(agent, {
    review: reviewFor(agent),
    async reload() {
      await agent.review.settled();
      await reload();
      await (agent.review = reviewFor(agent)).load();
    },
    /** Of the files, to before the first message. Gives what the user is told. */
    async rewindAll() {
      await agent.conversation.rewind({ to: agent.logged('user')[0].id, files: true, conversation: false });
      assert.deepEqual(agent.conversation.ending, DONE);
      return agent.logged('rewind').at(-1).message;
    },
  });
}

/** A conversation in the same workspace that shares nothing in memory, as one in another process. */
export function twinOf({ root, stateFolder }, sharesState = true) {
  return startAgent({ mode: 'auto', answer: 'approve', root, ...(sharesState && { stateFolder }) });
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
