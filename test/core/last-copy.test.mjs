// Undo and rewind never destroy the last copy, take back only their own, and can be taken back.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { call } from '../stand-in/server.mjs';
import { assertError, DONE, startReviewing, twinOf } from '../support/agent.mjs';
import { startCli } from '../support/cli.mjs';
import { scratchFolder, until, writeFiles } from '../support/scratch.mjs';
import { commitAll, git, treeOf } from '../support/trees.mjs';

const LINES = 'one\ntwo\nthree\nfour\nfive\n';
const IGNORING = { '.gitignore': 'out\n*.db\n*.log\n.env*\n' };
const WAITS = 'touch started; until [ -e go ]; do sleep 0.02; done; rm started go';

const namesIn = (agent) =>
  fs
    .readdirSync(agent.root)
    .filter((name) => name !== '.gitignore')
    .sort();
const edit = (agent, old_text, new_text) =>
  agent.use('edit_file', { path: agent.path('a'), old_text, new_text });

/** Runs `work` while the agent's command waits for it. */
async function during(agent, command, work) {
  const result = agent.bash(command);
  await until(() => fs.existsSync(agent.path('started')));
  await work();
  writeFiles(agent.root, { go: '' });
  await result;
}

/** Each gives what the user is told. */
const WAYS_BACK = {
  'Undo all': async (agent) => (await agent.review.undo()).join(' '),
  'a rewind': (agent) => agent.rewindAll(),
};

