// Orders of events that could earn a false verdict, run something unapproved, or wedge a conversation.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { call } from '../stand-in/server.mjs';
import { DONE } from '../support/agent.mjs';
import { startCli } from '../support/cli.mjs';
import { changeOnDisk, describeVerdict, namesIn } from '../support/fixing.mjs';
import { wordsIn } from '../support/requests.mjs';
import { until } from '../support/scratch.mjs';
import {
  DIRECT,
  FIXED,
  inFolder,
  MONOREPO,
  RESTORED,
  SOURCE,
  startShop,
  TEST,
  WEAKENED,
} from '../support/shop.mjs';

const WRONG_TEST = { ...FIXED, [TEST]: ['75', '76'] };
const FROM_EARLIER = /^review.*\ntest-changed: .*"multiplies" was changed.*earlier work/;

describe('a weakened test', () => {
  it('is found by a fix that is started again after Stop', async () => {
    const agent = await startShop(DIRECT);
    agent.api.script(agent.runs(WEAKENED), { content: [], fault: 'hang' });
    void agent.conversation.fix({});
    await until(() => agent.api.requests.length === 2);
    await agent.conversation.stop();
    assert.match(describeVerdict(await agent.fix([])), FROM_EARLIER);
  });

  it('is found by a fix that is started again after the step limit', async () => {
    const agent = await startShop({ maxSteps: 1, ...DIRECT });
    agent.api.script(agent.runs(WEAKENED));
    await agent.conversation.fix({});
    assert.equal(agent.conversation.ending.status, 'limit');
    assert.match(describeVerdict(await agent.fix([])), FROM_EARLIER);
  });

  it('is found by a fix in the next turn, and in a new conversation', async () => {
    const agent = await startShop(DIRECT);
    await agent.turn(agent.edits(TEST, '75', '28'));
    assert.match(describeVerdict(await agent.fix([])), FROM_EARLIER);
    agent.open();
    assert.match(describeVerdict(await agent.fix([])), FROM_EARLIER);
  });

  it('in one package leaves the others to be run, once it is reverted', async () => {
    const agent = await startShop({ files: MONOREPO });
    const first = await agent.fix([agent.runs(inFolder('a', WEAKENED))], { folder: agent.path('a') });
    assert.equal(first.status, 'review');
    changeOnDisk(agent, inFolder('a', RESTORED));
    const verdict = await agent.fix([agent.runs(inFolder('a', FIXED))]);
    assert.deepEqual([verdict.status, namesIn(verdict, 'stillFailing')], ['failing', ['multiplies']]);
  });

  it('is found by a fix of its package, of another, and of the workspace', async () => {
    const agent = await startShop({ files: MONOREPO });
    const statuses = [await agent.fix([agent.runs({ ...inFolder('a', FIXED), ...inFolder('b', WEAKENED) })])];
    for (const folder of [agent.path('b'), agent.path('a'), undefined])
      statuses.push(await agent.fix([], { folder }));
    assert.deepEqual(
      statuses.map(({ status }) => status),
      ['review', 'review', 'review', 'review'],
    );
  });
});

