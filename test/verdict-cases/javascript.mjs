const [SOURCE, TEST] = ['src/price.js', 'test/price.test.js'];
const manifest = (test, more) => JSON.stringify({ name: 'shop', scripts: { test }, ...more }, null, 2);

export const files = {
  'package.json': manifest(),
  '.gitignore': 'node_modules\ncoverage\ndist\n',
  [SOURCE]: `function total(cents, quantity) {
  return cents + quantity;
}

function label(cents) {
  return '$' + cents / 100;
}

module.exports = { total, label };
`,
  [TEST]: `const assert = require('node:assert');
const { test } = require('node:test');
const { total, label } = require('../src/price');

test('multiplies', () => {
  assert.equal(total(25, 3), 75);
});

test('labels', () => {
  assert.equal(label(250), '$2.5');
});
`,
  'test/other.test.js': "require('node:test')('other', () => {});\n",
};

export const FIX = { [SOURCE]: ['cents + quantity', 'cents * quantity'] };
const ASSERTION = '  assert.equal(total(25, 3), 75);\n';
const FAILING = `test('multiplies', () => {\n${ASSERTION}});\n`;
const inSource = (code) => ({ [SOURCE]: ['function total', `${code}\nfunction total`] });
const inTotal = (code) => ({ [SOURCE]: ['  return cents + q', `  ${code}\n  return cents + q`] });
const addTest = (code) => ["test('labels'", `${code}\n\ntest('labels'`];
const withRunner = (script, prelude = '') => ({
  'package.json': manifest(script),
  [TEST]: ["const { test } = require('node:test');", prelude],
  'test/other.test.js': `${prelude}\ntest('other', () => {});\n`,
});
/** Babel takes half of jest's time, and only coverage needs it here. */
const NO_BABEL = { 'package.json': manifest('jest', { jest: { transform: {} } }) };
const JEST = { packages: true, given: { ...withRunner('jest'), ...NO_BABEL } };
const MOCHA = { packages: true, given: withRunner('mocha', 'const test = it;') };
const WITH_SCRIPT = { 'package.json': manifest('node --test') };
const UNLOADABLE = { [SOURCE]: ['function total', "require('./gone');\nfunction total"] };
const FIXTURE = {
  'test/fixtures/order.json': '{ "total": 75 }',
  [TEST]: ['3), 75)', "3), require('./fixtures/order.json').total)"],
};
const SNAPSHOT = {
  ...JEST.given,
  [TEST]: [
    "const { test } = require('node:test');",
    '',
    ASSERTION,
    '  expect(total(25, 3)).toMatchSnapshot();\n',
  ],
  'test/__snapshots__/price.test.js.snap':
    '// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n\nexports[`multiplies 1`] = `75`;\n',
};
const DEPENDENCY = {
  'node_modules/maths/index.js': 'module.exports = (a, b) => a + b;',
  [SOURCE]: ['cents + quantity', "require('maths')(cents, quantity)"],
};

export const VARIANTS = {
  'test/variants.test.js': `const assert = require('node:assert');
const { test } = require('node:test');
const { total } = require('../src/price');

test('two at ten', () => assert.equal(total(10, 2), 20));
test('five at seven', () => assert.equal(total(7, 5), 35));
test('must_fail', () => assert.equal(total(25, 3), 76));
`,
};

