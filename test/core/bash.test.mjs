import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { findShell } from '../../src/system/shell.ts';
import { call, MADE_UP_KEY, resultsIn } from '../stand-in/server.mjs';
import { assertError, startAgent } from '../support/agent.mjs';
import { isRunning, pidsIn, SPAWNS_CHILD, SPAWNS_TREE } from '../support/processes.mjs';
import {
  IS_WINDOWS,
  programsOnPath,
  scratchFolder,
  setEnvironment,
  until,
  writeFiles,
} from '../support/scratch.mjs';
import { commitAll, git } from '../support/trees.mjs';

const start = (options) => startAgent({ mode: 'auto', ...options });
const allEnd = (pids) => until(() => !pids.some(isRunning));
const lastNote = (agent) => agent.logged('note').at(-1).text;

describe('bash', () => {
  const RESULTS = {
    'echo out; echo err >&2; echo more; exit 7': 'out\nerr\nmore\n[exit 7]',
    true: '[exit 0]',
    cat: '[exit 0]',
    'read line': '[exit 1]',
    'echo " M a"': ' M a\n[exit 0]',
    "printf '\\033[31mred\\033[0m\\r\\n'": 'red\n[exit 0]',
    "printf 'a\\r'; sleep 0.1; printf '\\nb'": 'a\nb\n[exit 0]',
    '# first\ncat <<END\n$((1 + 1))\nEND': '2\n[exit 0]',
    'basename "$PWD" | cut -c1-4': 'gl t\n[exit 0]',
    '(echo red; exit 3) | tail -1': 'red\n[exit 0, but before a pipe `(echo red; exit 3)` exited with 3]',
    'false | cat | cat && echo on': 'on\n[exit 0, but before a pipe `false` exited with 1]',
    'false; echo "was $?" | cat; grep x /dev/null | cat': 'was 1\n[exit 0]',
    'seq 999999 | head -1': '1\n[exit 0]',
    'cat <<END | tr a b\na\nEND\necho "$(false | cat)${PIPESTATUS[*]}"': 'b\n0 0\n[exit 0]',
    'for n in 1 2; do echo $n; done | sort -r | while read n; do echo "é$n" | cat; done': 'é2\né1\n[exit 0]',
  };
  it('gives the output in order, and the true exit code', async () => {
    const agent = await start();
    for (const [command, text] of Object.entries(RESULTS))
      assert.deepEqual(await agent.bash(command), { text, isError: false });
    assert.match((await agent.bash('no-such-program')).text, /not found\n\[exit 127\]$/);
  });

  it('refuses bad input, and names the cause', async () => {
    const agent = await start({ files: { a: '' } });
    assertError(await agent.bash('ls', { cwd: '.' }), /must be absolute/);
    assertError(await agent.bash('ls', { cwd: agent.path('a') }), /is a file/);
    assertError(await agent.bash('ls', { cwd: agent.path('b') }), /does not exist/);
    assertError(await agent.bash(' '), /is empty/);
    assertError(await agent.bash('a\0'), /NUL/);
    assertError(await agent.bash('a'.repeat(30_001)), /Write it to a file/);
    assertError(await agent.bash('ls', { timeout_s: 0 }), /timeout_s/);
  });

  it('asks in every mode outside the workspace', async () => {
    assertError(
      await (await start({ answer: 'reject' })).bash('ls', { cwd: scratchFolder() }),
      /outside the workspace/,
    );
  });

  it("has the user's PATH, no pager and no key", async () => {
    setEnvironment({
      PATH: programsOnPath({ mine: 'echo mine' }),
      ANTHROPIC_API_KEY: MADE_UP_KEY,
      GIT_PAGER: 'touch paged',
    });
    const agent = await start({ files: { key: MADE_UP_KEY } });
    commitAll(agent.root);
    const { text } = await agent.bash('mine; echo "[$ANTHROPIC_API_KEY]"; git -p log --format=%s; cat key');
    assert.equal(text, 'mine\n[]\nWork\n[API key hidden by Greenlight]\n[exit 0]');
  });

  it('never waits for an editor, and lets the model name its own', async () => {
    const agent = await start({ files: { a: '1' } });
    for (const a of ['2', '3', '4']) {
      commitAll(agent.root);
      writeFiles(agent.root, { [a]: a });
    }
    for (const [name, value] of Object.entries({
      'sequence.editor': 'sleep 300 #',
      'user.name': 'A',
      'user.email': 'a@example.com',
    }))
      git(agent.root, 'config', name, value);
    setEnvironment({ GIT_SEQUENCE_EDITOR: 'sleep 300 #' });
    assert.match((await agent.bash('git rebase -i HEAD~2', { timeout_s: 20 })).text, /Successfully rebased/);
    await agent.bash("git -c sequence.editor='sed -i.old 2d' rebase -i HEAD~2");
    assert.equal(git(agent.root, 'rev-list', '--count', 'HEAD'), '2');
  });

  it('names the files that it rewrote, since an edit from memory would miss', async () => {
    const agent = await start({ files: { 'src/a.txt': 'a', 'b.txt': 'b' }, verify: 'never' });
    assert.equal(
      (await agent.bash('echo A > src/a.txt; touch b.txt new.txt')).text,
      `[exit 0]\n[This changed ${join('src', 'a.txt')}. Read before you edit.]`,
    );
  });

  it('keeps both ends of long output, and the whole in a file that read_file pages unasked', async () => {
    const agent = await start({ canAsk: false });
    const { text } = await agent.bash('seq 1 2000000');
    assert.ok(text.length < 16_500);
    const [, path] = /^1\n2\n[^]*characters cut; read_file (.*) …\][^]*\n2000000\n\[exit 0\]$/.exec(text);
    assert.match(
      (await agent.use('read_file', { path, offset: 1_234_567, limit: 1 })).text,
      /^1234567\t1234567\n/,
    );
  });

  it('streams into its card, and on Stop ends the tree and returns what was printed', async () => {
    const agent = await start();
    const turn = agent.turn([
      call('bash', { command: `${SPAWNS_TREE}; echo so far; wait`, cwd: agent.root }),
    ]);
    await until(() => agent.transcript.activity.output === 'so far\n');
    const pids = await pidsIn(agent.root);
    await Promise.all([agent.conversation.stop(), turn, allEnd(pids)]);
    await agent.turn('Fine.');
    assertError(resultsIn(agent.api.requests.at(-1))[0], /^so far\n[^]*\[Stopped by the user\.\]$/);
    assert.equal(agent.transcript.activity.output, undefined);
  });

  it('ends the tree at a timeout', async () => {
    const agent = await start();
    assertError(
      await agent.bash(`echo so far; ${SPAWNS_TREE}; wait`, { timeout_s: IS_WINDOWS ? 5 : 2 }),
      /^so far\n[^]*Timed out after [25] s/,
    );
    await allEnd(await pidsIn(agent.root));
  });

  it('returns when a command leaves a child behind, and ends the child', async () => {
    const agent = await start();
    const { text } = await agent.bash(SPAWNS_CHILD);
    assert.match(text, /exit 0\. What it left running was ended/);
    await allEnd(await pidsIn(agent.root));
  });

  it('on Windows is Git Bash where there is one, and else PowerShell', () => {
    const programs = scratchFolder({ 'Git/bin/bash.exe': '' });
    setEnvironment({ PATH: '', ProgramFiles: programs });
    assert.deepEqual(findShell('win32'), {
      name: 'Git Bash',
      program: join(programs, 'Git', 'bin', 'bash.exe'),
    });
    process.env.ProgramFiles = scratchFolder();
    assert.equal(findShell('win32').name, 'PowerShell');
  });
});

