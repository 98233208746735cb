// Runs every suite, or those named: `npm test -- core`.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { runTests } from '@vscode/test-electron';
import { provideAll } from '../test/support/toolchains.mjs';
import { createProfile, ISOLATION_FLAGS } from './editors/profile.mjs';
import { findChromium, findEditor } from './editors/programs.mjs';
import { buildVsix, resolvePackage, ROOT } from './project.mjs';

function runMocha(folder, ...flags) {
  const mocha = join(resolvePackage('mocha/package.json'), '..', 'bin', 'mocha.js');
  const args = [mocha, '--reporter', './test/support/reporter.cjs', '--recursive', ...flags, folder];
  // Reading them nearly doubles the start of each Node process, and only the tests that install need them.
  const { NODE_EXTRA_CA_CERTS: GREENLIGHT_REGISTRY_CERTS, ...variables } = process.env;
  const env = { ...variables, GREENLIGHT_REGISTRY_CERTS };
  if (spawnSync(process.execPath, args, { cwd: ROOT, env, stdio: 'inherit' }).status !== 0)
    throw new Error('Some tests failed.');
}

async function prepareEditor() {
  const editor = await findEditor();
  if (editor.kind === 'code-server') findChromium();
  return editor;
}

async function runInExtensionHost() {
  const editor = await prepareEditor();
  const profile = createProfile(editor);
  const isDesktop = editor.kind === 'desktop';
  const dropped = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
  await runTests({
    vscodeExecutablePath: isDesktop
      ? editor.program
      : join(ROOT, 'scripts', 'editors', 'code-server-as-desktop.mjs'),
    extensionDevelopmentPath: ROOT,
    extensionTestsPath: join(ROOT, 'test', 'editor', 'index.cjs'),
    launchArgs: [profile.workspace, ...profile.args, ...ISOLATION_FLAGS],
    extensionTestsEnv: {
      ...dropped,
      ...profile.env,
      ...(!isDesktop && { GREENLIGHT_CODE_SERVER: editor.program, GREENLIGHT_CHROMIUM: findChromium() }),
    },
  }).finally(profile.remove);
}

const SUITES = {
  async core() {
    provideAll();
    runMocha('test/core', '--parallel', `--jobs=${Math.min(availableParallelism(), 4)}`);
  },
  editor: runInExtensionHost,
  async ui() {
    // Windows on a screen would take the keyboard from each other.
    const isHeadless = (await prepareEditor()).kind === 'code-server';
    runMocha('test/ui', ...(isHeadless ? ['--parallel', '--jobs=2'] : []));
  },
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SUITES);
if (!names.every((name) => Object.hasOwn(SUITES, name))) {
  console.error(`The suites are: ${Object.keys(SUITES).join(', ')}.`);
  process.exit(2);
}

// No test may find a real key, or be pointed at a real server.
for (const name of Object.keys(process.env)) if (name.startsWith('ANTHROPIC_')) delete process.env[name];
buildVsix();
const folder = mkdtempSync(join(tmpdir(), 'gl-totals-'));
const totals = (process.env.GREENLIGHT_TOTALS = join(folder, 'totals.jsonl'));
const sum = { passes: 0, failures: 0 };

for (const name of names) {
  writeFileSync(totals, '');
  const error = await SUITES[name]().catch((thrown) => thrown);
  const { passes = 0, failures = 0 } = JSON.parse(readFileSync(totals, 'utf8') || '{}');
  const isBroken = error !== undefined || passes === 0;
  if (isBroken) console.error(`\nThe ${name} suite failed. ${error?.message ?? 'It ran no tests.'}`);
  sum.passes += passes;
  sum.failures += Math.max(failures, Number(isBroken));
}

rmSync(folder, { recursive: true });
console.log(`\n${sum.passes} passed, ${sum.failures} failed`);
process.exitCode = sum.failures > 0 ? 1 : 0;
