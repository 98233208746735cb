// Keys, gateways and local servers as users have them.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { call, failure, MADE_UP_KEY, resultsIn, text } from '../stand-in/server.mjs';
import { DONE, startAgent } from '../support/agent.mjs';
import { startCli } from '../support/cli.mjs';
import { DEPLOY, startWithServers } from '../support/mcp.mjs';
import { until } from '../support/scratch.mjs';

const rejected = (message) => failure(400, 'invalid_request_error', message);
const lastReply = (agent) => agent.logged('reply').at(-1);
const assertDollars = (cost, micro) => assert.ok(Math.abs(cost * 1e6 - micro) < 0.01, `${cost} for ${micro}`);

/** Moves all that has happened into the past. */
async function letPass(agent, minutes) {
  await agent.conversation.close();
  const path = join(agent.conversation.folder, 'log.jsonl');
  const earlier = (at) => new Date(Date.parse(at) - minutes * 60_000).toISOString();
  writeFileSync(path, readFileSync(path, 'utf8').replace(/(?<="at":")[^"]+/g, earlier));
  agent.api.minutes += minutes;
  agent.open(agent.conversation.folder);
}

describe('a key for several workspaces', () => {
  it('has its workspace asked for until it is right, and the message is kept', async () => {
    let id;
    const agent = await startAgent({ host: { workspaceId: async () => id } });
    agent.api.workspace = 'wrkspc_right';
    await agent.turn('Hi.');
    for (id of ['Default', 'wrkspc_wrong', 'wrkspc_right']) {
      assert.equal(agent.conversation.ending.remedy, 'setWorkspace');
      await agent.conversation.resume();
    }
    assert.deepEqual(agent.conversation.ending, DONE);
    assert.equal(agent.api.requests[0].messages[0].content.at(-1).text, 'Go.');
  });

  it('takes ANTHROPIC_WORKSPACE_ID headless, and names it', async () => {
    const { api, greenlight } = await startCli();
    Object.assign(api, { workspace: 'wrkspc_right', respond: 'Hi.' });
    assert.match((await greenlight(['Go'])).stderr, /ANTHROPIC_WORKSPACE_ID.*identity-linked/);
    const env = { ANTHROPIC_WORKSPACE_ID: ' wrkspc_right\r' };
    assert.equal((await greenlight(['Go'], { env })).stdout, 'Hi.\n');
  });
});

describe('a long call', () => {
  it('streams as it is written, so it does not time out', async () => {
    const agent = await startAgent({ idleTimeout: 0.7, verify: 'never' });
    const write = call('write_file', { path: agent.path('a.txt'), content: 'word '.repeat(60) });
    assert.deepEqual(await agent.turn({ content: [write], paceMs: 20 }, 'Done.'), DONE);
    assert.equal(agent.read('a.txt'), write.input.content);
  });

  it('of an MCP tool does too', async () => {
    const agent = await startWithServers({ deploy: DEPLOY }, { idleTimeout: 0.7, canAsk: false });
    const long = call('mcp__deploy__get_log', { id: 'word '.repeat(60) });
    assert.deepEqual(await agent.turn({ content: [long], paceMs: 20 }, 'Done.'), DONE);
    assert.equal(agent.logged('result').length, 1);
  });
});

describe('the cache', () => {
  it('lasts 5 minutes until a step is slow, and then an hour, at twice the input price', async () => {
    const agent = await startAgent();
    const turnAfter = async (minutes) => {
      await letPass(agent, minutes);
      await agent.turn('Fine.');
      return [agent.api.received.at(-1).body.includes('"ttl":"1h"'), lastReply(agent).usage.cacheRead > 0];
    };
    await agent.turn('Fine.');
    assert.deepEqual(await turnAfter(2), [false, true]);
    assert.deepEqual(await turnAfter(600), [false, false], 'An hour would not have helped overnight.');
    assertDollars(
      lastReply(agent).costUsd,
      lastReply(agent).usage.cacheWrite * 5 + lastReply(agent).usage.output * 20,
    );
    assert.deepEqual(await turnAfter(7), [true, false]);
    assertDollars(
      lastReply(agent).costUsd,
      lastReply(agent).usage.cacheWrite * 8 + lastReply(agent).usage.output * 20,
    );
    assert.deepEqual(await turnAfter(30), [true, true]);
    for (const isLong of [true, false]) {
      agent.api.script('A summary.');
      await agent.conversation.send('/compact');
      assert.equal((await turnAfter(1))[0], isLong, 'A slow step counts until the second summary after it.');
    }
  });
});

