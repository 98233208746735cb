// Runs one suite's command with every runner listening, and collects what they report.
import { setTimeout as delay } from 'node:timers/promises';
import { OutputFile } from '../system/output-file';
import { runProcess, type Exit } from '../system/process';
import type { Redactor } from '../system/redactor';
import { withErrorsInOutput } from '../system/shell';
import { withTempFolder } from '../system/temp-folder';
import {
  REQUEST_VARIABLE,
  STAGE_VARIABLE,
  type Filter,
  type ReportRecord,
  type RunRequest,
  type Stage,
} from './injected/contract';
import { fillPlaceholders } from './placeholders';
import { followReports } from './report-folder';
import { RUNNERS } from './runners';
import type { Launch, Listener, Suite } from './runners/runner';

const POLL_MS = 200;
const EXCERPT_CHARS = 6_000;
/** Output with no line breaks is passed on in pieces of about this size. */
const MAX_LINE_CHARS = 1_000_000;

export interface RunOptions {
  timeoutSeconds: number;
  injectedFolder: string;
  outputFolder: string;
  redactor: Redactor;
  signal: AbortSignal;
  isCopy: boolean;
  onRecord: (record: ReportRecord) => void;
}

export interface SuiteRun {
  suite: Suite;
  filter: Filter;
  exit: Exit;
  /** Empty when no runner that we know was started. */
  records: ReportRecord[];
  logPath: string;
  /** Both ends of what it printed. */
  excerpt: string;
}

export async function runSuite(suite: Suite, filter: Filter, options: RunOptions): Promise<SuiteRun> {
  const { redactor, injectedFolder, isCopy } = options;
  const records: ReportRecord[] = [];
  const report = (record: ReportRecord): void => {
    records.push('name' in record ? { ...record, folder: record.folder ?? suite.cwd } : record);
    options.onRecord(record);
  };
  const output = new OutputFile(options.outputFolder, 'tests', EXCERPT_CHARS);
  return withTempFolder(async (tempFolder) => {
    // Runners take CI to mean: no watching, no prompts, and no rewriting of snapshots.
    const env: NodeJS.ProcessEnv = { ...redactor.childEnvironment(), CI: 'true' };
    const { command, rest } = fillPlaceholders(suite.command, filter, env);
    env[REQUEST_VARIABLE] = JSON.stringify({
      ...rest,
      reportFolder: tempFolder,
      isCopy,
    } satisfies RunRequest);
    env[STAGE_VARIABLE] = 'runner' satisfies Stage;
    const launch: Launch = { command, env, suite, filter: rest, tempFolder, injectedFolder, isCopy, report };
    const exit = await watch(launch, records, output, options);
    return { suite, filter, exit, records, logPath: output.path, excerpt: output.excerpt() };
  }).finally(() => output.close());
}

async function watch(
  launch: Launch,
  records: ReportRecord[],
  output: OutputFile,
  options: RunOptions,
): Promise<Exit> {
  const listeners: Listener[] = [];
  for (const runner of RUNNERS) listeners.push((await runner.attach(launch)) ?? {});
  const lines = lineByLine((line) => {
    for (const listener of listeners) listener.onLine?.(line);
    return `${line}\n`;
  });
  const printed = options.redactor.stream((text) => output.write(lines.push(text)));
  const running = runProcess({
    command: withErrorsInOutput(launch.command),
    cwd: launch.suite.cwd,
    env: launch.env,
    timeoutMs: options.timeoutSeconds * 1000,
    signal: options.signal,
    onStdout: printed.push,
    onStderr: printed.push,
  });

  const readReports = followReports(launch.tempFolder);
  const collect = async (): Promise<void> => (await readReports()).forEach(launch.report);
  // A report that cannot be read is an error only once the process is gone.
  while (!(await Promise.race([running, delay(POLL_MS, undefined, { ref: false })])))
    await collect().catch(() => undefined);
  printed.end();
  output.write(lines.end());
  await collect();
  for (const listener of listeners) listener.finish?.(records);
  return running;
}

function lineByLine(change: (line: string) => string): { push: (text: string) => string; end: () => string } {
  let unfinished = '';
  const end = (): string => unfinished && change(unfinished);
  const push = (text: string): string => {
    const lines = text.split('\n');
    lines[0] = unfinished + (lines[0] ?? '');
    unfinished = lines.pop() ?? '';
    if (unfinished.length > MAX_LINE_CHARS) [lines[lines.length], unfinished] = [unfinished, ''];
    return lines.map((line) => change(line.replace(/\r$/, ''))).join('');
  };
  return { push, end };
}
