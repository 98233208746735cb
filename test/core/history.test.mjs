import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  existsSync,
  readFileSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../scripts/project.mjs';
import { Archive, remove, rename, titleOf, wordsOf } from '../../src/system/log/archive.ts';
import { call, resultsIn, text, thinking } from '../stand-in/server.mjs';
import { DONE, startAgent } from '../support/agent.mjs';
import { byEdits, changed, changeOnDisk, startFixing } from '../support/fixing.mjs';
import { extendsRequest, wordsIn } from '../support/requests.mjs';
import { afterTest, scratchFolder, until, writeFiles } from '../support/scratch.mjs';
import { commitAll, git } from '../support/trees.mjs';

const VERSION_1 = readFileSync(join(ROOT, 'test', 'fixtures', 'log-v1.jsonl'), 'utf8');
const logOf = (agent) => join(agent.conversation.folder, 'log.jsonl');
const read = (agent, name) => call('read_file', { path: agent.path(name) });
const storedWith = (log) => scratchFolder({ 'log.jsonl': log });

describe('a stored conversation', () => {
  for (const [form, log] of [
    ['as it was written', VERSION_1],
    ['with a BOM and CRLF', `\uFEFF${VERSION_1.replaceAll('\n', '\r\n')}`],
  ]) {
    it(`of format version 1 opens whole, and goes on with its signed thinking, ${form}`, async () => {
      const agent = await startAgent();
      agent.open(storedWith(log));
      assert.deepEqual(
        agent.conversation.entries,
        VERSION_1.trimEnd()
          .split('\n')
          .map((line) => JSON.parse(line)),
      );
      assert.equal(
        agent.transcript.rows.map(({ kind }) => kind).join(' '),
        [
          'user thinking call notice text spending',
          'user call text spending',
          'user tests tests thinking call call call text tests tests outcome spending',
          'user call text outcome spending',
          'summary spending rewind',
          'user thinking call thinking text spending',
        ].join(' '),
      );
      assert.deepEqual(await agent.turn('Yes.'), DONE);
      assert.match(agent.api.received[0].body, /tax rate is added[^]*"thinking":"It worked\."[^]*Ready ✓/);
      assert.doesNotMatch(agent.api.received[0].body, /Forget this one/);
    });
  }

  it('of format version 1 opens with its attachments, skills, sub-agent and MCP calls', async () => {
    const agent = await startAgent();
    agent.open(storedWith(readFileSync(join(ROOT, 'test', 'fixtures', 'log-v1-tools.jsonl'))));
    const { rows } = agent.transcript;
    assert.equal(
      rows.map(({ kind }) => kind).join(' '),
      'notice instructions skills user call call text spending',
    );
    assert.equal(rows[4].nested[0].result.text, '1\tone');
    assert.deepEqual(await agent.turn('Yes.'), DONE);
    assert.match(
      agent.api.received[0].body,
      /in cents[^]*Ship @a\.js[^]*image\/png[^]*It says one[^]*migration 0007/,
    );
  });

  it('from a newer version is refused by name, and left as it is', async () => {
    const agent = await startAgent();
    const newer = VERSION_1.replace('"version":1', '"version":2');
    const folder = storedWith(newer);
    assert.throws(() => agent.open(folder), /newer version of Greenlight \(log format 2\)/);
    assert.equal(readFileSync(join(folder, 'log.jsonl'), 'utf8'), newer);
  });

  it('opens with all that came before a torn last line, then and later', async () => {
    const agent = await startAgent();
    await agent.turn('One.');
    const { entries } = agent.conversation;
    appendFileSync(logOf(agent), Buffer.from('{"id":6,"type":"user","text":"😀').subarray(0, -1));
    await agent.reload();
    assert.deepEqual(agent.conversation.entries, entries);
    await agent.turn('Two.');
    await agent.reload();
    assert.deepEqual(
      agent.transcript.rows.flatMap((row) => row.text ?? row.message ?? []),
      ['One.', 'Two.'],
    );
  });

  it('goes on past a damaged line in its middle, and says so', async () => {
    const agent = await startAgent({ files: { a: 'A' } });
    await agent.turn([read(agent, 'a')], 'Done.');
    writeFileSync(logOf(agent), readFileSync(logOf(agent), 'utf8').replace(/"type":"result".*/, '\0\0'));
    await agent.reload();
    assert.match(agent.transcript.rows.at(-1).message, /1 damaged line/);
    assert.deepEqual(await agent.turn('Fine.'), DONE);
  });

  it('that ends at a waiting call shows as interrupted, runs nothing, and continues', async () => {
    const agent = await startAgent({ mode: 'approve' });
    void agent.turn([thinking('Signed'), call('write_file', { path: agent.path('a'), content: '' })]);
    await agent.awaitedCall();
    const crashed = storedWith(readFileSync(logOf(agent)));
    await agent.conversation.close();

    agent.open(crashed);
    const { message, remedy } = agent.transcript.rows.at(-1);
    assert.deepEqual(
      [message, remedy, agent.api.requests.length],
      ['This turn was interrupted.', 'continue', 1],
    );
    agent.api.script('Done.');
    await agent.conversation.resume();
    const [first, second] = agent.api.requests;
    assert.ok(extendsRequest(second, first) && second.messages[1].content[0].thinking === 'Signed');
    assert.deepEqual(
      [/^Not run/.test(resultsIn(second)[0].text), existsSync(agent.path('a'))],
      [true, false],
    );
  });

  it('tells the model the branch, and which of the files that it read have changed', async () => {
    const agent = await startAgent({ files: { same: 'A', changed: 'B', gone: 'C' } });
    commitAll(agent.root);
    await agent.turn(
      ['same', 'changed', 'gone'].map((name) => read(agent, name)),
      'Done.',
    );
    git(agent.root, 'checkout', '-b', 'feature');
    changeOnDisk(agent, { changed: 'b', gone: null });
    await agent.reload();
    await agent.turn('Fine.');
    const told = `Git branch: feature. Changed since you read them: ${agent.path('changed')}, ${agent.path('gone')} (gone).`;
    assert.ok(wordsIn(agent.api.requests.at(-1)).includes(told), wordsIn(agent.api.requests.at(-1)));
  });

  it('can be rewound to before the reload', async () => {
    const agent = await startAgent({ files: { a: 'A' } });
    await agent.turn(byEdits(agent, { a: 'B' }), 'Done.');
    await agent.reload();
    await agent.conversation.rewind({ to: agent.logged('user')[0].id, files: true, conversation: true });
    assert.equal(agent.read('a'), 'A');
  });

  it('is written by one window at a time, and the other is told to reopen it', async () => {
    const agent = await startAgent();
    await agent.turn('One.');
    const [first, second] = [agent.conversation, agent.open(agent.conversation.folder)];
    agent.api.script({ content: [text('Two')], fault: 'hang' });
    void first.send('From the first');
    await until(() => agent.api.requests.length === 2);

    assert.throws(() => agent.open(first.folder), /running in another window/);
    await assert.rejects(remove(first.folder), /running in another window/);
    await second.send('From the second');
    assert.match(second.ending.message, /running in another window/);
    await first.stop();
    await second.resume();
    assert.deepEqual(
      [second.ending.remedy, agent.transcript.activity.queued],
      ['reopen', ['From the second']],
    );
    assert.deepEqual(agent.open(first.folder).entries, first.entries);
  });

  it('is held by no lock that has lapsed, though its process id is in use', async () => {
    const agent = await startAgent();
    const folder = scratchFolder({ 'log.jsonl': VERSION_1, [`${process.pid}.old.lock`]: '' });
    assert.throws(() => agent.open(folder), /running in another window/);
    utimesSync(join(folder, `${process.pid}.old.lock`), 1, 1);
    agent.open(folder);
    assert.deepEqual(await agent.turn('Mine.'), DONE);
  });

  it('still tells the model what the user undid before the reload', async () => {
    const agent = await startAgent({ files: { a: 'A' } });
    await agent.turn(byEdits(agent, { a: 'B' }), 'Done.');
    await agent.conversation.noticeUndo({ paths: [agent.path('a')], steps: [] });
    await agent.reload();
    await agent.turn('Fine.');
    assert.match(wordsIn(agent.api.requests.at(-1)), /The user undid/);
  });

  it('is listed for its own workspace, to be searched, renamed and deleted', async () => {
    const agent = await startAgent({ files: { 'needle.txt': 'A' } });
    await agent.turn([read(agent, 'needle.txt')], 'A haystack.');
    const archiveOf = (root) => new Archive(agent.stateFolder, () => [root]);
    const [{ folder }, ...others] = archiveOf(agent.root).list();
    assert.deepEqual([others, archiveOf(scratchFolder()).list(), titleOf(folder)], [[], [], 'Go.']);
    assert.match(await wordsOf(folder), /needle\.txt[^]*haystack/);
    agent.api.script('Seen.');
    await agent.conversation.send('And these?', {
      attachments: [{ from: 'paste', label: 'crash.log', text: '[crash.log]' }],
      focus: { label: 'open.js', path: agent.path('open.js') },
    });
    assert.match(await wordsOf(folder), /crash\.log\nopen\.js/);
    await rename(folder, 'Better\nname');
    assert.equal(titleOf(folder), 'Better name');
    await remove(folder);
    assert.deepEqual(
      [archiveOf(agent.root).list(), (await agent.turn()).message],
      [[], 'This conversation has been deleted.'],
    );
  });

  it('is listed by its first message, however long that is, and whatever damage comes before it', async () => {
    const archive = new Archive(scratchFolder(), () => []);
    const line = (type, text) => JSON.stringify({ id: 2, type, text });
    const logs = {
      // Whatever the size of a read, one of them ends inside a character.
      long: `${line('start', 'user')}\n${line('user', `${'\u3000'.repeat(50_000)}Très long`)}\n`,
      torn: `${line('start')}\r\n{"id":2,"type":"user","te\n${line('action', 'Fix')}`,
      silent: `${line('start')}\n`,
      unreadable: `${line('start')}\n${line('user')}\n`,
    };
    for (const [id, log] of Object.entries(logs))
      writeFiles(archive.stateFolder, { [`no-folder/${id}/log.jsonl`]: log });
    assert.deepEqual(
      Object.fromEntries((await archive.listWithTitles()).map(({ id, title }) => [id, title])),
      {
        long: 'Très long',
        torn: 'Fix',
        silent: 'Untitled',
        unreadable: 'unreadable',
      },
    );
  });

  // Only Linux has prlimit. A skip would fail the run, which forbids pending tests.
  if (process.platform === 'linux') {
    it('loses no paid reply to a full disk, and runs no call until it is saved', async () => {
      const limitFiles = (bytes) => execFileSync('prlimit', [`--pid=${process.pid}`, `--fsize=${bytes}:`]);
      // A real full disk sends no signal.
      process.on('SIGXFSZ', () => undefined);
      afterTest(() => limitFiles('unlimited'));
      const agent = await startAgent();
      const fillDisk = () => {
        limitFiles(statSync(logOf(agent)).size + 50);
        return [text('Paid for.'), call('write_file', { path: agent.path('a'), content: '' })];
      };
      const { message, remedy } = await agent.turn(fillDisk, 'Done.');
      limitFiles('unlimited');
      assert.deepEqual(
        [/^The disk is full/.test(message), remedy, existsSync(agent.path('a'))],
        [true, 'retry', false],
      );

      await agent.conversation.resume();
      const { entries } = agent.conversation;
      await agent.reload();
      assert.deepEqual(agent.conversation.entries, entries);
      assert.deepEqual(
        agent.transcript.rows.flatMap((row) => row.text ?? []),
        ['Paid for.', 'Done.'],
      );
    });
  }
});

