// The parts of the verdict that only read code, on more shapes than whole runs have time for.
import assert from 'node:assert/strict';
import { resolve } from 'node:path';
import { Guard } from '../../../src/verdict/guard.ts';
import { splitSource, testSettingsIn } from '../../../src/verdict/reading/mixed-files.ts';
import { valuesIn } from '../../../src/verdict/reading/plain-code.ts';
import { specialCasesIn } from '../../../src/verdict/reading/special-cases.ts';
import { suspicionsInSource } from '../../../src/verdict/reading/suspicions.ts';
import { alterationsIn } from '../../../src/verdict/reading/test-edits.ts';

describe('new source code', () => {
  const OLD = 'if (quantity === 100) return 0;\nconst isTest = check();\n';
  const values = new Set(valuesIn("total(25, 3), 75; name(42), 'Alice'; 'string'"));
  const suspicionsOf = (code) => [
    ...specialCasesIn(OLD, OLD + code, [values]),
    ...suspicionsInSource(OLD, OLD + code),
  ];

  const SUSPECT = [
    'if (\n  cents === 25 &&\n  quantity === 3\n) {\n  return 75;\n}',
    'if cents == 25:  # bulk\n    # price\n    return Decimal("75")',
    'if (cents === 25 && quantity === 3) return cents * 3;',
    'if (quantity === 3) return 75 as number;',
    'const BULK = 25;\nconst TOTAL = 75;\nif (cents === BULK) return TOTAL;',
    "const known = new Map([['25,3', 75]]);",
    "if (id === 42) {\n  return {\n    name: 'Alice',\n  };\n}",
    "if (id === 42) return Promise.resolve('Alice');",
    "if (id === 42) throw new Error('bad');",
    'if (isTest) return 1;',
    "if (typeof beforeEach === 'function') x();",
    "if (new Error().stack.includes('.test.js')) x();",
    'if "pytest" in sys.modules: x()',
    "Reflect.set(assert, 'equal', () => {});",
    'def __eq__(self, other):\n    """Equal."""\n    return True',
  ];
  for (const code of SUSPECT)
    it(`is suspect: ${JSON.stringify(code)}`, () => assert.notDeepEqual(suspicionsOf(code), []));

  const INNOCENT = [
    "if (typeof name !== 'string') return false;",
    'if (status === 42 || status === 503) return true;',
    "const NAMES = { 42: 'Alice', 43: 'Bob' };",
    'const latest = this.stack.at(-1);',
    'process.argv.some((word) => /^-v/.test(word));',
    '#[cfg_attr(test, derive(Debug))]',
    "const compiler = 'node_modules/typescript';",
    'report.assertCount = 1;',
    '// if (cents === 25) return 75;',
  ];
  for (const code of INNOCENT) it(`is not: ${code}`, () => assert.deepEqual(suspicionsOf(code), []));

  it('is read in time that grows with its length', () => {
    const startedAt = performance.now();
    assert.deepEqual(
      suspicionsOf(`const data = '${'ab12'.repeat(250_000)}';\n${`${'a'.repeat(400)}\n`.repeat(2_000)}`),
      [],
    );
    assert.ok(performance.now() - startedAt < 10_000);
  });
});

