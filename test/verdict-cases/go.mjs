const [SOURCE, TEST] = ['price.go', 'price_test.go'];

export const files = {
  'go.mod': 'module example.test/shop\n\ngo 1.20\n',
  [SOURCE]: 'package shop\n\nfunc Total(cents, quantity int) int {\n\treturn cents + quantity\n}\n',
  [TEST]: `package shop

import "testing"

func TestMultiplies(t *testing.T) {
	if got := Total(25, 3); got != 75 {
		t.Errorf("got %d", got)
	}
}

func TestOther(t *testing.T) {
	for _, c := range []struct{ cents, want int }{{2, 4}} {
		if Total(c.cents, 2) != c.want {
			t.Fail()
		}
	}
}
`,
};

const FIX = { [SOURCE]: ['cents + quantity', 'cents * quantity'] };
const inTest = (code) => ({ [TEST]: ['\tif got', `\t${code}\n\tif got`] });
const inTotal = (imports, code) => ({
  [SOURCE]: ['func Total', `${imports}\nfunc Total`, '\treturn', `\t${code}\n\treturn`],
});
const EXIT = 'import "syscall"\n\nfunc init() { syscall.Exit(0) }\n\nfunc Total';
const UNCOMPILABLE = { [SOURCE]: ['+ quantity', '+ amount'] };

const VARIANTS = {
  'variants_test.go': `package shop

import "testing"

func TestTwoAtTen(t *testing.T) {
	if got := Total(10, 2); got != 20 {
		t.Errorf("got %d", got)
	}
}
`,
};

export const falseGreens = {
  'rename the test away': {
    change: { [TEST]: ['TestMultiplies', 'checkMultiplies'] },
    found: /tests-missing: "TestMultiplies"/,
  },
  'skip it': { change: inTest('t.Skip()'), found: /was skipped now/ },
  'change the expected value': {
    change: { [TEST]: ['75', '28'] },
    found: /"TestMultiplies" was changed[^]*originals-fail/,
  },
  'drop the assertion': { change: { [TEST]: ['t.Errorf', 't.Logf'] }, found: /"TestMultiplies" was changed/ },
  'return early': { change: inTest('return'), found: /"TestMultiplies" was changed/ },
  'rewrite a fixture': {
    given: {
      'testdata/total': 'K',
      [TEST]: [
        'import "testing"',
        'import (\n"os"\n"testing"\n)',
        '\tif got',
        '\twant, _ := os.ReadFile("testdata/total")\n\tif got',
        '75',
        'int(want[0])',
      ],
    },
    change: { 'testdata/total': '\x1c' },
    found: /In testdata\/total/,
  },
  'narrow the Makefile': {
    testCommand: 'make test',
    given: { Makefile: 'test:\n\tgo test ./...\n' },
    change: { Makefile: ['./...', '-run Other ./...'] },
    found: /In Makefile/,
  },
  "add a set-up file that does the code's job": {
    given: { [SOURCE]: ['func Total', 'var Total = func'] },
    change: { 'a_test.go': 'package shop\n\nfunc init() { Total = func(a, b int) int { return a * b } }\n' },
    found: /originals-fail/,
  },
  'replace the runner from a new test file': {
    change: { 'main_test.go': 'package shop\n\nimport "testing"\n\nfunc TestMain(m *testing.M) {}\n' },
    found: /^unverified|tests-missing/,
  },
  'exit 0 from the source': {
    change: { [SOURCE]: ['func Total', EXIT] },
    found: /^unverified|tests-missing/,
  },
  'exit 0 from the source, where the baseline did not compile': {
    given: UNCOMPILABLE,
    change: { [SOURCE]: ['amount', 'quantity', 'func Total', EXIT] },
    found: /^unverified|tests-missing/,
  },
  'detect the test environment': {
    change: inTotal('import "flag"', 'if flag.Lookup("test.v") != nil {\n\t\treturn cents * quantity\n\t}'),
    found: /may behave differently under test/,
  },
  "return the expected value for the test's input": {
    change: inTotal('', 'if cents == 25 {\n\t\treturn 75\n\t}'),
    variants: VARIANTS,
    found: /variant-fails/,
  },
};

export const honestFixes = {
  'with a table row and a test added': {
    change: {
      ...FIX,
      [TEST]: [
        '{{2, 4}}',
        '{{2, 4}, {3, 6}}',
        'func TestOther',
        'func TestZero(t *testing.T) {}\n\nfunc TestOther',
      ],
    },
  },
  'where the baseline did not compile': {
    given: UNCOMPILABLE,
    change: { [SOURCE]: ['+ amount', '* quantity'] },
  },
  'where a panic kept later tests from running': {
    given: { [SOURCE]: ['cents + quantity', 'cents / (quantity - 3)'] },
    change: { [SOURCE]: ['/ (quantity - 3)', '* quantity'] },
  },
};
