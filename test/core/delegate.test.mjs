import assert from 'node:assert/strict';
import { exported } from '../../src/system/log/export.ts';
import { transcriptOf } from '../../src/protocol/transcript.ts';
import { call, failure, resultsIn, text, thinking } from '../stand-in/server.mjs';
import { assertError, DONE, startAgent } from '../support/agent.mjs';
import { startCli } from '../support/cli.mjs';
import { asksForSummary, extendsRequest, lastText, wordsIn } from '../support/requests.mjs';
import { scratchFolder, until } from '../support/scratch.mjs';

const NAMES = ['a', 'b', 'c'];
const FILES = Object.fromEntries(NAMES.map((name) => [name, `the contents of ${name}`]));
const delegate = (task) => call('delegate', { task });
const isParent = (request) => request.tools.some(({ name }) => name === 'delegate');
const taskOf = (request) => request.messages[0].content.at(-1).text;

/** The parent delegates `tasks`, and then says "Done." `child` plays each sub-agent's steps. */
async function start(tasks, child, options) {
  const agent = await startAgent({ files: FILES, ...options });
  agent.api.respond = (request) => {
    if (!isParent(request)) return child(request, agent);
    return request.messages.length === 1 ? tasks.map(delegate) : 'Done.';
  };
  agent.parentRequests = () => agent.api.requests.filter(isParent);
  agent.childRequests = () => agent.api.requests.filter((request) => !isParent(request));
  return agent;
}

const readThenReport = (request, agent) =>
  request.messages.length === 1
    ? [thinking('Hm.'), text('Looking.'), call('read_file', { path: agent.path(taskOf(request)) })]
    : `Report on ${taskOf(request)}`;

