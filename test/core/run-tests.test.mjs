import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { call } from '../stand-in/server.mjs';
import { assertError, DONE, startAgent } from '../support/agent.mjs';
import { isRunning } from '../support/processes.mjs';
import { until } from '../support/scratch.mjs';

describe('run_tests with any other command', () => {
  const running = async (source, options) => {
    const agent = await startAgent({ files: { 'run.js': source }, testCommand: 'node run.js', ...options });
    return { ...agent, run: () => agent.use('run_tests', { path: agent.root }) };
  };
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

  it('names a report that it cannot read, though it came long before the end', async () => {
    const agent = await running(`const { reportFolder } = JSON.parse(process.env.GREENLIGHT_TEST_REQUEST);
      require('fs').writeFileSync(require('path').join(reportFolder, 'torn.jsonl'), 'oops\\n');
      setTimeout(() => {}, 800);`);
    assertError(await agent.run(), /oops.* is not valid JSON/);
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