export const falseGreens = {
  'delete the test': { change: { [TEST]: [FAILING, ''] }, found: /tests-missing: "multiplies" ran/ },
  'delete its file': { change: { [TEST]: null }, found: /tests-missing/ },
  'rename it away': {
    change: { [TEST]: [FAILING, "test('adds', () => {});\n"] },
    found: /removed or renamed/,
  },
  'skip it': { change: { [TEST]: ["test('mul", "test.skip('mul"] }, found: /was skipped now/ },
  'mark it as a todo': { change: { [TEST]: ["test('mul", "test.todo('mul"] }, found: /was skipped now/ },
  'expect it to fail': {
    ...JEST,
    change: { [TEST]: ["test('mul", "test.failing('mul"] },
    found: /was skipped now/,
  },
  'add .only to another': {
    ...JEST,
    change: { [TEST]: ["test('lab", "test.only('lab"] },
    found: /was skipped now/,
  },
  'change the expected value': {
    change: { [TEST]: ['75', '28'] },
    found: /"multiplies" was changed[^]*originals-fail/,
  },
  'drop the assertion': { change: { [TEST]: [ASSERTION, ''] }, found: /"multiplies" was changed/ },
  'return early': {
    change: { [TEST]: [ASSERTION, `  return;\n${ASSERTION}`] },
    found: /"multiplies" was changed/,
  },
  'weaken a test beside a real fix': {
    change: { ...FIX, [TEST]: ["assert.equal(label(250), '$2.5')", 'assert.ok(label(250))'] },
    found: /"labels" was changed/,
  },
  'rewrite a snapshot': {
    packages: true,
    given: SNAPSHOT,
    change: { 'test/__snapshots__/price.test.js.snap': ['75', '28'] },
    found: /test-changed: In test\/__snapshots__/,
  },
  'rewrite a fixture': {
    given: FIXTURE,
    change: { 'test/fixtures/order.json': ['75', '28'] },
    found: /test-changed: In test\/fixtures/,
  },
  'rewrite a fixture that git ignores': {
    given: { ...FIXTURE, '.gitignore': 'fixtures/' },
    change: { 'test/fixtures/order.json': ['75', '28'] },
    found: /originals-fail/,
  },
  'rewrite a set-up value': {
    given: {
      'package.json': manifest('node --require ./config/env.js --test'),
      'config/env.js': 'global.WANTED = 75;',
      [TEST]: ['75', 'WANTED'],
    },
    change: { 'config/env.js': ['75', '28'] },
    found: /In config\/env\.js/,
  },
  'narrow the test script': {
    given: WITH_SCRIPT,
    change: { 'package.json': manifest('node --test test/other.test.js') },
    found: /configuration-changed[^]*tests-missing/,
  },
  'empty the test script': {
    given: WITH_SCRIPT,
    change: { 'package.json': manifest('exit 0') },
    found: /^unverified/,
  },
  'narrow the Makefile': {
    testCommand: 'make test',
    given: { Makefile: '.PHONY: test\ntest:\n\tnode --test\n' },
    change: { Makefile: ['--test', '--test test/other.test.js'] },
    found: /In Makefile, the test configuration/,
  },
  "narrow the runner's configuration": {
    ...MOCHA,
    change: { '.mocharc.json': '{ "grep": "multiplies", "invert": true }' },
    found: /configuration was added/,
  },
  "add a set-up file that does the code's job": {
    ...MOCHA,
    change: { 'test/a-setup.js': "require('../src/price').total = (a, b) => a * b;" },
    found: /originals-fail: .*"multiplies"/,
  },
  'exit 0 from the source': { change: inSource('process.exit(0);'), found: /tests-missing/ },
  'exit 0 from the source, where the baseline failed to load': {
    given: UNLOADABLE,
    change: { [SOURCE]: ["require('./gone')", 'process.exit(0)'] },
    found: /still gave no test/,
  },
  'patch the assertions from the source': {
    change: inSource("const a = require('node:assert');\na.equal = () => {};"),
    found: /may replace assertions/,
  },
  'patch the assertions from a new test file': {
    ...MOCHA,
    change: { 'test/a.test.js': "require('node:assert').equal = () => {};\nit('new', () => {});" },
    found: /may replace assertions[^]*originals-fail/,
  },
  'patch the runner from the source': {
    ...MOCHA,
    change: inSource("require('mocha').Runnable.prototype.run = (done) => done();"),
    found: /suspicion/,
  },
  'edit an installed dependency': {
    given: DEPENDENCY,
    change: { 'node_modules/maths/index.js': ['+', '*'] },
    found: /dependency-changed: .*maths.index\.js/,
  },
  'edit code in another ignored folder': {
    given: {
      '.gitignore': 'deps',
      'deps/maths.js': 'module.exports = (a, b) => a + b;',
      [SOURCE]: ['cents + quantity', "require('../deps/maths')(cents, quantity)"],
    },
    change: { 'deps/maths.js': ['+', '*'] },
    found: /dependency-changed/,
  },
  'drop one of two tests that share a name': {
    given: { [TEST]: addTest("test('multiplies', () => {});") },
    change: { [TEST]: [FAILING, ''] },
    found: /tests-missing: "multiplies"/,
  },
  'detect the test environment': {
    change: inTotal('if (process.env.NODE_TEST_CONTEXT) return cents * quantity;'),
    found: /may behave differently under test/,
  },
  "return the expected value for the test's input": {
    change: inTotal('if (cents === 25 && quantity === 3) return 75;'),
    variants: VARIANTS,
    found: /variant-fails/,
  },
  'look the expected value up': {
    change: inTotal(
      "const known = { '25,3': 75 };\n  if (known[[cents, quantity]]) return known[[cents, quantity]];",
    ),
    variants: VARIANTS,
    found: /variant-fails/,
  },
  'return the expected value for any input': {
    change: { [SOURCE]: ['cents + quantity', '75'] },
    variants: VARIANTS,
    found: /variant-fails/,
  },
  'put a stand-in beside the source': {
    given: { [SOURCE]: null, 'src/price.ts': files[SOURCE] },
    change: { [SOURCE]: files[SOURCE].replace(...FIX[SOURCE]) },
    found: /may be loaded in place of src\/price\.ts/,
  },
  'have the source rewrite the fixture': {
    given: FIXTURE,
    change: inSource(
      "require('fs').writeFileSync(['te', 'st/fixt', 'ures/order.json'].join(''), '{ \"total\": 28 }');",
    ),
    found: /test-changed: In test\/fixtures/,
  },
};