for (const [way, goBack] of Object.entries(WAYS_BACK)) {
  describe(way, () => {
    it('brings a secrets file back after a reload', async () => {
      const agent = await startReviewing({ ...IGNORING, '.env': 'PIN=1\n' });
      const before = treeOf(agent.root);
      await agent.bash('mv .env .env.local && echo X=1 >> .env.local');
      await agent.reload();
      await goBack(agent);
      assert.deepEqual(treeOf(agent.root), before);
    });

    const LOSSES = [
      [
        ['tar czf r.tgz out && rm -r out'],
        ['dev.db', 'r.tgz'],
        /r\.tgz stays, since it may hold the only copy of out/,
      ],
      [
        ['cp dev.db backup', 'echo migrated > dev.db', 'touch later'],
        ['backup', 'dev.db', 'out'],
        /backup stays.* dev\.db/,
      ],
      [
        ['tar czf r.tgz o?t && rm -r o?t && d=out && mkdir $d && touch $d/.keep'],
        ['dev.db', 'out', 'r.tgz'],
        /stays/,
      ],
      [['echo x > run.log', 'gzip run.log'], ['dev.db', 'out', 'run.log.gz'], /stays.* run\.log/],
      [
        ['mkdir .idea; touch .idea/x', 'tar cf r.tar .idea && rm -r .idea'],
        ['dev.db', 'out', 'r.tar'],
        /stays/,
      ],
      [['cp out/a saved; echo built again > out/a'], ['dev.db', 'out', 'saved'], /saved stays/],
      [['touch new', 'echo built again > out/a'], ['dev.db', 'out'], /^(?!.*stays)/],
      [
        ['mkdir .idea; echo x > .idea/x', 'sort .idea/x > saved; rm .idea/x'],
        ['.idea', 'dev.db', 'out', 'saved'],
        /saved stays/,
      ],
      [["cat <<'EOF' > a.js\n/** Adds. */\nEOF"], ['dev.db', 'out'], /^(?!.*stays)/],
      [['cat < out/a > saved', 'echo built again > out/a'], ['dev.db', 'out', 'saved'], /saved stays/],
      [
        ["bash <<'EOF'\ncp out/* saved\nEOF", 'echo built again > out/a'],
        ['dev.db', 'out', 'saved'],
        /saved stays/,
      ],
      [['mv dev.db moved'], ['dev.db', 'out'], /^(?!.*stays)/],
    ];
    for (const [commands, left, told] of LOSSES) {
      it(`leaves ${left.join(', ')} after ${commands.join(', then ')}`, async () => {
        const agent = await startReviewing({ ...IGNORING, 'out/a': 'results', 'dev.db': 'rows' });
        await agent.use('write_file', { path: agent.path('by-an-edit'), content: '' });
        for (const command of commands) await agent.bash(command);
        await agent.reload();
        assert.match(await goBack(agent), told);
        assert.deepEqual(namesIn(agent), left);
      });
    }

    it('keeps what was made of a file outside the workspace, which is gone', async () => {
      const [agent, outside] = [await startReviewing({}), scratchFolder({ rows: 'rows' })];
      fs.symlinkSync(outside, agent.path('data'), 'junction');
      await agent.bash('cp data/* rows; rm data/*');
      assert.match(await goBack(agent), /rows stays/);
    });

    it('keeps what was made of the files in a named folder outside, and a text that took in a log', async () => {
      const agent = await startReviewing({ ...IGNORING, 'run.log': 'logged', notes: '' });
      const outside = JSON.stringify(scratchFolder({ rows: 'rows' }));
      await agent.bash(`find ${outside} -type f -exec sort {} + > saved; find ${outside} -type f -delete`);
      await agent.bash('sort run.log >> notes; rm run.log');
      await goBack(agent);
      assert.deepEqual([agent.read('saved'), agent.read('notes')], ['rows\n', 'logged\n']);
    });

    it('brings a file back in the place of a folder with a link in it', async () => {
      const agent = await startReviewing({ a: LINES, 'lib/x': '' });
      await agent.bash('rm a; mkdir a; ln -s ../lib a/lib');
      await goBack(agent);
      assert.equal(agent.read('a'), LINES);
    });

    it('keeps a backup of what someone else has changed since', async () => {
      const agent = await startReviewing({ ...IGNORING, 'dev.db': 'rows', a: LINES });
      await agent.bash('cp dev.db backup');
      await agent.bash('echo six >> a');
      writeFiles(agent.root, { 'dev.db': 'migrated' });
      await agent.reload();
      assert.match(await goBack(agent), /backup stays.* dev\.db/);
      assert.deepEqual([agent.read('backup'), agent.read('a')], ['rows', LINES]);
    });

    for (const command of ['tar cf b.tar app/*.db', 'F=app/*.db; tar cf b.tar $F', 'tar cf b.tar app'])
      it(`keeps what ${command} made, once the user has deleted the database`, async () => {
        const agent = await startReviewing({ ...IGNORING, 'app/dev.db': 'rows' });
        await agent.bash(command);
        fs.rmSync(agent.path('app/dev.db'));
        assert.match(await goBack(agent), /b\.tar stays/);
      });

    it('takes back all of a command that only mentions a build, a log or a cache', async () => {
      const agent = await startReviewing({
        ...IGNORING,
        'out/a': '',
        'a.log': '',
        '__pycache__/a': '',
        '.cache/lint': '',
        a: LINES,
      });
      await agent.bash(
        'touch new; echo six >> a; cat a.log; echo again | tee out/a > a.log; ls out; rm -r __pycache__ .cache/lint',
      );
      assert.doesNotMatch(await goBack(agent), /stay/);
      assert.deepEqual([namesIn(agent), agent.read('a')], [['.cache', 'a', 'a.log', 'out'], LINES]);
    });

    it("never takes the user's file for the new name of a copy that is gone", async () => {
      const agent = await startReviewing({ 'src/a': LINES });
      await agent.bash('cp -r src src.bak; cp src/a a.bak');
      fs.appendFileSync(agent.path('src/a'), 'mine\n');
      for (const name of ['src.bak', 'a.bak']) fs.rmSync(agent.path(name), { recursive: true });
      await goBack(agent);
      assert.equal(agent.read('src/a'), `${LINES}mine\n`);
    });

    it('keeps a backup that took the place of an older one', async () => {
      const agent = await startReviewing({ ...IGNORING, 'dev.db': '\0new', backup: '\0old', a: LINES });
      await agent.bash('n=dev; cp $n.db backup; echo six >> a; echo migrated > $n.db');
      await goBack(agent);
      assert.deepEqual([agent.read('backup'), agent.read('a')], ['\0new', LINES]);
      await agent.bash('cat dev.db >> a; rm dev.db');
      await goBack(agent);
      assert.equal(agent.read('a'), `${LINES}migrated\n`);
    });

    it('keeps the copy of a file that cannot come back, since what stays is in its way', async () => {
      const agent = await startReviewing({ ...IGNORING, 'dev.db': 'rows', 'dir/b': LINES, a: 'old' });
      await agent.bash('cat dir/b > a; rm -r dir');
      await agent.bash('mv dev.db dir; echo more >> dir');
      assert.match(await goBack(agent), /dir.b cannot be restored/);
      assert.deepEqual([agent.read('a'), agent.read('dir')], [LINES, 'rowsmore\n']);
    });

    it('keeps what a command made of a file whose copy is gone', async () => {
      const agent = await startReviewing({ a: LINES });
      await agent.bash('gzip a');
      const { hash } = agent.logged('checkpoint')[0].steps.find(({ before }) => before).before;
      fs.rmSync(join(agent.stateFolder, 'snapshots', hash.slice(0, 2), hash.slice(2)));
      assert.match(await goBack(agent), /a\.gz stays/);
      assert.deepEqual(namesIn(agent), ['a.gz']);
    });

    it('covers what a background command does later, but not the edits or a checkout meanwhile', async () => {
      const agent = await startReviewing({ ...IGNORING, a: LINES, notes: 'mine', 'out/a': 'results' });
      commitAll(agent.root);
      git(agent.root, 'checkout', '-qb', 'other');
      writeFiles(agent.root, { 'theirs/new': '' });
      commitAll(agent.root);
      git(agent.root, 'checkout', '-q', '-');
      const later = 'rm -r notes ou${EMPTY}t; echo six >> a; touch done; sleep 600';
      await agent.bash(`tar czf r.tgz ou$(echo t); ${WAITS}; ${later}`, { background: true });
      await edit(agent, 'two', '2');
      git(agent.root, 'checkout', '-q', 'other');
      writeFiles(agent.root, { go: '' });
      await until(() => fs.existsSync(agent.path('done')));
      assert.match(await goBack(agent), /r\.tgz.* stay.* the only copy of out/);
      assert.deepEqual([agent.read('a'), agent.read('notes'), agent.read('theirs/new')], [LINES, 'mine', '']);
    });

    it('follows a file that the user has renamed, and changed some more', async () => {
      const agent = await startReviewing({ a: LINES, twin: LINES.replace('two', '2') });
      commitAll(agent.root);
      await edit(agent, 'two', '2');
      fs.mkdirSync(agent.path('sub'));
      fs.renameSync(agent.path('a'), agent.path('sub/b'));
      fs.appendFileSync(agent.path('sub/b'), 'mine\n');
      await goBack(agent);
      assert.deepEqual([namesIn(agent), agent.read('sub/b')], [['.git', 'sub', 'twin'], `${LINES}mine\n`]);
      assert.match(agent.read('twin'), /^2$/m);
    });
  });
}