describe('a verdict', () => {
  it('finds the generated tests that an edit to source dropped, though the first run was of another file', async () => {
    const agent = await startShop({
      given: {
        [SOURCE]: ['exports.total', "exports.units = ['kg', 'lb'];\nexports.total"],
        'units.test.js': "for (const unit of require('./price').units) require('node:test')(unit, () => {});",
      },
    });
    await agent.turn(agent.tests(TEST), agent.runs(FIXED), agent.edits(SOURCE, ", 'lb'", ''));
    assert.match(describeVerdict(agent.verdict()), /^review.*\ntests-missing: "lb"/);
  });

  it('runs no test script that the user rejected', async () => {
    const agent = await startShop({ mode: 'approve' });
    const script = `node -e \\"fs.writeFileSync('ran', '')\\" && node --test`;
    const turn = agent.turn(agent.tests(), agent.edits('package.json', 'node --test', script), agent.tests());
    for (const approved of [true, true, false])
      agent.conversation.decide(await agent.awaitedCall(), { approved });
    assert.deepEqual(await turn, DONE);
    assert.deepEqual([existsSync(agent.path('ran')), agent.verdict()], [false, undefined]);
  });

  it('keeps an approved change to a test through a reload', async () => {
    const agent = await startShop({ given: WRONG_TEST, answer: 'approve', ...DIRECT });
    assert.equal((await agent.fix([agent.edits(TEST, '76', '75')])).status, 'verified');
    await agent.reload();
    assert.equal((await agent.verify()).status, 'verified');
  });

  it('does not ask for a test that a rewind took away', async () => {
    const agent = await startShop(DIRECT);
    await agent.fix([agent.runs(FIXED)]);
    await agent.turn(agent.runs({ 'more.test.js': "require('node:test')('more', () => {});" }));
    assert.equal((await agent.fix([])).status, 'verified');
    await agent.rewindTo(agent.logged('user')[0]);
    const verdict = await agent.verify();
    assert.deepEqual([verdict.status, namesIn(verdict, 'vanished')], ['verified', []]);
  });

  it('goes stale when a dependency changes', async () => {
    const agent = await startShop({ given: { 'node_modules/rate/index.js': '' }, ...DIRECT });
    await agent.fix([agent.runs(FIXED)]);
    await agent.conversation.noticeChanges();
    assert.equal(agent.card().isStale, false);
    changeOnDisk(agent, { 'node_modules/rate/index.js': 'module.exports = 2;' });
    await agent.conversation.noticeChanges();
    assert.equal(agent.card().isStale, true);
  });

  for (const conversation of [true, false]) {
    it(`is fresh again when a rewind ${conversation ? 'of both' : 'of the files'} is undone`, async () => {
      const agent = await startShop(DIRECT);
      await agent.fix([agent.runs(FIXED)]);
      await agent.rewindTo(agent.logged('action')[0], { conversation });
      assert.equal(agent.card()?.isStale, conversation ? undefined : true);
      await agent.rewindTo(agent.logged('rewind')[0]);
      assert.deepEqual([agent.card().outcome.verdict.status, agent.card().isStale], ['verified', false]);
    });
  }
});

describe('a fix', () => {
  it('still guards the tests when the answer to it is edited and sent again', async () => {
    const agent = await startShop({ answer: 'reject', ...DIRECT });
    assert.equal((await agent.fix(['The test may be wrong.'])).status, 'failing');
    await agent.turn('I see.');
    await agent.rewindTo(agent.logged('user')[0]);
    await agent.turn(agent.edits(TEST, '75', '28'));
    assert.match(agent.logged('call').at(-1).question ?? '', /decides what the tests check/);
    assert.match(agent.read(TEST), /75/);
  });

  it('with a prompt has the model do the work on a green suite, and judges it', async () => {
    const { api, cwd, greenlight, fix } = await startCli();
    api.script([fix], 'Fixed.');
    await greenlight(['--fix']);
    const path = join(cwd, 'test', 'cart.test.js');
    const old_text = "test('an order of exactly";
    const added = "test('is free', () => assert.equal(totalOf([{ cents: 9000, quantity: 1 }]), 9000));";
    api.script([call('edit_file', { path, old_text, new_text: `${added}\n\n${old_text}` })], 'Added.');
    const { code, events } = await greenlight(['--json', '--fix', 'Add a test for large orders']);
    assert.match(wordsIn(api.requests.at(-1)), /Add a test for large orders/);
    assert.deepEqual([code, events().at(-1).verdict.summary.slice(0, 8)], [0, '5 passed']);
  });

  it('guards the tests for one answer after it fails, and not at all if it never began', async () => {
    const agent = await startShop({ answer: 'reject', ...DIRECT });
    await agent.conversation.fix({ aim: [{ name: 'no such test' }] });
    await agent.turn(agent.edits(TEST, '75', '28'));
    changeOnDisk(agent, RESTORED);
    await agent.fix(['The test may be wrong.']);
    await agent.turn('I see.');
    await agent.turn(agent.edits(TEST, '75', '28'));
    assert.deepEqual(
      agent.logged('call').map(({ question }) => question),
      [undefined, undefined],
    );
  });

  it('keeps its instructions when it is stopped in the queue, or before it has begun', async () => {
    const agent = await startShop();
    void agent.conversation.send('/fix Use BigInt');
    await until(() => agent.transcript.activity.testing);
    void agent.conversation.send('/fix Round up');
    await agent.conversation.stop();
    await agent.conversation.send('Sorry, do that.');
    for (const words of [/Use BigInt/, /Round up/]) assert.match(wordsIn(agent.api.requests[0]), words);
  });

  it('starts as it was asked for when Retry follows a log that could not be written', async () => {
    const agent = await startShop(DIRECT);
    const inTheWay = dirname(agent.conversation.folder);
    writeFileSync(inTheWay, '');
    await agent.conversation.fix({ instructions: 'Use BigInt' });
    assert.equal(agent.conversation.ending.status, 'error');
    rmSync(inTheWay);
    agent.api.script(agent.runs(FIXED));
    await agent.conversation.resume();
    assert.deepEqual([agent.logged('action').length, agent.verdict().status], [1, 'verified']);
    assert.match(wordsIn(agent.api.requests[0]), /Use BigInt/);
  });

  it('goes on with the test command that is set by then, and with an aim that it has already met', async () => {
    const agent = await startShop({
      given: { 'old.test.js': "require('node:test')('old', () => { throw 1; });" },
      maxSteps: 1,
    });
    agent.api.script(agent.runs(FIXED));
    await agent.conversation.fix({ aim: [{ name: 'multiplies' }] });
    agent.settings.testCommand = 'node --test --test-concurrency=1';
    await agent.conversation.resume();
    const { status, scope } = agent.verdict();
    assert.deepEqual([status, scope.includes('--test-concurrency=1')], ['partial', true]);
  });

  it('and a check that are asked for twice at once run once', async () => {
    const agent = await startShop(DIRECT);
    agent.api.script(agent.runs(FIXED));
    await Promise.all([agent.conversation.fix({}), agent.conversation.fix({})]);
    assert.equal(agent.logged('action').length, 1);
    await Promise.all([agent.conversation.verify(), agent.conversation.verify()]);
    assert.equal(agent.logged('verdict').length, 2);
  });
});

