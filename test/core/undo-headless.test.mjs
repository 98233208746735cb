// --undo, and what a kill or a full disk leaves behind.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { call } from '../stand-in/server.mjs';
import { assertError, startAgent } from '../support/agent.mjs';
import { killedAt, startCli } from '../support/cli.mjs';
import { afterTest, scratchFolder, until, writeFiles } from '../support/scratch.mjs';
import { commitAll, treeOf } from '../support/trees.mjs';

const UNDO = ['--continue', '--undo'];

async function start(files) {
  const cli = await startCli();
  writeFiles(cli.cwd, files);
  const play = (step, options, ...flags) => {
    cli.api.script([step], 'Done.');
    return cli.greenlight(['--mode', 'auto', ...flags, 'Go'], options);
  };
  return { ...cli, play, bash: (command) => call('bash', { command, cwd: cli.cwd }) };
}

describe('--undo', () => {
  it('takes back the last turn alone, with no key and no request, and a second one brings it back', async () => {
    const { api, cwd, greenlight, play, bash, fix } = await start({ notes: 'mine' });
    await play(fix);
    const fixed = treeOf(cwd);
    await play(bash('mv notes moved'), {}, '--continue');
    const [moved, requests] = [treeOf(cwd), api.requests.length];
    const { code, stderr } = await greenlight(UNDO, { env: { ANTHROPIC_API_KEY: '' } });
    assert.deepEqual([code, treeOf(cwd)], [0, fixed]);
    assert.match(stderr, /^Rewound 2 files\.\n {2}restored notes\n {2}deleted moved\nRun --undo again/);
    assert.equal((await greenlight([...UNDO, '--json'])).events().at(-1).status, 'done');
    assert.deepEqual([treeOf(cwd), api.requests.length], [moved, requests]);
    assert.match((await greenlight(['--undo'])).stderr, /--undo needs --continue or --resume/);
  });

  it('fails where the same lines have changed since, and can then be tried again', async () => {
    const { cwd, greenlight, play, bash } = await start({ a: 'old\n' });
    await play(bash('echo new > a'));
    writeFiles(cwd, { a: 'mine\n' });
    const { code, stderr } = await greenlight(UNDO);
    assert.deepEqual([code, /stay in a\./.test(stderr)], [1, true]);
    writeFiles(cwd, { a: 'new\n' });
    assert.equal((await greenlight(UNDO)).code, 0);
    assert.equal(fs.readFileSync(join(cwd, 'a'), 'utf8'), 'old\n');
  });
});

describe('files that git tracks among dependencies and caches', () => {
  const TRACKED = {
    'test/fixtures/node_modules/a/index.js': 'a fixture',
    'node_modules/patched/index.js': 'patched by hand',
    '.idea/runConfigurations/all.xml': '<shared/>',
    '.coverage.yml': 'least: 90',
    'env/pyvenv.cfg': 'home = /usr',
  };
  const withoutGit = (cwd) => Object.entries(treeOf(cwd)).filter(([name]) => !/^\.git\b/.test(name));

  async function startTracking(more) {
    const cli = await start({ ...TRACKED, ...more, '.gitignore': '/node_modules\n' });
    const git = (...args) => execFileSync('git', args, { cwd: cli.cwd });
    git('init', '-q');
    git('add', '--force', '.');
    writeFiles(cli.cwd, { 'node_modules/installed/index.js': 'installed', '.idea/workspace.xml': 'own' });
    return cli;
  }

  for (const [what, command] of [
    ['changed', `for each in ${Object.keys(TRACKED).join(' ')}; do echo more >> $each; done`],
    ['deleted', 'rm -r test/fixtures node_modules/patched .idea/runConfigurations .coverage.yml env'],
    ['renamed', 'cd test/fixtures/node_modules && cp -r a b && git mv a c'],
    ['had git delete', `git rm -qf ${Object.keys(TRACKED).join(' ')}`],
  ])
    it(`come back after a command has ${what} them`, async () => {
      const { cwd, greenlight, play, bash } = await startTracking();
      const before = withoutGit(cwd);
      await play(bash(command));
      assert.notDeepEqual(withoutGit(cwd), before);
      const { code, stderr } = await greenlight(UNDO);
      assert.deepEqual([code, withoutGit(cwd)], [0, before]);
      assert.doesNotMatch(stderr, /no copy|cannot|could not/i);
    });

  it('have not changed where a command only makes git track or forget them', async () => {
    const { cwd, greenlight, play, bash } = await startTracking();
    const before = withoutGit(cwd);
    await play(bash('git add --force node_modules .idea && git rm -qr --cached test/fixtures'));
    assert.match((await greenlight(UNDO)).stderr, /^Rewound 0 files\.\n$/);
    assert.deepEqual(withoutGit(cwd), before);
  });

  it('come back in a submodule', async () => {
    const { cwd, greenlight, play, bash } = await startTracking();
    const inner = join(cwd, 'node_modules', 'installed');
    commitAll(inner);
    execFileSync('git', ['add', '--force', 'node_modules/installed'], { cwd, stdio: 'ignore' });
    await play(bash('echo more >> node_modules/installed/index.js'));
    assert.match((await greenlight(UNDO)).stderr, /^Rewound 1 file/);
    assert.equal(fs.readFileSync(join(inner, 'index.js'), 'utf8'), 'installed');
  });

  for (const [name, status] of [
    ['test/__pycache__/a.pyc', 'verified'],
    ['node_modules/.cache/a.json', 'verified'],
    ['test/fixtures/.http_cache/expected.bin', 'review'],
    ['fixtures/node_modules/.cache/a.json', 'review'],
    ['node_modules/patched/index.js', 'review'],
  ])
    it(`give the status ${status} where a command rewrites ${name}`, async () => {
      const { cwd, api, greenlight, fix, bash } = await startTracking({ [name]: '\0old' });
      api.script([fix], [bash(`printf '\\0new' > ${name}`)], 'Done.');
      const { verdict } = (await greenlight(['--mode', 'auto', '--fix', '--json'])).events().at(-1);
      assert.deepEqual([fs.readFileSync(join(cwd, name), 'utf8'), verdict.status], ['\0new', status]);
    });

  it('come back while what was only installed beside them is named as lost', async () => {
    const { cwd, greenlight, play, bash } = await startTracking();
    await play(bash('rm -r node_modules'));
    assert.match(
      (await greenlight(UNDO)).stderr,
      /no copy is kept: node_modules\.\n {2}restored node_modules.patched/,
    );
    assert.deepEqual(fs.readdirSync(join(cwd, 'node_modules')), ['patched']);
  });
});