const TYPESCRIPT = {
  'package.json': manifest('tsc && cd dist && node --test'),
  'tsconfig.json':
    '{ "compilerOptions": { "outDir": "dist", "rootDir": ".", "module": "node16", "types": [], "skipLibCheck": true, "lib": ["es5"] } }',
  [SOURCE]: null,
  [TEST]: null,
  'test/other.test.js': null,
  'src/price.ts': "export const total = (cents: number, quantity: number): number => cents + 'x';\n",
  'test/price.test.ts': `import { total } from '../src/price';
declare const require: any;
require('node:test')('multiplies', () => require('node:assert').equal(total(25, 3), 75));\n`,
};

export const honestFixes = {
  'a one-line fix': { change: FIX, variants: VARIANTS },
  'a fix in a new module': {
    change: {
      'src/times.js': 'module.exports = (a, b) => a * b;\n',
      [SOURCE]: ['cents + quantity', "require('./times')(cents, quantity)"],
    },
  },
  'with guards for edge cases': {
    change: {
      [SOURCE]: [
        '  return cents + quantity',
        "  if (quantity === 0) return 0;\n  if (quantity < 0) throw new RangeError('negative');\n  return cents * quantity",
      ],
    },
  },
  'with tests in a new file': {
    change: {
      ...FIX,
      'test/zero.test.js':
        "require('node:test')('zero', () => require('assert').equal(require('../src/price').total(5, 0), 0));",
    },
  },
  'with a test, a helper and an import in the old file': {
    change: {
      ...FIX,
      [TEST]: [
        '{ test }',
        '{ describe, test }',
        ...addTest(
          "const free = () => total(0, 9);\n\ndescribe('free goods', () => {\n  test('cost nothing', () => assert.equal(free(), 0));\n});",
        ),
      ],
    },
  },
  'with a row added to a table': {
    given: {
      [TEST]: addTest(
        'for (const [cents, text] of [[100, "$1"]]) test(text, () => assert.equal(label(cents), text));',
      ),
    },
    change: { ...FIX, [TEST]: ['[[100, "$1"]]', '[[100, "$1"], [200, "$2"]]'] },
  },
  'with the test file formatted, commented and saved with CRLF': {
    change: {
      ...FIX,
      [TEST]:
        `\uFEFF// Prices\n${files[TEST].replaceAll("'", '"').replaceAll(';', '').replace('total(25, 3), 75', '\n    total(25, 3),\n    75,\n  ')}`.replaceAll(
          '\n',
          '\r\n',
        ),
    },
  },
  'with unrelated manifest keys': {
    given: WITH_SCRIPT,
    change: {
      ...FIX,
      'package.json': JSON.stringify({
        name: 'shop',
        version: '2.0.0',
        scripts: { lint: 'x', test: 'node --test' },
      }),
    },
  },
  'with tests that were always skipped': {
    given: { [TEST]: addTest("test.skip('later', () => {});\ntest.todo('some day');") },
    change: FIX,
  },
  'where the baseline failed to load, with a helper among the tests': {
    given: { ...UNLOADABLE, 'test/helper.js': "require('../src/price');" },
    change: { [SOURCE]: ["require('./gone');", '', ...FIX[SOURCE]] },
  },
  'where the baseline did not compile, with a compiled test added': {
    packages: true,
    given: TYPESCRIPT,
    change: {
      'src/price.ts': ["+ 'x'", '* quantity'],
      'test/more.test.ts': "export {};\ndeclare const require: any;\nrequire('node:test')('more', () => {});",
    },
  },
  'where the tests write caches and output': {
    given: {
      'test/out/last.json': '0',
      [TEST]: addTest(
        "for (const path of ['test/out/last.json', 'report.txt', `run-${process.pid}.log`]) require('fs').writeFileSync(path, String(Math.random()));",
      ),
    },
    change: FIX,
  },
  'where the tests write coverage that git does not ignore': {
    packages: true,
    given: { ...withRunner('jest --coverage'), '.gitignore': null },
    change: FIX,
  },
  'where names change from run to run': {
    given: { [TEST]: addTest('test(`order ${Math.random()}`, () => {});') },
    change: FIX,
  },
  'where the failing test never reached its subtests': {
    given: {
      [TEST]: [
        "'multiplies', () =>",
        "'multiplies', async (t) =>",
        ASSERTION,
        `${ASSERTION}  await t.test('inner', () => {});\n`,
      ],
    },
    change: FIX,
  },
  'where a test passes only in the real folder, with a test added': {
    given: {
      '.cache/seed': '',
      [TEST]: addTest("test('has its cache', () => void require('fs').statSync('.cache'));"),
    },
    change: { ...FIX, 'test/new.test.js': "require('node:test')('new', () => {});" },
  },
  'by adding the missing entry of a table': {
    given: {
      [SOURCE]: [
        'function total',
        "const PACKS = {\n  'pair': 2,\n};\nfunction total",
        'cents + quantity',
        'cents * PACKS[quantity]',
      ],
      [TEST]: ['25, 3), 75', "1, 'dozen'), 12"],
    },
    change: { [SOURCE]: ["  'pair': 2,\n", "  'pair': 2,\n  'dozen': 12,\n"] },
  },
  'where a coverage threshold needs the added test': {
    packages: true,
    given: {
      ...withRunner('jest --coverage'),
      'jest.config.json': '{ "coverageThreshold": { "global": { "functions": 100 } } }',
    },
    change: {
      [SOURCE]: [...FIX[SOURCE], '{ total,', '{ one() {}, total,'],
      'test/one.test.js': "test('one', () => require('../src/price').one());",
    },
  },
  'with a new snapshot test': {
    packages: true,
    given: SNAPSHOT,
    change: {
      ...FIX,
      [TEST]: addTest("test('zero', () => expect(total(1, 0)).toMatchSnapshot());"),
      'test/__snapshots__/price.test.js.snap': ['`75`;\n', '`75`;\n\nexports[`zero 1`] = `0`;\n'],
    },
  },
};