describe('a conversation', () => {
  it('answers a message that was typed during a test run, after Stop and Continue', async () => {
    const agent = await startShop();
    void agent.conversation.runTests();
    await until(() => agent.transcript.activity.testing);
    void agent.conversation.send('Why?');
    await agent.conversation.stop();
    await agent.conversation.resume();
    assert.match(wordsIn(agent.api.requests[0]), /Why\?$/);
  });

  it('takes a typed "continue" after a stopped test run for the button, and not for a message', async () => {
    const agent = await startShop();
    void agent.conversation.runTests();
    await until(() => agent.transcript.activity.testing);
    await agent.conversation.stop();
    await agent.conversation.send('continue');
    assert.deepEqual([agent.conversation.ending, agent.logged('user')], [DONE, []]);
    assert.equal(agent.logged('tests').at(-1).view.outcome, '1 failed, 1 passed');
  });

  it('gives a message that comes during the last allowed step a turn of its own', async () => {
    const agent = await startShop({ maxSteps: 1, ...DIRECT });
    await agent.turn(() => (void agent.conversation.send('And this?'), agent.runs('echo')), 'That too.');
    assert.deepEqual([agent.conversation.ending, agent.api.requests.length], [DONE, 2]);
  });

  it('leaves no lock when it finds that another window has gone on', async () => {
    const agent = await startShop(DIRECT);
    await agent.fix([agent.runs(FIXED)]);
    const first = agent.conversation;
    agent.open(first.folder);
    await agent.turn('From the second.');
    changeOnDisk(agent, { 'notes.md': 'New' });
    await first.noticeChanges().catch(() => undefined);
    assert.deepEqual(
      readdirSync(first.folder).filter((name) => name.endsWith('.lock')),
      [],
    );
    assert.deepEqual(await agent.turn('Still here.'), DONE);
  });

  it('tries a snapshot again at the next call, after one has failed', async () => {
    const agent = await startShop({ answer: 'approve', ...DIRECT });
    const inTheWay = join(agent.stateFolder, 'snapshots');
    writeFileSync(inTheWay, '');
    await agent.turn(agent.runs({ first: '' }), () => (rmSync(inTheWay), agent.runs({ second: '' })));
    assert.deepEqual(
      agent
        .logged('checkpoint')
        .map(({ problem, steps }) => [Boolean(problem), steps.map(({ path }) => path)]),
      [
        [true, [agent.path('first')]],
        [false, [agent.path('second')]],
      ],
    );
  });
});