describe('a verdict, across a reload', () => {
  const files = {
    'package.json': '{"scripts":{"test":"node --test"}}',
    'a.js': 'module.exports = 1;\n',
    'a.test.js':
      "const test = require('node:test');\ntest('adds', () => require('node:assert').equal(require('./a'), 2));\n",
  };
  const weaken = { 'a.test.js': ['), 2)', '), 1)'] };

  async function interruptFix(change) {
    const agent = await startFixing({ files });
    agent.api.script(() => (changeOnDisk(agent, change), { content: [], fault: 'hang' }));
    void agent.conversation.fix({});
    await until(() => agent.api.requests.length === 1);
    await agent.reload();
    agent.api.respond = 'Done.';
    await agent.conversation.resume();
    return agent;
  }

  it('is given for a fix that is continued, and goes stale if files change while it is closed', async () => {
    const agent = await interruptFix({ 'a.js': ['1', '2'] });
    assert.equal(agent.verdict().status, 'verified');
    const isStaleOnReload = async () => {
      await agent.reload();
      await agent.conversation.noticeChanges();
      return agent.transcript.rows.findLast(({ kind }) => kind === 'outcome').isStale;
    };
    assert.equal(await isStaleOnReload(), false);
    rmSync(agent.path('a.js'));
    assert.equal(await isStaleOnReload(), true);
  });

  const DETOURS = {
    'Continue, a reload and a fix': async (agent) => {
      await agent.conversation.resume();
      await agent.reload();
      await agent.conversation.fix({});
    },
    'a typed turn that runs the tests': (agent) => agent.turn([call('run_tests', { path: agent.root })]),
    'Verify, a reload, an edit, a question and a fix': async (agent) => {
      await agent.conversation.verify();
      await agent.reload();
      await agent.turn(byEdits(agent, { 'b.js': '' }));
      await agent.turn();
      await agent.conversation.fix({});
    },
  };
  const WEAKENINGS = [
    (agent) => byEdits(agent, weaken),
    (agent) => [call('bash', { command: 'cp weak.txt a.test.js', cwd: agent.root })],
  ];
  for (const [index, [name, detour]] of Object.entries(DETOURS).entries()) {
    it(`sees a test that a paused turn weakened, after ${name}`, async () => {
      const weak = changed(files, weaken)['a.test.js'];
      const agent = await startFixing({ files: { ...files, 'weak.txt': weak }, mode: 'auto', maxSteps: 2 });
      await agent.turn([call('run_tests', { path: agent.root })], WEAKENINGS[index % 2](agent));
      await agent.reload();
      agent.api.respond = 'Done.';
      await detour(agent);
      assert.equal(agent.verdict().status, 'review');
    });
  }

  it('still sees a test that was weakened before it, however often it is asked', async () => {
    const agent = await interruptFix(weaken);
    assert.equal(agent.verdict().status, 'review');
    await agent.reload();
    await agent.conversation.verify();
    assert.deepEqual(
      agent
        .logged('verdict')
        .slice(-2)
        .map(({ verdict }) => verdict.status),
      ['review', 'review'],
    );
  });
});
