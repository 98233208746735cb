import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { join, sep } from 'node:path';
import fc from 'fast-check';
import { offersOf, prefixFor } from '../../../src/mcp/mcp-tools.ts';
import { secretsIn } from '../../../src/mcp/launch.ts';
import { isNamedBy, serverOf } from '../../../src/protocol/mcp.ts';
import { DEPLOY, pidIn, serverToolsIn, startWithServers } from '../../support/mcp.mjs';
import { isRunning } from '../../support/processes.mjs';
import { afterTest, setEnvironment, until, writeFiles } from '../../support/scratch.mjs';
import { JAVASCRIPT_PACKAGES, needs } from '../../support/toolchains.mjs';

/** It fails, and so says what it was given. */
const TELLS = {
  command: process.execPath,
  args: ['-e', 'console.error(JSON.stringify([...process.argv.slice(1), process.env.A]))'],
};

describe("a repo's MCP server", () => {
  it('starts only once it is approved, and needs that again when its definition changes', async () => {
    const define = (more) => ({
      '.mcp.json': JSON.stringify({ mcpServers: { deploy: { ...DEPLOY, ...more } } }),
    });
    const agent = await startWithServers({}, { files: define() });
    await agent.turn('Hi.');
    assert.deepEqual(
      [agent.states(), existsSync(agent.path('server.pid'))],
      [{ deploy: 'unapproved' }, false],
    );
    await agent.host.servers.approve(agent.host.servers.all[0]);
    await agent.openServers();
    await agent.settled();
    assert.deepEqual(agent.states(), { deploy: 'running' });

    writeFiles(agent.root, define({ env: { NODE_OPTIONS: '--require ./x' } }));
    await agent.turn('Hi.');
    assert.deepEqual([agent.states(), serverToolsIn(agent.api.requests[1])], [{ deploy: 'unapproved' }, []]);
    assert.equal(agent.host.servers.views[0].launch[1], 'NODE_OPTIONS=--require ./x');
    await until(() => !isRunning(pidIn(agent.root)));
  });

  it('shows a new mistake in its file, after an earlier one was dismissed', async () => {
    const agent = await startWithServers({}, { files: { '.mcp.json': '{' } });
    await agent.host.servers.turn([agent.host.servers.all[0].switchName], []);
    assert.deepEqual(agent.states(), { '.mcp.json': 'off' });
    writeFiles(agent.root, { '.mcp.json': '[]' });
    await agent.host.servers.refresh();
    await agent.settled();
    assert.deepEqual(agent.states(), { '.mcp.json': 'It must be an object.' });
  });

  it("cannot take the name of one of the user's", async () => {
    const agent = await startWithServers(
      { deploy: DEPLOY },
      { files: { '.mcp.json': '{ "mcpServers": { "deploy": { "command": "x" } } }' } },
    );
    assert.deepEqual(agent.states(), { deploy: 'running' });
  });

  const SERVER = '{ "a": { "command": "x", "args": [1], }, "off": { "command": "x", "disabled": true } }';
  const FILES = {
    'comments, a trailing comma, a BOM and CRLF': [
      `\uFEFF// Ours\r\n{ /* one */ "servers": ${SERVER},\r\n}`,
      { a: 'unapproved' },
    ],
    'UTF-16': [Buffer.from(`\uFEFF{ "mcpServers": ${SERVER} }`, 'utf16le'), { a: 'unapproved' }],
    'no key around its servers': [SERVER, { a: 'unapproved' }],
    nothing: [' // Later\n', {}],
    'a misspelt key': [
      `{ "mcpservers": ${SERVER} }`,
      { '.vscode/mcp.json': 'It has no "mcpServers" or "servers".' },
    ],
    'a merge conflict': [
      '{\n<<<<<<< HEAD\n}',
      { '.vscode/mcp.json': 'It is not valid JSON: invalid symbol in line 2.' },
    ],
    'one bad server': [
      '{ "servers": { "a": { "command": "x" }, "b": { "command": "x", "args": "-y" }, "c": {}, "d": { "type": "ws", "url": "x" } } }',
      {
        a: 'unapproved',
        b: 'args must be a list.',
        c: 'It must have either a command or a url.',
        d: 'Its type must be stdio, http or sse, not "ws".',
      },
    ],
  };
  for (const [form, [content, states]] of Object.entries(FILES))
    it(`is read from a file with ${form}`, async () =>
      assert.deepEqual(
        (await startWithServers({}, { files: { '.vscode/mcp.json': content } })).states(),
        states,
      ));
});

