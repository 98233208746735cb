import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { BlobStore } from '../../src/system/blobs.ts';
import { Redactor } from '../../src/system/redactor.ts';
import { call, resultsIn, thinking } from '../stand-in/server.mjs';
import { assertError, DONE, startAgent } from '../support/agent.mjs';
import { scratchFolder, setEnvironment, until, writeFiles } from '../support/scratch.mjs';
import { commitAll, git, treeOf } from '../support/trees.mjs';

const LINES = 'one\ntwo\nthree\nfour\n';

async function start(files = { a: LINES }) {
  const agent = await startAgent({ mode: 'auto', answer: 'approve', files });
  const firstMessage = () => agent.logged('user')[0].id;
  return Object.assign(agent, {
    edit: (old_text, new_text, name = 'a') =>
      agent.use('edit_file', { path: agent.path(name), old_text, new_text }),
    preview: () => agent.conversation.previewRewind(firstMessage()),
    async rewind(request) {
      await agent.conversation.rewind({ to: firstMessage(), files: true, conversation: true, ...request });
      assert.deepEqual(agent.conversation.ending, DONE);
      return agent.logged('rewind').at(-1);
    },
    /** All that the model would be sent next. */
    async told() {
      await agent.turn('Fine.');
      return JSON.stringify(agent.api.requests.at(-1).messages);
    },
  });
}

