import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { call, resultsIn } from '../../stand-in/server.mjs';
import { assertError, DONE } from '../../support/agent.mjs';
import { listen, serverToolsIn, startWithServers } from '../../support/mcp.mjs';
import { until } from '../../support/scratch.mjs';
import { JAVASCRIPT_PACKAGES, needs } from '../../support/toolchains.mjs';

const scriptOf = (name) => join(JAVASCRIPT_PACKAGES, '@modelcontextprotocol', name, 'dist', 'index.js');
const EVERYTHING = scriptOf('server-everything');

describe('the reference MCP servers', () => {
  needs('javascript');
  const overWeb = async (transport, path) =>
    `http://127.0.0.1:${(await listen([EVERYTHING, transport])).port}${path}`;
  const TRANSPORTS = {
    stdio: () => ({ command: process.execPath, args: [EVERYTHING] }),
    'Streamable HTTP': async () => ({ type: 'http', url: await overWeb('streamableHttp', '/mcp') }),
    'the older SSE': async () => ({ type: 'sse', url: await overWeb('sse', '/sse') }),
  };
  for (const [transport, define] of Object.entries(TRANSPORTS)) {
    it(`server-everything gives text, an image, resources and errors over ${transport}`, async () => {
      const agent = await startWithServers({ all: await define() });
      assert.deepEqual(agent.states(), { all: 'running' });
      const calls = Object.entries({
        echo: { message: 'é 😀' },
        'get-sum': { a: 'two', b: 3 },
        'get-tiny-image': {},
        'get-structured-content': { location: 'Chicago' },
        'get-resource-links': { count: 1 },
        'get-resource-reference': {},
        'trigger-long-running-operation': { duration: 0.1, steps: 2 },
      });
      assert.deepEqual(
        await agent.turn(
          calls.map(([name, input]) => call(`mcp__all__${name}`, input)),
          'Done.',
        ),
        DONE,
      );
      const [first, second] = agent.api.requests;
      assert.ok(serverToolsIn(first).length >= 10);
      const [echo, sum, image, structured, links, resource, long] = resultsIn(second);
      assert.deepEqual(echo, { text: 'Echo: é 😀', isError: false });
      assertError(sum, /expected number/);
      assert.match(image.text, /\[image\]/);
      assert.equal(second.messages.at(-1).content[2].content[1].source.media_type, 'image/png');
      assert.match(
        [structured, links, resource, long].map(({ text }) => text).join('\n'),
        /"temperature"[^]*: demo:\/\/[^]*plaintext resource[^]*completed/,
      );
    });
  }

  it('over HTTP, a server that dies in mid-call gives an error, and one that was restarted goes unnoticed', async () => {
    let server = await listen([EVERYTHING, 'streamableHttp']);
    const agent = await startWithServers({ all: { url: `http://127.0.0.1:${server.port}/mcp` } });
    const echo = () => agent.use('mcp__all__echo', { message: 'a' });
    await server.kill();
    server = await listen([EVERYTHING, 'streamableHttp'], server.port);
    assert.equal((await echo()).text, 'Echo: a');

    server.printed = '';
    const long = agent.use('mcp__all__trigger-long-running-operation', { duration: 500, steps: 5_000 });
    await until(() => server.printed.includes('Received MCP POST'));
    await server.kill();
    assertError(await long, /^The server all gave no result\..*may have taken effect/);
    assertError(await echo(), /^The server all is not available\..*ECONNREFUSED/);
  });

  it('server-filesystem asks for a secrets file in Full auto, and what it writes can be rewound', async () => {
    const files = { command: process.execPath, args: [scriptOf('server-filesystem'), '${workspaceFolder}'] };
    const agent = await startWithServers(
      { files },
      { files: { a: 'A', '.env': 'PRIVATE=1' }, canAsk: false },
    );
    assert.equal((await agent.use('mcp__files__read_text_file', { path: agent.path('a') })).text, 'A');
    assertError(
      await agent.use('mcp__files__read_text_file', { path: agent.path('.env') }),
      /may hold secrets/,
    );
    assertError(
      await agent.use('mcp__files__read_multiple_files', { paths: [agent.path('a'), '.env'] }),
      /may hold secrets/,
    );
    assertError(
      await agent.use('mcp__files__move_file', { source: 'a', destination: '.vscode/tasks.json' }),
      /configures git or the editor/,
    );
    await agent.use('mcp__files__write_file', { path: agent.path('b'), content: 'B' });
    assert.equal(agent.read('b'), 'B');
    await agent.conversation.rewind({ to: agent.logged('user').at(-1).id, files: true, conversation: true });
    assert.equal(existsSync(agent.path('b')), false);
  });

  it('a server that speaks only the newest protocol works too', async () => {
    const script = `
      const { McpServer } = require('@modelcontextprotocol/server');
      require('@modelcontextprotocol/server/stdio').serveStdio(() => {
        const server = new McpServer({ name: 'new', version: '1' });
        server.registerTool('hi', {}, () => ({ content: [{ type: 'text', text: 'Hello' }] }));
        return server;
      }, { legacy: 'reject' });`;
    const agent = await startWithServers({
      new: { command: process.execPath, args: ['-e', script], cwd: JAVASCRIPT_PACKAGES },
    });
    assert.equal((await agent.use('mcp__new__hi', {})).text, 'Hello');
  });
});