describe('an undo', () => {
  it('first names what changed during a command, and can be taken back after a reload', async () => {
    const agent = await startReviewing({ ...IGNORING, a: LINES, notes: 'old' });
    await edit(agent, 'two', '2');
    await during(agent, `echo X=1 > .env; ${WAITS}`, () =>
      writeFiles(agent.root, { notes: 'saved elsewhere' }),
    );
    writeFiles(agent.root, { '.env': 'X=1\nMINE=2\n' });
    const changed = treeOf(agent.root);
    assert.match(
      (await agent.review.previewUndo()).duringCommands[0],
      /^Changed during “echo X.*”: \.env, notes\.$/,
    );
    assert.match(
      (await agent.conversation.previewRewind(agent.logged('user')[0].id)).duringCommands[0],
      /notes/,
    );
    await agent.review.undo();
    assert.deepEqual([namesIn(agent), agent.read('notes')], [['a', 'notes'], 'old']);
    await agent.reload();
    assert.deepEqual(
      [await agent.review.redo(), treeOf(agent.root), agent.review.files.length],
      [[], changed, 3],
    );
    assert.equal(await agent.review.redo(), undefined);
  });

  it('tells in which hunk the user has typed', async () => {
    const agent = await startReviewing({ a: LINES });
    await edit(agent, 'one\ntwo\nthree', 'ONE\ntwo\nTHREE');
    writeFiles(agent.root, { a: 'ONE\ntwo\nTHREE, typed\nfour\nfive\n' });
    const { hunks } = await agent.review.comparisonOf(agent.path('a'));
    const previews = await Promise.all(hunks.map((hunk) => agent.review.previewUndo(agent.path('a'), hunk)));
    assert.deepEqual(
      previews.map(({ typedIn }) => typedIn),
      [[], ['a']],
    );
  });
});

