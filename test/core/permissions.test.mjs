import assert from 'node:assert/strict';
import { existsSync, readFileSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, win32 } from 'node:path';
import { contains, isFullPath } from '../../src/system/paths.ts';
import { call, resultsIn } from '../stand-in/server.mjs';
import { assertError, DONE, startAgent } from '../support/agent.mjs';
import { scratchFolder } from '../support/scratch.mjs';

const INPUTS = {
  read_file: {},
  search: { pattern: 'x' },
  run_tests: {},
  edit_file: { old_text: 'x', new_text: 'y' },
  write_file: { content: 'y' },
};
const manifest = (test) => JSON.stringify({ scripts: { test } });
const asked = (agent) => agent.logged('call').map(({ question }) => question !== undefined);

describe('a bad call gets a clear error, and the conversation goes on', () => {
  for (const [name, input] of Object.entries(INPUTS)) {
    it(`${name} with a relative path`, async () => {
      const agent = await startAgent({ files: { 'src/a': 'x' } });
      const result = await agent.use(name, { path: 'src/a', ...input });
      assertError(result, /must be absolute/);
      assert.ok(result.text.endsWith(`Did you mean ${agent.path('src/a')}?`));
    });

    it(`${name} through a link that leaves the workspace`, async () => {
      const agent = await startAgent({ mode: 'auto', canAsk: false });
      const outside = scratchFolder({ a: 'x hidden', 'package.json': manifest('exit 0') });
      symlinkSync(outside, agent.path('link'), 'junction');
      const result = await agent.use(name, { path: agent.path('link/a'), ...input });
      assertError(result, /leads through a link to .*, outside the workspace/);
      assert.equal(readFileSync(join(outside, 'a'), 'utf8'), 'x hidden');
    });
  }

  it('a write through a link whose target does not exist yet', async () => {
    const agent = await startAgent({ mode: 'auto', answer: 'reject' });
    const outside = scratchFolder();
    symlinkSync(join(outside, 'new'), agent.path('link'));
    assertError(
      await agent.use('write_file', { path: agent.path('link'), content: 'x' }),
      /outside the workspace.*rejected/,
    );
    assert.deepEqual(readdirSync(outside), []);
  });

  it('a miss in a file outside the workspace quotes none of it', async () => {
    const agent = await startAgent({ answer: 'approve' });
    const path = join(scratchFolder({ a: 'password = hunter2' }), 'a');
    const result = await agent.use('edit_file', { path, old_text: 'password = ?', new_text: '' });
    assertError(result, /not found/);
    assert.doesNotMatch(result.text, /hunter2/);
  });

  it('a right and a wrong guess at a secret get the same answer', async () => {
    const agent = await startAgent({ canAsk: false, files: { '.env': 'PIN=1' } });
    const guess = (text) =>
      agent.use('edit_file', { path: agent.path('.env'), old_text: text, new_text: '' });
    assert.deepEqual(await guess('PIN=1'), await guess('PIN=2'));
  });

  it('a write to a path that names a folder', async () => {
    const agent = await startAgent();
    assertError(await agent.use('write_file', { path: `${agent.root}/new/`, content: '' }), /names a folder/);
    assert.deepEqual(readdirSync(agent.root), []);
  });

  it('an unknown tool', async () => {
    assertError(await (await startAgent()).use('rm', {}), /no tool named rm\. Use one of: read_file, search/);
  });

  const MALFORMED = {
    '{}': /path is required/,
    '{"path":7}': /path: expected string, received number/,
    '{"path":"/a","limit":0}': /limit: Too small/,
    '{"path":"/a","lines":3}': /Unrecognized key: "lines"/,
    '{"path": "/a': /not a valid JSON object/,
    '["/a"]': /not a valid JSON object/,
    null: /not a valid JSON object/,
  };
  for (const [json, message] of Object.entries(MALFORMED)) {
    it(`the input ${json}`, async () => {
      const agent = await startAgent();
      assert.deepEqual(await agent.turn([{ ...call('read_file', {}), json }], 'Done.'), DONE);
      assertError(resultsIn(agent.api.requests[1])[0], message);
    });
  }
});

