// Runs in place of `go` or `cargo`, whoever starts them. It reports their test runs, and passes all else on.
import { spawn, spawnSync } from 'node:child_process';
import { delimiter } from 'node:path';
import { createInterface } from 'node:readline';
import { shellWord, withErrorsInOutput } from '../../system/shell';
import { cargoTest } from './cargo-test';
import { readRequest, reportWriter, STAGE_VARIABLE, type ReportRecord } from './contract';
import { goTest } from './go-test';
import type { TestCommand } from './test-command';

const { env } = process;
const [program = '', ...args] = process.argv.slice(2);

env.NODE_OPTIONS = env.GREENLIGHT_NODE_OPTIONS ?? '';
delete env.ELECTRON_RUN_AS_NODE;
env.PATH = env.PATH?.split(delimiter)
  .filter((folder) => folder !== env.GREENLIGHT_SHIM_FOLDER)
  .join(delimiter);

const command = env[STAGE_VARIABLE] === 'runner' ? asTestCommand() : undefined;
if (command) follow(command);
else process.exitCode = spawnSync(program, args, { stdio: 'inherit' }).status ?? 1;

function asTestCommand(): TestCommand | undefined {
  const filter = readRequest();
  let write: ((record: ReportRecord) => void) | undefined;
  return (program === 'go' ? goTest : cargoTest)({
    args,
    filter,
    report: (record) => (write ??= reportWriter(filter))(record),
    ask: (question) => spawnSync(program, question, { encoding: 'utf8', maxBuffer: Infinity }).stdout ?? '',
  });
}

function follow({ args, onLine, finish }: TestCommand): void {
  delete env[STAGE_VARIABLE];
  const line = [program, ...args.map((word) => shellWord(env, word))].join(' ');
  const child = spawn(withErrorsInOutput(line), { shell: true, stdio: ['inherit', 'pipe', 'inherit'] });
  createInterface({ input: child.stdout, crlfDelay: Infinity }).on('line', onLine);
  // Stop ends the runner too, and then the failures that wait for their details can still be reported.
  process.on('SIGTERM', () => child.kill());
  child.on('close', (code) => (process.exitCode = finish(code ?? 1)));
}
