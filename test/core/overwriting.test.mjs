import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { call, MADE_UP_KEY } from '../stand-in/server.mjs';
import { assertError, startAgent } from '../support/agent.mjs';

const LONG = Array.from({ length: 5_000 }, (_, index) => `line ${index + 1}.\r\n`).join('');
const read = (input) => ['read_file', input];
const edit = (old_text, new_text) => ['edit_file', { old_text, new_text }];
const pages = (...offsets) => offsets.map((offset) => read({ offset }));

describe('write_file on a file that exists', () => {
  async function start(content, uses = []) {
    const agent = await startAgent({ files: { a: content } });
    const path = agent.path('a');
    await agent.turn(...uses.map(([tool, input]) => [call(tool, { path, ...input })]), 'Done.');
    assert.ok(agent.logged('result').every(({ isError }) => !isError));
    return Object.assign(agent, { write: () => agent.use('write_file', { path, content: 'new' }) });
  }

  const REFUSED = {
    'a read of 1 line of 5,000': [LONG, [read({ limit: 1 })], /Read it on from offset 2, or use edit_file/],
    'pages with one line between them': [LONG, pages(1, 1_001, 2_002, 3_001, 4_001), /from offset 2001,/],
    'a page that was cut for its size': [`${'x'.repeat(999)}\n`.repeat(40), [read()], /from offset 31,/],
    'a line that was cut': [`a\n${'x'.repeat(2_001)}\nb`, [read()], /from offset 2, column 2001,/],
    'the end of a line': ['abc', [read({ column: 2 })], /from offset 1, or/],
    'an edit after a part was read': [LONG, [read({ limit: 1 }), edit('line 1.', '')], /have not seen/],
    'an edit with no read': ['a b', [edit('a', 'c')], /have not read it/],
    'pages of two versions': [
      'a\nb\n',
      [read({ limit: 1 }), edit('a', 'c'), read({ offset: 2 })],
      /offset 1,/,
    ],
    'a read with a value blanked': [`key=${MADE_UP_KEY}\n`, [read()], /holds a secret.*Use edit_file/],
  };
  for (const [name, [content, uses, message]] of Object.entries(REFUSED)) {
    it(`is refused after ${name}`, async () => {
      const agent = await start(content, uses);
      const before = agent.read('a');
      assertError(await agent.write(), message);
      assert.equal(agent.read('a'), before);
    });
  }

  it('is refused in the same reply as the read', async () => {
    const agent = await start('old');
    const path = agent.path('a');
    await agent.turn([call('read_file', { path }), call('write_file', { path, content: 'new' })], 'Done.');
    assert.deepEqual([agent.logged('result').at(-1).isError, agent.read('a')], [true, 'old']);
  });

  const ALLOWED = {
    'every page, in any order': [LONG, pages(4_001, 1, 2_001, 1_001, 3_001)],
    'a long line in two parts': [
      `a\n${'😀'.repeat(3_000)}\n\n`,
      [read(), read({ offset: 2, column: 2_001 })],
    ],
    'a whole read, an edit and a look at one line': ['a\nb\n', [read(), edit('a', 'c'), read({ limit: 1 })]],
    'its own write': ['', [['write_file', { content: LONG }], read({ limit: 1 })]],
  };
  for (const [name, [content, uses]] of Object.entries(ALLOWED)) {
    it(`replaces it after ${name}, and a reload`, async () => {
      const agent = await start(content, uses);
      await agent.reload();
      assert.deepEqual([(await agent.write()).text, agent.read('a')], ['Replaced.', 'new']);
    });
  }

  it('counts a mention for the lines that it names', async () => {
    const agent = await start('a\nb\nc\n');
    agent.api.script('Seen.');
    await agent.conversation.send('See @a:1-2');
    assertError(await agent.write(), /from offset 3,/);
    await agent.use('read_file', { path: agent.path('a'), offset: 3 });
    assert.equal((await agent.write()).text, 'Replaced.');
  });

  it('asks for a new read where an older log does not say how much was shown', async () => {
    const agent = await start('a\nb\n', [read({ limit: 1 }), edit('a', 'c')]);
    await agent.conversation.close();
    const log = join(agent.conversation.folder, 'log.jsonl');
    writeFileSync(log, readFileSync(log, 'utf8').replace(',"gaps":[[2,4]]', ''));
    await agent.reload();
    assert.deepEqual(Object.keys(agent.logged('result')[0].seen), ['path', 'hash']);
    assertError(await agent.write(), /from offset 1,/);
    await agent.use('read_file', { path: agent.path('a') });
    assert.equal((await agent.write()).text, 'Replaced.');
  });
});