describe('a gateway', () => {
  it('to legacy Bedrock gets the cache marker on the last block', async () => {
    const agent = await startAgent();
    agent.api.unknownFields = ['cache_control'];
    assert.deepEqual([await agent.turn('One.'), await agent.turn('Two.')], [DONE, DONE]);
    assert.ok(lastReply(agent).usage.cacheRead > 0);
    assert.doesNotMatch(JSON.stringify(agent.conversation.entries), /cache_control/);
  });

  it('is sent a field that it does not know only once, and the history stays whole', async () => {
    const agent = await startAgent();
    agent.api.unknownFields = ['eager_input_streaming', 'ttl'];
    assert.deepEqual(await agent.turn('One.'), DONE);
    await letPass(agent, 7);
    assert.deepEqual([await agent.turn('Two.'), await agent.turn('Three.')], [DONE, DONE]);
    assert.match(agent.api.rejections.splice(0).join('\n'), /^.*eager_input_streaming.*\n.*ttl.*$/);
    assert.deepEqual(agent.logged('context'), []);
  });

  it('that reads only x-api-key gets the key there', async () => {
    const agent = await startAgent();
    agent.api.keyHeader = 'x-api-key';
    assert.deepEqual(await agent.turn('Hi.'), DONE);
    agent.settings.headers = { 'X-Api-Key': MADE_UP_KEY };
    agent.key = 'none';
    assert.deepEqual(await agent.turn('Hi.'), DONE, "The user's own header goes first.");
  });

  it('that answers with a web page is named as that', async () => {
    const agent = await startAgent();
    const headers = { 'content-type': 'text/html; charset=utf-8' };
    const { message } = await agent.turn(failure(200, undefined, 'Sign in', { headers }));
    assert.match(message, /^127\S+ answered with a web page/);
  });

  it('can be given with the path of the API', async () => {
    const agent = await startAgent();
    for (const path of ['/', '/v1', '/V1/', '/v1/messages']) {
      agent.settings.baseUrl = agent.api.url + path;
      assert.deepEqual(await agent.turn('Hi.'), DONE);
    }
  });

  it('gets ANTHROPIC_AUTH_TOKEN and not the key, and commands get neither', async () => {
    const { api, cwd, logs, greenlight } = await startCli();
    const env = { ANTHROPIC_AUTH_TOKEN: MADE_UP_KEY, ANTHROPIC_API_KEY: 'a-made-up-key-of-my-own' };
    writeFileSync(join(cwd, 'notes.txt'), Object.values(env).join('\n'));
    api.script([call('bash', { command: 'cat notes.txt; echo "[$ANTHROPIC_AUTH_TOKEN]"', cwd })], 'Done.');
    assert.equal((await greenlight(['--mode', 'auto', 'Go'], { env })).code, 0);
    assert.match(api.received[1].body, /hidden by Greenlight.*\[\]/);
    assert.doesNotMatch(JSON.stringify(api.received), /of-my-own/);
    assert.doesNotMatch(readFileSync(logs()[0], 'utf8'), /made-up/);
  });

  it('hides the credential of a header also where it stands without its scheme', async () => {
    const { api, cwd, greenlight } = await startCli();
    api.script([call('bash', { command: "printf '%s-%s' proxy pass-of-mine", cwd })], 'Done.');
    await greenlight(['--mode', 'auto', '--header', 'X-Proxy-Auth: token proxy-pass-of-mine', 'Go']);
    assert.match(resultsIn(api.requests[1])[0].text, /^\[API key hidden by Greenlight\]/);
  });

  it('can have a word for its key, and commands still get the variables that hold that word', async () => {
    const { api, cwd, greenlight } = await startCli();
    const env = { ANTHROPIC_AUTH_TOKEN: 'lmstudio', MODELS: '.lmstudio/bin' };
    api.script([call('bash', { command: 'echo "${#MODELS} letters"', cwd })], 'Done.');
    await greenlight(['--mode', 'auto', '--header', `Authorization: Bearer ${MADE_UP_KEY}`, 'Go'], { env });
    assert.match(resultsIn(api.requests[1])[0].text, /^13 letters/);
  });

  it("has OpenRouter's ids, which are known for what they are", async () => {
    const agent = await startAgent();
    agent.api.listModels = () => [];
    const usage = {
      input_tokens: 1e6,
      cache_read_input_tokens: 0,
      cache_creation_input_tokens: 0,
      output_tokens: 1e5,
    };
    for (const [model, cost] of [
      ['anthropic/claude-opus-5.6', 6],
      ['anthropic/claude-sonnet-4.6', 4.5],
    ]) {
      agent.settings.model = model;
      agent.open();
      await agent.turn({ content: [text('Hi.')], usage });
      assert.deepEqual(
        [lastReply(agent).costUsd, agent.api.requests.at(-1).thinking?.type],
        [cost, 'adaptive'],
      );
    }
  });
});

describe("a local model's window", () => {
  it('is taken to be small, until the server lists it or the user says otherwise', async () => {
    const model = 'qwen3-coder:30b';
    const agent = await startAgent({ model });
    const budget = async () => (await agent.turn('Hi.'), agent.transcript.meter.budget);
    agent.api.listModels = () => [{ id: model }, { id: 'scripted-demo' }];
    assert.equal(await budget(), 26_214);
    agent.settings.model = 'scripted-demo';
    assert.equal(await budget(), 100_000, "A gateway's alias is no local model.");
    assert.equal(agent.host.catalog.infoOf('http://localhost:11434', 'claude-opus-5-6').window, 32_768);
    agent.settings.model = model;
    agent.settings.contextTokens = 60_000;
    assert.equal(await budget(), 60_000);

    agent.host.catalog = new agent.host.catalog.constructor();
    agent.open();
    agent.api.listModels = () => [{ id: model, max_model_len: 20_000 }];
    await until(async () => (await budget()) === 16_000, 3_000);
  });

  for (const [server, complaint] of Object.entries({
    'llama.cpp': 'request (9238 tokens) exceeds the available context size (8192 tokens), try increasing it',
    vLLM: "'max_tokens' or 'max_completion_tokens' is too large: 64000. This model's maximum context length is 8192 tokens and your request has 2000 input tokens (64000 > 8192 - 2000).",
  })) {
    it(`is learned from the complaint of ${server}`, async () => {
      const agent = await startAgent({ model: 'scripted-demo' });
      Object.assign(agent.api, { listModels: () => [], respond: 'Hi.' });
      assert.deepEqual(await agent.turn(rejected(complaint)), DONE);
      assert.equal(agent.transcript.meter.budget, 6_553);
      assert.deepEqual(
        [agent.api.requests.at(-1).max_tokens, agent.logged('context').length],
        server === 'vLLM' ? [1_638, 0] : [64_000, 1],
      );
    });
  }
});