describe('rewind', () => {
  it('of both brings back a deleted file, leaves no trace for the model, and can be undone', async () => {
    const agent = await start();
    await agent.bash('rm a');
    const { rows } = agent.transcript;
    const { id, message } = await agent.rewind();
    assert.deepEqual([agent.read('a'), message], [LINES, 'Rewound the conversation and 1 file.']);
    assert.deepEqual(
      agent.transcript.rows.map(({ kind }) => kind),
      ['rewind'],
    );
    assert.doesNotMatch(await agent.told(), /rm a|rewound/);
    await agent.rewind({ to: id });
    assert.deepEqual(fs.readdirSync(agent.root), []);
    assert.deepEqual(
      agent.transcript.rows.map(({ key }) => key).slice(0, -1),
      rows.map(({ key }) => key),
    );
    assert.match(await agent.told(), /rm a/);
  });

  it('of the files alone, or the conversation alone, tells the model which files differ', async () => {
    const agent = await start();
    await agent.edit('two', '2');
    await agent.rewind({ conversation: false });
    assert.equal(agent.read('a'), LINES);
    assert.match(await agent.told(), /edit_file.*rewound these files to an earlier point.*a\.\]/);
    await agent.edit('two', 'II');
    await agent.rewind({ files: false });
    assert.match(agent.read('a'), /II/);
    assert.match(await agent.told(), /^(?!.*edit_file).*still have changes.*a\.\]/);
  });

  it('to the middle of a reply keeps its thinking and its earlier calls', async () => {
    const agent = await start();
    const bash = (command) => call('bash', { command, cwd: agent.root });
    await agent.turn([thinking('Three.'), bash('touch b'), bash('touch c'), bash('touch d')], 'Done.');
    await agent.rewind({ to: agent.logged('call')[1].id });
    assert.deepEqual(fs.readdirSync(agent.root).sort(), ['a', 'b']);
    assert.match(await agent.told(), /"thinking":"Three\."/);
    assert.deepEqual(
      resultsIn(agent.api.requests.at(-1)).map(({ text }) => text.slice(0, 8)),
      ['[exit 0]', 'Not run:', 'Not run:'],
    );
  });

  it('makes the model read again what it has forgotten, and tells it the mode again', async () => {
    const agent = await start();
    await agent.turn('Hello.');
    await agent.use('read_file', { path: agent.path('a') });
    await agent.rewind();
    assertError(await agent.use('write_file', { path: agent.path('a'), content: '' }), /have not read it/);
    assert.match(agent.logged('note').at(-1).text, /Read only mode is off/);
  });

  it("keeps the user's own changes, before, between and after the agent's", async () => {
    const agent = await start({ a: LINES, b: 'b' });
    await agent.edit('two', '2');
    writeFiles(agent.root, { a: 'ONE\n2\nthree\nfour\n', mine: '', b: 'B' });
    await agent.bash('echo five >> a');
    writeFiles(agent.root, { a: 'ONE\n2\nTHREE\nfour\nfive\n' });
    const { restored, deleted, conflicts, warnings } = await agent.preview();
    assert.deepEqual([restored, deleted, conflicts, warnings], [['a'], [], [], []]);
    await agent.rewind();
    assert.deepEqual(
      ['a', 'b', 'mine'].map((name) => agent.read(name)),
      ['ONE\ntwo\nTHREE\nfour\n', 'B', ''],
    );
  });

  it('leaves a file that the user saved while a command ran', async () => {
    const agent = await start();
    const result = agent.bash('touch started; until [ -e mine ]; do sleep 0.02; done');
    await until(() => fs.existsSync(agent.path('started')));
    writeFiles(agent.root, { mine: '' });
    await agent.host.timeline.noteUserChange(agent.path('mine'));
    await result;
    await agent.rewind();
    assert.deepEqual(fs.readdirSync(agent.root).sort(), ['a', 'mine']);
  });

  it('leaves a root that was added while a command ran', async () => {
    const agent = await start();
    const result = agent.bash('touch started; until [ -e go ]; do sleep 0.02; done');
    await until(() => fs.existsSync(agent.path('started')));
    agent.roots.push(scratchFolder({ mine: '' }));
    writeFiles(agent.root, { go: '' });
    await result;
    await agent.rewind();
    assert.deepEqual(fs.readdirSync(agent.roots[1]), ['mine']);
  });

  for (const [overwrites, a, files] of [
    [false, 'one\nmine\nthree\nfour\n', ['a', 'new']],
    [true, LINES, ['a']],
  ]) {
    it(`warns of lines that the user has changed since, and ${overwrites ? 'can overwrite' : 'keeps'} them`, async () => {
      const agent = await start();
      await agent.bash("printf 'one\\n2\\nthree\\n4\\n' > a; echo x > new");
      writeFiles(agent.root, { a: 'one\nmine\nthree\n4\n', new: 'mine' });
      const before = treeOf(agent.root);
      assert.deepEqual((await agent.preview()).conflicts.sort(), ['a', 'new']);
      const { id } = await agent.rewind({ overwrites });
      assert.deepEqual([agent.read('a'), fs.readdirSync(agent.root).sort()], [a, files]);
      await agent.rewind({ to: id });
      assert.deepEqual(treeOf(agent.root), before);
    });
  }

  it('warns of a switched branch, and touches no .git, not of a submodule either', async () => {
    const agent = await start();
    const library = scratchFolder({ b: 'b' });
    for (const repo of [library, agent.root]) commitAll(repo);
    git(agent.root, '-c', 'protocol.file.allow=always', 'submodule', 'add', library, 'sub');
    const gitFiles = () =>
      Object.entries(treeOf(agent.root)).filter(([name]) => /(^|\/)\.git(\/|$)/.test(name));
    const untouched = gitFiles();
    await agent.bash('rm a sub/b');
    assert.deepEqual(gitFiles(), untouched);
    git(agent.root, 'switch', '--create', 'other');
    await agent.use('write_file', { path: agent.path('.git/note'), content: 'x' });
    const switched = gitFiles();
    assert.match(
      (await agent.preview()).warnings.join(),
      /^[^,]* was on the branch main then\. It is on other now/,
    );
    await agent.rewind();
    assert.deepEqual([agent.read('a'), agent.read('sub/b'), gitFiles()], [LINES, 'b', switched]);
  });

  it('covers what the tests wrote', async () => {
    const agent = await start();
    agent.settings.testCommand = 'echo x > a && echo x > new';
    await agent.conversation.runTests();
    await agent.conversation.rewind({ to: agent.logged('action')[0].id, files: true, conversation: false });
    assert.deepEqual([fs.readdirSync(agent.root), agent.read('a')], [['a'], LINES]);
  });

  it('covers files that git tracks or no longer ignores, whatever pattern they fit', async () => {
    const agent = await start({
      '.gitignore': '*.lock\nlib/\nnotes\n',
      'a.lock': 'a',
      'lib/b': 'b',
      notes: 'c',
    });
    commitAll(agent.root);
    git(agent.root, 'add', '--force', 'a.lock', 'lib');
    await agent.bash(':');
    writeFiles(agent.root, { '.gitignore': '*.lock\nlib/\n' });
    await agent.bash('rm -r a.lock lib notes');
    await agent.rewind();
    assert.deepEqual(
      ['a.lock', 'lib/b', 'notes'].map((name) => agent.read(name)),
      ['a', 'b', 'c'],
    );
  });

  const MOVES = {
    'mv .git old': /: \.git, old/,
    'mv node_modules old': /: node_modules, old.a\.$/,
    'mv dev.db old; echo fresh > dev.db': /: dev\.db, old\.$/,
    'mv "$OUTSIDE" old': /: old\.$/,
  };
  for (const [command, named] of Object.entries(MOVES)) {
    it(`never deletes what came from a place that it does not cover: ${command}`, async () => {
      const agent = await start({
        '.gitignore': '*.db\nnode_modules\n',
        'dev.db': 'precious',
        'node_modules/a': '',
      });
      setEnvironment({ OUTSIDE: join(scratchFolder({ a: 'precious' }), 'a') });
      commitAll(agent.root);
      await agent.bash('sleep 0.05');
      await agent.bash(command);
      const moved = treeOf(agent.root);
      assert.match((await agent.rewind()).message, named);
      assert.deepEqual(treeOf(agent.root), moved);
    });
  }

  it('says how to get back a stash that was popped, and reminds the model of what still runs', async () => {
    const agent = await start();
    commitAll(agent.root);
    writeFiles(agent.root, { a: 'mine' });
    git(agent.root, 'stash');
    await agent.bash('git stash pop; sleep 300', { background: true });
    const [, hash] = /git stash apply (\w+)/.exec((await agent.preview()).warnings[0]);
    await agent.rewind();
    git(agent.root, 'stash', 'apply', hash);
    assert.equal(agent.read('a'), 'mine');
    assert.match(await agent.told(), /Background process \d+ is still running/);
  });

  it('covers ignored files that were edited or are secret, and names the others that it lost', async () => {
    const agent = await start({
      '.gitignore': 'out\n.env\n*.db',
      'out/edited': 'x',
      'out/built': '',
      'a.db': '',
      '.env': 'PIN=1',
    });
    await agent.edit('x', 'y', 'out/edited');
    await agent.bash('rm -r out .env a.db');
    assert.match(
      (await agent.rewind()).message,
      /2 files\. Not covered, since no copy is kept: a\.db, out.built\.$/,
    );
    assert.deepEqual(Object.keys(treeOf(agent.root)).sort(), ['.env', '.gitignore', 'out', 'out/edited']);
    assert.deepEqual(
      ['out/edited', '.env'].map((name) => agent.read(name)),
      ['x', 'PIN=1'],
    );
    const { hash } = agent.logged('checkpoint')[1].steps.find(({ path }) => path.endsWith('.env')).before;
    assert.equal(new BlobStore(agent.stateFolder, new Redactor()).readUnlessSecret(hash), undefined);
  });

  it('names a file that is too large to keep, and never deletes one', async () => {
    const agent = await start({ large: '', huge: '' });
    fs.truncateSync(agent.path('large'), 9 * 2 ** 20);
    fs.truncateSync(agent.path('huge'), 65 * 2 ** 20);
    await agent.bash('rm large; mv huge moved');
    assert.match(
      (await agent.rewind()).message,
      /1 file\. Not covered, since no copy is kept: huge, moved\./,
    );
    assert.deepEqual(fs.readdirSync(agent.root).sort(), ['large', 'moved']);
  });

  it('names a file whose copy is gone, and one whose folder has become a link', async () => {
    const agent = await start({ a: 'a', 'sub/b': 'b' });
    await agent.bash('echo x > a; rm -r sub');
    const { hash } = agent.logged('checkpoint')[0].steps.find(({ path }) => path === agent.path('a')).before;
    fs.rmSync(join(agent.stateFolder, 'snapshots', hash.slice(0, 2), hash.slice(2)));
    const elsewhere = scratchFolder();
    fs.symlinkSync(elsewhere, agent.path('sub'), 'junction');
    assert.match(
      (await agent.rewind()).message,
      /no copy is kept: a\..*b cannot be restored\. Its folder is now a link/,
    );
    assert.deepEqual([agent.read('a'), fs.readdirSync(elsewhere)], ['x\n', []]);
  });
});

describe('old checkpoints', () => {
  it('are cleaned up, longest unused first, until the store is under 2 GB', async () => {
    const agent = await start();
    const daysUnused = { older: 9, old: 5, recent: 2, today: 0 };
    const folder = join(agent.stateFolder, 'snapshots', 'zz');
    for (const [name, days] of Object.entries(daysUnused)) {
      writeFiles(folder, { [name]: '' });
      fs.truncateSync(join(folder, name), (0.9 * 2 ** 30) | 0);
      fs.utimesSync(join(folder, name), new Date(), new Date(Date.now() - days * 86_400_000));
    }
    await agent.bash('rm a');
    assert.deepEqual(fs.readdirSync(folder).sort(), ['recent', 'today']);
    await agent.rewind();
    assert.equal(agent.read('a'), LINES);
  });
});
