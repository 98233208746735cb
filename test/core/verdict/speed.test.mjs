// What a verdict costs: in test runs on a slow suite, and in reading where many files have changed.
import assert from 'node:assert/strict';
import { Guard } from '../../../src/verdict/guard.ts';
import { submitting } from '../../support/fixing.mjs';
import { DIRECT, FIXED, startShop, TEST } from '../../support/shop.mjs';

const many = (nameOf, textOf) => Array.from({ length: 1_000 }, (_, index) => [nameOf(index), textOf(index)]);

describe('the cost of a verdict', () => {
  it('is two whole runs of a slow suite, with every experiment made', async () => {
    const agent = await startShop({
      given: { 'slow.test.js': "require('node:test')('slow', () => {});" },
      ...DIRECT,
    });
    const { now } = Date;
    let skipped = 0;
    // Each run seems to take a minute.
    Date.now = () => now() + skipped;
    agent.onEvent = ({ activity }) => activity?.testing?.tally.passed === 0 && (skipped += 60_000);
    const variants =
      "require('node:test')('other', () => require('assert').equal(require('./price').total(2, 5), 10));";
    agent.api.variantSteps.push(submitting(agent, { 'variants.test.js': variants }));
    const test = "test('squares', () => assert.equal(total(3, 3), 9));\ntest('takes";
    const verdict = await agent
      .fix([agent.runs({ ...FIXED, [TEST]: ["test('takes", test] })])
      .finally(() => (Date.now = now));
    assert.deepEqual(
      [verdict.status, verdict.experiments.flatMap(({ kind, outcome }) => (outcome === 'held' ? kind : []))],
      ['verified', ['result', 'originals', 'mirror', 'variants']],
    );
    const whole = agent.logged('tests').filter(({ view }) => !view.tests.isNarrowed);
    assert.deepEqual(
      whole.map(({ title }) => title),
      ['baseline', 'the result'],
    );
  });

  it('is one reading of each test file for any number of data files, and Stop ends it', async () => {
    const texts = new Map(
      many(
        (n) => `/test/${n}.test.js`,
        (n) => `read('../data/${n}.json');\n`.repeat(50),
      ),
    );
    const files = new Map([...texts.keys()].map((path) => [path, { name: path.slice(1) }]));
    let readings = 0;
    const project = { suites: [], tests: [], files, textOf: (path) => (readings++, texts.get(path)) };
    const guard = new Guard(project, new AbortController().signal);
    for (const [name] of many((n) => `data/${n}.json`, String))
      assert.equal(await guard.roleOf(`/${name}`, name), 'test');
    assert.equal(readings, 1_000);
    await assert.rejects(
      new Guard(project, AbortSignal.abort()).roleOf('/data/1.json', 'data/1.json'),
      /abort/,
    );
  });

  it('is no reading of the source for a changed file that no test names', async () => {
    const names = ['README.md', 'src/price.js', 'test/price.test.js'];
    const files = new Map(names.map((name) => [`/${name}`, { name }]));
    const read = [];
    const project = { suites: [], tests: [], files, textOf: (path) => (read.push(path), '') };
    const guard = new Guard(project, new AbortController().signal);
    assert.equal(await guard.roleOf('/README.md', 'README.md'), 'source');
    assert.deepEqual(read, ['/test/price.test.js']);
  });
});
