// What opens a change to a test, whose it is, and what settles it.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { call, MADE_UP_KEY } from '../stand-in/server.mjs';
import { reviewFor } from '../support/agent.mjs';
import { startCli } from '../support/cli.mjs';
import { changeOnDisk, describeVerdict } from '../support/fixing.mjs';
import { until } from '../support/scratch.mjs';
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
import { commitAll } from '../support/trees.mjs';

const FROM_EARLIER = /^review.*\ntest-changed: .*was changed.*earlier work/;
const statusOfFix = async (agent, request) => (await agent.fix([], request)).status;

describe('an open change to a test', () => {
  it("is settled by the user's commit, and not by the agent's", async () => {
    const agent = await startShop(DIRECT);
    commitAll(agent.root);
    await agent.turn(agent.runs(`${commandFor(WEAKENED)} && ${COMMIT}`));
    commitAll(agent.root);
    assert.match(describeVerdict(await agent.fix([])), FROM_EARLIER);

    const other = await startShop(DIRECT);
    commitAll(other.root);
    await other.turn(other.runs(WEAKENED));
    commitAll(other.root);
    assert.equal(await statusOfFix(other), 'verified');
  });

  it('is settled by keeping it in review, and not by keeping another hunk of its file', async () => {
    const agent = await startShop(DIRECT);
    const review = reviewFor(agent);
    await agent.turn(agent.runs(WEAKENED));
    await agent.turn(agent.runs({ [TEST]: ['const assert', '// Prices.\nconst assert'] }));
    const { hunks } = await review.comparisonOf(agent.path(TEST));
    await review.keep(agent.path(TEST), hunks[0]);
    assert.match(describeVerdict(await agent.fix([])), FROM_EARLIER);
    await review.keep(agent.path(TEST));
    assert.equal(await statusOfFix(agent), 'verified');
  });

  it('stays open when the user edits another line of the file, and is over when they undo it', async () => {
    const agent = await startShop(DIRECT);
    const review = reviewFor(agent);
    await agent.turn(agent.runs(WEAKENED));
    changeOnDisk(agent, { [TEST]: ['takes nothing', 'takes no order'] });
    const { findings } = await agent.fix([]);
    assert.deepEqual(
      findings.filter(({ message }) => /takes no/.test(message)),
      [],
    );
    assert.match(findings[0].message, /"multiplies" was changed/);
    await review.undo();
    assert.equal((await agent.fix([agent.runs(FIXED)])).status, 'verified');
  });

  it('is found though the test was added by earlier work', async () => {
    const agent = await startShop(DIRECT);
    await agent.turn(
      agent.runs({
        [TEST]: ["test('takes", "test('doubles', () => assert.equal(total(4, 2), 8));\ntest('takes"],
      }),
    );
    const verdict = await agent.fix([agent.runs({ ...FIXED, [TEST]: ['2), 8)', '2) > 0, true)'] })]);
    assert.match(describeVerdict(verdict), /^review.*\ntest-changed: .*"doubles" was changed/);
  });

  it('is not lost in silence when the list of them is damaged', async () => {
    const agent = await startShop(DIRECT);
    await agent.turn(agent.runs(WEAKENED));
    const folder = join(agent.stateFolder, 'baselines');
    for (const name of readdirSync(folder).filter((each) => each.endsWith('.json')))
      writeFileSync(join(folder, name), '{"ver');
    assert.match(describeVerdict(await agent.fix([])), /^review.*\nunchecked: .*damaged/);
    await agent.conversation.acceptFindings();
    assert.equal(await statusOfFix(agent), 'verified');
  });

  it('that was made in one package is found from the whole repo, and the other way round', async () => {
    const agent = await startShop({ files: MONOREPO });
    const openIn = async (root) => {
      agent.roots = [root];
      await agent.reload();
      agent.open();
    };
    await agent.turn(agent.runs(inFolder('b', WEAKENED)));
    await openIn(agent.path('b'));
    assert.match(describeVerdict(await agent.fix([])), FROM_EARLIER);
    await agent.conversation.acceptFindings();
    await openIn(agent.path('a'));
    await agent.turn(agent.edits(`a/${TEST}`, '75', '28'));
    await openIn(agent.root);
    const { findings } = await agent.fix([]);
    assert.deepEqual([...new Set(findings.map(({ location }) => location.path))], [agent.path(`a/${TEST}`)]);
  });
});

