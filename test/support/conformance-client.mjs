// What the MCP conformance suite runs: Greenlight's servers, with a user who signs in twice at most.
import { tmpdir } from 'node:os';
import { McpServers } from '../../src/mcp/servers.ts';
import { Redactor } from '../../src/system/redactor.ts';
import { userInMemory } from './user.mjs';

async function main() {
  const { client_id: clientId, client_secret: clientSecret } = JSON.parse(
    process.env.MCP_CONFORMANCE_CONTEXT ?? '{}',
  );
  const value = { servers: { suite: { url: process.argv.at(-1), oauth: { clientId, clientSecret } } } };
  const servers = new McpServers({
    sources: () => [{ label: 'suite', root: tmpdir(), isRepos: false, value }],
    roots: () => [],
    user: userInMemory(),
    redactor: new Redactor(),
    stateFolder: process.cwd(),
    version: '1.0.0',
    onChange() {},
    onLog: (_name, line) => console.error(line),
  });
  const { signal } = new AbortController();
  await servers.refresh();
  const [server] = servers.all;
  for (let signIns = 0; ; signIns++) {
    await server.settled;
    for (const offer of server.tools.offers)
      await server.call(offer, { a: 2, b: 3 }, signal).catch(console.error);
    if (server.state !== 'needsSignIn' || signIns === 2) break;
    await server.signIn(signal).catch(console.error);
  }
  await servers.close();
}

void main();
