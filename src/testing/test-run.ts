// Runs a test command with our reporters injected, and collects what they wrote.
import { randomUUID } from 'node:crypto';
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import which from 'which';
import type { CommandPreview } from '../protocol/views';
import { OutputFile } from '../system/output-file';
import { runProcess, type Exit } from '../system/process';
import type { Redactor } from '../system/redactor';
import {
  REQUEST_VARIABLE,
  STAGE_VARIABLE,
  type ReportRecord,
  type RunRequest,
  type Stage,
} from './injected/contract';

export interface TestPlan extends Omit<RunRequest, 'reportFolder'> {
  command: CommandPreview;
  timeoutSeconds: number;
  /** Where the build put `injected/`. */
  injectedFolder: string;
  outputFolder: string;
}

export interface TestRun {
  exit: Exit;
  /** Empty when no runner that we know was started. */
  records: ReportRecord[];
  output: OutputFile;
}

export async function runTestCommand(
  plan: TestPlan,
  redactor: Redactor,
  signal: AbortSignal,
): Promise<TestRun> {
  const reportFolder = await mkdtemp(join(tmpdir(), 'greenlight-'));
  try {
    const env = await environmentFor(plan, reportFolder, redactor);
    const output = new OutputFile(join(plan.outputFolder, `tests-${randomUUID().slice(0, 8)}.log`));
    const stdout = redactor.stream((text) => output.write(text));
    const stderr = redactor.stream((text) => output.write(text));
    const { command, cwd } = plan.command;
    const timeoutMs = plan.timeoutSeconds * 1000;
    try {
      const exit = await runProcess({
        command,
        cwd,
        env,
        timeoutMs,
        signal,
        onStdout: stdout.push,
        onStderr: stderr.push,
      });
      return { exit, records: await readRecords(reportFolder), output };
    } finally {
      stdout.end();
      stderr.end();
      output.close();
    }
  } finally {
    await rm(reportFolder, { recursive: true, force: true, maxRetries: 3 });
  }
}

async function environmentFor(
  plan: TestPlan,
  reportFolder: string,
  redactor: Redactor,
): Promise<NodeJS.ProcessEnv> {
  const env = redactor.childEnvironment();
  // These describe our own process, and would change how the project's Electron or Node behaves.
  delete env.ELECTRON_RUN_AS_NODE;
  delete env.NODE_TEST_CONTEXT;
  const preload = join(plan.injectedFolder, 'preload.js');
  const setsNodeOptions = [plan.command.command, ...plan.command.scripts].some((text) =>
    text.includes('NODE_OPTIONS'),
  );
  return {
    ...env,
    // Runners take this to mean: no watching, no prompts, and no rewriting of snapshots.
    CI: 'true',
    NODE_OPTIONS: `--require ${JSON.stringify(preload)} ${env.NODE_OPTIONS ?? ''}`,
    [STAGE_VARIABLE]: 'runner' satisfies Stage,
    [REQUEST_VARIABLE]: JSON.stringify({
      reportFolder,
      path: plan.path,
      name: plan.name,
    } satisfies RunRequest),
    ...(setsNodeOptions && (await shimNode(reportFolder, preload, env))),
  };
}

/** A script that sets NODE_OPTIONS drops our preload, so a `node` that adds it back goes first on PATH. */
async function shimNode(folder: string, preload: string, env: NodeJS.ProcessEnv): Promise<NodeJS.ProcessEnv> {
  const node = await which('node', { nothrow: true });
  if (!node) return {};
  const posix = '#!/bin/sh\nexec "$GREENLIGHT_NODE" --require "$GREENLIGHT_PRELOAD" "$@"\n';
  await writeFile(join(folder, 'node'), posix, { mode: 0o755 });
  await writeFile(join(folder, 'node.cmd'), '@"%GREENLIGHT_NODE%" --require "%GREENLIGHT_PRELOAD%" %*\r\n');
  const pathName = Object.keys(env).find((name) => name.toUpperCase() === 'PATH') ?? 'PATH';
  return {
    GREENLIGHT_NODE: node,
    GREENLIGHT_PRELOAD: preload,
    [pathName]: `${folder}${delimiter}${env[pathName] ?? ''}`,
  };
}

async function readRecords(folder: string): Promise<ReportRecord[]> {
  const names = (await readdir(folder)).filter((name) => name.endsWith('.jsonl')).sort();
  const reports = await Promise.all(names.map((name) => readFile(join(folder, name), 'utf8')));
  // What follows the last line break is empty, or torn by a kill.
  return reports
    .flatMap((report) => report.split('\n').slice(0, -1))
    .map((line) => JSON.parse(line) as ReportRecord);
}
