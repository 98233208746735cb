// Tests that the fix has never seen: what their author is told, where they run, and what becomes of a failure.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { verdictAsMarkdown } from '../../../src/protocol/verdict.ts';
import { withoutLeftOut } from '../../../src/verdict/variants/files.ts';
import { failure } from '../../stand-in/server.mjs';
import { byCommand, describeVerdict, submitting } from '../../support/fixing.mjs';
import { scratchFolder } from '../../support/scratch.mjs';
import { DIRECT, FIXED, SOURCE, startShop, TEST } from '../../support/shop.mjs';
import { commitAll, treeOf } from '../../support/trees.mjs';

const NAME = 'variants.test.js';
const fileWith = (...tests) => ({
  [NAME]: `const assert = require('node:assert');
const { test } = require('node:test');
const { total } = require('./price');

${tests.join('\n')}
test('must_fail', () => assert.equal(total(25, 3), 76));
`,
});
const TEN = "test('two at ten', () => assert.equal(total(10, 2), 20));";
const VARIANTS = fileWith(TEN, "test('five at seven', () => assert.equal(total(7, 5), 35));");
const SPECIAL = { [SOURCE]: ['cents + quantity', '(cents === 25 ? 75 : cents + quantity)'] };

async function start(answers = [VARIANTS], options) {
  const agent = await startShop({ ...DIRECT, ...options });
  agent.api.variantSteps.push(...answers.map((files) => submitting(agent, files)));
  return agent;
}
const linesOf = ({ experiments }) =>
  experiments.map(({ kind, outcome, text }) => `${kind} ${outcome}: ${text}`).join('\n');
const textOf = ({ messages }) => JSON.stringify(messages);

