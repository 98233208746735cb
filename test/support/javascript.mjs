// JavaScript projects for the tests of `run_tests`.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { ROOT } from '../../scripts/project.mjs';
import { startAgent } from './agent.mjs';
import { linkPackages } from './toolchains.mjs';

const require = createRequire(import.meta.url);
const { Redactor } = require('../../src/system/redactor.ts');
const { findSuites } = require('../../src/testing/find-suites.ts');
const { runScope, testsOf } = require('../../src/testing/test-run.ts');

export const manifest = (test, rest) => JSON.stringify({ scripts: { test }, ...rest });

export async function project(files, settings) {
  const agent = await startAgent({ files, ...settings });
  linkPackages(agent.root);
  const suites = (path = '') => findSuites(agent.path(path), agent.root, { testCommand: '', testReport: '' });
  return {
    ...agent,
    suites,
    run: async (path = '', name) => (await agent.use('run_tests', { path: agent.path(path), name })).text,
    /** What a verdict compares. The model never sees the tests that pass. */
    async tests({ isCopy = false } = {}) {
      const options = {
        timeoutSeconds: 60,
        injectedFolder: join(ROOT, 'dist', 'injected'),
        outputFolder: agent.stateFolder,
        redactor: new Redactor(),
        signal: new AbortController().signal,
        isCopy,
        onRecord() {},
      };
      return testsOf(await runScope({ suites: await suites(), filter: { paths: [] } }, options));
    },
  };
}
