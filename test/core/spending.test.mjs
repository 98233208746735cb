import assert from 'node:assert/strict';
import { describeCost } from '../../src/protocol/spending.ts';
import { call, text } from '../stand-in/server.mjs';
import { DONE, startAgent } from '../support/agent.mjs';
import { startCli } from '../support/cli.mjs';
import { asksForSummary, wordsIn } from '../support/requests.mjs';

const ONE_MILLION = {
  input_tokens: 0,
  cache_creation_input_tokens: 0,
  cache_read_input_tokens: 0,
  output_tokens: 1e6,
};
const read = (agent, name) => call('read_file', { path: agent.path(name) });
const turnCosts = (agent) => agent.transcript.rows.flatMap(({ spent }) => (spent ? describeCost(spent) : []));

describe('spending', () => {
  it('pauses before the next request at $10 a turn, and Continue starts the count again', async () => {
    const agent = await startAgent({ files: { a: 'A' }, contextTokens: 900_000 });
    const sixDollars = { content: [read(agent, 'a')], usage: { ...ONE_MILLION, output_tokens: 300_000 } };
    const ending = await agent.turn(sixDollars, sixDollars, sixDollars, {
      content: [text('Done.')],
      usage: { ...ONE_MILLION, output_tokens: 0 },
    });
    assert.deepEqual(
      [ending.message, ending.remedy, agent.api.requests.length],
      ['Paused at the limit of $10 a turn.', 'continue', 2],
    );
    await agent.conversation.resume();
    assert.deepEqual(
      [agent.conversation.ending, turnCosts(agent), agent.transcript.spent.usd],
      [DONE, ['$12.00', '$6.00'], 18],
    );
  });

  it('counts a reply that broke off, and makes no retry past the limit', async () => {
    const agent = await startAgent({ maxCostUsd: 1 });
    agent.api.respond = {
      content: [text('word '.repeat(400))],
      usage: { input_tokens: 400_000 },
      fault: 'error',
    };
    assert.deepEqual([(await agent.turn()).status, agent.api.requests.length], ['limit', 1]);
    assert.ok(agent.transcript.spent.output > 400);
  });

  it('charges Haiku 5.5 five times as much past 100,000 tokens', async () => {
    const agent = await startAgent({ model: 'claude-haiku-5-5', contextTokens: 900_000 });
    for (const input_tokens of [100_000, 200_000])
      await agent.turn({ content: [text('Hi.')], usage: { ...ONE_MILLION, output_tokens: 0, input_tokens } });
    assert.deepEqual(turnCosts(agent), ['$0.01', '$0.10']);
  });

  it('shows a price that is not known as unknown, until it is set', async () => {
    const agent = await startAgent({ model: 'scripted-demo' });
    const step = { content: [text('Hi.')], usage: { ...ONE_MILLION, output_tokens: 50_000 } };
    await agent.turn(step);
    agent.settings.prices = { 'scripted-demo': { input: 1, output: 30 } };
    await agent.turn(step);
    assert.deepEqual(
      [...turnCosts(agent), describeCost(agent.transcript.spent)],
      ['cost unknown', '$1.50', '$1.50 + unknown'],
    );
  });

  const UNKNOWN =
    'Paused at the limit of $10 a turn. The price of scripted-demo is unknown, so it counts toward the cost limit at the dearest known price.';
  /** $6 at $40 a million. */
  const usage = { ...ONE_MILLION, output_tokens: 150_000 };

  it("counts a model with no price at the dearest known one, which can be the user's own", async () => {
    const agent = await startAgent({ files: { a: 'A' }, model: 'scripted-demo', contextTokens: 900_000 });
    agent.api.respond = {
      content: [read(agent, 'a')],
      usage: { ...usage, output_tokens: 90_000, input_tokens: 1 },
    };
    assert.deepEqual([(await agent.turn()).message, agent.api.requests.length], [UNKNOWN, 3]);
    assert.deepEqual(turnCosts(agent), ['cost unknown']);
    assert.deepEqual(new Set(agent.logged('reply').map(({ costUsd }) => costUsd)), new Set([null]));
    await agent.conversation.close();
    agent.settings.prices = { other: { input: 1, output: 200 } };
    agent.open();
    assert.deepEqual([(await agent.turn()).message, agent.api.requests.length], [UNKNOWN, 4]);
  });

  const UNPRICED = {
    'a sub-agent': () => [
      [call('delegate', { task: 'Look.' })],
      { content: [text('Seen.')], usage: { ...usage, output_tokens: 300_000 } },
    ],
    'a summary': (agent) => [
      [read(agent, 'a')],
      { content: [read(agent, 'a')], usage: { ...usage, input_tokens: 30_000 } },
      { content: [text('Summary.')], usage },
    ],
    'a request that failed': () =>
      Array(2).fill({ content: [text('Hi.')], usage: { input_tokens: 750_000 }, fault: 'error' }),
  };
  for (const [name, stepsOf] of Object.entries(UNPRICED)) {
    it(`counts ${name} of a model with no price`, async () => {
      const agent = await startAgent({ files: { a: 'A' }, model: 'scripted-demo', contextTokens: 20_000 });
      const steps = stepsOf(agent);
      const { message } = await agent.turn(...steps);
      assert.deepEqual([message, agent.api.requests.length], [UNKNOWN, steps.length]);
      assert.equal(agent.api.requests.some(asksForSummary), name === 'a summary');
    });
  }

  it('estimates the tokens where a gateway counts none', async () => {
    const agent = await startAgent({ files: { a: 'A' }, maxCostUsd: 0.02 });
    agent.api.respond = { content: [read(agent, 'a')], usage: { ...ONE_MILLION, output_tokens: 0 } };
    assert.match((await agent.turn()).message, /limit of \$0\.02 a turn\. The endpoint counts no tokens/);
  });

  it('tells a terminal that a model has no price, and stops it at --max-cost', async () => {
    const { api, greenlight, path } = await startCli();
    api.script({ content: [call('read_file', { path })], usage });
    const { code, stderr, events } = await greenlight([
      '--json',
      '--model',
      'scripted-demo',
      '--max-cost',
      '5',
      'Go',
    ]);
    assert.deepEqual([code, events().at(-1).status, events().at(-1).costUsd], [1, 'limit', null]);
    assert.match(stderr, /at the dearest known price\. Give its own with --price/);
  });

  it('still counts what a rewind took back, after a reload too', async () => {
    const agent = await startAgent();
    await agent.turn({ content: [text('Hi.')], usage: ONE_MILLION });
    await agent.conversation.rewind({ to: agent.logged('user')[0].id, files: false, conversation: true });
    await agent.reload();
    assert.equal(agent.transcript.spent.usd, 20);
  });
});