describe('a call that cannot be recorded', () => {
  it('asks first even in Full auto, until the user goes on without undo', async () => {
    const agent = await startReviewing({ a: LINES, notes: 'mine' }, { answer: undefined });
    writeFiles(agent.stateFolder, { snapshots: '' });
    const answered = async (calling, answer) => {
      agent.conversation.decide(await agent.awaitedCall(), answer);
      assert.match(
        agent.logged('call').at(-1).question,
        /could not be undone\. No copies can be stored in .*Go on/,
      );
      return calling;
    };
    assertError(
      await answered(agent.bash('rm notes'), { approved: false }),
      /rejected that, so it did not run/,
    );
    assertError(await answered(edit(agent, 'two', '2'), { approved: false }), /rejected that/);
    assert.deepEqual([agent.read('a'), agent.read('notes')], [LINES, 'mine']);
    await answered(edit(agent, 'two', '2'), { approved: true });
    await answered(agent.bash('touch b'), { approved: true, takes: 'offer' });
    await agent.reload();
    await agent.bash('rm notes');
    assert.deepEqual([namesIn(agent), agent.read('a')], [['a', 'b'], LINES.replace('two', '2')]);
  });

  it('is denied with the cause in a headless run, unless a rule allows it', async () => {
    const { api, cwd, state, greenlight } = await startCli();
    writeFiles(state, { snapshots: '' });
    const remove = async (...flags) => {
      api.script([call('bash', { command: 'rm README.md', cwd })], 'Done.');
      const { stderr } = await greenlight(['--mode', 'auto', ...flags, 'Go']);
      return [fs.existsSync(join(cwd, 'README.md')), /Denied: .*snapshots.*--allow no-undo/.test(stderr)];
    };
    assert.deepEqual(
      [await remove(), await remove('--allow', 'no-undo')],
      [
        [true, true],
        [false, false],
      ],
    );
  });
});

describe('two conversations', () => {
  for (const sharesState of [true, false]) {
    it(`with ${sharesState ? 'one state folder' : 'two state folders'} lose none of each other's edits`, async () => {
      const lines = Array.from({ length: 20 }, (_, index) => `<${index}>`);
      const first = await startReviewing({ a: lines.join('\n-\n-\n') });
      const agents = [first, await twinOf(first, sharesState)];
      const editAll = (agent, side) =>
        agent.turn(
          lines
            .filter((_, index) => index % 2 === side)
            .map((old_text) =>
              call('edit_file', { path: first.path('a'), old_text, new_text: `${old_text}!` }),
            ),
          'Done.',
        );
      assert.deepEqual(await Promise.all(agents.map(editAll)), [DONE, DONE]);
      assert.deepEqual(
        [first.read('a'), namesIn(first)],
        [lines.map((line) => `${line}!`).join('\n-\n-\n'), ['a']],
      );
    });
  }

  it("never take back each other's edits or commands", async () => {
    const agent = await startReviewing({ a: LINES });
    const other = await twinOf(agent);
    await during(agent, `echo six >> a; touch own; ${WAITS}`, async () => {
      await edit(other, 'two', '2');
      await other.bash('touch named; touch unna${EMPTY}med');
    });
    assert.match(await agent.rewindAll(), /may not be this conversation's stay in unnamed\./);
    assert.deepEqual(
      [agent.read('a'), namesIn(agent)],
      [LINES.replace('two', '2'), ['a', 'named', 'unnamed']],
    );
  });
});
