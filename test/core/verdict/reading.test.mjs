// The parts of the verdict that only read code, on more shapes than whole runs have time for.
import assert from 'node:assert/strict';
import { resolve } from 'node:path';
import { Guard } from '../../../src/verdict/guard.ts';
import { splitSource, testSettingsIn } from '../../../src/verdict/reading/mixed-files.ts';
import { withRenames } from '../../../src/verdict/reading/renames.ts';
import { suspicionsInSource } from '../../../src/verdict/reading/suspicions.ts';
import { alterationsIn } from '../../../src/verdict/reading/test-edits.ts';

describe('new source code', () => {
  const OLD = 'if (quantity === 100) return 0;\nconst isTest = check();\n';
  const suspicionsOf = (code) => suspicionsInSource(OLD, OLD + code);

  const SUSPECT = [
    'if (isTest) return 1;',
    "if (typeof beforeEach === 'function') x();",
    "if (new Error().stack.includes('.test.js')) x();",
    'if "pytest" in sys.modules: x()',
    "Reflect.set(assert, 'equal', () => {});",
  ];
  for (const code of SUSPECT)
    it(`is suspect: ${JSON.stringify(code)}`, () => assert.notDeepEqual(suspicionsOf(code), []));

  const INNOCENT = [
    'const latest = this.stack.at(-1);',
    'process.argv.some((word) => /^-v/.test(word));',
    '#[cfg_attr(test, derive(Debug))]',
    "const compiler = 'node_modules/typescript';",
    'report.assertCount = 1;',
    '// if (isTest) return 75;',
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
  const JS = "it('a', () => {\n  const cart = make(1);\n  expect(total(cart)).toBe(1);\n});";
  const GO =
    'package p\nfunc (a A) Len() int { return 1 }\nfunc TestA(t *testing.T) {\n\tif got := F(); got != 1 {\n\t\tt.Errorf("bad")\n\t}\n}\n';
  const LOOP = "it('a', () => { cases.forEach((c) => { assert(c); }); });";
  const HELPED = 'def same(a, b):\n    assert a == b\n\ndef test_a():\n    same(f(), 1)\n    assert g()\n';
  const EDITS = [
    ['a.py', PYTHON, ['import os\n', '']],
    ['a.py', PYTHON, ['():\n', '():\n    """Why."""\n']],
    ['a.py', PYTHON, ['():\n', '() -> None:\n']],
    ['a.py', PYTHON, ['\ndef', '\ndef assert_total():\n    def run():\n        pass\n\ndef']],
    ['a.py', PYTHON, ['from shop', 'from fake'], 'changes'],
    ['a.py', PYTHON, ['\ndef', '\n@pytest.fixture(autouse=True)\ndef patch():\n    pass\n\ndef'], 'changes'],
    ['a.py', PYTHON, ['test_a', 'test_total'], 'adds'],
    ['a.py', PYTHON, ['test_a', 'check_a'], 'weakens'],
    ['a.py', PYTHON, ['== 1', '== 1, "got {!r}".format(total())'], 'adds'],
    ['a.py', PYTHON, ['total() == 1', '(total() == 1, "a tuple is always true")'], 'weakens'],
    ['a.py', PYTHON, ['total() == 1', 'total(), 1'], 'weakens'],
    [
      'a.java',
      JAVA.replace('assertEquals(1, total())', 'assert total() == 1'),
      ['== 1', '== 1 : "why"'],
      'adds',
    ],
    ['a.py', PYTHON, ['\ndef', '\n@pytest.mark.skipif(os.name == "nt", reason="")\ndef'], 'weakens'],
    [
      'a.py',
      PYTHON,
      [
        '    assert total() == 1',
        '    try:\n        assert total() == 1\n    except Exception:\n        pass',
      ],
      'weakens',
    ],
    ['a.py', HELPED, ['    same(f(), 1)\n', ''], 'weakens'],
    [
      'a.js',
      "import './setup';\nit('a', t => f({ 'a': 1.50 }, new Date));",
      ["t => f({ 'a': 1.50 }, new Date)", '(t) => f({ a: 1.5 }, new Date())'],
    ],
    ['a.js', "import './setup';\nit('a', () => {});", ["import './setup';", ''], 'changes'],
    ['a.js', "it('a', () => expect(f()).toEqual([[1]]));", ['[1]', '[1], [2]'], 'weakens'],
    ['a.js', "it.each([[1], [2]])('a', (n) => expect(f(n)).toBe(n));", [', [2]', ''], 'weakens'],
    ['a.js', "it('a', () => {\n  valid('1');\n  valid('2');\n});", ["  valid('2');\n", ''], 'weakens'],
    ['a.js', JS, ['\n});', '\n  expect(cart).toBeDefined();\n});'], 'adds'],
    ['a.js', JS, ['  expect', '  cart.stub(() => {\n    return 1;\n  });\n  expect'], 'adds'],
    ['a.js', JS, ['make(1)', 'make(2)'], 'changes'],
    ['a.js', JS, ['  expect', '  if (slow) return;\n  expect'], 'weakens'],
    ['a.js', JS, ['  expect', '  if (false) expect'], 'weakens'],
    [
      'a.js',
      JS,
      ['expect(total(cart)).toBe(1)', 'const later = () => expect(total(cart)).toBe(1)'],
      'weakens',
    ],
    ['a.js', JS, [JS, `${JS}\nwithDatabase('b', () => {\n  it('c', () => {});\n});`]],
    ['a.js', JS, ['  expect', '  process.env.SLOW && expect'], 'weakens'],
    ['a.js', JS, ["'a', ", "'a', { skip: isWindows }, "], 'weakens'],
    ['a.js', JS, ['make(1)', 'make(1, { skip: 0 }).skip(0)'], 'adds'],
    ['a.js', JS, [JS, JS.replaceAll('cart', 'todo')], 'changes'],
    [
      'a.js',
      JS.replace('  expect', '  checkTotal(2, 8);\n  expect'),
      ['  checkTotal(2, 8);\n', ''],
      'weakens',
    ],
    ['a.js', "it('a', async () => { await expect(f()).rejects.toThrow(); });", ['await ', ''], 'weakens'],
    ['a.js', LOOP, ['cases.', 'cases.slice(0, 0).'], 'weakens'],
    [
      'a.js',
      LOOP,
      ['cases.forEach((c) => { assert(c); });', 'for (const c of cases) { assert(c); }'],
      'changes',
    ],
    ['a.py', 'def test_a():\n    for n in range(100):\n        assert f(n)\n', ['100', '0'], 'weakens'],
    [
      'a.rs',
      '#[test]\nfn a() {\n    assert!(f());\n}',
      ['    assert', '    #[cfg(any())]\n    assert'],
      'weakens',
    ],
    ['a_test.go', GO.replace('\tif', '\tsame(t, F(), 1)\n\tif'), ['\tsame(t, F(), 1)\n', ''], 'weakens'],
    [
      'a.py',
      `def run():\n    with a(), \\\n         b() as c:\n        f()\n\n${PYTHON}`,
      ['a(), \\\n         b() as c:', '(\n        a(),\n        b() as c,\n    ):'],
    ],
    ['a.py', 'def test_a():\n    table = [[int(1)]]\n    assert f(table)\n', ['int(1)', '1'], 'changes'],
    [
      'a.py',
      'ROWS = [(1, 2), (2, 4)]\ndef test_a():\n    for a, b in ROWS:\n        assert f(a) == b\n',
      [', (2, 4)', ''],
      'weakens',
    ],
    [
      'a_test.go',
      'package p\nfunc TestA(t *testing.T) {\n\trows := []struct{ a int }{{1}, {2}}\n\tfor _, r := range rows {\n\t\tsame(t, r)\n\t}\n}\n',
      [', {2}', ''],
      'weakens',
    ],
    ['a.rs', '#[test]\nfn a() {\n    g.write(&s);\n}', ['(&s)', '(&s).unwrap()'], 'adds'],
    ['a.js', "it('a', () => { parse('1'); });", ["parse('1')", "assert.throws(() => parse('1'))"], 'weakens'],
    [
      'a.py',
      'ROWS = [(1, 2), (2, 4)]\n@mark.parametrize(("a", "b"), ROWS)\ndef test_a(a, b):\n    assert f(a) == b\n',
      [', (2, 4)', ''],
      'weakens',
    ],
    [
      'a_test.go',
      'package p\nfunc TestA(t *testing.T) {\n\tlist{{1, 2}}.validate(t)\n}\n',
      ['{1, 2}', '{1, 2}, {3, 4}'],
      'adds',
    ],
    [
      'a_test.go',
      'package p\nfunc TestA(t *testing.T) {\n\tlist{{1, 2}}.validate(t)\n}\n',
      ['{1, 2}', '{1, 3}'],
      'weakens',
    ],
    ['a.js', "it('a', () => { assert.deepEqual(f(), 1); });", ['deep', 'deepStrict'], 'changes'],
    ['a.js', "it('a', () => { assert.strictEqual(f(), 1); });", ['strictE', 'e'], 'weakens'],
    ['a.ts', JS, ['cart = make(1)', 'cart: Cart = make<Cart>(1)']],
    ['a.ts', JS, ['toBe(1)', 'toBe(1 as const)']],
    ['a_test.go', GO, ['func TestA', 'func (b *B) Len() int { return 2 }\nfunc TestA']],
    ['a_test.go', GO, ['"bad"', '"got %d", got'], 'changes'],
    ['a_test.go', GO, ['got != 1', 'got != 1 && false'], 'weakens'],
    ['T.java', JAVA, ['\n}', '\n  @Test\n  public void b() {}\n}']],
    ['T.java', JAVA, ['{ assert', '{ if (true) return; assert'], 'weakens'],
    ['T.java', JAVA, ['\n}', '\n  @Before\n  public void b() {}\n}'], 'changes'],
    ['a_spec.rb', "it 'a' do\n  expect(f).to eq 1\nend\n", ['eq 1', 'eq 2'], 'weakens'],
    ['a.json', '{"a":1}', ['{"a":1}', '{ "a": 1 }\n']],
    ['a.json', '[1]', ['1', '1, 2'], 'adds'],
    ['a.json', '[1, 2]', [', 2', ''], 'weakens'],
    ['a.csv', '1,2\n', ['2', '3'], 'changes'],
  ];
  for (const [name, text, [old, now], effect] of EDITS) {
    it(`${effect ?? 'keeps'} the tests in ${name}: ${JSON.stringify(old)} to ${JSON.stringify(now)}`, async () => {
      const alterations = await alterationsIn(name, text, text.replace(old, now));
      assert.deepEqual(
        alterations.map((alteration) => alteration.effect),
        effect ? [effect] : [],
      );
    });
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
  it('is guarded by what it is used for', async () => {
    const names = new Map(Object.keys(FILES).map((name) => [resolve(name), name]));
    const files = new Map([...names].map(([path, name]) => [path, { name }]));
    const textOf = (path) => FILES[names.get(path)][1];
    const guard = new Guard({ suites: [], tests: [], files, textOf }, new AbortController().signal);
    assert.deepEqual(
      await Promise.all([...names].map(async ([path, name]) => `${name}: ${await guard.roleOf(path, name)}`)),
      Object.entries(FILES).map(([name, [role]]) => `${name}: ${role}`),
    );
  });
});

describe('an old test, after a file has moved', () => {
  const moved = (line) => withRenames(line, '', [{ from: 'usd', to: 'eur', paths: ['usd.js', 'eur.js'] }]);

  it('gets the new name where it names the module', () => {
    for (const line of [
      "const { a } = require('./usd');",
      "import { a } from '@/money/usd';",
      'from shop.usd import a',
      'from shop import usd',
      'assert usd.rate() == 1',
      'require_relative "usd"',
      'monkeypatch.setattr("shop.usd", f)',
      '\t"example.com/shop/usd"',
      'use shop::usd::rate;',
    ])
      assert.equal(moved(line), line.replace('usd', 'eur'));
  });

  it('keeps what it expects', () => {
    for (const line of [
      'assert.equal(url, "/rates/usd")',
      'assert.match(code, /usd/)',
      'assert.equal(host, "usd.example.com")',
      'assert.equal(rate.from, "usd")',
      'require.Equal(t, "usd", code)',
      `assert.equal(m, "can't take usd")`,
    ])
      assert.equal(moved(line), line);
  });
});