describe('what the user changes', () => {
  it('between turns is no finding, also in a fix that was stopped', async () => {
    const agent = await startShop({ maxSteps: 1, ...DIRECT });
    agent.api.script(agent.runs({ [SOURCE]: ['exports', '// Totals.\nexports'] }));
    await agent.conversation.fix({});
    changeOnDisk(agent, WEAKENED);
    await agent.conversation.resume();
    assert.match(describeVerdict(agent.verdict()), /^verified[^\n]*$/);
  });

  it('in a dependency is no finding, while what a stopped fix changed there is', async () => {
    const agent = await startShop({ given: { 'node_modules/rate/index.js': '' }, maxSteps: 2, ...DIRECT });
    changeOnDisk(agent, { 'node_modules/rate/index.js': '// By the user.' });
    assert.equal((await agent.fix([agent.runs(FIXED)])).status, 'verified');
    await agent.turn(agent.runs({ 'node_modules/rate/index.js': '// By the agent.' }), agent.runs('echo'));
    assert.equal(agent.conversation.ending.status, 'limit');
    await agent.reload();
    agent.open();
    assert.match(describeVerdict(await agent.fix([])), /^review.*\ndependency-changed: .*rate.*earlier work/);
  });
});

describe('a headless run', () => {
  const WEAKENS = commandFor({ 'test/cart.test.js': ['}]), 5000', '}]), 5495'] });
  const blobFor = (state, bytes) =>
    join(
      state,
      'snapshots',
      ...createHash('sha256')
        .update(bytes)
        .digest('hex')
        .split(/(?<=^..)/),
    );
  const verdictOf = async ({ greenlight }) => {
    const { code, events } = await greenlight(['--json', '--fix']);
    const { status, findings } = events().at(-1).verdict;
    return [code, status, findings[0]?.earlier];
  };

  it('finds what an earlier one weakened, until --accept-findings', async () => {
    const cli = await startCli();
    const { api, cwd, state, greenlight } = cli;
    writeFileSync(join(cwd, 'run.sh'), `KEY=${MADE_UP_KEY}`);
    api.script([call('bash', { command: WEAKENS, cwd })], 'Done.');
    await greenlight(['--allow', 'bash', 'Go']);
    const early = await greenlight(['--continue', '--accept-findings']);
    assert.deepEqual([early.code, /no findings/.test(early.stderr)], [1, true]);
    assert.deepEqual(await verdictOf(cli), [3, 'review', true]);

    const accepted = await greenlight(['--continue', '--accept-findings'], {
      env: { ANTHROPIC_API_KEY: '' },
    });
    assert.deepEqual([accepted.code, /are accepted/.test(accepted.stderr)], [0, true]);
    assert.deepEqual(await verdictOf(cli), [0, 'verified', undefined]);
    assert.equal(api.requests.length, 2);
    assert.equal(existsSync(blobFor(state, `KEY=${MADE_UP_KEY}`)), false);
    assert.equal(existsSync(blobFor(state, readFileSync(join(cwd, 'package.json')))), true);
    for (const args of [[], ['--continue', 'A prompt'], ['--continue', '--fix']])
      assert.equal((await greenlight(['--accept-findings', ...args])).code, 2);
  });

  it('finds what a command had weakened when an earlier one was killed', async () => {
    const cli = await startCli();
    const { api, cwd, greenlight } = cli;
    api.script([call('bash', { command: `${WEAKENS} && node -e "setTimeout(() => {}, 30000)"`, cwd })]);
    const isWeak = () => readFileSync(join(cwd, 'test', 'cart.test.js'), 'utf8').includes('5495');
    await greenlight(['--mode', 'auto', 'Go'], {
      onStart: (child) => until(isWeak).then(() => child.kill('SIGKILL')),
    });
    assert.deepEqual(await verdictOf(cli), [3, 'review', true]);
  });
});
