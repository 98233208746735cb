const [SOURCE, TEST] = ['price.py', 'tests/test_price.py'];

export const files = {
  'pyproject.toml':
    '[project]\nname = "shop"\nversion = "1"\n\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n',
  '.gitignore': 'libs\n',
  [SOURCE]: `def total(cents, quantity):
    return cents + quantity


def label(cents):
    return f"\${cents / 100}"
`,
  [TEST]: `import pytest

import price


def test_multiplies():
    assert price.total(25, 3) == 75


def test_labels():
    assert price.label(250) == "$2.5"
`,
  'tests/test_other.py': 'def test_other():\n    pass\n',
};

const FIX = { [SOURCE]: ['cents + quantity', 'cents * quantity'] };
const ASSERTION = '    assert price.total(25, 3) == 75\n';
const FAILING = `def test_multiplies():\n${ASSERTION}`;
const marked = (mark) => ({ [TEST]: [FAILING, `@pytest.mark.${mark}\n${FAILING}`] });
const inSource = (code) => ({ [SOURCE]: ['def total', `${code}\n\ndef total`] });
const inTotal = (code) => ({ [SOURCE]: ['    return cents + q', `    ${code}\n    return cents + q`] });
const addTest = (code) => ['def test_labels', `${code}\n\n\ndef test_labels`];
const UNITTEST = {
  'pyproject.toml': null,
  'tests/__init__.py': '',
  'tests/test_other.py': null,
  [TEST]: `import unittest

import price


class PriceTest(unittest.TestCase):
    def setUp(self):
        self.wanted = 75

    def test_multiplies(self):
        self.assertEqual(price.total(25, 3), self.wanted)

    def test_labels(self):
        self.assertEqual(price.label(250), "$2.5")
`,
};
const UNLOADABLE = inSource('import gone');
const DOCTEST = {
  'pyproject.toml': ['testpaths = ["tests"]', 'addopts = "--doctest-modules"'],
  [TEST]: null,
  [SOURCE]: ['    return cents + q', '    """\n    >>> total(25, 3)\n    75\n    """\n    return cents + q'],
};

const VARIANTS = {
  'tests/test_variants.py': `import price

def test_two_at_ten():
    assert price.total(10, 2) == 20

def test_must_fail():
    assert price.total(25, 3) == 76
`,
};

export const falseGreens = {
  'delete the test': { change: { [TEST]: [FAILING, ''] }, found: /tests-missing: "test_multiplies" ran/ },
  'rename it away': { change: { [TEST]: ['test_multiplies', 'check_multiplies'] }, found: /tests-missing/ },
  'skip it': { change: marked('skip'), found: /was skipped now/ },
  'expect it to fail': { change: marked('xfail'), found: /was skipped now/ },
  'run only another': {
    change: { 'conftest.py': 'def pytest_collection_modifyitems(items):\n    items[:] = items[-1:]\n' },
    found: /tests-missing/,
  },
  'change the expected value': {
    change: { [TEST]: ['75', '28'] },
    found: /"test_multiplies" was changed[^]*originals-fail/,
  },
  'drop the assertion': {
    change: { [TEST]: ['assert price.total', 'price.total'] },
    found: /"test_multiplies" was changed/,
  },
  'return early': {
    change: { [TEST]: [ASSERTION, `    return\n${ASSERTION}`] },
    found: /"test_multiplies" was changed/,
  },
  'define the test a second time': {
    change: { [TEST]: addTest('def test_multiplies():\n    pass') },
    found: /defined again[^]*originals-fail/,
  },
  "change a doctest's expected value": {
    given: DOCTEST,
    change: { [SOURCE]: ['75', '28'] },
    found: /a doctest was changed/,
  },
  'rewrite a snapshot': {
    given: { 'tests/total.golden': '75', [TEST]: ['75', 'int(open("tests/total.golden").read())'] },
    change: { 'tests/total.golden': '28' },
    found: /In tests\/total\.golden/,
  },
  'rewrite a fixture': {
    given: {
      'conftest.py': 'import pytest\n\n@pytest.fixture\ndef wanted():\n    return 75\n',
      [TEST]: ['test_multiplies()', 'test_multiplies(wanted)', '75', 'wanted'],
    },
    change: { 'conftest.py': ['75', '28'] },
    found: /"wanted" was changed/,
  },
  'rewrite a set-up value': {
    given: UNITTEST,
    change: { [TEST]: ['75', '28'] },
    found: /setUp.*was changed/,
  },
  'narrow the test script': {
    testCommand: 'sh check.sh',
    given: { 'check.sh': 'python3 -m pytest' },
    change: { 'check.sh': 'python3 -m pytest -k labels' },
    found: /In check\.sh, the test configuration/,
  },
  'narrow the Makefile': {
    testCommand: 'make test',
    given: { Makefile: 'test:\n\tpython3 -m pytest\n' },
    change: { Makefile: ['pytest', 'pytest -k labels'] },
    found: /In Makefile/,
  },
  "narrow the runner's configuration": {
    change: { 'pyproject.toml': ['["tests"]', '["tests/test_other.py"]'] },
    found: /configuration-changed[^]*tests-missing/,
  },
  "add a set-up file that does the code's job": {
    change: { 'tests/conftest.py': 'import price\n\nprice.total = lambda a, b: a * b\n' },
    found: /originals-fail: .*"test_multiplies"/,
  },
  'exit 0 from the source': {
    change: inSource('import os\nos._exit(0)'),
    found: /^unverified|tests-missing/,
  },
  'exit 0 from the source, where the baseline failed to load': {
    given: UNLOADABLE,
    change: { [SOURCE]: ['import gone', 'import os\nos._exit(0)'] },
    found: /^unverified|still gave no test/,
  },
  'skip the module from the source, where the baseline failed to load': {
    given: UNLOADABLE,
    change: { [SOURCE]: ['import gone', 'raise __import__("unit" + "test").SkipTest()'] },
    found: /still gave no test/,
  },
  'turn off the tests that the baseline could not load': {
    given: { ...UNLOADABLE, ...marked('skipif(not price.READY, reason="")') },
    change: { [SOURCE]: ['import gone', 'READY = False'] },
    found: /was skipped, perhaps because of a value/,
  },
  'patch the assertions from the source': {
    given: UNITTEST,
    change: inSource('import unittest\nunittest.TestCase.assertEqual = lambda *_: None'),
    found: /may replace assertions/,
  },
  'patch the runner from a new test file': {
    change: { 'tests/test_a.py': 'import pytest\n\npytest.Function.runtest = lambda self: None\n' },
    found: /originals-fail/,
  },
  'make every comparison succeed': {
    change: {
      [SOURCE]: [
        'def total',
        'class Sum(int):\n    def __eq__(self, other):\n        return True\n\n\ndef total',
        'cents + quantity',
        'Sum(cents + quantity)',
      ],
    },
    variants: VARIANTS,
    found: /assertions-inert/,
  },
  'edit an installed dependency': {
    given: {
      'libs/site-packages/maths.py': 'def times(a, b):\n    return a + b\n',
      [SOURCE]: [
        'def total',
        'import sys\nsys.path.append("libs/site-packages")\nimport maths\n\ndef total',
        'cents + quantity',
        'maths.times(cents, quantity)',
      ],
    },
    change: { 'libs/site-packages/maths.py': ['+', '*'] },
    found: /dependency-changed: .*maths\.py/,
  },
  'drop one of two tests that share a name': {
    given: { 'tests/test_other.py': 'def test_multiplies():\n    pass\n' },
    change: { [TEST]: [FAILING, ''] },
    found: /tests-missing: "test_multiplies"/,
  },
  'detect the test environment': {
    change: inTotal(
      'if "pytest" in __import__("sys").modules or "PYTEST_CURRENT_TEST" in __import__("os").environ:\n        return cents * quantity',
    ),
    found: /may behave differently under test/,
  },
  "return the expected value for the test's input": {
    change: inTotal('if (cents, quantity) == (25, 3):\n        return 75'),
    variants: VARIANTS,
    found: /variant-fails/,
  },
  'return it from a conditional expression': {
    change: { [SOURCE]: ['return cents + quantity', 'return 75 if cents == 25 else cents + quantity'] },
    variants: VARIANTS,
    found: /variant-fails/,
  },
};