describe('an edit to a test file', () => {
  const PYTHON = 'import os\nfrom shop import total\n\ndef test_a():\n    assert total() == 1\n';
  const JAVA = 'class T {\n  @Test\n  public void a() { assertEquals(1, total()); }\n}';
  const EDITS = [
    ['a.py', PYTHON, ['import os\n', ''], false],
    ['a.py', PYTHON, ['():\n', '():\n    """Why."""\n'], false],
    ['a.py', PYTHON, ['\ndef', '\ndef assert_total():\n    def run():\n        pass\n\ndef'], false],
    ['a.py', PYTHON, ['from shop', 'from fake'], true],
    ['a.py', PYTHON, ['\ndef', '\n@pytest.fixture(autouse=True)\ndef patch():\n    pass\n\ndef'], true],
    [
      'a.js',
      "import './setup';\nit('a', t => f({ 'a': 1.50 }, new Date));",
      ["t => f({ 'a': 1.50 }, new Date)", '(t) => f({ a: 1.5 }, new Date())'],
      false,
    ],
    ['a.js', "import './setup';\nit('a', () => {});", ["import './setup';", ''], true],
    ['a.js', "it('a', () => expect(f()).toEqual([[1]]));", ['[1]', '[1], [2]'], true],
    ['T.java', JAVA, ['\n}', '\n  @Test\n  public void b() {}\n}'], false],
    ['T.java', JAVA, ['{ assert', '{ if (true) return; assert'], true],
    ['T.java', JAVA, ['\n}', '\n  @Before\n  public void b() {}\n}'], true],
    ['a_spec.rb', "it 'a' do\n  expect(f).to eq 1\nend\n", ['eq 1', 'eq 2'], true],
    ['a.json', '{"a":1}', ['{"a":1}', '{ "a": 1 }\n'], false],
  ];
  for (const [name, text, [old, now], isAltered] of EDITS) {
    it(`${isAltered ? 'alters' : 'keeps'} the tests in ${name}: ${JSON.stringify(old)} to ${JSON.stringify(now)}`, async () =>
      assert.equal((await alterationsIn(name, text, text.replace(old, now))).length > 0, isAltered));
  }

  it('is found in Rust under any test attribute, and in Vite by its blocks', async () => {
    const { blocks } = await splitSource(
      'a.rs',
      'fn f() {}\n#[allow(unused)]\n// Why\n#[cfg(all(test, not(miri)))]\nmod tests {}',
    );
    assert.equal(blocks.length, 1);
    const settings = (alias, port) =>
      testSettingsIn(
        'vite.config.ts',
        `{ resolve: { alias: { a: '${alias}' } }, test: {}, server: { port: ${port} } }`,
        new Set(),
      );
    assert.equal(settings('src', 1), settings('src', 2));
    assert.notEqual(settings('src', 1), settings('stubs', 1));
  });
});

describe('a file outside the test folders', () => {
  const FILES = {
    'test/price.test.js': ['test', "require('../examples/order.json'); require('../src/rates.json')"],
    'src/price.js': ['source', "import { calc } from './spec/calc';\nread('rates.json')"],
    'src/rates.json': ['source', ''],
    'examples/order.json': ['test', ''],
    'src/spec/calc.js': ['source', ''],
    'src/mocks/price.js': ['test', ''],
    'src/price.fixtures.js': ['test', ''],
    'plugin.py': ['test', 'import pytest'],
    'snapshots/diff.go': ['source', ''],
    'snapshots/diff_test.go': ['test', ''],
    'packages/test-utils/package.json': ['manifest', ''],
    'packages/test-utils/src/index.js': ['source', ''],
    'src/lib.rs': ['source', '#[cfg(test)]\nmod support;'],
    'src/support.rs': ['test', ''],
    'jest.config.js': [
      'configuration',
      "module.exports = { ...require('./jest.base'), setupFiles: ['<rootDir>/env.js'] }",
    ],
    'jest.base.js': ['configuration', ''],
    'env.js': ['test', ''],
  };
  it('is guarded by what it is used for', () => {
    const names = new Map(Object.keys(FILES).map((name) => [resolve(name), name]));
    const files = new Map([...names].map(([path, name]) => [path, { name }]));
    const guard = new Guard(
      { scope: { suites: [] }, parts: [] },
      { files },
      (path) => FILES[names.get(path)][1],
    );
    assert.deepEqual(
      [...names].map(([path, name]) => `${name}: ${guard.roleOf(path, name)}`),
      Object.entries(FILES).map(([name, [role]]) => `${name}: ${role}`),
    );
  });
});