describe('a call that fails the same way again and again', () => {
  const nudges = (request) => wordsIn(request).split('failed the same way three times').length - 1;

  it('gets one nudge after the third time, and stops the turn at the fourth', async () => {
    const agent = await startAgent();
    agent.api.respond = [read(agent, 'missing')];
    const { status, message } = await agent.turn();
    assert.deepEqual(
      [status, message],
      ['limit', 'Paused: the same call failed the same way 4 times running.'],
    );
    assert.deepEqual(agent.api.requests.map(nudges), [0, 0, 0, 1]);
  });

  it('is the same failure whatever time it took', async () => {
    const agent = await startAgent({ mode: 'auto' });
    agent.api.respond = [
      call('bash', { command: 'echo "duration_ms: 1.$RANDOM in ${RANDOM}ms"; exit 1', cwd: agent.root }),
    ];
    assert.match((await agent.turn()).message, /same way 4 times/);
  });

  it('goes on when the nudge is heeded', async () => {
    const agent = await startAgent();
    const steps = ['a', 'a', 'a', 'b', 'b'].map((name) => [read(agent, name)]);
    assert.deepEqual(await agent.turn(...steps, 'Done.'), DONE);
  });

  it('is no loop while files change in between', async () => {
    const agent = await startAgent({ mode: 'auto' });
    const attempt = (name) => [
      call('write_file', { path: agent.path(name), content: '' }),
      call('bash', { command: 'exit 1', cwd: agent.root }),
    ];
    assert.deepEqual(await agent.turn(...['a', 'b', 'c', 'd'].map(attempt), 'Done.'), DONE);
    assert.equal(nudges(agent.api.requests.at(-1)), 0);
  });
});
