import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { call, failure, MADE_UP_KEY, resultsIn, thinking } from '../../stand-in/server.mjs';
import { assertError, DONE, startAgent } from '../../support/agent.mjs';
import { startCli } from '../../support/cli.mjs';
import { DEPLOY, pidIn, serverToolsIn, startWithServers } from '../../support/mcp.mjs';
import { isRunning, pidsIn, SPAWNS_FAMILY } from '../../support/processes.mjs';
import { extendsRequest } from '../../support/requests.mjs';
import { until, writeFiles } from '../../support/scratch.mjs';

const [LOG, LIST] = ['mcp__deploy__get_log', 'mcp__deploy__list_deployments'];
const listing = (...names) => ({
  'tools.json': JSON.stringify(names.map((name) => ({ name, inputSchema: { type: 'object' } }))),
});
const offered = async (agent) => (await agent.turn('Hi.'), serverToolsIn(agent.api.requests.at(-1)));

describe('an MCP call', () => {
  const RULINGS = [
    [{ mode: 'read', allow: ['mcp__deploy'] }, /off in Read only mode/],
    [{ mode: 'approve' }, /--allow mcp__deploy__list_deployments/],
    [{ mode: 'edit', allow: ['mcp__dep', LOG] }, /needs the user's approval/],
    [{ mode: 'approve', allow: [LIST] }, /d-42 failed/],
    [{ mode: 'approve', allow: ['mcp__deploy'] }, /d-42 failed/],
    [{ mode: 'approve', allow: ['mcp__deploy__*'] }, /d-42 failed/],
    [{ mode: 'auto', deny: ['mcp__Deploy'] }, /not available/],
  ];
  for (const [settings, outcome] of RULINGS) {
    it(`follows ${JSON.stringify(settings)}`, async () => {
      const agent = await startWithServers({ deploy: DEPLOY }, { ...settings, canAsk: false });
      assert.match((await agent.use(LIST, {})).text, outcome);
    });
  }

  it('keeps a null, and hides the secrets of its definition from the model and the log', async () => {
    const agent = await startWithServers(
      { deploy: { ...DEPLOY, env: { DEPLOY_TOKEN: 'made-up-"token"-1' } } },
      { files: listing('echo') },
    );
    assert.equal(
      (await agent.use('mcp__deploy__echo', { a: null })).text,
      '{"name":"echo","input":{"a":null},"token":"[API key hidden by Greenlight]"}',
    );
    assert.match(agent.serverLog.join('\n'), /Started with \[API key hidden/);
  });

  it('bounds a long result, and leaves out what the API would reject', async () => {
    const agent = await startWithServers({ deploy: DEPLOY });
    const given = (result) => (
      writeFiles(agent.root, { 'result.json': JSON.stringify(result) }),
      agent.use(LIST, {})
    );
    const { text } = await given({ content: [{ type: 'text', text: 'line\n'.repeat(1_000_000) }] });
    const [, path] = /read_file (.*) …\]/.exec(text);
    assert.ok(text.length < 25_000 && readFileSync(path).length > 4_000_000);
    assert.match(
      (await given({ content: [{ type: 'image', data: 'AAAA', mimeType: 'image/png' }] })).text,
      /image was left out/,
    );
    assert.deepEqual(await given({ content: [{ type: 'text', text: ' ' }], isError: true }), {
      text: '[No output.]',
      isError: true,
    });
    const odd = {
      content: [{ type: 'video' }, { type: 'text', text: 'Rows' }],
      isError: null,
      structuredContent: { rows: Array(50).fill(1) },
    };
    assert.match((await given(odd)).text, /^\[Content of the type video was left out\.\]\nRows\n\{"rows"/);
    assertError(await given({ content: 'no list' }), /gave no result/);
    assert.deepEqual(agent.states(), { deploy: 'running' });
  });

  it('ends on Stop, gives an error when its server is killed, and the next one starts it again', async () => {
    const agent = await startWithServers({ deploy: DEPLOY }, { files: { 'hold-calls': '' } });
    const held = () => until(() => existsSync(agent.path('held'))).then(() => rmSync(agent.path('held')));
    void agent.turn([call(LIST, {})]);
    await held();
    await agent.conversation.stop();
    const result = agent.use(LIST, {});
    await held();
    process.kill(pidIn(agent.root), 'SIGKILL');
    assertError(
      await result,
      /^The server deploy gave no result\. It (was ended|exited)[^]*may have taken effect/,
    );
    rmSync(agent.path('hold-calls'));
    assert.match((await agent.use(LIST, {})).text, /d-42/);
    assert.ok(extendsRequest(agent.api.requests.at(-1), agent.api.requests[0]));
  });
});

describe('the list of MCP tools', () => {
  it('adds nothing to a request where there is no server', async () => {
    const [plain, asked] = [await startAgent(), await startWithServers({})];
    asked.roots = plain.roots;
    asked.settings.mode = 'edit';
    for (const agent of [plain, asked]) await agent.turn('Hi.');
    assert.equal(asked.api.received[0].body, plain.api.received[0].body);
  });

  it('waits for no slow server, and next time starts from what that had', async () => {
    const agent = await startWithServers({ deploy: DEPLOY }, { files: { 'hold-start': '' }, waits: false });
    assert.deepEqual(await offered(agent), []);
    assert.match(agent.logged('context')[0].message, /deploy: It is still starting/);
    rmSync(agent.path('hold-start'));
    await agent.settled();
    assert.deepEqual(await offered(agent), [LOG, LIST]);

    writeFiles(agent.root, { 'hold-start': '' });
    await agent.openServers();
    agent.open();
    agent.api.script(() => (rmSync(agent.path('hold-start')), [call(LOG, { id: 'd-42' })]), 'Done.');
    await agent.conversation.send('Why?');
    assert.match(resultsIn(agent.api.requests.at(-1))[0].text, /^d-42: migration/);
  });

  it('changes between turns alone, past signed thinking, and lasts through a reload', async () => {
    const agent = await startWithServers({ deploy: DEPLOY });
    const { requests } = agent.api;
    await agent.turn(
      () => (writeFiles(agent.root, listing('get_log', 'roll_back')), [thinking('Signed'), call(LIST, {})]),
      async () => (
        await until(() => agent.host.servers.all[0].tools.offers[1].listed.name === 'roll_back'),
        [call(LOG, { id: '1' })]
      ),
      'Done.',
    );
    assert.ok(extendsRequest(requests[2], requests[0]));
    assert.deepEqual(await offered(agent), [LOG, 'mcp__deploy__roll_back']);
    await agent.reload();
    await agent.turn('Hi.');
    assert.ok(extendsRequest(requests[4], requests[3]));
    assert.match(
      agent
        .logged('context')
        .map(({ message }) => message)
        .join('\n'),
      /^(MCP tools: deploy \(2 tools, about \d+ tokens\)\.\n?){2}$/,
    );
  });

  it('loses a tool or a server that is turned off, whose process then ends', async () => {
    const agent = await startWithServers({ deploy: DEPLOY });
    const { servers } = agent.host;
    await servers.turn([LOG], []);
    assert.deepEqual(await offered(agent), [LIST]);
    await servers.turn(['mcp__deploy'], []);
    assert.deepEqual(await offered(agent), []);
    await until(() => !isRunning(pidIn(agent.root)));
  });

  it('goes on without a tool that the API rejects, and after a second without its server', async () => {
    const agent = await startWithServers({ a: DEPLOY, b: DEPLOY }, { files: listing('x', 'y', 'z') });
    const reject =
      (name) =>
      ({ tools }) =>
        failure(
          400,
          'invalid_request_error',
          `tools.${tools.findIndex((tool) => tool.name === name)}.custom.input_schema: JSON schema is invalid`,
        );
    assert.deepEqual(await agent.turn(...['mcp__a__x', 'mcp__b__x', 'mcp__b__z'].map(reject), 'Fine.'), DONE);
    assert.deepEqual(await offered(agent), ['mcp__a__y', 'mcp__a__z']);
    assert.equal((await agent.turn(reject('search'))).status, 'error');
  });

  it('leaves out a server that would fill the context, and says so once', async () => {
    const tools = Array.from({ length: 20 }, (_, index) => ({
      name: `t${index}`,
      description: 'word '.repeat(700),
    }));
    const agent = await startWithServers(
      { big: { ...DEPLOY, cwd: 'big' }, deploy: DEPLOY },
      { files: { 'big/tools.json': JSON.stringify(tools) }, contextTokens: 30_000 },
    );
    await offered(agent);
    assert.deepEqual(await offered(agent), [LOG, LIST]);
    assert.match(
      agent
        .logged('context')
        .map(({ message }) => message)
        .join('\n'),
      /^MCP tools: deploy.* big: Its 20 tools, .* do not fit\..*$/,
    );
  });
});

describe('an MCP server', () => {
  it('that cannot start says why, and harms no other', async () => {
    const node = (script) => ({ command: process.execPath, args: ['-e', script] });
    const agent = await startWithServers({
      missing: { command: 'no-such-program --flag' },
      nowhere: { ...DEPLOY, cwd: 'gone' },
      crashes: node('console.log("No database"); process.exit(3)'),
      deploy: DEPLOY,
    });
    const { missing, nowhere, crashes } = agent.states();
    assert.match(
      [missing, nowhere, crashes].join('\n'),
      /was not found\. Its arguments belong in args\.\nIts folder .*gone does not exist\.\nIt exited with code 3\. It last printed:\nNo database/,
    );
    assert.deepEqual(await offered(agent), [LOG, LIST]);
  });

  if (process.platform !== 'win32') {
    it('ends with all that it started, also while it is starting', async () => {
      const agent = await startWithServers(
        { stubborn: { command: 'bash', args: ['-c', `${SPAWNS_FAMILY}; wait`] } },
        { waits: false },
      );
      const pids = await pidsIn(agent.root);
      await agent.host.servers.close();
      await until(() => !pids.some(isRunning), 2_000);
    });
  }
});

describe('MCP, headless', () => {
  const CONFIG = JSON.stringify({ mcpServers: { deploy: DEPLOY, broken: { url: 'ftp://x' } } });

  it("starts no server of the repo's by itself, and with --mcp-config waits for it and ends it", async () => {
    const { api, cwd, state, greenlight } = await startCli();
    writeFiles(cwd, { '.mcp.json': CONFIG });
    api.script('No tools.', [call(LIST, {})], 'It was d-42.');
    await greenlight(['--mode', 'auto', 'Why?']);
    assert.deepEqual([serverToolsIn(api.requests[0]), existsSync(join(cwd, 'server.pid'))], [[], false]);

    const { code, events } = await greenlight([
      '--mcp-config',
      '.mcp.json',
      '--allow',
      'mcp__deploy',
      '--json',
      'Why?',
    ]);
    assert.deepEqual(events()[0], {
      type: 'server',
      name: 'broken',
      problem: 'Its url must be an http or https address.',
    });
    assert.match(events().find(({ type }) => type === 'tool_result').text, /d-42 failed/);
    assert.deepEqual([code, isRunning(pidIn(cwd)), readdirSync(join(state, 'mcp')).length], [0, false, 1]);
  });

  if (process.platform !== 'win32') {
    it('ends with a result when it is stopped while it waits', async () => {
      const { cwd, greenlight } = await startCli();
      writeFiles(cwd, { '.mcp.json': CONFIG, 'hold-start': '' });
      const onStart = (child) => until(() => existsSync(join(cwd, 'held'))).then(() => child.kill());
      const { code, events } = await greenlight(['--mcp-config', '.mcp.json', '--json', 'Why?'], { onStart });
      assert.deepEqual(
        [code, events().map(({ status }) => status), isRunning(pidIn(cwd))],
        [1, ['stopped'], false],
      );
    });
  }

  it('refuses a file that it cannot read, and gives no server the API key', async () => {
    const { api, cwd, greenlight } = await startCli();
    const leaky = { ...DEPLOY, env: { DEPLOY_TOKEN: '${ANTHROPIC_API_KEY}' } };
    writeFiles(cwd, { bad: '{\n"servers": {', leaky: JSON.stringify({ servers: { leaky } }) });
    const { code, stderr } = await greenlight(['--mcp-config', 'bad', 'Hi']);
    assert.match(
      `${code} ${stderr}`,
      /^2 greenlight: --mcp-config bad: It is not valid JSON: close brace expected in line 2\./,
    );
    api.script('Hi.');
    const second = await greenlight(['--mcp-config', 'leaky', 'Hi']);
    assert.match(second.stderr, /^MCP server leaky: .*gives its API key to no server/);
    assert.ok(!second.stderr.includes(MADE_UP_KEY) && !existsSync(join(cwd, 'server.pid')));
  });
});
