import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { build } from 'esbuild';
import { ROOT } from '../../../scripts/project.mjs';
import { scratchFolder } from '../../support/scratch.mjs';
import { findNode22, JAVASCRIPT_PACKAGES, needs } from '../../support/toolchains.mjs';

const SUITE = join(JAVASCRIPT_PACKAGES, '@modelcontextprotocol', 'conformance', 'dist', 'index.js');

/** Gives the checks that did not pass, by scenario. The client has the bundle that ships. */
async function play(...selection) {
  const cwd = scratchFolder({}, 'gl-');
  await build({
    entryPoints: [join(ROOT, 'test', 'support', 'conformance-client.mjs')],
    outfile: join(cwd, 'main.js'),
    bundle: true,
    platform: 'node',
    mainFields: ['module', 'main'],
    external: ['./client/mcp-client'],
    supported: { 'dynamic-import': false },
  });
  cpSync(join(ROOT, 'dist', 'mcp-client.js'), join(cwd, 'client', 'mcp-client.js'));
  const args = [
    SUITE,
    'client',
    '--command',
    'node main.js',
    '--timeout',
    '100000',
    '-o',
    'results',
    ...selection,
  ];
  // Its exit code counts what we do not support, and so says nothing.
  await new Promise((resolve) => execFile(findNode22(), args, { cwd, maxBuffer: Infinity }, resolve));
  const files = readdirSync(join(cwd, 'results'), { recursive: true }).filter(
    (name) => basename(name) === 'checks.json',
  );
  return Object.fromEntries(
    files.map((name) => {
      const checks = JSON.parse(readFileSync(join(cwd, 'results', name), 'utf8'));
      const missed = checks
        .filter(({ status }) => status === 'FAILURE' || status === 'WARNING')
        .map(({ id }) => id);
      const hasPassed = checks.some(({ status }) => status === 'SUCCESS');
      return [
        basename(dirname(name)).replace(/-\d{4}-\d\d-\d\dT.*/, ''),
        hasPassed ? missed : ['nothing passed'],
      ];
    }),
  );
}

describe('the MCP conformance suite', () => {
  needs('javascript');

  it('passes its core and sign-in scenarios, but for three that Greenlight does not support', async () => {
    const results = { ...(await play('--suite', 'core')), ...(await play('--suite', 'backcompat')) };
    assert.equal(Object.keys(results).length, 20);
    // It measures to 200 ms, while all the scenarios share the cores.
    results['sse-retry'] = results['sse-retry'].filter((id) => id !== 'client-sse-retry-timing');
    assert.deepEqual(
      Object.entries(results)
        .filter(([, missed]) => missed.length > 0)
        .sort(),
      [
        // Its metadata names another issuer, which the official client refuses.
        [
          '2025-03-26-oauth-metadata-backcompat',
          ['client-registration', 'authorization-request', 'token-request'],
        ],
        ['basic-cimd', ['cimd-client-id-used']],
        ['elicitation-sep1034-client-defaults', ['nothing passed']],
      ],
    );
  });

  it('passes its scenario of a server that names another resource', async () =>
    assert.deepEqual(await play('--scenario', 'auth/resource-mismatch'), { 'resource-mismatch': [] }));
});