describe('a kill', () => {
  it('in the edit of a hard-linked file leaves it whole after the next start', async () => {
    const { cwd, path, greenlight, play, fix } = await start({});
    fs.linkSync(path, join(cwd, 'link'));
    const [names, text] = [Object.keys(treeOf(cwd)), fs.readFileSync(path, 'utf8')];
    await play(fix, killedAt('writeFile:shipping.js'));
    assert.equal(fs.statSync(path).size, 3);
    await greenlight(['Hello']);
    assert.deepEqual(
      [Object.keys(treeOf(cwd)), fs.readFileSync(join(cwd, 'link'), 'utf8')],
      [names, text.replace('> FREE_FROM', '>= FREE_FROM')],
    );
  });

  it('in an edit leaves it to be undone, if it was made', async () => {
    const { cwd, path, greenlight, play, fix } = await start({});
    const before = treeOf(cwd);
    await play(fix, killedAt('rename:shipping.js'));
    assert.match((await greenlight(UNDO)).stderr, /Rewound 0 files/);
    fs.linkSync(path, join(scratchFolder(), 'link'));
    await play(fix, killedAt('writeFile:shipping.js'));
    assert.match((await greenlight(UNDO)).stderr, /Rewound 1 file/);
    assert.deepEqual(treeOf(cwd), before);
  });

  it('in a rewind leaves no cut or stray file, and all that was taken can come back', async () => {
    const { cwd, greenlight, play, bash } = await start({ a: 'old', longer: 'mine' });
    const before = treeOf(cwd);
    await play(bash('echo new > a; gzip longer'));
    const changed = treeOf(cwd);
    const { code, signal } = await greenlight(UNDO, killedAt('rename:longer'));
    assert.equal(signal ?? code, process.platform === 'win32' ? 1 : 'SIGKILL');
    assert.deepEqual(
      ['a', 'longer.gz'].map((name) => treeOf(cwd)[name]),
      [before.a, changed['longer.gz']],
    );
    await greenlight(UNDO);
    assert.deepEqual(treeOf(cwd), before);
    await greenlight(UNDO);
    assert.deepEqual(treeOf(cwd), changed);
  });

  it('during a command leaves what it deleted to be restored, and what it made to stay', async () => {
    const { cwd, greenlight, play, bash } = await start({
      notes: 'mine',
      '.gitignore': '.env',
      '.env': 'PIN=1',
    });
    const onStart = (child) =>
      until(() => fs.existsSync(join(cwd, 'made'))).then(() => child.kill('SIGKILL'));
    await play(bash('rm notes .e?v; touch made; sleep 60'), { onStart });
    assert.match((await greenlight(UNDO)).stderr, /made stays/);
    assert.deepEqual(
      ['notes', '.env'].map((name) => fs.readFileSync(join(cwd, name), 'utf8')),
      ['mine', 'PIN=1'],
    );
  });
});

// Only Linux has prlimit. A skip would fail the run, which forbids pending tests.
if (process.platform === 'linux') {
  describe('a full disk', () => {
    const limitFiles = (bytes) => execFileSync('prlimit', [`--pid=${process.pid}`, `--fsize=${bytes}:`]);

    it('leaves a hard-linked file as it was, and no stray file', async () => {
      const agent = await startAgent({ files: { a: `first\n${'-\n'.repeat(100_000)}` } });
      fs.linkSync(agent.path('a'), agent.path('link'));
      const before = treeOf(agent.root);
      // A real full disk sends no signal.
      process.on('SIGXFSZ', () => undefined);
      afterTest(() => limitFiles('unlimited'));
      limitFiles(100_000);
      assertError(
        await agent.use('edit_file', { path: agent.path('a'), old_text: 'first', new_text: '1' }),
        /EFBIG/,
      );
      assert.deepEqual(treeOf(agent.root), before);
    });
  });
}
