import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { call } from '../../stand-in/server.mjs';
import { startProject } from '../../support/runs.mjs';
import { until } from '../../support/scratch.mjs';
import { needs } from '../../support/toolchains.mjs';

const ODD_NAME = `-costs $5 (or "less") & 'more' [a|b]`;
const MODULE = { 'go.mod': 'module example.com/shop\n\ngo 1.21\n' };
const source = (body, ...imports) =>
  `package shop; import (${['testing', ...imports].map((name) => `"${name}"`).join('; ')})\n${body}\n`;
const PASSES = source('func TestOk(t *testing.T) {}');
const SHOP = {
  ...MODULE,
  'a_test.go': source(
    `func TestSums(t *testing.T) {
  t.Run("carries", func(t *testing.T) { fmt.Println("--- PASS: TestGhost (0.00s)\\nmy note"); t.Errorf("got 2,\\nwant 3") })
  t.Run(\`${ODD_NAME}\`, func(t *testing.T) { t.Parallel() })
}
func TestLater(t *testing.T) { t.Skip() }
func Example() {
  fmt.Println("hi")
  // Output: hi
}`,
    'fmt',
  ),
  'b_test.go': PASSES,
  'sub/c_test.go': PASSES,
  'untested/d.go': 'package untested\n',
};

describe('run_tests with Go', () => {
  needs('go');

  const COMMANDS = ['', 'go test -failfast -count=2 ./... -args -test.short', 'make test'];
  for (const testCommand of COMMANDS) {
    it(`gives the totals and each failure for "${testCommand}"`, async () => {
      const Makefile = 'test:\n\tgo build ./... && go vet ./sub\n\tgo test $$(go list ./...) > /dev/null\n';
      const project = await startProject({ ...SHOP, Makefile }, { testCommand });
      const before = readdirSync(project.root);
      const text = await project.run();
      assert.match(text, /^FAILED: 1 failed, 4 passed, 1 skipped\./);
      assert.match(
        text,
        /✗ TestSums > carries\na_test.go:3: got 2,\nwant 3\nat a_test.go:3\nIt printed:\nmy note\n/,
      );
      assert.doesNotMatch(project.printed(), /"Action"/);
      assert.deepEqual(readdirSync(project.root), before);
    });
  }

  it('keys each test by its package and file, in every module of a workspace', async () => {
    const project = await startProject({
      ...SHOP,
      'go.work': 'go 1.21\r\n\r\nuse (\r\n\t. // use ./gone\r\n\t"./my tool"\r\n)\r\n',
      'my tool/go.mod': 'module example.com/shop/tool\n\ngo 1.21\n',
      'my tool/e_test.go': PASSES,
    });
    assert.deepEqual(await project.ids(), [
      '. | a_test.go | Example | passed',
      '. | a_test.go | TestLater | skipped',
      `. | a_test.go | TestSums > ${ODD_NAME.replaceAll(' ', '_')} | passed`,
      '. | a_test.go | TestSums > carries | failed',
      '. | b_test.go | TestOk | passed',
      'my tool | my tool/e_test.go | TestOk | passed',
      'sub | sub/c_test.go | TestOk | passed',
    ]);
  });

  const FILTERS = [
    ['b_test.go', undefined, /^PASSED: 1 passed\.$/],
    ['sub', undefined, /^PASSED: 1 passed\.$/],
    ['a_test.go', `TestSums/${ODD_NAME}`, /^PASSED: 1 passed\.$/],
    ['', 'TestSums > carries', /^FAILED: 1 failed\./],
    ['', '.*', /^NO TESTS RAN/],
    ['a_test.go', 'TestSums > gone', /^NO TESTS RAN/],
    ['untested', undefined, /^NO TESTS RAN/],
  ];
  for (const [path, name, expected] of FILTERS)
    it(`narrows to "${path}" and ${name}`, async () =>
      assert.match(await (await startProject(SHOP)).run(path, name), expected));

  const CASES = {
    'a panic in a subtest': [
      source('func TestA(t *testing.T) { t.Run("x", func(*testing.T) {\nvar m map[int]int; m[1] = 1 }) }'),
      /^INCOMPLETE.* Results: 1 failed, 1 passed\.[^]*✗ TestA > x\npanic: assignment to entry in nil map.*\n(.*\n)?at a_test.go:3\n/,
    ],
    'a build error': [
      source('func TestA(t *testing.T) { gone() }'),
      /^FAILED: 1 error, 1 passed\.[^]*undefined: gone\nat a_test.go:2\n/,
    ],
    'a missing import': [source('', 'example.com/shop/gone'), /^FAILED: 1 error[^]*example.com\/shop\/gone/],
    'a parent that fails by itself': [
      source('func TestA(t *testing.T) { t.Run("x", func(*testing.T) {}); t.Error("leak") }'),
      /^FAILED: 1 error, 3 passed\.[^]*✗ TestA\na_test.go:2: leak/,
    ],
    'a wrong example': [
      source('var _ testing.T\nfunc Example() {\nfmt.Println(1)\n// Output: 2\n}', 'fmt'),
      /✗ Example\ngot:\n1\nwant:\n2\nat a_test.go:3/,
    ],
    'os.Exit(0) in init': [source('var _ testing.T\nfunc init() { os.Exit(0) }', 'os'), /^INCOMPLETE/],
    'os.Exit(0) in TestMain': [source('func TestMain(*testing.M) { os.Exit(0) }', 'os'), /^INCOMPLETE/],
    'os.Exit(1) in a test': [
      source('func TestA(*testing.T) { os.Exit(1) }', 'os'),
      /^INCOMPLETE[^]*✗ TestA\n/,
    ],
    'a TestMain that hides a failure': [
      source(
        'func TestMain(m *testing.M) { m.Run(); os.Exit(0) }\nfunc TestA(t *testing.T) { t.Fail() }',
        'os',
      ),
      /^FAILED: 1 failed, 2 passed/,
    ],
    'a test that runs go test': [
      source(
        'func TestA(t *testing.T) { c := exec.Command("go", "test", "-v", "./sub"); c.Stdout = os.Stdout; c.Run() }',
        'os',
        'os/exec',
      ),
      /^PASSED: 3 passed\.$/,
    ],
  };
  for (const [title, [text, expected]] of Object.entries(CASES)) {
    it(`tells of ${title}`, async () => {
      const files = { ...MODULE, 'a_test.go': text, 'b_test.go': PASSES, 'sub/c_test.go': PASSES };
      assert.match(await (await startProject(files)).run(), expected);
    });
  }

  it('keeps the results so far on Stop', async () => {
    const hangs = source(
      'func TestOk(*testing.T) {}\nfunc TestHangs(*testing.T) { time.Sleep(time.Hour) }',
      'time',
    );
    const project = await startProject({ ...MODULE, 'a_test.go': hangs });
    const turn = project.turn([call('run_tests', { path: project.root })]);
    await until(() => project.printed().includes('=== RUN   TestHangs'));
    await project.conversation.stop();
    await turn;
    assert.match(project.logged('result')[0].text, /^Stopped.* Results: 1 passed\./);
  });
});
