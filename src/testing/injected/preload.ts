// Loaded into every Node process of a test run. It lets the project's own script start the
// runner, with all its flags and pre-steps, and then adds our reporter and filters.
import { spawnSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import {
  isNarrowed,
  isRequested,
  NAME_SEPARATOR,
  readRequest,
  reportWriter,
  STAGE_VARIABLE,
  type Stage,
} from './contract';

const REPORTER_FLAG = /^--test-reporter(-destination)?$/;

const stage = process.env[STAGE_VARIABLE] as Stage | undefined;
const script = process.argv[1] ?? '';
const isNodeRunner =
  process.execArgv.includes('--test') && process.allowedNodeEnvironmentFlags.has('--test-reporter');

if (stage === 'runner' && isNodeRunner) restartNodeRunner();
if (stage === 'runner' && /^_?mocha(\.[cm]?js)?$/.test(basename(script))) extendMocha();
if (stage === 'files' && process.env.NODE_TEST_CONTEXT) enterTestFile();

/** Node has read its flags by now, so changing them takes a new process. */
function restartNodeRunner(): never {
  const { name } = readRequest();
  const ownFlags = process.execArgv.filter(
    (flag, index, all) =>
      !/^--(test-reporter|watch)/.test(flag) &&
      !REPORTER_FLAG.test(all[index - 1] ?? '') &&
      !(name && isNameFlag(all, index)),
  );
  const reporters = ['spec', pathToFileURL(join(__dirname, 'node-reporter.js')).href];
  const args = [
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
  process.exit(spawnSync(process.execPath, args, { stdio: 'inherit', env }).status ?? 1);
}

/** Patterns add up, so the script's own would widen ours. */
function isNameFlag(flags: string[], index: number): boolean {
  return flags[index - 1] === '--test-name-pattern' || /^--test-name-pattern(=|$)/.test(flags[index] ?? '');
}

/** Node matches a test's own name, while we report it after its suites: accept both. */
function patternFor(name: string): string {
  const literal = (text: string): string =>
    text.replace(/[^\w ]/g, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const parts = name.split(NAME_SEPARATOR);
  const endings = parts
    .slice(1)
    .map((_, index) => `^${literal(parts.slice(index + 1).join(NAME_SEPARATOR))}$`);
  return [literal(name), ...endings].join('|');
}

function enterTestFile(): void {
  delete process.env[STAGE_VARIABLE];
  const request = readRequest();
  if (!isRequested(request, realpathSync(script))) process.exit(0);

  // Node takes a file that exits with 0 for a pass, and drops the tests that had not finished.
  let ranOut = false;
  process.once('beforeExit', () => (ranOut = true));
  process.once('exit', (code) => {
    // Under --test-force-exit, Node itself exits when the file is done.
    const isForced = /process\.exit .*\n.*node:internal\/test_runner/.test(new Error().stack ?? '');
    if (code === 0 && !ranOut && !isForced) reportWriter(request)({ type: 'exit', file: script });
  });
}

function extendMocha(): void {
  delete process.env[STAGE_VARIABLE];
  const request = readRequest();
  // Not left to the reporter, which never starts if a test file fails to load.
  reportWriter(request)({ type: 'start' });
  const flags = [
    '--reporter',
    join(__dirname, 'mocha-reporter.js'),
    '--no-watch',
    '--no-bail',
    '--full-trace',
  ];
  // The reporter applies the filters, and cannot reach tests in workers.
  if (isNarrowed(request)) flags.push('--no-parallel');
  const end = process.argv.indexOf('--');
  process.argv.splice(end === -1 ? process.argv.length : end, 0, ...flags);
}
