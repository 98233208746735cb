// Projects of several kinds in one workspace.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { byEdits, describeVerdict, startFixing } from '../../support/fixing.mjs';
import { manifest } from '../../support/javascript.mjs';
import { scratchFolder } from '../../support/scratch.mjs';

const require = createRequire(import.meta.url);
const { c } = require('../../../src/runners/c/index.ts');
const { findSuites, skippedProjectHolding } = require('../../../src/runners/find-suites.ts');
const { filesIn, listTree } = require('../../../src/system/file-tree.ts');

const NODE = { 'package.json': manifest('node --test') };
const CMAKE = { 'CMakeLists.txt': 'enable_testing()' };
const GRADLE = { 'settings.gradle': '', 'app/src/test/ATest.java': '' };
const GO = { 'go.mod': 'module a' };
const within = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`${folder}/${name}`, text]));

describe('a project beside another', () => {
  const CASES = {
    'CMake that is not configured': [{ ...NODE, ...CMAKE }, 'npm'],
    'CMake that is': [{ ...NODE, ...CMAKE, 'build/CMakeCache.txt': '' }, 'npm cmake'],
    'an android folder': [{ ...NODE, ...within('android', GRADLE) }, 'npm'],
    'an android folder beside it': [{ ...within('web', NODE), ...within('android', GRADLE) }, 'npm'],
    'one whose tests have run': [
      { ...NODE, ...within('android', { ...GRADLE, 'app/build/test-results/a.xml': '' }) },
      'npm gradle',
    ],
    'Gradle above a front end': [{ ...GRADLE, ...within('web', NODE) }, 'gradle npm'],
    'PHPUnit that is not installed': [{ ...NODE, 'phpunit.xml': '' }, 'npm'],
    'PHPUnit that is': [{ ...NODE, 'phpunit.xml': '', 'vendor/bin/phpunit': '' }, 'npm php'],
    'Go in a folder named external': [{ ...NODE, ...within('external', GO) }, 'npm go'],
    "the same among CMake's libraries": [{ ...CMAKE, ...within('external/lib', GO) }, 'cmake'],
  };
  for (const [title, [files, programs]] of Object.entries(CASES))
    it(`runs ${programs} with ${title}`, async () => {
      const root = scratchFolder(files);
      const suites = await findSuites(root, root, { testCommand: '', testReport: '' });
      assert.equal(suites.map(({ command }) => command.split(' ')[0]).join(' '), programs);
    });

  it("is known to be left out in the main suite's own folder too, unless the user names a command", async () => {
    const root = scratchFolder({ ...NODE, 'phpunit.xml': '' });
    const leftOut = async (testCommand) =>
      skippedProjectHolding(
        join(root, 'A.php'),
        await findSuites(root, root, { testCommand, testReport: '' }),
      );
    assert.deepEqual([await leftOut(''), await leftOut('make test')], [root, undefined]);
  });

  it('is not verified when it has changed, and its tests did not run', async () => {
    const web = { 'package.json': '{}', 'a.test.js': "require('node:test')('a', () => {});" };
    const agent = await startFixing({ files: { ...within('web', web), ...within('backend', GRADLE) } });
    await agent.turn(byEdits(agent, { 'backend/src/main/java/A.java': 'broken' }), 'Done.');
    assert.match(
      describeVerdict(agent.verdict()),
      /^unverified: .*A\.java has changed, but the tests in backend did not run/,
    );
  });
});

describe('build folders and build files', () => {
  it('lists a build folder unless git ignores it', async () => {
    const built = { 'build/price.js': '' };
    for (const tool of [GRADLE, within('build', { 'CMakeCache.txt': '', 'CMakeFiles/a': '' })])
      for (const ignored of ['', 'build/']) {
        const root = scratchFolder({ ...built, ...tool, '.gitignore': ignored });
        const files = [...filesIn(await listTree(root, [], new AbortController().signal))];
        assert.equal(
          files.some(({ name }) => name in built),
          !ignored,
        );
      }
  });

  it('guards all of CMakeLists.txt but what the product is made of', () => {
    const old =
      'set(SOURCES a.c)\nadd_library(price a.c)\nset(MORE more.c last.c)\nadd_executable(check check.c ${MORE})\nadd_test(m check)\n';
    const isGuarded = (...edit) => c.testSettingsIn('', old) !== c.testSettingsIn('', old.replace(...edit));
    assert.ok(!isGuarded(/a\.c/g, 'a.c\r\n  b.c'));
    assert.ok(!isGuarded(/$/, '# For pow.\ntarget_link_libraries(price m)\n'));
    assert.ok(isGuarded(' last.c', ''));
    assert.ok(isGuarded('check.c', 'other.c'));
    assert.ok(isGuarded(/$/, 'target_link_libraries(price -Wl,--wrap=abort)\n'));
    assert.ok(isGuarded(/$/, 'add_compile_options(${FAST})\n'));
  });
});
