// Loaded into every Node process of a test run. It lets the project's own script start the
// runner, with all its flags and pre-steps, and then adds our reporter and filters.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import {
  isNarrowed,
  NAME_SEPARATOR,
  readRequest,
  reportWriter,
  STAGE_VARIABLE,
  type Stage,
} from '../../injected/contract';
import { watchForJest } from './jest-config';
import { enterTestFile } from './node-test-file';
import { literalPattern } from './records';

const REPORTER_FLAG = /^--test-reporter(-destination)?$/;

const TURBO_FLAG =
  /^--(force|continue|env-mode|cache|no-cache|remote-only|remote-cache-read-only|affected)(=|$)/;
const TURBO_COMMAND =
  /^(bin|boundaries|daemon|gen|generate|info|link|login|logout|ls|prune|query|telemetry|unlink|--version)$/;

const stage = process.env[STAGE_VARIABLE] as Stage | undefined;
const [, script = '', ...args] = process.argv;
const program = basename(script).replace(/(-[\d.]+)?\.[cm]?js$/, '');
const isNodeRunner =
  process.execArgv.includes('--test') && process.allowedNodeEnvironmentFlags.has('--test-reporter');

if (stage === 'files' && process.env.NODE_TEST_CONTEXT) enterTestFile(script);
if (stage === 'runner') {
  if (isNodeRunner) restartNodeRunner();
  else if (program === 'mocha' || program === '_mocha') extendMocha();
  else if (program === 'vitest') extendVitest();
  else if (program === 'turbo') extendTurbo();
  else if (program === 'pnpm') extendPnpm();
  else if (program === 'yarn' || script.endsWith(join('yarn', 'lib', 'cli.js'))) extendYarn();
  else watchForJest();
}

/** Node has read its flags by now, so changing them takes a new process. */
function restartNodeRunner(): never {
  const { name } = readRequest();
  const ownFlags = process.execArgv.filter(
    (flag, index, all) =>
      !/^--(test-reporter|watch|test-update-snapshots|test-rerun-failures=)/.test(flag) &&
      !REPORTER_FLAG.test(all[index - 1] ?? '') &&
      !(name && isNameFlag(all, index)),
  );
  const reporters = ['spec', pathToFileURL(join(__dirname, 'node-reporter.js')).href];
  const flags = [
    ...ownFlags,
    ...reporters.flatMap((reporter) => [`--test-reporter=${reporter}`, '--test-reporter-destination=stdout']),
    ...(name ? [`--test-name-pattern=${patternFor(name)}`] : []),
    ...process.argv.slice(1),
  ];
  const env = {
    ...process.env,
    [STAGE_VARIABLE]: 'files' satisfies Stage,
    // Node crashes unless reporters and destinations pair up.
    NODE_OPTIONS: process.env.NODE_OPTIONS?.replace(/--test-reporter(-destination)?[= ]("[^"]*"|\S+)/g, ''),
  };
  process.exit(spawnSync(process.execPath, flags, { stdio: 'inherit', env }).status ?? 1);
}

/** Patterns add up, so the script's own would widen ours. */
function isNameFlag(flags: string[], index: number): boolean {
  return flags[index - 1] === '--test-name-pattern' || /^--test-name-pattern(=|$)/.test(flags[index] ?? '');
}

/** Node matches a test's own name, while we report it after its suites: accept both. */
function patternFor(name: string): string {
  const parts = name.split(NAME_SEPARATOR);
  const endings = parts
    .slice(1)
    .map((_, index) => `^${literalPattern(parts.slice(index + 1).join(NAME_SEPARATOR))}$`);
  return [literalPattern(name), ...endings].join('|');
}

function extendMocha(): void {
  const flags = [
    '--reporter',
    join(__dirname, 'mocha-reporter.js'),
    '--no-watch',
    '--no-bail',
    '--full-trace',
  ];
  // The reporter applies the filters, and cannot reach tests in workers.
  if (isNarrowed(readRequest())) flags.push('--no-parallel');
  startRunner(flags);
}

function extendVitest(): void {
  if (/^(bench|list|init)$/.test(args[0] ?? '')) return;
  // Vitest takes only an ES module for a reporter.
  const reporter = join(readRequest().reportFolder, `vitest-${process.pid}.mjs`);
  const path = JSON.stringify(join(__dirname, 'vitest-reporter.js'));
  writeFileSync(
    reporter,
    `import { createRequire } from 'node:module'; export default createRequire(${path})(${path});`,
  );
  const hasReporter = args.some((arg) => arg.startsWith('--reporter'));
  startRunner([...(hasReporter ? [] : ['--reporter=default']), `--reporter=${reporter}`]);
}

function startRunner(flags: string[]): void {
  if (args.includes('--version')) return;
  delete process.env[STAGE_VARIABLE];
  // Not left to the reporter, which never starts if the runner's set-up fails.
  reportWriter(readRequest())({ type: 'start' });
  changeFlags((own) => [...own, ...flags]);
}

function extendTurbo(): void {
  if (TURBO_COMMAND.test(args[0] ?? '')) return;
  if (args[0] === 'watch') process.argv[2] = 'run';
  const isOverruled = (flag: string, index: number, all: string[]): boolean =>
    TURBO_FLAG.test(flag) || /^--(env-mode|cache)$/.test(all[index - 1] ?? '');
  // Nor may it write its cache: the user's next run would replay our narrowed one as a pass.
  const flags = ['--force', '--no-cache', '--continue', '--env-mode=loose'];
  changeFlags((own) => [...own.filter((...each) => !isOverruled(...each)), ...flags]);
}

function extendPnpm(): void {
  const isRecursive = args.some((arg) => /^(-r$|-F|(--)?recursive$|--filter)/.test(arg));
  // Only then: with bail off, a lone script that fails exits with 0.
  if (isRecursive) changeFlags((own) => ['--config.bail=false', ...own.filter((flag) => flag !== '--bail')]);
}

function extendYarn(): void {
  // Yarn puts a `node` of its own first on PATH, which has to lead to our shim.
  if (process.platform !== 'win32') process.execPath = process.env.GREENLIGHT_NODE_SHIM ?? process.execPath;
  if (args[0] !== 'workspaces' || args[1] !== 'run') return;
  // Yarn 1 stops at the first package that fails, and has no flag to go on.
  const info = spawnSync(process.execPath, [script, '--silent', 'workspaces', 'info'], { encoding: 'utf8' });
  if (info.status !== 0) return;
  const codes = Object.keys(JSON.parse(info.stdout) as object).map(
    (name) =>
      spawnSync(process.execPath, [script, 'workspace', name, ...args.slice(1)], { stdio: 'inherit' }).status,
  );
  process.exit(codes.every((code) => code === 0) ? 0 : 1);
}

/** What follows `--` is not the program's own. */
function changeFlags(change: (own: string[]) => string[]): void {
  const end = process.argv.indexOf('--');
  const own = process.argv.slice(2, end === -1 ? undefined : end);
  process.argv.splice(2, own.length, ...change(own));
}
