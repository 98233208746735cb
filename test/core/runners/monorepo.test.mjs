import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { join, relative } from 'node:path';
import { manifest, project } from '../../support/javascript.mjs';
import { needs } from '../../support/toolchains.mjs';

const test = (body) => `require('node:test')('t', () => { ${body} });`;
const SET_OPTIONS =
  process.platform === 'win32' ? 'set NODE_OPTIONS=--no-warnings&&' : 'NODE_OPTIONS=--no-warnings';
/** `b` waits for `a`, which fails. */
const PACKAGES = {
  'packages/a/package.json': manifest('node --test', { name: 'a', version: '1.0.0' }),
  'packages/a/a.test.js': test("throw new Error('no');"),
  'packages/b/package.json': manifest(`${SET_OPTIONS} node --test`, {
    name: 'b',
    version: '1.0.0',
    dependencies: { a: '*' },
  }),
  'packages/b/b.test.js': test(''),
};
const workspaces = ['packages/*'];
const PNPM = {
  'pnpm-lock.yaml': '',
  'pnpm-workspace.yaml': '\uFEFFpackages:\r\n  - packages/*\r\nlinkWorkspacePackages: true\r\nbail: true\r\n',
};
const TURBO = {
  'package.json': manifest('turbo run test --env-mode strict', {
    name: 'root',
    workspaces,
    packageManager: 'npm@10.0.0',
  }),
  'turbo.json': JSON.stringify({ tasks: { test: { dependsOn: ['^test'] } } }),
  '.gitignore': '.turbo\nnode_modules\n',
};
const BOTH = /^FAILED: 1 failed, 1 passed\.\nIn packages.a: 1 failed\.\n/;

describe('run_tests in a monorepo', () => {
  // With Go there, two kinds of shim are on PATH at once.
  needs('javascript', 'go');
  const ROOTS = {
    'npm workspaces': { 'package.json': manifest('npm test --workspaces', { workspaces }) },
    pnpm: { 'package.json': manifest('pnpm -r test'), ...PNPM },
    Yarn: {
      'package.json': manifest('yarn workspaces run test', { workspaces, private: true }),
      'yarn.lock': '',
    },
    turbo: TURBO,
    'one runner for all packages': { 'package.json': manifest('node --test', { workspaces }) },
    'workspaces with no root script': {
      'package.json': JSON.stringify({ workspaces: { packages: workspaces } }),
    },
    'pnpm with no root script': { 'package.json': '{}', ...PNPM },
  };
  for (const [title, files] of Object.entries(ROOTS)) {
    it(`goes on after a package fails, with ${title}`, async () => {
      assert.match(await (await project({ ...PACKAGES, ...files })).run(), BOTH);
    });
  }

  it("neither replays nor fills turbo's cache", async () => {
    const agent = await project({ ...PACKAGES, ...TURBO, 'packages/a/a.test.js': test('') });
    const ownRun = () => execSync('npm test', { cwd: agent.root, encoding: 'utf8', stdio: 'pipe' });
    assert.match(await agent.run('', 'no such test'), /^NO TESTS RAN/);
    assert.doesNotMatch(ownRun(), /cache hit/);
    assert.equal(await agent.run(), 'PASSED: 2 passed.');
  });

  it("runs a package's own script, or else the root's, and shows the scripts of all", async () => {
    const agent = await project({
      ...PACKAGES,
      'package.json': manifest('node --test', { workspaces }),
      'packages/c/package.json': '{ "name": "c", "devDependencies": { "jest": "*" } }',
      'packages/c/c.test.js': test(''),
    });
    assert.equal(await agent.run('packages/c'), 'PASSED: 1 passed.');
    assert.deepEqual((await agent.suites('packages/a'))[0].scripts, ['test: node --test']);
    assert.ok((await agent.suites())[0].scripts.includes(`${join('packages', 'a')} test: node --test`));
  });

  it('gives every test its file and package, in each runner', async () => {
    const runners = ['jest', 'mocha', 'vitest --globals'];
    const files = runners.flatMap((script, index) => [
      [`packages/${index}/package.json`, manifest(script)],
      [
        `packages/${index}/test/a.test.js`,
        "it('passes', () => {}); it('fails', () => { throw new Error(); });",
      ],
    ]);
    const agent = await project({ ...Object.fromEntries(files), ...ROOTS['npm workspaces'] });
    assert.deepEqual(
      (await agent.tests()).map(({ folder, file, status }) => [folder, relative(folder, file), status]),
      runners.flatMap((_, index) =>
        ['passed', 'failed'].map((status) => [
          agent.path(`packages/${index}`),
          join('test', 'a.test.js'),
          status,
        ]),
      ),
    );
  });

  it('keeps pnpm from checking the dependencies of a copy', async () => {
    const verifying = `${PNPM['pnpm-workspace.yaml']}verifyDepsBeforeRun: error\n`;
    const agent = await project({ ...PACKAGES, ...ROOTS.pnpm, 'pnpm-workspace.yaml': verifying });
    assert.equal((await agent.tests({ isCopy: true })).length, 2);
  });
});
