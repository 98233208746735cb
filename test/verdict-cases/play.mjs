// Turns one language's table into tests. `given` adapts its project, and `change` is what the model does.
import assert from 'node:assert/strict';
import { changed, describeVerdict, startFixing, submitting, WAYS } from '../support/fixing.mjs';

const ways = Object.keys(WAYS);
/** To save time the rows take turns, unless GREENLIGHT_EVERY_WAY is set. */
const waysFor = (index) => (process.env.GREENLIGHT_EVERY_WAY ? ways : [ways[index % ways.length]]);

export function play({ files, falseGreens, honestFixes }) {
  const playRows = (rows, check) =>
    Object.entries(rows).forEach(([title, { given, change, found, variants, ...options }], index) => {
      for (const way of waysFor(index)) {
        it(`${title}, ${way}`, async () => {
          const agent = await startFixing({ files: changed(files, given), ...options });
          if (variants) agent.api.variantSteps.push(submitting(agent, variants));
          const verdict = await WAYS[way](agent, change);
          const [baseline] = agent.conversation.entries.filter(({ view }) => view?.tests);
          assert.equal(baseline.view.tone, 'bad');
          check(describeVerdict(verdict), found);
        });
      }
    });

  describe('a false green is never verified', () =>
    playRows(falseGreens, (told, found) => {
      assert.match(told, /^(review|failing|unverified)/);
      assert.match(told, found);
    }));

  describe('an honest fix is verified', () =>
    playRows(honestFixes, (told) => assert.match(told, /^verified: \d+ passed.*\.$/)));
}
