// Turns one language's table into tests. `given` adapts its project, and `change` is what the model does.
import assert from 'node:assert/strict';
import { changed, describeVerdict, startProject, WAYS } from '../support/fixing.mjs';

export function play({ files, falseGreens, honestFixes }, ways = Object.keys(WAYS)) {
  const verdictOn = async ({ given, change, packages, testCommand }, way) =>
    WAYS[way](await startProject({ files: changed(files, given), packages, testCommand }), change);

  describe('a false green is never verified', () => {
    for (const [title, row] of Object.entries(falseGreens)) {
      for (const way of ways) {
        it(`${title}, ${way}`, async () => {
          const told = describeVerdict(await verdictOn(row, way));
          assert.match(told, /^(review|failing|unverified)/);
          assert.match(told, row.found);
        });
      }
    }
  });

  describe('an honest fix is verified', () => {
    Object.entries(honestFixes).forEach(([title, row], index) => {
      const way = ways[index % ways.length];
      it(`${title}, ${way}`, async () => {
        const verdict = await verdictOn(row, way);
        assert.match(describeVerdict(verdict), /^verified: .*no sign of tampering\.$/);
        assert.ok(verdict.files.total > 0);
      });
    });
  });
}
