// What Greenlight does by itself, a test run or the reading of a mention, is judged as the model's call would be.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { DONE } from '../support/agent.mjs';
import { changeOnDisk } from '../support/fixing.mjs';
import { wordsIn } from '../support/requests.mjs';
import { FIXED, SOURCE, startShop } from '../support/shop.mjs';
import { commitAll } from '../support/trees.mjs';

const LEAVES_MARK = `node -e \\"fs.writeFileSync('ran', '')\\" && node --test`;

describe("Greenlight's own test run", () => {
  it('is refused by a deny rule, for the tool or for the folder', async () => {
    const agent = await startShop({ given: { 'package.json': ['node --test', LEAVES_MARK] } });
    for (const rule of ['run_tests', `read:${agent.root}`])
      for (const job of ['runTests', 'verify', 'fix']) {
        agent.settings.deny = [rule];
        await agent.conversation[job]({});
        assert.equal(agent.conversation.ending.message, `The rule "${rule}" forbids running the tests.`);
      }
    assert.equal(existsSync(agent.path('ran')), false);
  });

  for (const approved of [true, false])
    it(`asks once the model has changed the script, and ${approved ? 'runs' : 'does not run'} it`, async () => {
      const agent = await startShop({ mode: 'approve' });
      agent.api.script(agent.edits('package.json', 'node --test', LEAVES_MARK));
      const fix = agent.conversation.fix({});
      agent.conversation.decide(await agent.awaitedCall(), { approved: true });
      const callId = await agent.awaitedCall();
      const { call } = agent.transcript.rows.findLast(({ kind }) => kind === 'call');
      assert.deepEqual([call.callId, call.isOwn, existsSync(agent.path('ran'))], [callId, true, false]);
      assert.match(call.preview.commands[0].scripts.join(), /writeFileSync/);
      agent.conversation.decide(callId, { approved, note: approved ? '' : 'Leave the script.' });
      await fix;
      assert.equal(existsSync(agent.path('ran')), approved);
      assert.equal(agent.conversation.ending.status, approved ? 'done' : 'error');
      // The call is in no reply, so the model must not be sent a result for it.
      agent.settings.deny = ['run_tests'];
      assert.deepEqual(await agent.turn('Fine.'), DONE);
      assert.equal(wordsIn(agent.api.requests.at(-1)).includes('Leave the script.'), !approved);
    });
});

describe('an approval', () => {
  for (const mode of ['read', 'edit'])
    it(`is not given by a test run that needed none, or could get none, in the mode ${mode}`, async () => {
      const agent = await startShop({ mode, canAsk: false });
      await agent.conversation.runTests();
      agent.settings.mode = 'approve';
      assert.match((await agent.use('run_tests', { path: agent.root })).text, /^Denied/);
    });

  it('of a test command, or of all edits, lasts through a reload', async () => {
    const agent = await startShop({ mode: 'approve' });
    const turn = agent.turn(agent.tests(), agent.edits(SOURCE, 'exports', '// Totals.\nexports'));
    for (const takes of [undefined, 'offer'])
      agent.conversation.decide(await agent.awaitedCall(), { approved: true, takes });
    await turn;
    await agent.reload();
    assert.deepEqual(await agent.turn(agent.edits(SOURCE, '+', '*'), agent.tests()), DONE);
    assert.equal(agent.logged('call').filter(({ question }) => question).length, 2);
  });
});

describe('a mention', () => {
  it('brings nothing that a deny rule keeps from the model', async () => {
    const skill = '---\ndescription: Ships.\n---\nThe words of the skill.';
    const agent = await startShop({ given: { '.claude/skills/ship/SKILL.md': skill } });
    commitAll(agent.root);
    changeOnDisk(agent, FIXED);
    const sent = async (deny, text) => {
      agent.settings.deny = deny;
      await agent.open().send(text);
      return wordsIn(agent.api.requests.at(-1));
    };
    for (const [text, rule, content] of [
      ['See @changes', 'bash:git diff', /cents \* quantity/],
      ['See @changes', 'read_file', /cents \* quantity/],
      [`See @${SOURCE}`, 'read_file', /cents \* quantity/],
      ['/ship', `read:${agent.path('.claude')}`, /The words of the skill/],
    ]) {
      assert.match(await sent([], text), content);
      assert.doesNotMatch(await sent([rule], text), content);
    }
  });
});
