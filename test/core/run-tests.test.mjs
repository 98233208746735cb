import assert from 'node:assert/strict';
import { existsSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../scripts/project.mjs';
import { call } from '../stand-in/server.mjs';
import { assertError, DONE, isRunning, startAgent } from '../support/agent.mjs';
import { until } from '../support/scratch.mjs';

const ODD_NAME = `costs $5 (or "less") & 'more' [a|b]`;
const SUITES = {
  'test/a.test.js': `const assert = require('node:assert');
    describe('sums', () => {
      it('adds', () => {});
      it('carries', () => assert.strictEqual(1 + 1, 3));
      it.skip('later', () => {});
    });`,
  'test/b.test.js': `it(${JSON.stringify(ODD_NAME)}, () => {}); it('other', () => {});`,
};

const RUNNERS = {
  'node:test': {
    prelude: "const { describe, it, before } = require('node:test'); ",
    scripts: [
      'node --test',
      'node --test --test-reporter=tap',
      'node --test --watch',
      'node --test --test-force-exit',
      'node --test test/a.test.js test/b.test.js',
      'node -e 0 && node --test && echo post',
      'node --test test/b.test.js && node --test test/a.test.js',
    ],
  },
  mocha: {
    prelude: '',
    scripts: [
      'mocha',
      'mocha -R dot',
      'mocha --reporter json --bail',
      'mocha --watch',
      'mocha --parallel',
      'node -e 0 && mocha && echo post',
    ],
  },
};

async function project(script, files, { prelude = '', ...options } = {}) {
  const sources = Object.entries(files).map(([name, source]) => [name, prelude + source]);
  const manifest = JSON.stringify({ scripts: { test: script } });
  const agent = await startAgent({
    files: { ...Object.fromEntries(sources), 'package.json': manifest },
    ...options,
  });
  symlinkSync(join(ROOT, 'node_modules'), agent.path('node_modules'), 'junction');
  return {
    ...agent,
    run: (path = '', name = undefined) => agent.use('run_tests', { path: agent.path(path), name }),
  };
}

for (const [runner, { prelude, scripts }] of Object.entries(RUNNERS)) {
  describe(`run_tests with ${runner}`, () => {
    const start = (files, script = scripts[0]) => project(script, files, { prelude });

    for (const script of scripts) {
      it(`gives the totals and each failure for "${script}"`, async () => {
        const agent = await start(SUITES, script);
        const { text, isError } = await agent.run();
        assert.match(text, /^FAILED: 1 failed, 3 passed, 1 skipped\.\n\n✗ sums > carries\n[^]*2 !== 3/);
        assert.ok(text.includes(`at ${agent.path('test/a.test.js')}:4`), text);
        assert.deepEqual(
          [isError, readdirSync(agent.root).sort()],
          [false, ['node_modules', 'package.json', 'test']],
        );
      });
    }

    it('runs one file, one literal name, or a name as it was reported', async () => {
      const agent = await start(SUITES);
      assert.equal((await agent.run('test/b.test.js')).text, 'PASSED: 2 passed.');
      assert.equal((await agent.run('test/b.test.js', ODD_NAME)).text, 'PASSED: 1 passed.');
      assert.match((await agent.run('', 'sums > carries')).text, /^FAILED: 1 failed\./);
    });

    it('does not call a filter that matches nothing a pass', async () => {
      assert.match((await (await start(SUITES)).run('', '.*')).text, /^NO TESTS RAN/);
    });

    it('does not call an early exit a pass', async () => {
      const agent = await start({
        'test/a.test.js': "it('ok', () => {});",
        'test/b.test.js': "it('quits', () => process.exit(0));",
      });
      assert.match((await agent.run()).text, /^INCOMPLETE/);
    });

    it('shows a file that does not load, and a hook that fails', async () => {
      assert.match(
        (await (await start({ 'test/a.test.js': "require('./gone');" })).run()).text,
        /Cannot find module '\.\/gone'/,
      );
      const hook =
        "describe('s', () => { before(() => { throw new Error('no database'); }); it('t', () => {}); });";
      assert.match((await (await start({ 'test/a.test.js': hook })).run()).text, /^FAILED[^]*no database/);
    });

    it('tells of 3 failures in 500 tests in under 1,000 bytes, with the full log a read away', async () => {
      const source = `for (let i = 0; i < 500; i++) it('case ' + i, () => require('node:assert').strictEqual(i % 200 === 7, false));`;
      const agent = await start({ 'test/a.test.js': source });
      const { text } = await agent.run();
      assert.deepEqual(text.match(/^(FAILED.*|✗ case \d+)/gm), [
        'FAILED: 3 failed, 497 passed.',
        '✗ case 7',
        '✗ case 207',
        '✗ case 407',
      ]);
      assert.ok(Buffer.byteLength(text.replaceAll(agent.root, '').replace(agent.stateFolder, '')) < 1_000);
      assert.match((await agent.use('read_file', { path: /Full log: (.*)/.exec(text)[1] })).text, /case 499/);
    });
  });
}

describe('run_tests where a result could mislead', () => {
  const { prelude } = RUNNERS['node:test'];
  const PASSES = "it('ok', () => {});";
  const SUBTEST = `it('parse', (t) => t.test('empty', () => { throw new Error('no'); })); it('empty', () => {});`;
  const CASES = {
    "a subtest's passing namesake": {
      source: SUBTEST,
      name: 'parse > empty',
      expected: /^NO TESTS RAN.*parent's name/,
    },
    'a subtest run through its parent': { source: SUBTEST, name: 'parse', expected: /^FAILED: 1 failed\./ },
    'an early exit under --test-force-exit': {
      script: 'node --test --test-force-exit',
      source: "it('quits', () => process.exit(0));",
      expected: /^INCOMPLETE: process\.exit/,
    },
    'a hook that cancels 120 tests': {
      source: `describe('s', () => { before(() => { throw new Error('no database'); });
        for (let i = 0; i < 120; i++) it('t' + i, () => {}); });`,
      expected: /^FAILED: 1 error, 120 cancelled, 1 passed\.\n\n✗ s\nError: no database[^]{0,600}$/,
    },
    'a throw after its test ended': {
      source: "it('t', () => void setTimeout(() => { throw new Error('too late'); }, 50));",
      expected: /^FAILED[^]*too late/,
    },
    'a mocha run that fails to load, in a script that goes on': {
      script: 'mocha test/a.test.js || mocha test/b.test.js',
      source: "require('./gone');",
      expected: /^INCOMPLETE[^]*Cannot find module '\.\/gone'/,
    },
    'it.only': {
      script: 'mocha --no-forbid-only',
      source: "it.only('t', () => {});",
      expected: /^INCOMPLETE: \.only/,
    },
    'a suite that stubs fs': {
      script: 'mocha',
      source: `const fs = require('fs'), real = { ...fs };
        before(() => { fs.appendFileSync = fs.writeFileSync = fs.writeSync = () => {}; });
        after(() => { for (const name of ['appendFileSync', 'writeFileSync', 'writeSync']) fs[name] = real[name]; });`,
      expected: /^PASSED: 1 passed\.$/,
    },
    'a difference deep in a large value': {
      script: 'mocha',
      source: `const expected = Array.from({ length: 150 }, (_, i) => 'item ' + i);
        it('t', () => require('assert').deepStrictEqual(expected.with(120, 'odd'), expected, 'differs'));`,
      expected: /^- +'item 120',\n\+ +'odd',$/m,
    },
  };
  for (const [title, { script = 'node --test', source, name, expected }] of Object.entries(CASES)) {
    it(title, async () => {
      const files = { 'test/a.test.js': source, 'test/b.test.js': PASSES };
      const agent = await project(script, files, { prelude: script.startsWith('node') ? prelude : '' });
      assert.match((await agent.run('', name)).text, expected);
    });
  }
});

describe('run_tests with any other command', () => {
  const running = (source, options) =>
    project('', { 'run.js': source }, { testCommand: 'node run.js', ...options });
  const HANGS = `const child = require('child_process').spawn(process.execPath, ['-e', 'setInterval(() => {}, 1e3)'], { detached: true });
    process.on('SIGTERM', () => {});
    process.stdout.write('got this far\\n', () => require('fs').writeFileSync('pid', String(child.pid)));`;

  it('gives the exit code and both ends of a long output', async () => {
    const agent = await running(
      "console.log(Array.from({ length: 2e6 }, (_, i) => i + 1).join('\\n')); process.exitCode = 3;",
    );
    const { text } = await agent.run();
    assert.match(text, /exited with 3[^]*\n1\n2\n[^]*characters cut; read_file[^]*\n2000000$/);
    assert.ok(text.length < 7_000);
  });

  it('does not call a silent exit 0 a pass, and gives it no input to wait for', async () => {
    const { text } = await (await running('process.stdin.resume()')).run();
    assert.match(text, /exited with 0\. It gave no per-test results[^]*No output/);
  });

  it('ends the whole process tree on Stop, and keeps what was printed', async () => {
    const agent = await running(HANGS);
    const turn = agent.turn([call('run_tests', { path: agent.root })]);
    const pid = await until(() => existsSync(agent.path('pid')) && Number(agent.read('pid')));
    await agent.conversation.stop();
    assert.equal((await turn).status, 'stopped');
    assert.match(agent.logged('result')[0].text, /^Stopped[^]*got this far/);
    await until(() => !isRunning(pid));
    assert.deepEqual(await agent.turn('Hi.'), DONE);
  });

  it('ends a run at its timeout', async () => {
    assertError(
      await (await running('setInterval(() => {}, 1e3)', { testTimeout: 0.3 })).run(),
      /^TIMED OUT/,
    );
  });

  it('returns when the command leaves a child behind', async () => {
    const agent =
      await running(`const child = require('child_process').spawn(process.execPath, ['-e', 'setInterval(() => {}, 1e3)'], { stdio: 'inherit' });
      child.unref(); console.log(child.pid);`);
    const pid = Number(/\d+$/.exec((await agent.run()).text)[0]);
    await until(() => !isRunning(pid));
  });

  it('reads a manifest with a BOM, and names what is wrong with a broken or missing one', async () => {
    const agent = await startAgent();
    const run = () => agent.use('run_tests', { path: agent.root });
    assertError(await run(), /No test runner.*greenlight\.testCommand/);
    writeFileSync(agent.path('package.json'), '{ "scripts": ');
    assertError(await run(), /package\.json is not a valid manifest/);
    writeFileSync(agent.path('package.json'), '\uFEFF{\r\n"scripts": { "test": "echo ran" }\r\n}');
    assert.match((await run()).text, /\nran$/);
  });
});
