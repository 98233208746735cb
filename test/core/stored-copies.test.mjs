// The store holds only what undo or the verdict needs.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { call } from '../stand-in/server.mjs';
import { startAgent, startReviewing } from '../support/agent.mjs';
import { startCli } from '../support/cli.mjs';
import { scratchFolder, setEnvironment, writeFiles } from '../support/scratch.mjs';
import { commitAll, git, storedIn } from '../support/trees.mjs';

/** Each file holds its own name, so that the store tells which it has. */
const named = (...names) => Object.fromEntries(names.map((name) => [name, `<${name}>`]));
const copiesOf = ({ stateFolder }) => [...new Set(storedIn(stateFolder).match(/(?<=<)[\w./]+(?=>)/g))].sort();

describe('the store', () => {
  it("honours each of git's ignore lists, and takes an ignored file only if it is guarded or edited", async () => {
    const config = scratchFolder({ 'git/ignore': 'by_user.py\n' });
    setEnvironment({ XDG_CONFIG_HOME: config, GIT_CONFIG_GLOBAL: join(config, 'none') });
    const repo = scratchFolder({ '.gitignore': 'by_repo.py\n', 'app/.gitignore': 'local_*\n' });
    commitAll(repo);
    writeFiles(repo, { '.git/info/exclude': 'by_exclude.py\r\n' });
    const worktree = join(scratchFolder(), 'tree');
    git(repo, 'worktree', 'add', worktree);
    const agent = await startAgent({ mode: 'auto' });
    const root = (agent.roots[0] = join(worktree, 'app'));
    writeFiles(
      root,
      named('plain.py', 'by_user.py', 'by_repo.py', 'by_exclude.py', 'local_settings.py', '.env'),
    );
    writeFiles(root, named('local_edited.py', 'local_test.py', 'inner/by_repo.py'));
    git(join(root, 'inner'), 'init');
    await agent.bash(':', { cwd: root });
    await agent.use('edit_file', { path: join(root, 'local_edited.py'), old_text: '>', new_text: '>\n' });
    assert.deepEqual(copiesOf(agent), ['inner/by_repo.py', 'local_edited.py', 'local_test.py', 'plain.py']);
  });

  it('covers a project that a repo of dotfiles above it ignores', async () => {
    const agent = await startAgent({ mode: 'auto', files: { '.gitignore': '*\n', ...named('project/a') } });
    git(agent.root, 'init');
    agent.roots[0] = agent.path('project');
    await agent.bash(':', { cwd: agent.roots[0] });
    assert.deepEqual(copiesOf(agent), ['project/a']);
  });

  it("loses a deleted conversation's copies, secrets and test runs, but none that something else needs", async () => {
    const agent = await startReviewing(named('first', 'second', 'pending', 'untouched', '.env'));
    Object.assign(agent.settings, { testCommand: 'echo ran', verify: 'never' });
    await agent.conversation.runTests();
    await agent.bash('rm first .env');
    await agent.review.keep();
    await agent.bash('rm pending');
    const { id, folder } = agent.conversation;
    agent.open();
    await agent.bash('rm second');
    await agent.review.keep(agent.path('second'));
    const [secret] = fs.readdirSync(join(folder, 'secrets'));
    if (process.platform !== 'win32')
      assert.equal(fs.statSync(join(folder, 'secrets', secret)).mode & 0o77, 0);
    assert.deepEqual(copiesOf(agent), ['.env', 'first', 'pending', 'second', 'untouched']);

    fs.rmSync(folder, { recursive: true });
    await agent.host.timeline.forget(id, [join(agent.stateFolder, 'review.json')]);
    assert.deepEqual(
      [copiesOf(agent), fs.readdirSync(join(agent.stateFolder, 'baselines', 'runs'))],
      [['pending', 'second'], []],
    );
    await agent.bash('rm untouched');
    await agent.rewindAll();
    await agent.review.undo();
    assert.deepEqual(fs.readdirSync(agent.root).sort(), ['pending', 'second', 'untouched']);
  });

  it('may lose the original of a test, and a verdict then does not claim to have run that', async () => {
    const { api, cwd, state, greenlight } = await startCli();
    api.script([call('bash', { command: 'sed -i.bak s/5000\\)/5495\\)/ test/cart.test.js', cwd })], 'Done.');
    await greenlight(['--no-variants', '--mode', 'auto', '--fix']);
    fs.rmSync(join(state, 'snapshots'), { recursive: true });
    fs.rmSync(join(cwd, 'test', 'cart.test.js.bak'));
    const { verdict } = (await greenlight(['--json', '--no-variants', '--continue', '--verify']))
      .events()
      .at(-1);
    const { outcome } = verdict.experiments.find(({ kind }) => kind === 'originals');
    assert.deepEqual([verdict.status, outcome], ['review', 'unknown']);
  });
});