describe('permissions', () => {
  const EXPECTED = {
    read: ['ran', 'ran', 'denied', 'denied', 'denied'],
    approve: ['ran', 'ran', 'user', 'user', 'user'],
    edit: ['ran', 'ran', 'ran', 'ran', 'ran'],
    auto: ['ran', 'ran', 'ran', 'ran', 'ran'],
  };
  for (const [mode, expected] of Object.entries(EXPECTED)) {
    it(`in ${mode} mode`, async () => {
      const agent = await startAgent({
        mode,
        answer: 'approve',
        files: { a: 'x', 'package.json': manifest('exit 0') },
      });
      for (const [name, input] of Object.entries(INPUTS))
        await agent.use(name, { path: agent.path('a'), ...input });
      const outcomeOf = ({ by, allowed }) => (by === 'user' ? by : allowed ? 'ran' : 'denied');
      assert.deepEqual(agent.logged('decision').map(outcomeOf), expected);
      assert.equal(agent.read('a'), mode === 'read' ? 'x' : 'y');
    });
  }

  const ALWAYS_ASKS = [
    ['read_file', '.env'],
    ['read_file', '.ENV.local'],
    ['search', 'keys/id_rsa'],
    ['write_file', '.git/hooks/pre-commit'],
    ['write_file', '.VSCode/tasks.json'],
    ['write_file', '.mcp.json'],
    ['read_file', '../neighbour'],
  ];
  for (const [name, file] of ALWAYS_ASKS) {
    it(`asks for ${name} of ${file} even in auto mode`, async () => {
      const agent = await startAgent({ mode: 'auto', answer: 'reject' });
      assertError(await agent.use(name, { path: `${agent.root}/${file}`, ...INPUTS[name] }), /rejected/);
    });
  }

  it('does not ask for a template of secrets, a second root, or a root that is itself a link', async () => {
    const agent = await startAgent({ mode: 'approve', files: { '.env.example': 'x' } });
    const linked = join(scratchFolder(), 'link');
    symlinkSync(scratchFolder({ a: 'x' }), linked, 'junction');
    agent.roots.push(linked);
    for (const path of [agent.path('.env.example'), join(linked, 'a')]) {
      assert.equal((await agent.use('read_file', { path })).text, '1\tx');
    }
  });

  for (const launcher of ['npm run', 'node --run'])
    it(`asks for tests once, and again when a script behind ${launcher} changes`, async () => {
      const scripts = { test: `${launcher} unit`, unit: 'exit 0' };
      const agent = await startAgent({
        mode: 'approve',
        answer: 'approve',
        files: { 'package.json': JSON.stringify({ scripts }) },
      });
      const run = () => agent.use('run_tests', { path: agent.root });
      await run().then(run);
      writeFileSync(agent.path('package.json'), JSON.stringify({ scripts: { ...scripts, unit: 'exit 1' } }));
      await run();
      assert.deepEqual(asked(agent), [true, false, true]);
    });

  it("gives the model the user's note with a rejection", async () => {
    const agent = await startAgent({ mode: 'approve' });
    const result = agent.use('write_file', { path: agent.path('a'), content: 'x' });
    agent.conversation.decide(await agent.awaitedCall(), { approved: false, note: 'Call it b.' });
    assertError(await result, /rejected.*Their note: Call it b\./);
    assert.equal(existsSync(agent.path('a')), false);
  });

  it('denies a waiting edit once the mode is Read only, even if it is approved', async () => {
    const agent = await startAgent({ mode: 'approve' });
    const result = agent.use('write_file', { path: agent.path('a'), content: 'x' });
    const callId = await agent.awaitedCall();
    agent.settings.mode = 'read';
    agent.conversation.decide(callId, { approved: true });
    assertError(await result, /off in Read only mode/);
    assert.equal(existsSync(agent.path('a')), false);
  });

  it('judges Windows paths', () => {
    const inside = (path) => contains('c:\\p', path, win32);
    assert.deepEqual(['C:\\P\\a', 'c:/p/..a', 'c:\\p2', 'd:\\p\\a'].map(inside), [true, true, false, false]);
    assert.deepEqual(
      ['C:/a', '\\\\host\\share\\a', '\\a', 'C:a'].map((path) => isFullPath(path, win32)),
      [true, true, false, false],
    );
  });
});
