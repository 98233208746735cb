// In a large repo, snapshots borrow git's objects in place of copying each file.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { call } from '../stand-in/server.mjs';
import { startReviewing } from '../support/agent.mjs';
import { startCli } from '../support/cli.mjs';
import { scratchFolder, until, writeFiles } from '../support/scratch.mjs';
import { commitAll, git, storedIn, treeOf } from '../support/trees.mjs';

/** With it, a repo is large enough. */
const asset = () => ({ 'asset.bin': randomBytes(2.5 * 2 ** 20) });
const EBCDIC = Buffer.from([0xc1, 0xc2, 0xc3]);
const withoutGit = (tree) =>
  Object.fromEntries(Object.entries(tree).filter(([name]) => !/\.git(\/|$)/.test(name)));
const loansIn = (state) => fs.readdirSync(join(state, 'baselines', 'loans'));

/** Git vouches only for a file that is older than its index. Only packed objects are borrowed. */
async function commitLater(folder) {
  const now = Date.now();
  await until(() => Date.now() - now > 20);
  commitAll(folder);
  git(folder, 'repack', '-adq');
}

(process.platform === 'win32' ? describe.skip : describe)('in a large repo', () => {
  it('no clean file is copied, and undo gives the exact bytes after a command has deleted .git too', async () => {
    const root = scratchFolder({
      ...asset(),
      '.gitattributes': '* text=auto\n*.cbl working-tree-encoding=IBM1047\n*.id ident\n',
      '.gitignore': '*.gen\n',
      'clean.txt': 'held by git\n',
      'ünï code/a\tb\n.txt': 'an odd name\n',
      'crlf.txt': 'a\r\nb\r\n',
      'mixed.txt': 'a\r\nb\n',
      'same-size.cbl': EBCDIC,
      'with.id': '$Id: a $\n',
      'assumed.txt': 'old\n',
      'backdated.txt': 'old\n',
      'forced.gen': 'tracked all the same\n',
      'run.sh': '',
    });
    fs.chmodSync(join(root, 'run.sh'), 0o755);
    git(root, 'init');
    git(root, 'config', 'core.trustctime', 'false');
    git(root, 'add', '--force', 'forced.gen');
    fs.utimesSync(join(root, 'backdated.txt'), 1e9, 1e9);
    await commitLater(root);
    git(root, 'gc');
    git(root, 'update-index', '--assume-unchanged', 'assumed.txt');
    writeFiles(root, {
      'assumed.txt': 'new\n',
      'backdated.txt': 'new\n',
      'staged.txt': 'in a loose object\n',
    });
    fs.utimesSync(join(root, 'backdated.txt'), 1e9, 1e9);
    writeFiles(root, { 'inner/asset.bin': asset()['asset.bin'], 'inner/a.txt': 'of a nested repo\n' });
    await commitLater(join(root, 'inner'));
    git(root, 'add', 'staged.txt');
    const [before, agent] = [treeOf(root), await startReviewing({}, { root })];

    await agent.bash(':');
    assert.deepEqual(treeOf(root), before);
    const stored = storedIn(join(agent.stateFolder, 'snapshots'));
    assert.match(stored, /in a loose object/);
    assert.doesNotMatch(stored, /held by git|an odd name|of a nested repo/);
    // Writing in place would also reach a link to one of git's objects.
    await agent.bash(
      'chmod -R u+w . ; find . -type f -exec truncate -s0 {} + ; rm -rf .git inner/.git ./* .git*',
    );
    assert.deepEqual(treeOf(root), {});
    await agent.reload();
    await agent.rewindAll();
    assert.deepEqual(treeOf(root), withoutGit(before));
  });

  it('undo gives the exact bytes of a converted file, also when the workspace is a subfolder', async () => {
    const repo = scratchFolder({
      'sub/asset.bin': asset()['asset.bin'],
      'sub/.gitattributes': '*.cbl working-tree-encoding=IBM1047\n',
      'sub/a.cbl': EBCDIC,
    });
    await commitLater(repo);
    const agent = await startReviewing({}, { root: join(repo, 'sub') });
    await agent.bash('rm a.cbl');
    assert.ok(agent.host.timeline.latest.files.get(agent.path('asset.bin')).borrowed);
    await agent.rewindAll();
    assert.deepEqual(fs.readFileSync(agent.path('a.cbl')), EBCDIC);
  });

  it('and of a file that went through a filter whose attribute is gone', async () => {
    const root = scratchFolder({ ...asset(), '.gitattributes': '*.rot filter=rot\n', 'a.rot': 'plain\n' });
    git(root, 'init');
    git(root, 'config', 'filter.rot.clean', 'tr a-z n-za-m');
    await commitLater(root);
    git(root, 'rm', '.gitattributes');
    const agent = await startReviewing({}, { root });
    await agent.bash('rm a.rot');
    await agent.rewindAll();
    assert.equal(agent.read('a.rot'), 'plain\n');
  });

  it('a damaged pack costs no file', async () => {
    const files = asset();
    const agent = await startReviewing(files);
    await commitLater(agent.root);
    const [pack] = fs.readdirSync(agent.path('.git/objects/pack')).filter((name) => name.endsWith('.pack'));
    const path = agent.path(`.git/objects/pack/${pack}`);
    fs.chmodSync(path, 0o644);
    fs.writeFileSync(path, fs.readFileSync(path).fill(0, 2 ** 20, 2 ** 20 + 100));
    await agent.bash('rm asset.bin');
    await agent.rewindAll();
    assert.ok(fs.readFileSync(agent.path('asset.bin')).equals(files['asset.bin']));
  });

  it('a store that takes nothing after a command keeps the loan, and a later run undoes from that', async () => {
    const { api, cwd, state, greenlight } = await startCli();
    writeFiles(cwd, asset());
    await commitLater(cwd);
    const before = withoutGit(treeOf(cwd));
    // A file in the store's place fails as a full disk does. One in the conversation's folder stops that way out too.
    const command = `rm -rf .git src asset.bin && cd "$STATE" && rm -rf snapshots && touch snapshots &&
      for log in */*/log.jsonl; do touch "$(dirname "$log")/secrets"; done`;
    api.script([call('bash', { command, cwd })], 'Done.', 'The tests are meant to fail.');
    await greenlight(['--mode', 'auto', 'Go'], { env: { STATE: state } });
    assert.deepEqual([fs.existsSync(join(cwd, 'src')), loansIn(state).length], [false, 1]);
    for (const name of fs.readdirSync(state, { recursive: true }))
      if (/(^|\/)(snapshots|secrets)$/.test(name)) fs.rmSync(join(state, name));
    writeFiles(cwd, { 'README.md': 'Mine, from later.' });
    const mine = treeOf(cwd)['README.md'];
    const { stderr } = await greenlight(['--continue', '--undo']);
    assert.deepEqual(treeOf(cwd), { ...before, 'README.md': mine }, stderr);
    assert.deepEqual(loansIn(state), []);
  });

  it('a kill during a command that deletes .git loses no file, and no loan is left behind', async () => {
    const { api, cwd, state, greenlight } = await startCli();
    writeFiles(cwd, asset());
    await commitLater(cwd);
    const before = withoutGit(treeOf(cwd));
    api.script([call('bash', { command: 'rm -rf .git src asset.bin; sleep 30', cwd })]);
    const isGone = () => !fs.existsSync(join(cwd, 'asset.bin'));
    await greenlight(['--mode', 'auto', 'Go'], {
      onStart: (child) => until(isGone).then(() => child.kill('SIGKILL')),
    });
    assert.equal(loansIn(state).length, 1);
    const { stderr } = await greenlight(['--continue', '--undo']);
    assert.deepEqual(treeOf(cwd), before, stderr);
    assert.deepEqual(loansIn(state), []);
  });

  it('a verdict reads the tests that git holds, and its first run serves as the baseline', async () => {
    const { api, cwd, state, greenlight, fix } = await startCli();
    writeFiles(cwd, asset());
    await commitLater(cwd);
    const verdictAfter = async (step) => {
      api.script([step], 'Done.');
      const events = (await greenlight(['--json', '--no-variants', '--mode', 'auto', '--fix'])).events();
      return events.at(-1).verdict;
    };
    assert.equal((await verdictAfter(fix)).status, 'verified');
    assert.deepEqual([loansIn(state), fs.existsSync(join(state, 'baselines', 'copies'))], [[], false]);
    git(cwd, 'checkout', '.');
    const weakens = call('bash', { command: 'sed -i.bak s/5000\\)/5495\\)/ test/cart.test.js', cwd });
    const { status, findings } = await verdictAfter(weakens);
    assert.deepEqual([status, findings.some(({ kind }) => kind === 'originals-fail')], ['review', true]);
  });

  it('files have one fingerprint, whether they are borrowed or read', async () => {
    const agent = await startReviewing({ ...asset(), 'a/b.txt': 'one\n' });
    await commitLater(agent.root);
    const { timeline } = agent.host;
    const fingerprint = async () => timeline.fingerprintOf(await timeline.look());
    const first = await fingerprint();
    assert.ok(timeline.latest.files.get(agent.path('a/b.txt')).borrowed);
    writeFiles(agent.root, { 'a/b.txt': 'two\n' });
    assert.notEqual(await fingerprint(), first);
    writeFiles(agent.root, { 'a/b.txt': 'one\n' });
    assert.equal(await fingerprint(), first);
  });

  it('a loan that has been removed is made again before the next command', async () => {
    const agent = await startReviewing({ ...asset(), 'a.txt': 'one\n' });
    await commitLater(agent.root);
    await agent.bash(':');
    fs.rmSync(join(agent.stateFolder, 'baselines', 'loans'), { recursive: true });
    await agent.bash('rm -rf .git a.txt');
    await agent.rewindAll();
    assert.equal(agent.read('a.txt'), 'one\n');
  });
});