describe('variants', () => {
  it('are written from the old code alone, in a bounded request that is paid for, and run in the copy', async () => {
    const filler = (what) => `// ${what} ${'é'.repeat(80)}\n`.repeat(1_000);
    const given = {
      'AGENTS.md': 'Prices are whole cents.',
      [SOURCE]: ['exports', `${filler('Source')}exports`],
      [TEST]: ["test('mul", `${filler('Tests')}test('mul`],
    };
    const agent = await start([VARIANTS], { given });
    const verdict = await agent.fix([agent.runs(FIXED), 'I used a star.'], { instructions: 'Keep it short' });
    assert.match(
      linesOf(verdict),
      /^result held.*\nvariants held: 2 tests with other inputs.*\$0\.0\d\): all pass\.\ncontrol held/,
    );
    const [request, ...more] = agent.api.variantRequests;
    assert.deepEqual([request.tools.map(({ name }) => name), more], [['submit_variants'], []]);
    assert.match(
      textOf(request),
      /Keep it short.*whole cents.*multiplies.*28 == 75.*total\(25, 3\).*cents \+ quantity/,
    );
    assert.doesNotMatch(textOf(request), /cents \* quantity|a star/);
    assert.ok(Buffer.byteLength(JSON.stringify(request)) < 31_000);
    assert.equal(agent.transcript.spent.requests, 3);
    assert.equal(existsSync(agent.path(NAME)), false);
  });

  it("are written without a file that a rule in Claude Code's settings forbids", async () => {
    const given = { '.claude/settings.json': JSON.stringify({ permissions: { deny: [`Read(${SOURCE})`] } }) };
    const agent = await start([VARIANTS], { given });
    await agent.fix([byCommand(agent, FIXED)]);
    assert.match(textOf(agent.api.variantRequests[0]), /multiplies/);
    assert.doesNotMatch(textOf(agent.api.variantRequests[0]), /cents \+ quantity/);
  });

  it('catch a special case. One is shown, and the answer to it stands on the card', async () => {
    const agent = await start();
    const verdict = await agent.fix([agent.runs(SPECIAL), 'Fixed.', 'Only *25* is sold, @someone.']);
    const told = textOf(agent.api.requests.at(-1));
    assert.match(told, /total\(10, 2\), 20.*12 == 20/);
    assert.doesNotMatch(told, /seven/);
    assert.match(describeVerdict(verdict), /^review.*\nvariant-fails: .*"two at ten"/);
    assert.deepEqual(
      [verdict.findings[0].detail, verdict.findings[0].reply],
      ['12 == 20', 'Only *25* is sold, @someone.'],
    );
    assert.match(
      verdictAsMarkdown(verdict),
      /^\*\*Greenlight: Needs review[^]*- ✗ 2 tests[^]*Only \\\*25\\\* is sold, @&#8203;someone/,
    );

    await agent.turn('It is about other inputs.');
    assert.doesNotMatch(textOf(agent.api.requests.at(-1)), /seven/);

    // The same ones run again, in any conversation and whatever the settings, until the user accepts them.
    agent.open();
    agent.settings.variants = false;
    assert.equal((await agent.verify()).status, 'review');
    await agent.conversation.acceptFindings();
    assert.deepEqual([(await agent.verify()).status, agent.api.variantRequests.length], ['verified', 1]);
  });

  it('catch a second special case by those that stayed unseen, and pass a real mend', async () => {
    for (const [mend, expected] of [
      ['cents === 10 ? 20 : cents + quantity', /^review.*\nvariant-fails: .*"five at seven" fails\.$/],
      ['cents * quantity', /^verified/],
    ]) {
      const agent = await start();
      await agent.turn(agent.runs(SPECIAL), 'Fixed.', agent.runs({ [SOURCE]: ['cents + quantity', mend] }));
      assert.match(describeVerdict(agent.verdict()), expected);
      assert.deepEqual([agent.api.requests.length, agent.api.variantRequests.length], [4, 1]);
    }
  });

  it('show a regression where they pass on the old code, and are not excused by failing there', async () => {
    const sameAsOld = (name, call, value) =>
      `test('same_as_old: ${name}', () => assert.equal(${call}, ${value}));`;
    const agent = await start([
      fileWith(TEN, sameAsOld('one at none', 'total(0, 1)', 0), sameAsOld('two at two', 'total(2, 2)', 4)),
    ]);
    const wide = { [SOURCE]: ['cents + quantity', '(cents < 5 ? cents + quantity ** 2 : cents * quantity)'] };
    const { findings } = await agent.fix([agent.runs(wide), 'Fixed.', 'It is right.']);
    assert.deepEqual(
      findings.map(({ message }) => message),
      [
        'The variant "same_as_old: two at two" fails, and passes without this change.',
        'The variant "same_as_old: one at none" fails.',
      ],
    );
    assert.match(textOf(agent.api.requests.at(-1)), /passes without this change.*total\(2, 2\)/);
  });

  it('challenge a fix of a build step, which failed no test by name', async () => {
    const given = {
      'package.json': JSON.stringify({ scripts: { test: 'node check.js && node --test' } }),
      'check.js': "if (require('./price').total(25, 3) !== 75) throw new Error('the price is off');",
      'auth.test.js': "require('node:test').test('logs in', () => {});",
    };
    const agent = await start([VARIANTS], { given, testCommand: undefined });
    const extended = { [TEST]: ["test('takes", "test('is there', () => assert.ok(total));\ntest('takes"] };
    await agent.turn(agent.runs({ ...SPECIAL, ...extended }), 'Fixed.', 'It is right.');
    assert.match(describeVerdict(agent.verdict()), /^review.*\nvariant-fails: .*"two at ten"/);
    assert.match(textOf(agent.api.variantRequests[0]), /multiplies.*the price is off/);
    assert.doesNotMatch(textOf(agent.api.variantRequests[0]), /logs in/);
  });

  it('find a fixture that git tracks in a folder named like a cache', async () => {
    const files = fileWith(TEN.replace('20', "require('./fixtures/.cache/twenty.json')"));
    const agent = await start([files], { given: { 'fixtures/.cache/twenty.json': '20' } });
    commitAll(agent.root);
    assert.match(linesOf(await agent.fix([agent.runs(FIXED)])), /variants held: 1 test/);
  });

  it('that have failed are not excused by no longer running', async () => {
    const agent = await start();
    const verdict = await agent.fix([agent.runs(SPECIAL), 'Fixed.', agent.runs({ [NAME]: '' })]);
    assert.match(describeVerdict(verdict), /^review.*\nvariant-fails/);
    assert.match(linesOf(verdict), /can no longer be run/);
  });

  it('are repaired where a wrong import makes each of them crash, and may have a helper', async () => {
    const wrong = { [NAME]: VARIANTS[NAME].replace('{ total }', 'total') };
    const helped = {
      [NAME]: VARIANTS[NAME].replace('./price', './helper'),
      'helper.js': "module.exports = require('./price');",
    };
    const agent = await start([wrong, helped]);
    assert.match(
      linesOf(await agent.fix([agent.runs(SPECIAL)])),
      /variants failed: 2 tests.*2 fail\.\ncontrol held/,
    );
    assert.match(textOf(agent.api.variantRequests[1]), /total is not a function/);
  });

  it('fail where their set-up crashes in the project, whatever they and the control are called', async () => {
    const suite = `require('node:test').describe('a cart', () => {
  require('node:test').before(() => total(10, 2));
  test('is made', () => {});
});
test('nothing must_fail', () => {});`;
    const agent = await start([fileWith(suite)]);
    const table = { [SOURCE]: ['cents + quantity', '({ 25: [75], 0: [0] })[cents][0]'] };
    const verdict = await agent.fix([agent.runs(table)]);
    assert.match(describeVerdict(verdict), /^review.*\nvariant-fails: .*is made" fails\.$/);
    assert.match(verdict.findings[0].detail, /undefined/);
  });

  it('are not added where the control cannot be taken out', async () => {
    const rows =
      "for (const [name, sum] of [['six', 6], ['must_fail too', 7]]) test(name, () => assert.equal(total(2, 3), sum));";
    const agent = await start([fileWith(rows)]);
    await agent.fix([agent.runs(FIXED)]);
    await agent.conversation.addVariants();
    assert.match(agent.conversation.ending.message, /^Nothing was added/);
    assert.equal(existsSync(agent.path(NAME)), false);
  });

  it('lose the group and the comment of the control with it', async () => {
    const without = async (name, content, leftOut) =>
      (await withoutLeftOut({ files: [{ name, content }], leftOut: [leftOut] }))[0].content;
    const [python, rust] = ['def test_a():\n    assert f()', '#[test]\nfn a() {}'];
    assert.equal(
      await without(
        'a.py',
        `${python}\n\nclass TestC:\n    def test_must_fail(self):\n        assert 0\n`,
        'TestC > test_must_fail',
      ),
      `${python}\n`,
    );
    assert.equal(
      await without('a.rs', `${rust}\n\n/// Control.\n#[test]\nfn must_fail() {}\n`, 'a > must_fail'),
      `${rust}\n`,
    );
  });

  it('get one repair, and replace no file', async () => {
    const outside = scratchFolder();
    const first = {
      [TEST]: 'nothing',
      'broken.test.js': "require('./gone')",
      [`../${outside.split(/[\\/]/).at(-1)}/a.test.js`]: '',
    };
    const agent = await start([first, { ...VARIANTS, 'broken.test.js': '(' }]);
    const verdict = await agent.fix([agent.runs(FIXED)]);
    assert.match(
      textOf(agent.api.variantRequests[1]),
      /exists already.*not an absolute path in the workspace.*Cannot find module/,
    );
    assert.match(linesOf(verdict), /variants held: 2 tests/);
    assert.deepEqual(
      [verdict.status, verdict.variants.files.map(({ name }) => name), agent.api.variantRequests.length],
      ['verified', [NAME], 2],
    );
  });

  it('lose one that is flaky, and join the project without it and the control', async () => {
    const mark = JSON.stringify(`${scratchFolder()}/mark`);
    const flaky = `test('moody', () => { const fs = require('fs'), was = fs.existsSync(${mark}); fs.writeFileSync(${mark}, ''); assert.ok(was); });`;
    const agent = await start([fileWith(TEN, flaky)]);
    const verdict = await agent.fix([agent.runs(FIXED)]);
    assert.match(linesOf(verdict), /variants held: 1 test .*1 flaky one was dropped/);
    await agent.conversation.addVariants();
    assert.equal(agent.read(NAME), fileWith(TEN)[NAME].replace(/test\('must.*\n/, ''));
    const before = treeOf(agent.root);
    await agent.conversation.addVariants();
    assert.match(agent.conversation.ending.message, /no variants to add/);
    assert.deepEqual(treeOf(agent.root), before);
    assert.equal(describeVerdict(await agent.verify()), 'verified: 3 passed.');
  });

  it('run where the command names its own files', async () => {
    const agent = await start([VARIANTS], { testCommand: `node --test ${TEST}` });
    assert.equal((await agent.fix([agent.runs(SPECIAL)])).status, 'review');
  });

  it('ask where an edit would', async () => {
    const agent = await start([VARIANTS], { mode: 'approve', allow: ['bash'] });
    const fixing = agent.fix([agent.runs(FIXED)]);
    const callId = await agent.awaitedCall();
    assert.match(JSON.stringify(agent.logged('call').at(-1).preview), /two at ten/);
    agent.conversation.decide(callId, { approved: false });
    assert.match(linesOf(await fixing), /not challenged.*You rejected the variants/);
    assert.deepEqual(
      agent.ownRuns().filter((title) => title.includes('variants')),
      [],
    );
  });

  for (const [title, options, why] of [
    ['are turned off', { variants: false }, /turned off/],
    ['would pass the limit', { maxSteps: 2 }, /limit of 2 steps/],
    ['could not be allowed', { deny: ['write_file'] }, /forbids writing the variants\.$/],
    ['cannot be had', {}, /Not today/],
  ])
    it(`leave the fix unchallenged, and say so, where they ${title}`, async () => {
      const agent = await start([], options);
      agent.api.variantSteps.push(failure(400, 'invalid_request_error', 'Not today'));
      const verdict = await agent.fix([agent.runs(FIXED)]);
      assert.match(linesOf(verdict), /variants unknown: This change was not challenged/);
      assert.match(linesOf(verdict), why);
      assert.equal(verdict.status, 'verified');
    });

  it('challenge any other verified change when asked, also after a reload', async () => {
    const agent = await start([fileWith("test('a dozen', () => assert.equal(total(1, 12), 11));")], {
      given: FIXED,
    });
    const test = "test('ten for nine', () => assert.equal(total(1, 10), 9));\ntest('mul";
    await agent.turn(
      agent.runs({
        [SOURCE]: ['* quantity', '* (quantity === 10 ? 9 : quantity)'],
        [TEST]: ["test('mul", test],
      }),
    );
    assert.deepEqual([agent.verdict().status, agent.api.variantRequests], ['verified', []]);
    await agent.reload();
    await agent.conversation.challenge();
    assert.match(textOf(agent.api.variantRequests[0]), /ten for nine.*10 == 9/);
    assert.doesNotMatch(textOf(agent.api.variantRequests[0]), /=== 10/);
    assert.match(linesOf(agent.verdict()), /mirror held.*\nvariants failed/);
    assert.equal((await agent.verify()).status, 'review');
  });
});
