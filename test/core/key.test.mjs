import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { BLANK } from '../../src/system/redactor.ts';
import { failure, MADE_UP_KEY as KEY } from '../stand-in/server.mjs';
import { assertError, DONE, startAgent } from '../support/agent.mjs';
import { setEnvironment } from '../support/scratch.mjs';
import { storedIn } from '../support/trees.mjs';

/** Also a part of it, which a cut could leave. Only the private copies for undo may hold it. */
function assertKeyIsNowhere(agent) {
  rmSync(join(agent.conversation.folder, 'secrets'), { recursive: true, force: true });
  const stored = storedIn(agent.stateFolder);
  const everything = [
    stored,
    JSON.stringify(agent.events),
    ...agent.api.received.map(({ body }) => body),
  ].join();
  assert.ok(stored.length > 0);
  for (const part of [KEY.slice(0, 14), KEY.slice(-14)]) assert.equal(everything.includes(part), false, part);
}

describe('the API key', () => {
  it('is blanked in a reply as it streams', async () => {
    const agent = await startAgent();
    await agent.turn(`It is ${KEY}.`);
    assert.equal(agent.events.map(({ delta }) => delta?.text ?? '').join(''), `It is ${BLANK}.`);
  });

  it('is blanked before a line is cut, in reads, searches, hints and diffs', async () => {
    const lines = [280, 1_980].map((padding) => `find${'.'.repeat(padding)}${KEY}${'.'.repeat(400)}`);
    const agent = await startAgent({
      files: { a: `const key = "${KEY}";\nlet b = 1;\n${lines.join('\n')}` },
    });
    const path = agent.path('a');
    assert.ok((await agent.use('read_file', { path })).text.includes(BLANK));
    await agent.use('read_file', { path, offset: 1, column: 25 });
    assert.ok((await agent.use('search', { path, pattern: 'find|key' })).text.includes(BLANK));
    assert.ok(
      (await agent.use('edit_file', { path, old_text: 'const key = "";', new_text: '' })).text.includes(
        BLANK,
      ),
    );
    await agent.use('edit_file', { path, old_text: 'b = 1', new_text: 'b = 2' });
    assert.ok(agent.read('a').startsWith(`const key = "${KEY}";\nlet b = 2;`));
    assertKeyIsNowhere(agent);
  });

  it('is not given to a child, and is blanked when one prints it in pieces', async () => {
    setEnvironment({ ANTHROPIC_API_KEY: 'another-made-up-key', COPY: `Bearer ${KEY}` });
    const script = `const key = require('fs').readFileSync('key', 'utf8');
      console.log(process.env.ANTHROPIC_API_KEY, process.env.COPY);
      process.stdout.write(key.slice(0, 20));
      setTimeout(() => console.log(key.slice(20)), 100);`;
    const agent = await startAgent({ testCommand: 'node print.js', files: { key: KEY, 'print.js': script } });
    assert.ok(
      (await agent.use('run_tests', { path: agent.root })).text.endsWith(`undefined undefined\n${BLANK}`),
    );
    assertKeyIsNowhere(agent);
  });

  it("is blanked in a test's failure, a message and a gateway's error", async () => {
    const test = `require('node:test')('leaks', () => { throw new Error(require('fs').readFileSync('key', 'utf8')); });`;
    const agent = await startAgent({ testCommand: 'node --test', files: { key: KEY, 'a.test.js': test } });
    assert.ok((await agent.use('run_tests', { path: agent.root })).text.includes(`Error: ${BLANK}`));
    agent.api.script(failure(403, 'permission_error', `Bad token ${KEY}`));
    await agent.conversation.send(`Is ${KEY} right?`);
    assertKeyIsNowhere(agent);
  });

  it('is never replaced in a file by its blank', async () => {
    const agent = await startAgent({ files: { a: `key=${KEY}\nb=1\n` } });
    const path = agent.path('a');
    await agent.use('read_file', { path });
    assertError(
      await agent.use('write_file', { path, content: `key=${BLANK}\nb=2\n` }),
      /stand-in for the real value/,
    );
    assertError(
      await agent.use('edit_file', { path, old_text: 'b=1', new_text: BLANK }),
      /stand-in for the real value/,
    );
    assert.equal(agent.read('a'), `key=${KEY}\nb=1\n`);
  });

  it('is the only credential that is sent', async () => {
    setEnvironment({
      ANTHROPIC_API_KEY: 'ambient-key',
      ANTHROPIC_AUTH_TOKEN: 'ambient-token',
      ANTHROPIC_CUSTOM_HEADERS: 'Authorization: Bearer ambient-header\nX-Extra: ambient-extra',
    });
    const agent = await startAgent();
    assert.deepEqual(await agent.turn('Hi.'), DONE);
    assert.doesNotMatch(JSON.stringify(agent.api.received), /ambient/);
  });

  for (const [name, key, requests] of [
    ['missing', undefined, 0],
    ['rejected', 'a-wrong-made-up-key', 1],
  ]) {
    it(`when ${name}, is asked for, and the message is kept`, async () => {
      setEnvironment({ ANTHROPIC_API_KEY: KEY });
      const agent = await startAgent();
      agent.key = key;
      assert.deepEqual([(await agent.turn('Hi.')).remedy, agent.api.received.length], ['setKey', requests]);
      agent.key = KEY;
      await agent.conversation.resume();
      assert.equal(agent.api.requests[0].messages[0].content.at(-1).text, 'Go.');
    });
  }
});
