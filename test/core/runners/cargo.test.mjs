import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { startProject } from '../../support/runs.mjs';
import { setEnvironment } from '../../support/scratch.mjs';
import { needs } from '../../support/toolchains.mjs';

const manifest = (name, rest = '') =>
  `[package]\nname = "${name}"\nversion = "0.1.0"\nedition = "2021"\n${rest}`;
const PASSES = '#[test] fn works() {}\n';
const WORKSPACE = {
  'Cargo.toml': `\uFEFF${manifest('my-shop', '[workspace]\nmembers = ["tool"]\n').replaceAll('\n', '\r\n')}`,
  'src/lib.rs': `mod cart;
/// \`\`\`
/// assert_eq!(my_shop::two(), 2);
/// \`\`\`
pub fn two() -> u8 { 2 }
#[cfg(test)] mod tests {
  #[test] fn carries() { println!("my note"); assert_eq!(super::two(), 3); }
  #[test] #[ignore = "slow"] fn later() {}
  #[test] #[should_panic] fn panics() { panic!() }
}`,
  'src/cart.rs': `#[cfg(test)] mod tests; #[path = "odd.rs"] mod moved;`,
  'src/cart/tests.rs': PASSES,
  'src/odd.rs': PASSES,
  'tests/api.rs': PASSES,
  'tool/Cargo.toml': manifest('tool', '[lib]\ndoctest = false\n'),
  'tool/src/lib.rs': PASSES,
  'tool/tests/api.rs': PASSES,
};
const crate = (source, settings) =>
  startProject(
    { 'Cargo.toml': manifest('shop', '[lib]\ndoctest = false\n'), 'src/lib.rs': source },
    settings,
  );

describe('run_tests with Cargo', () => {
  needs('cargo');

  it('reports, keys and narrows the tests of a workspace', async () => {
    const project = await startProject(WORKSPACE);
    const text = await project.run();
    assert.match(text, /^FAILED: 1 failed, 7 passed, 1 skipped\./);
    assert.match(
      text,
      /✗ tests::carries\nassertion.*\n +left: 2\n +right: 3\nat src\/lib.rs:7\nIt printed:\nmy note\n/,
    );
    assert.doesNotMatch(project.printed(), /"reason"/);
    assert.deepEqual(await project.ids(), [
      '. | src/cart/tests.rs | cart::tests::works | passed',
      '. | src/lib.rs | doc > two | passed',
      '. | src/lib.rs | tests::carries | failed',
      '. | src/lib.rs | tests::later | skipped',
      '. | src/lib.rs | tests::panics | passed',
      '. | src/odd.rs | cart::moved::works | passed',
      '. | tests/api.rs | api > works | passed',
      'tool | tool/src/lib.rs | works | passed',
      'tool | tool/tests/api.rs | api > works | passed',
    ]);
    const FILTERS = [
      ['tests/api.rs', undefined, /^PASSED: 1 passed\.$/],
      ['src/cart', undefined, /^PASSED: 1 passed\.$/],
      ['tool', undefined, /^PASSED: 2 passed\.$/],
      ['', 'api > works', /^PASSED: 2 passed\.$/],
      ['', 'doc > two', /^PASSED: 1 passed\.$/],
      ['', 'tests::carries', /^FAILED: 1 failed\./],
      ['', `--help $5 "a" & 'b' .*`, /^NO TESTS RAN/],
    ];
    for (const [path, name, expected] of FILTERS) assert.match(await project.run(path, name), expected);
  });

  const LOOKALIKE = String.raw`"running 1 test\ntest ghost ... ok\n\ntest result: ok. 1 passed; 0 failed;\n"`;
  const PRINTS = `use std::io::Write;
    #[test] fn a() { std::io::stdout().write_all(concat!("\\n", ${LOOKALIKE}).as_bytes()).unwrap(); }
    #[test] fn b() { print!(${LOOKALIKE}); panic!("no"); }`;
  const CASES = {
    'a compile error, once': [
      '\npub fn a() -> u8 { "" }',
      /^FAILED: 1 error\.[^]*mismatched types[^]*\nat src\/lib.rs:2\n/,
    ],
    'process::exit(0)': [`${PASSES}#[test] fn quits() { std::process::exit(0) }`, /^INCOMPLETE/],
    'a panic that does not come': [
      '#[test] #[should_panic] fn a() {}',
      /✗ a\n.*did not panic.*\nat src\/lib.rs:1/,
    ],
    'a test that a macro declares': [
      'macro_rules! case { ($name:ident) => { #[test] fn $name() {} } } case!(a);',
      /^PASSED: 1 passed\.$/,
    ],
    'lines that look like results': [
      PRINTS,
      /^FAILED: 1 failed, 1 passed\.\n\n✗ b\nno\n/,
      'cargo test -- --test-threads=2',
    ],
    'the same on one thread': [
      PRINTS,
      /^FAILED: 1 failed, 1 passed\.\n\n✗ b\nno\n/,
      'cargo test -- --test-threads=1',
    ],
    'a quiet run under make': [PASSES, /^PASSED: 1 passed\.$/, 'make test'],
  };
  for (const [title, [source, expected, testCommand]] of Object.entries(CASES)) {
    it(`tells of ${title}`, async () => {
      const project = await crate(source, { testCommand });
      writeFileSync(
        project.path('Makefile'),
        'test:\n\tcargo check -q\n\tcargo -q test --no-fail-fast -- --nocapture\n',
      );
      assert.match(await project.run(), expected);
    });
  }

  it('keeps a scratch copy out of a shared build folder', async () => {
    const project = await crate(PASSES);
    setEnvironment({ CARGO_TARGET_DIR: project.path('shared') });
    assert.deepEqual(await project.ids({ isCopy: true }), ['. | src/lib.rs | works | passed']);
    assert.equal(existsSync(project.path('shared')), false);
  });
});
