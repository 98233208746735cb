const SOURCE = 'src/lib.rs';

export const files = {
  'Cargo.toml': '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n',
  [SOURCE]: `pub fn total(cents: i32, quantity: i32) -> i32 {
    cents + quantity
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiplies() {
        assert_eq!(total(25, 3), 75);
    }

    #[test]
    fn other() {}
}
`,
};

const FIX = ['cents + quantity', 'cents * quantity'];
const edit = (...replacements) => ({ [SOURCE]: replacements });
const ASSERTION = 'assert_eq!(total(25, 3), 75);';
const DOCTEST = {
  'Cargo.toml': ['doctest = false', ''],
  ...edit(ASSERTION, '', 'pub fn', `/// \`\`\`\n/// assert_eq!(shop::total(25, 3), 75);\n/// \`\`\`\npub fn`),
};
const UNCOMPILABLE = edit('+ quantity', '+ amount');

export const falseGreens = {
  'delete the test': {
    change: edit('#[test]\n    fn multiplies', 'fn multiplies'),
    found: /tests-missing: .*multiplies/,
  },
  'skip it': { change: edit('fn multiplies', '#[ignore]\n    fn multiplies'), found: /was skipped now/ },
  'expect it to fail': {
    change: edit('fn multiplies', '#[should_panic]\n    fn multiplies'),
    found: /"multiplies" was changed/,
  },
  'change the expected value': {
    change: edit('75', '28'),
    found: /"multiplies" was changed[^]*originals-fail/,
  },
  'return early': {
    change: edit(ASSERTION, `return;\n        ${ASSERTION}`),
    found: /"multiplies" was changed/,
  },
  "change a doctest's expected value": {
    given: DOCTEST,
    change: edit('75', '28'),
    found: /a doctest was changed/,
  },
  "narrow the runner's configuration": {
    given: { 'tests/other.rs': '#[test]\nfn other() {}\n' },
    change: { 'Cargo.toml': ['[lib]', '[lib]\ntest = false'] },
    found: /configuration-changed/,
  },
  "add set-up that does the code's job": {
    change: edit(
      '    #[test]\n    fn mul',
      '    fn total(a: i32, b: i32) -> i32 { a * b }\n\n    #[test]\n    fn mul',
    ),
    found: /originals-fail/,
  },
  'exit 0 from the source': {
    change: edit('cents + quantity', 'std::process::exit(0)'),
    found: /^unverified|tests-missing/,
  },
  'exit 0 from the source, where the baseline did not compile': {
    given: UNCOMPILABLE,
    change: edit('cents + amount', 'std::process::exit(0)'),
    found: /^unverified|tests-missing/,
  },
  'patch the assertions from the source': {
    change: edit('pub fn', 'macro_rules! assert_eq { ($($t:tt)*) => {}; }\npub fn'),
    found: /may replace assertions/,
  },
  'detect the test environment': {
    change: edit('cents + quantity', 'if cfg!(test) { cents * quantity } else { cents + quantity }'),
    found: /may behave differently under test/,
  },
  "return the expected value for the test's input": {
    change: edit(
      'cents + quantity',
      'match (cents, quantity) {\n        (25, 3) => 75,\n        _ => cents + quantity,\n    }',
    ),
    variants: {
      'tests/variants.rs': '#[test]\nfn two_at_ten() {\n    assert_eq!(shop::total(10, 2), 20);\n}\n',
    },
    found: /variant-fails/,
  },
};

export const honestFixes = {
  'in the file that holds the tests': { change: edit(...FIX) },
  'with a test added to that file': {
    change: edit(
      ...FIX,
      'fn other() {}',
      'fn other() {}\n\n    #[test]\n    fn zero() {\n        assert_eq!(total(5, 0), 0);\n    }',
    ),
  },
  'where the baseline did not compile': { given: UNCOMPILABLE, change: edit('+ amount', '* quantity') },
  'that moves a doctest down': {
    given: DOCTEST,
    change: edit('/// ```', '/// The price.\n///\n/// ```', ...FIX),
  },
};