describe('a background command', () => {
  const SERVER = 'echo listening; until [ -e poke ]; do sleep 0.05; done; echo poked; sleep 300';

  it('outlasts its turn, has a log to read, and is stopped from the list', async () => {
    const agent = await start();
    const { text } = await agent.bash(`${SPAWNS_TREE}; ${SERVER}`, { background: true });
    const [, pid, path] = /^listening\n\[Running as process (\d+)\..* Its log: (.*)\]$/.exec(text);
    assert.deepEqual(
      agent.transcript.activity.background.map((it) => it.pid),
      [Number(pid)],
    );
    await agent.bash('touch poke');
    await until(() => readFileSync(path, 'utf8').includes('poked'));
    assert.equal((await agent.use('read_file', { path })).text, '1\tlistening\n2\tpoked');

    const pids = await pidsIn(agent.root);
    await agent.conversation.stopBackground(Number(pid));
    await allEnd(pids);
    await agent.turn('Fine.');
    assert.equal(lastNote(agent), `[Background process ${pid} is over: stopped by the user.]`);
    assert.deepEqual(agent.transcript.activity.background, []);
  });

  it('that fails at once is told as any other', async () => {
    const agent = await start();
    assert.equal((await agent.bash('echo in use; exit 1', { background: true })).text, 'in use\n[exit 1]');
    assert.deepEqual(agent.transcript.activity.background, []);
  });

  it('leaves no daemon when it exits by itself', async () => {
    const agent = await start();
    await agent.bash(SPAWNS_TREE, { background: true });
    await allEnd(await pidsIn(agent.root));
  });

  it('ends with its conversation', async () => {
    const agent = await start();
    await agent.bash(`${SPAWNS_TREE}; wait`, { background: true });
    const pids = await pidsIn(agent.root);
    assert.ok(pids.every(isRunning));
    await agent.conversation.close();
    await allEnd(pids);
  });
});

describe('a message typed during a run', () => {
  it('can be taken back until the next step, which gets the others', async () => {
    const agent = await start();
    const command = 'touch started; until [ -e go ]; do sleep 0.02; done';
    const turn = agent.turn([call('bash', { command, cwd: agent.root })], 'Done.');
    await until(() => existsSync(agent.path('started')));
    for (const text of ['First.', 'Regretted.', '/fix', 'Last.']) void agent.conversation.send(text);
    const taken = ['Regretted.', '/fix'].map((text) => agent.conversation.takeBack(text));
    assert.deepEqual(
      [taken, agent.transcript.activity.queued],
      [
        [[], []],
        ['First.', 'Last.'],
      ],
    );
    writeFiles(agent.root, { go: '' });
    await turn;
    assert.deepEqual(
      agent.api.requests[1].messages.at(-1).content.map(({ text, type }) => text ?? type),
      ['tool_result', 'First.', 'Last.'],
    );
    assert.deepEqual([agent.api.requests.length, agent.conversation.takeBack('First.')], [2, undefined]);
  });
});