describe('the variables of an MCP server', () => {
  it('are filled in once, and stay text', async () => {
    setEnvironment({ GL_ONE: '$(touch x) ${GL_TWO}', GL_TWO: undefined });
    const args = [
      ...TELLS.args,
      '${GL_ONE}',
      '${env:GL_TWO}',
      '${GL_TWO:-else${/}}',
      '${i}',
      '${workspaceFolder}${/}a',
    ];
    const unset = { ...TELLS, cwd: '${GL_TWO}' };
    const agent = await startWithServers(
      { a: { ...TELLS, args, envFile: '.env' }, unset },
      { files: { '.env': '\uFEFFA="é b"\r\n' } },
    );
    assert.deepEqual(JSON.parse(agent.states().a.split('\n')[1]), [
      '$(touch x) ${GL_TWO}',
      '',
      `else${sep}`,
      '${i}',
      join(agent.root, 'a'),
      'é b',
    ]);
    assert.match(agent.states().unset, /\$\{GL_TWO\}, which is not set/);
  });

  it('ask for an input on approval, keep it among the secrets, and send it in a header', async () => {
    const seen = [];
    const web = createServer(
      ({ headers }, response) => (seen.push(headers.authorization), response.writeHead(401).end()),
    );
    await once(web.listen(0, '127.0.0.1'), 'listening');
    afterTest(() => web.close().closeAllConnections());
    const servers = {
      web: {
        url: `http://127.0.0.1:${web.address().port}`,
        headers: { Authorization: 'Bearer ${input:token}' },
      },
    };
    const inputs = [
      { type: 'promptString', id: 'token', password: true },
      { type: 'promptString', id: 'unused' },
    ];
    const agent = await startWithServers(
      {},
      { files: { '.vscode/mcp.json': JSON.stringify({ inputs, servers }) } },
    );
    const [server] = agent.host.servers.all;
    await agent.host.servers.approve(server);
    await agent.settled();
    assert.deepEqual([agent.states(), seen], [{ web: 'needsInput' }, []]);
    agent.user.ask = async () => 'made-up-token-1';
    await server.restart();
    await agent.settled();
    assert.deepEqual(
      [agent.states().web, seen, [...agent.user.stored.values()]],
      [
        'It rejected the Authorization header of its definition.',
        ['Bearer made-up-token-1'],
        ['made-up-token-1'],
      ],
    );
  });
});

describe('the secrets of an MCP server', () => {
  it('are found in its arguments, variables and address, and plain words are left alone', () => {
    const env = {
      DB: 'postgres://me:s3cret-one@db/x',
      GITHUB_PAT: 'ghp_1234567',
      POSTGRES_PASSWORD: 'postgres',
      JIRA_PROJECT_KEY: 'PLATFORM',
      GIT_AUTHOR_NAME: 'A. B. Cdefg',
      SSH_KEY: '/home/a/id',
    };
    const args = [
      '--api-key',
      'key-22222222',
      '--token=tok-3333333',
      '--header',
      'Authorization: Bearer b-44444444',
      '--name',
      'open-5555555',
    ];
    const found = (launch) => [...new Set(secretsIn(launch))].sort();
    assert.deepEqual(found({ env, args }), [
      'b-44444444',
      'ghp_1234567',
      'key-22222222',
      's3cret-one',
      'tok-3333333',
    ]);
    assert.deepEqual(
      found({ url: 'https://a/?v=1&api_key=k-66666666', headers: { 'X-Api-Key': 'h-77777777' }, oauth: {} }),
      ['h-77777777', 'k-66666666'],
    );
  });
});