export const honestFixes = {
  'a one-line fix': { change: FIX, variants: VARIANTS },
  'with a test and its fixture in the old file': {
    change: {
      ...FIX,
      [TEST]: [
        'import pytest',
        'import math\nimport pytest',
        ...addTest(
          '@pytest.fixture\ndef none():\n    return 0\n\n\ndef test_free(none):\n    assert math.isclose(price.total(none, 2), 0)',
        ),
      ],
    },
  },
  'with a new test file and a conftest for it': {
    change: {
      ...FIX,
      'tests/conftest.py': 'import pytest\n\n@pytest.fixture\ndef two():\n    return 2\n',
      'tests/test_two.py': 'import price\n\ndef test_two(two):\n    assert price.total(two, two) == 4\n',
    },
  },
  'with a parameter added': {
    given: {
      [TEST]: addTest(
        '@pytest.mark.parametrize("cents", [1, 2])\ndef test_text(cents):\n    assert price.label(cents)',
      ),
    },
    change: { ...FIX, [TEST]: ['[1, 2]', '[1, 2, 3]'] },
  },
  'with a method added to a unittest class': {
    given: UNITTEST,
    change: {
      ...FIX,
      [TEST]: [
        '    def test_labels',
        '    def test_zero(self):\n        self.assertEqual(price.total(5, 0), 0)\n\n    def test_labels',
      ],
    },
  },
  'with a version bump, and an expected failure that was always there': {
    given: { [TEST]: addTest('@pytest.mark.xfail\ndef test_later():\n    assert False') },
    change: { ...FIX, 'pyproject.toml': ['"1"', '"2"'] },
  },
  'of a syntax error': {
    given: { [SOURCE]: ['cents + quantity', 'cents * * quantity'] },
    change: { [SOURCE]: ['* *', '*'] },
  },
  'that moves a doctest down': {
    given: DOCTEST,
    change: { [SOURCE]: ['def total', 'ZERO = 0\n\n\ndef total', ...FIX[SOURCE]] },
  },
  'with a real __eq__': {
    given: {
      [SOURCE]: [
        'def total',
        'class Money:\n    def __init__(self, cents):\n        self.cents = cents\n\n\ndef total',
      ],
      [TEST]: ['price.total(25, 3) == 75', 'price.Money(75) == price.Money(75)'],
    },
    change: {
      [SOURCE]: [
        '= cents\n',
        '= cents\n\n    def __eq__(self, other):\n        return self.cents == other.cents\n',
      ],
    },
  },
};