describe('delegate', () => {
  it("runs three sub-agents at once, and the parent's next request holds only their reports", async () => {
    const agent = await start(NAMES, async (request, { childRequests }) => {
      // None is answered until all three have asked.
      await until(() => childRequests().length >= 3);
      return readThenReport(request, agent);
    });
    assert.deepEqual(await agent.turn(), DONE);

    const [first, next] = agent.parentRequests();
    assert.ok(extendsRequest(next, first));
    assert.deepEqual(
      resultsIn(next),
      NAMES.map((name) => ({ text: `Report on ${name}`, isError: false })),
    );
    assert.deepEqual(
      next.messages.map(({ content }) => content.length),
      [2, 3, 3],
    );
    assert.doesNotMatch(JSON.stringify(next), /the contents|Looking|Hm\./);
    for (const request of agent.childRequests()) {
      assert.deepEqual(
        request.tools.map(({ name }) => name),
        ['read_file', 'search'],
      );
      assert.doesNotMatch(wordsIn(request), /Go\./);
      const others = NAMES.filter((name) => name !== taskOf(request)).join('');
      assert.doesNotMatch(JSON.stringify(request), new RegExp(`contents of [${others}]`));
    }

    const cards = agent.transcript.rows.filter(({ kind }) => kind === 'call');
    assert.deepEqual(
      cards.map(({ nested }) => nested.map(({ result }) => result.text)),
      NAMES.map((name) => [`1\tthe contents of ${name}`]),
    );
    assert.equal(agent.transcript.spent.requests, 8);
    assert.deepEqual(transcriptOf(agent.conversation.entries).rows, agent.transcript.rows);
    assert.match(
      exported('md', 'id', agent.conversation.entries, agent.host.redactor),
      /### Sub-agent `toolu_2` · Result of `read_file`.*\n\n```text\n1\tthe contents of b/,
    );
    assert.ok(agent.events.every(({ delta }) => !delta || 'Done.'.includes(delta.text)));
  });

  it('cannot delegate, change a file, or read what would ask', async () => {
    const outside = scratchFolder({ x: 'private' });
    const tries = ({ path }) => [
      delegate('more'),
      call('write_file', { path: path('a'), content: '' }),
      call('read_file', { path: path('.env') }),
      call('search', { path: outside, pattern: 'private' }),
    ];
    const agent = await start(['a'], (request) => (request.messages.length === 1 ? tries(agent) : 'No.'), {
      mode: 'auto',
      files: { ...FILES, '.env': 'private' },
    });
    assert.deepEqual(await agent.turn(), DONE);
    const results = resultsIn(agent.childRequests()[1]);
    [
      /no tool named delegate/,
      /no tool named write_file/,
      /may hold secrets/,
      /outside the workspace/,
    ].forEach((pattern, index) => assertError(results[index], pattern));
    assert.equal(agent.read('a'), FILES.a);
  });

  it('leaves its parent to read a file before replacing it', async () => {
    const agent = await start(['a'], readThenReport);
    await agent.turn();
    assertError(
      await agent.use('write_file', { path: agent.path('a'), content: '' }),
      /you have not read it/,
    );
  });

  const endless = (_request, agent) => ({
    content: [call('read_file', { path: agent.path('a') })],
    usage: { output_tokens: 10_000 },
  });

  it('shares the step limit, and tells the parent how far it got', async () => {
    const agent = await start(NAMES, endless, { maxSteps: 8 });
    assert.match((await agent.turn()).message, /limit of 8 steps/);
    assert.equal(agent.api.requests.length, 8);
    await agent.conversation.resume();
    for (const result of resultsIn(agent.api.requests.at(-1)))
      assertError(result, /no report\. Paused at the limit[^]*- Read a: 1 line/);
    assert.deepEqual(agent.conversation.ending, DONE);
  });

  it('shares the cost limit', async () => {
    const agent = await start(['a'], endless, {
      maxCostUsd: 2.5,
      prices: { 'claude-opus-5-6': { input: 0, output: 100 } },
    });
    assert.match((await agent.turn()).message, /limit of \$2\.50/);
    assert.deepEqual([agent.childRequests().length, agent.parentRequests().length], [3, 1]);
  });

  for (const [how, end] of Object.entries({
    Stop: (agent) => agent.conversation.stop(),
    'a reload': (agent) => agent.reload(),
  })) {
    it(`ends on ${how}, and the conversation goes on`, async () => {
      const agent = await start(NAMES, (request) =>
        taskOf(request) === 'a' ? 'Report' : { content: [text('Hm')], fault: 'hang' },
      );
      const turn = agent.turn();
      await until(() => agent.logged('result').length === 1 && agent.childRequests().length === 3);
      await Promise.all([end(agent), turn]);
      await agent.conversation.resume();
      assert.deepEqual(
        resultsIn(agent.api.requests.at(-1)).map(({ isError }) => isError),
        [false, true, true],
      );
      assert.deepEqual([agent.conversation.ending, agent.childRequests().length], [DONE, 3]);
    });
  }

  it('fails alone', async () => {
    const agent = await start(['a', 'b'], (request) =>
      taskOf(request) === 'a' ? failure(403, 'permission_error', 'Not you') : 'Report',
    );
    assert.deepEqual(await agent.turn(), DONE);
    const [a, b] = resultsIn(agent.api.requests.at(-1));
    assertError(a, /gave no report.*Not you/);
    assert.equal(b.text, 'Report');
  });

  it("summarises its own context, and leaves the parent's as it is", async () => {
    let steps = 0;
    const agent = await start(['the task'], (request, { path }) => {
      if (asksForSummary(request)) return 'A summary.';
      return ++steps > 2
        ? 'Report'
        : {
            content: [call('read_file', { path: path('a') })],
            usage: steps === 2 ? { input_tokens: 200_000 } : {},
          };
    });
    assert.deepEqual(await agent.turn(), DONE);
    assert.match(wordsIn(agent.childRequests().at(-1)), /> the task[^]*A summary\./);
    assert.ok(extendsRequest(...agent.parentRequests().reverse()));
    assert.deepEqual(agent.logged('context'), []);
  });

  it('keeps a message that is typed meanwhile for the parent', async () => {
    const agent = await start(['a'], (request) => {
      if (request.messages.length === 1) void agent.conversation.send('Also this');
      return readThenReport(request, agent);
    });
    await agent.turn();
    assert.equal(lastText(agent.parentRequests()[1]), 'Also this');
    assert.doesNotMatch(JSON.stringify(agent.childRequests()), /Also this/);
  });

  it('prints its calls with their parent when headless, and only the answer as text', async () => {
    const { api, greenlight, path } = await startCli();
    api.script([delegate('Look')], [call('read_file', { path })], 'Report', 'Done.');
    const events = (await greenlight(['--json', 'Go'])).events();
    assert.deepEqual(
      events.map(({ type, name, parent }) => [type, name, parent].filter(Boolean).join(' ')),
      [
        'tool_call delegate',
        'tool_call read_file toolu_1',
        'tool_result read_file toolu_1',
        'tool_result delegate',
        'text',
        'result',
      ],
    );
  });
});
