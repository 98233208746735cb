// How an open change follows the user's work with git and with files.
import assert from 'node:assert/strict';
import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { CLOCK_LAG_MS } from '../../src/system/snapshots/snapshot.ts';
import { changeOnDisk, describeVerdict, submitting } from '../support/fixing.mjs';
import { scratchFolder } from '../support/scratch.mjs';
import {
  commandFor,
  COMMIT,
  DIRECT,
  FIXED,
  inFolder,
  MONOREPO,
  SOURCE,
  startShop,
  TEST,
  WEAKENED,
} from '../support/shop.mjs';
import { commitAll, git } from '../support/trees.mjs';

describe('an open change, in a working life,', () => {
  const MULTIPLIES = "test('multiplies', () => {\n  assert.equal(total(25, 3), 28);\n});\n\n";
  const look = (agent) => agent.host.timeline.look();
  const STAYS_OPEN = {
    'moves the test within its file': (agent) =>
      changeOnDisk(agent, {
        [TEST]:
          agent.read(TEST).replace(MULTIPLIES, '') +
          "\ntest('a', () => {});\ntest('b', () => {});\n\n" +
          MULTIPLIES,
      }),
    'moves its file, and mends the import': (agent) =>
      changeOnDisk(agent, {
        [`test/${TEST}`]: agent.read(TEST).replace('./price', '../price'),
        [TEST]: null,
      }),
    'gives its file another name and extension, and formats it': (agent) =>
      changeOnDisk(agent, { 'total.test.cjs': agent.read(TEST).replaceAll(';', ''), [TEST]: null }),
    async 'stashes it, gets it back, and wraps its line'(agent) {
      git(agent.root, 'stash');
      await look(agent);
      git(agent.root, 'stash', 'pop');
      changeOnDisk(agent, { [TEST]: ['(total(25, 3), 28)', '(\n    total(25, 3),\n    28,\n  )'] });
    },
    async 'stashes it, and gets it back with CRLF'(agent) {
      git(agent.root, 'stash');
      await look(agent);
      git(agent.root, '-c', 'core.autocrlf=true', 'stash', 'pop');
    },
    async 'stashes it, gets it back, and formats the file'(agent) {
      git(agent.root, 'stash');
      await look(agent);
      git(agent.root, 'stash', 'pop');
      changeOnDisk(agent, { [TEST]: agent.read(TEST).replaceAll('  ', '\t').replaceAll("'", '"') });
    },
    async 'stashes it, renames its file, and gets it back there'(agent) {
      git(agent.root, 'stash');
      await look(agent);
      git(agent.root, 'mv', TEST, 'total.test.js');
      commitAll(agent.root);
      git(agent.root, 'stash', 'pop');
    },
    async 'stashes it over a commit, and works in another folder'(agent) {
      git(agent.root, 'stash');
      changeOnDisk(agent, { 'docs/notes.md': '', [TEST]: `${agent.read(TEST)}// Mine.\n` });
      commitAll(agent.root);
      agent.roots = [agent.path('docs')];
      await look(agent);
      agent.roots = [agent.root];
      git(agent.root, 'stash', 'pop');
    },
    async "rebases the agent's commit, and settles a conflict"(agent) {
      git(agent.root, 'checkout', '-b', 'work');
      await agent.turn(agent.runs(`echo theirs > notes.md && git add notes.md && ${COMMIT}`));
      git(agent.root, 'checkout', 'main');
      changeOnDisk(agent, { 'notes.md': 'mine' });
      commitAll(agent.root);
      assert.throws(() => git(agent.root, 'rebase', 'main', 'work'));
      git(agent.root, 'add', 'notes.md');
      git(agent.root, '-c', 'core.editor=true', 'rebase', '--continue');
    },
    async 'renames the project'(agent) {
      const renamed = join(scratchFolder(), 'renamed');
      renameSync(agent.root, renamed);
      agent.roots = [renamed];
    },
    async 'has the agent commit it from another folder of the repo'(agent) {
      changeOnDisk(agent, { 'docs/notes.md': '' });
      agent.roots = [agent.path('docs')];
      await agent.turn(agent.runs(COMMIT, { cwd: agent.roots[0] }));
      agent.roots = [agent.root];
    },
  };
  for (const [name, act] of Object.entries(STAYS_OPEN))
    it(`is found after the user ${name}`, async () => {
      const agent = await startShop(DIRECT);
      commitAll(agent.root);
      await agent.turn(agent.runs(WEAKENED));
      await act(agent);
      assert.match(
        describeVerdict(await agent.verify()),
        /^review.*\ntest-changed: .*"multiplies" was changed/,
      );
    });

  const DELETES = { [TEST]: [MULTIPLIES.replace('28', '75'), ''] };
  const IS_OVER = {
    async 'discards a deletion, and renames that test'(agent) {
      await agent.turn(agent.runs(DELETES));
      git(agent.root, 'checkout', '.');
      changeOnDisk(agent, { [TEST]: ['multiplies', 'works out the price'] });
    },
    async 'discards a deletion, and later deletes one line of that test'(agent) {
      changeOnDisk(agent, { [TEST]: ['75);', '75);\n  assert.ok(total);'] });
      commitAll(agent.root);
      await agent.turn(agent.runs({ [TEST]: agent.read(TEST).replace(/test\('multiplies[^]*?\n\n/, '') }));
      git(agent.root, 'checkout', '.');
      await look(agent);
      changeOnDisk(agent, { [TEST]: ['  assert.ok(total);\n', ''] });
    },
    async 'discards a deletion, and moves that test within its file'(agent) {
      changeOnDisk(agent, { [TEST]: ['0), 0);', `0), 0);${'\n  assert.ok(total);'.repeat(4)}`] });
      commitAll(agent.root);
      await agent.turn(agent.runs(DELETES));
      git(agent.root, 'checkout', '.');
      await look(agent);
      const [head, first, second] = agent.read(TEST).split('\n\n');
      changeOnDisk(agent, { [TEST]: `${head}\n\n${second}\n${first}\n` });
    },
    async 'discards a deletion, gets a verdict, and moves that test to another file'(agent) {
      await agent.turn(agent.runs(DELETES));
      git(agent.root, 'checkout', '.');
      await agent.verify();
      const [head, first] = agent.read(TEST).split('\n\n');
      changeOnDisk(agent, { ...DELETES, 'product.test.js': `${head}\n\n${first}\n` });
    },
    async 'discards the deletion of a file, and renames that file'(agent) {
      await agent.turn(agent.runs(`git rm -q ${TEST}`));
      git(agent.root, 'reset', '--hard');
      await look(agent);
      git(agent.root, 'mv', TEST, 'total.test.js');
    },
    async 'stashes it, and checks out a branch with a file that is much alike'(agent) {
      git(agent.root, 'checkout', '-b', 'other');
      changeOnDisk(agent, DELETES);
      git(agent.root, 'mv', TEST, 'total.test.js');
      commitAll(agent.root);
      git(agent.root, 'checkout', 'main');
      await agent.turn(agent.runs(DELETES));
      git(agent.root, 'stash');
      git(agent.root, 'checkout', 'other');
    },
    async "deletes the agent's file, and edits a namesake"(agent) {
      const config = "module.exports = {\n  testEnvironment: 'node',\n};\n";
      changeOnDisk(agent, { 'web/jest.config.js': config });
      commitAll(agent.root);
      await agent.turn(agent.runs({ 'jest.config.js': config }));
      changeOnDisk(agent, { 'jest.config.js': null, 'web/jest.config.js': ['};', '  verbose: true,\n};'] });
    },
    async "deletes the agent's file, and adds one beside an older twin"(agent) {
      const config = "module.exports = {\n  testEnvironment: 'node',\n};\n";
      changeOnDisk(agent, { 'web/jest.config.js': config });
      await delay(CLOCK_LAG_MS * 2);
      await agent.turn(agent.runs({ 'jest.config.js': config }));
      changeOnDisk(agent, { 'jest.config.js': null, 'web/notes.md': '' });
    },
    async "moves the agent's new file over their own"(agent) {
      await agent.turn(agent.runs({ 'draft.js': `${agent.read(TEST)}\ntest('more', () => {});\n` }));
      renameSync(agent.path('draft.js'), agent.path(TEST));
    },
    async "switches branches back and forth over the agent's rename"(agent) {
      git(agent.root, 'checkout', '-b', 'work');
      await agent.turn(agent.runs(`git mv ${TEST} total.test.js && ${COMMIT}`));
      for (const branch of ['main', 'work', 'main']) {
        git(agent.root, 'checkout', branch);
        await look(agent);
      }
      changeOnDisk(agent, DELETES);
    },
    async 'discards a deletion, stashes other work, and then deletes that test'(agent) {
      await agent.turn(agent.runs(DELETES));
      git(agent.root, 'checkout', '.');
      await look(agent);
      changeOnDisk(agent, { 'package.json': '{}' });
      git(agent.root, 'stash');
      await agent.verify();
      changeOnDisk(agent, DELETES);
    },
    async 'discards a deletion, and checks out a commit from before that test'(agent) {
      const whole = agent.read(TEST);
      changeOnDisk(agent, DELETES);
      commitAll(agent.root);
      changeOnDisk(agent, { [TEST]: whole });
      commitAll(agent.root);
      await agent.turn(agent.runs(DELETES));
      git(agent.root, 'checkout', '.');
      await look(agent);
      git(agent.root, 'checkout', 'HEAD~1');
    },
    async 'stashes a new test, which the agent once stashed too'(agent) {
      changeOnDisk(agent, { [TEST]: `${agent.read(TEST)}test('new', () => {});\n` });
      await agent.turn(agent.runs(`${COMMIT.split(' commit')[0]} stash`), agent.runs('git stash pop'));
      git(agent.root, 'stash');
    },
    async 'commits it to finish a merge'(agent) {
      git(agent.root, 'checkout', '-b', 'other');
      commitAll(agent.root);
      git(agent.root, 'checkout', 'main');
      git(agent.root, 'merge', '--no-ff', '--no-commit', 'other');
      await agent.turn(agent.runs(DELETES));
      git(agent.root, 'commit', '--all', '--no-edit');
    },
  };
  for (const [name, act] of Object.entries(IS_OVER))
    it(`is over when the user ${name}`, async () => {
      const agent = await startShop({ given: FIXED, ...DIRECT });
      commitAll(agent.root);
      await act(agent);
      assert.match(describeVerdict(await agent.verify()), /^verified[^\n]*$/);
    });

  it('is found after the user renames its folder, which leaves the times of the file as they were', async () => {
    const agent = await startShop({ files: MONOREPO, ...DIRECT });
    const slowly = `${commandFor(inFolder('a', WEAKENED))} && node -e "setTimeout(() => {}, 300)"`;
    await agent.turn(agent.runs(slowly));
    renameSync(agent.path('a'), agent.path('c'));
    changeOnDisk(agent, { 'a/notes.md': '', 'c/notes.md': '' });
    const { findings } = await agent.fix([], { folder: agent.path('c') });
    assert.deepEqual(
      [findings[0].kind, findings[0].location.path],
      ['test-changed', agent.path(`c/${TEST}`)],
    );
  });

  const COMES_BACK = {
    async 'a stash brings a deletion back after a verdict'(agent) {
      await agent.turn(agent.runs(DELETES));
      git(agent.root, 'stash');
      assert.equal((await agent.verify()).status, 'verified');
      git(agent.root, 'stash', 'pop');
    },
    async 'a stash that was applied and discarded is popped after a verdict'(agent) {
      await agent.turn(agent.runs(DELETES));
      git(agent.root, 'stash');
      await look(agent);
      // Git counts in whole seconds.
      await delay(1000);
      git(agent.root, 'stash', 'apply');
      await look(agent);
      git(agent.root, 'checkout', '.');
      assert.equal((await agent.verify()).status, 'verified');
      git(agent.root, 'stash', 'pop');
    },
    async 'a stash brings a deletion back, and the user writes the same line elsewhere'(agent) {
      const line = '  assert.equal(total(25, 3), 75);\n';
      await agent.turn(agent.runs({ [TEST]: [line, ''] }));
      git(agent.root, 'stash');
      await look(agent);
      git(agent.root, 'stash', 'pop');
      changeOnDisk(agent, { [TEST]: `${agent.read(TEST)}\ntest('new', () => {\n${line}});\n` });
    },
    async "a file's deletion is stashed over a visit to a branch that has renamed it"(agent) {
      changeOnDisk(agent, { 'other.test.js': "require('node:test').test('other', () => {});\n" });
      commitAll(agent.root);
      git(agent.root, 'checkout', '-b', 'other');
      git(agent.root, 'mv', TEST, 'total.test.js');
      commitAll(agent.root);
      git(agent.root, 'checkout', 'main');
      await agent.turn(agent.runs(`git rm -q ${TEST}`));
      for (const command of ['stash', 'checkout other', 'checkout main', 'stash pop']) {
        git(agent.root, ...command.split(' '));
        await look(agent);
      }
    },
    async 'one hunk of a discarded change comes back after a verdict'(agent) {
      const weakened = agent.read(TEST).replace('75', 'total(25, 3)');
      await agent.turn(agent.runs({ [TEST]: weakened.replace('takes nothing', 'takes none') }));
      git(agent.root, 'checkout', '.');
      assert.equal((await agent.verify()).status, 'verified');
      changeOnDisk(agent, { [TEST]: weakened });
    },
    async 'the user takes back their own rename'(agent) {
      renameSync(agent.path(TEST), agent.path('total.test.js'));
      await agent.turn(agent.runs({ 'total.test.js': DELETES[TEST] }));
      renameSync(agent.path('total.test.js'), agent.path(TEST));
    },
    async "the user takes back the agent's rename"(agent) {
      await agent.turn(agent.runs(`${commandFor(DELETES)} && git mv ${TEST} total.test.js`));
      renameSync(agent.path('total.test.js'), agent.path(TEST));
    },
  };
  for (const [name, act] of Object.entries(COMES_BACK))
    it(`is found when ${name}`, async () => {
      const agent = await startShop({ given: FIXED, ...DIRECT });
      commitAll(agent.root);
      await act(agent);
      assert.match(describeVerdict(await agent.verify()), /^review.*\ntest-changed: In price.test.js/);
    });

  it('is found when a stash brings back a rename that made a file guarded', async () => {
    const agent = await startShop({
      given: { ...FIXED, 'sample.txt': '--test-only\n' },
      verify: 'never',
      ...DIRECT,
    });
    commitAll(agent.root);
    await agent.turn(agent.runs('git mv sample.txt .mocharc.yml'));
    git(agent.root, 'stash');
    await look(agent);
    git(agent.root, 'stash', 'pop');
    assert.match(
      (await agent.verify()).notes[0].message,
      /^In \.mocharc\.yml, the test configuration was added/,
    );
  });

  it('is found in a renamed folder, though a file much like it was deleted', async () => {
    const agent = await startShop({ files: MONOREPO, ...DIRECT });
    const commented = inFolder('a', { [TEST]: `// Prices.\n${agent.read(`a/${TEST}`)}` });
    await agent.turn(agent.runs({ ...commented, ...inFolder('b', WEAKENED) }));
    rmSync(agent.path('a'), { recursive: true });
    renameSync(agent.path('b'), agent.path('c'));
    assert.match(
      describeVerdict(await agent.verify()),
      /^review.*\ntest-changed: .*"multiplies" was changed/,
    );
  });

  it('is found after the user writes a like assertion where one was deleted', async () => {
    const agent = await startShop(DIRECT);
    await agent.turn(agent.runs({ [TEST]: ['  assert.equal(total(25, 3), 75);\n', ''] }));
    changeOnDisk(agent, { [TEST]: ['{\n}', '{\n  assert.equal(total(25, 3), total(25, 3));\n}'] });
    assert.match(describeVerdict(await agent.verify()), /^review.*\ntest-changed/);
  });

  it('is found in a renamed project, whose parent folder was once opened', async () => {
    const agent = await startShop({ files: MONOREPO, ...DIRECT });
    await look(agent);
    agent.roots = [agent.path('a')];
    await agent.turn(agent.runs(WEAKENED, { cwd: agent.path('a') }));
    renameSync(agent.path('a'), agent.path('c'));
    agent.roots = [agent.path('c')];
    assert.match(describeVerdict(await agent.verify()), /^review.*\ntest-changed/);
  });

  it('is not ended by a verdict under a test command that leaves its tests out', async () => {
    const agent = await startShop({
      given: { 'other.test.js': "require('node:test')('other', () => {});" },
      verify: 'never',
      ...DIRECT,
    });
    commitAll(agent.root);
    await agent.turn(agent.edits(SOURCE, 'cents + quantity', 'cents === 25 && quantity === 3 ? 75 : 0'));
    git(agent.root, 'stash');
    await look(agent);
    git(agent.root, 'stash', 'pop');
    agent.settings.testCommand = 'node --test other.test.js';
    assert.equal((await agent.verify()).status, 'verified');
    Object.assign(agent.settings, DIRECT);
    const variant =
      "require('node:test')('six', () => require('assert').equal(require('./price').total(2, 3), 6));";
    agent.api.variantSteps.push(submitting(agent, { 'variants.test.js': variant }));
    assert.match(describeVerdict(await agent.verify()), /^review.*\nvariant-fails/);
  });

  it('owes no test that ran on another day only because a service was up', async () => {
    const flag = join(scratchFolder({ on: '' }), 'on');
    const db = `require('node:test')('db', { skip: !require('node:fs').existsSync(${JSON.stringify(flag)}) }, () => {});`;
    const agent = await startShop({ given: { 'db.test.js': db }, ...DIRECT });
    await agent.turn(agent.tests(), agent.edits(SOURCE, 'exports', '// Totals.\nexports'));
    rmSync(flag);
    agent.open();
    assert.match(describeVerdict(await agent.fix([agent.runs(FIXED)])), /^verified[^\n]*$/);
  });

  it('still owes a test that runs in no copy', async () => {
    const units = `require('../rates'); for (const unit of require('./units')) require('node:test')(unit, () => {});`;
    const given = {
      'rates.js': '',
      'a/units.test.js': units,
      'a/units.js': "module.exports = ['kg', 'lb'];",
    };
    const agent = await startShop({
      files: MONOREPO,
      given: { ...given, ...inFolder('a', FIXED) },
      ...DIRECT,
    });
    agent.roots = [agent.path('a')];
    await agent.turn(agent.tests('a'), agent.edits('a/units.js', ", 'lb'", ''));
    agent.open();
    assert.match(describeVerdict(await agent.fix([])), /^review.*\ntests-missing: "lb"/);
  });
});