describe('the tools of an MCP server', () => {
  needs('javascript');
  const schemaOf = (inputSchema) =>
    JSON.parse(
      JSON.stringify(offersOf('mcp__a', [{ name: 't', inputSchema }]).offers[0].definition.input_schema),
    );

  it('reach the API and come back under their own names, whatever those are', async () => {
    const odd = {
      type: 'object',
      properties: { $filter: { type: 'string' }, 'page[size]': {} },
      required: ['$filter'],
    };
    const names = ['a.b', 'a_b', 'a b', '检索', 'x'.repeat(200), 'a_b'];
    const tools = [
      ...names.map((name) => ({ name, inputSchema: odd })),
      { name: 'text', inputSchema: { type: 'string' } },
    ];
    const agent = await startWithServers(
      { 'my__ server': DEPLOY },
      { files: { 'tools.json': JSON.stringify(tools) } },
    );
    await agent.turn('Hi.');
    const echoed = [];
    for (const name of serverToolsIn(agent.api.requests[0]))
      echoed.push(JSON.parse((await agent.use(name, { _filter: 'f', page_size_: 2 })).text));
    assert.deepEqual(
      echoed,
      [...new Set(names)].sort().map((name) => ({ name, input: { $filter: 'f', 'page[size]': 2 } })),
    );
    assert.match(agent.logged('context')[0].message, /: text was left out\. Its input is not an object\.$/);
  });

  it("get names that are valid, apart, and under their server's rule", () =>
    fc.assert(
      fc.property(
        fc.uniqueArray(fc.string({ unit: fc.constantFrom(...'aA_-. é'), maxLength: 130, size: 'max' }), {
          minLength: 1,
        }),
        (names) => {
          const prefixes = names.reduce((taken, name) => [...taken, prefixFor(name, taken)], []);
          const tools = prefixes.flatMap((prefix) =>
            offersOf(
              prefix,
              names.map((name) => ({ name })),
            ).offers.map(({ definition }) => [prefix, definition.name]),
          );
          assert.equal(new Set(tools.map(([, name]) => name)).size, names.length ** 2);
          for (const [prefix, name] of tools) {
            assert.match(name, /^[\w-]{1,128}$/);
            assert.deepEqual(
              [serverOf(name), prefixes.filter((other) => isNamedBy(other, name))],
              [prefix, [prefix]],
            );
          }
        },
      ),
      { seed: 1 },
    ));

  it('offer the properties of every form that their input can take', () => {
    const form = (kind, more) => ({
      properties: { kind: { const: kind }, ...more },
      required: ['kind', ...Object.keys(more)],
    });
    const $defs = { b: form('b', { y: { type: 'integer', nullable: true } }) };
    const { properties, required } = schemaOf({
      oneOf: [form('a', { x: {} }), { $ref: '#/$defs/b' }],
      $defs,
    });
    assert.deepEqual(
      [properties, required],
      [
        { kind: { anyOf: [{ const: 'a' }, { const: 'b' }] }, x: {}, y: { type: ['integer', 'null'] } },
        ['kind'],
      ],
    );
  });

  it('keep no reference to what has moved', () => {
    const properties = {
      $a: { type: 'string' },
      b: { $ref: '#/properties/$a' },
      c: { $ref: '#/properties/b' },
    };
    assert.deepEqual(schemaOf({ properties }).properties, { _a: properties.$a, b: {}, c: properties.c });
  });

  it('get a schema of draft 2020-12, whatever they had', () => {
    const ajv = new (createRequire(join(JAVASCRIPT_PACKAGES, '-'))('ajv/dist/2020'))();
    const keyword = fc.constantFrom(
      ...'type properties items required anyOf allOf enum exclusiveMinimum minLength multipleOf nullable $ref $defs not a'.split(
        ' ',
      ),
    );
    const { schema } = fc.letrec((tie) => ({
      schema: fc.dictionary(
        keyword,
        fc.oneof(
          { maxDepth: 3 },
          fc.constantFrom('object', 'int', true, null, -1.5, 2, [], ['a', 'a']),
          tie('schema'),
          fc.array(tie('schema'), { maxLength: 2 }),
        ),
        { maxKeys: 5 },
      ),
    }));
    fc.assert(
      fc.property(schema, (written) =>
        assert.ok(ajv.validateSchema(schemaOf({ ...written, type: 'object' })), ajv.errorsText()),
      ),
      { seed: 1, numRuns: 500 },
    );
  });
});
