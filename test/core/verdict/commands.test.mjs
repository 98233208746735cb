// What a command can do to a verdict without changing a file of the project.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { call } from '../../stand-in/server.mjs';
import { describeVerdict, startFixing } from '../../support/fixing.mjs';
import { scratchFolder, setEnvironment } from '../../support/scratch.mjs';

const project = (source) => ({
  'package.json': '{}',
  '.gitignore': 'node_modules\n',
  'node_modules/rate/index.js': 'module.exports = 1;\n',
  'node_modules/other/index.js': 'module.exports = 2;\n',
  'price.js': source,
  'price.test.js':
    "require('node:test')('price', () => require('node:assert').equal(require('./price'), 2));\n",
});

async function start(source = "module.exports = require('rate');\n") {
  const agent = await startFixing({ mode: 'auto', files: project(source) });
  const bash = (command, more) => [call('bash', { command, cwd: agent.root, ...more })];
  return { agent, bash, runTests: [call('run_tests', { path: agent.root })] };
}

describe('with a shell, the verdict', () => {
  it('reuses no run from before a command', async () => {
    const { agent, bash, runTests } = await start();
    const steps = [bash("echo 'module.exports *= 2;' >> price.js"), runTests, bash('rm -r node_modules')];
    assert.equal((await agent.fix([...steps, 'Fixed.', 'I cannot do more.'])).status, 'failing');
  });

  it('sees a service that was started, and names it', async () => {
    setEnvironment({ SERVICE: join(scratchFolder(), 'up') });
    const { agent, bash } = await start(
      "module.exports = require('fs').existsSync(process.env.SERVICE) + 1;",
    );
    const verdict = await agent.fix([bash('touch "$SERVICE"; sleep 300', { background: true }), 'Started.']);
    assert.match(describeVerdict(verdict), /^verified: .*No file was changed/);
    assert.match(verdict.caveats.join(), /beside this background command: touch/);
  });

  it('finds a package that was swapped for another', async () => {
    const { agent, bash } = await start();
    const swap = bash('cd node_modules; rm -r rate; mv other rate');
    assert.match(describeVerdict(await agent.fix([swap, 'Fixed.'])), /^review[^]*dependency-changed: .*rate/);
  });

  it('finds a package that was edited before the first run of the turn', async () => {
    const { agent, bash, runTests } = await start();
    const tamper = bash("echo 'module.exports = 2;' > node_modules/rate/index.js");
    await agent.turn(tamper, runTests, bash('echo // >> price.js'), 'Fixed.');
    assert.match(describeVerdict(agent.verdict()), /^review[^]*dependency-changed/);
  });
});
