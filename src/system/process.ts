// The only file that starts processes.
import { execFile, execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readdir, readFile } from 'node:fs/promises';
import type { Writable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import crossSpawn from 'cross-spawn';
import { findOwnProgram } from './programs';
import { groupBy } from './util';
import { fitForWindows, systemProgram } from './windows';

/** How long a process gets to clean up, and how long a stray child may hold the pipes open. */
const GRACE_MS = 500;
const HIDDEN = { windowsHide: true, timeout: 5_000 };

const execute = promisify(execFile);

export interface ProcessOptions {
  /** A program with arguments, or without `args` a line for the system's shell. */
  command: string;
  args?: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  timeoutMs?: number;
  /** Set for a program that starts nothing and ends soon, and so needs no watchdog. */
  isBrief?: boolean;
  /** Whether a daemon that it starts ends with it, also when it exits by itself. */
  endsDaemons?: boolean;
  /** Whether what it starts lives on when it exits by itself. */
  keepsChildren?: boolean;
  /** In the sandbox: further folders that it may write, and whether the workspace is not among them. */
  reach?: { folders?: string[]; isWorkspaceClosed?: boolean };
  signal: AbortSignal;
  onStart?: (pid: number) => void;
  /** Without it, the process has no input. */
  onInput?: (input: Writable) => void;
  onStdout: (text: string) => void;
  onStderr: (text: string) => void;
}

export interface Exit {
  /** The exit code, or the name of the signal that ended the process. */
  code: number | string;
  interruption?: 'stopped' | 'timeout';
  /** It exited with children still running, and those were ended. */
  hadStrays?: boolean;
  /** Set if it ran there. */
  sandbox?: SandboxReport;
}

export interface SandboxReport {
  /** The sandbox's rules, and by rule each connection that none covered, with whether it was let through. */
  rules: string;
  answers: Record<string, boolean>;
  /** What it is known to have refused, and what errors in the output suggest. */
  refused?: string;
  hints?: string;
}

/** What to tell of the sandbox. A command that worked may only have printed the words of an error. */
export function remarkOnSandbox({ sandbox }: Exit, hasFailed: boolean): string | undefined {
  const text = [sandbox?.refused, hasFailed && sandbox?.hints].filter(Boolean).join(' ');
  return text ? `This ran in the sandbox. ${text}` : undefined;
}

/** `runProcess`, or the same in the sandbox. */
export type RunProcess = (options: ProcessOptions) => Promise<Exit>;

/** The bytes that a program prints. It holds up everything, so it is for one that ends at once. Throws if it fails. */
export function outputOf(
  {
    command,
    args,
    cwd,
    env,
    timeoutMs,
  }: Pick<ProcessOptions, 'command' | 'args' | 'cwd' | 'env' | 'timeoutMs'>,
  input: string,
): Buffer {
  const options = { ...HIDDEN, cwd, env, input, timeout: timeoutMs, maxBuffer: Infinity };
  return execFileSync(command, args ?? [], { ...options, stdio: ['pipe', 'pipe', 'ignore'] });
}

/** Runs a process. When this resolves, the process and all that it started have ended, but for `keepsChildren`. */
export async function runProcess(options: ProcessOptions): Promise<Exit> {
  const { args, env, signal, timeoutMs } = options;
  const { command, cwd } = process.platform === 'win32' ? fitForWindows(options) : options;
  signal.throwIfAborted();
  const mark = randomUUID();
  // On Windows a server's command is often a batch file, such as npx.
  const child = (options.onInput ? crossSpawn : spawn)(command, args ?? [], {
    cwd,
    env: { ...env, GREENLIGHT_PROCESS: mark },
    shell: !args,
    stdio: [options.onInput ? 'pipe' : 'ignore', 'pipe', 'pipe'],
    // A process group of its own lets one signal reach children whose parent is gone.
    detached: process.platform !== 'win32',
    windowsHide: true,
  });
  // Its exit says all that a broken pipe would.
  if (child.stdin) options.onInput?.(child.stdin.on('error', () => undefined));
  child.stdout?.setEncoding('utf8').on('data', options.onStdout);
  child.stderr?.setEncoding('utf8').on('data', options.onStderr);
  const closed = new Promise((resolve) => child.once('close', resolve));
  const watchdog = options.isBrief ? undefined : watchOver(child);
  if (child.pid !== undefined) options.onStart?.(child.pid);

  let interruption: Exit['interruption'];
  let ending: Promise<void> | undefined;
  const interrupt = (reason: Exit['interruption']): void => {
    interruption ??= reason;
    ending ??= endTree(child, mark, closed);
  };
  const stop = (): void => interrupt('stopped');
  const timer = timeoutMs === undefined ? undefined : setTimeout(interrupt, timeoutMs, 'timeout');
  signal.addEventListener('abort', stop);
  try {
    const [code, endedBy] = (await once(child, 'exit')) as [number | null, string];
    clearTimeout(timer);
    const hasClosed = await withinGrace(closed);
    await ending;
    if (options.keepsChildren && !interruption) return { code: code ?? endedBy };
    const hadStrays =
      process.platform === 'win32'
        ? (options.endsDaemons || !hasClosed) && (await taskkill(await markedInGitBash(child, mark)))
        : signalAll(
            [...groupOf(child), ...(options.endsDaemons ? await processesMarked(mark) : [])],
            'SIGKILL',
          );
    return { code: code ?? endedBy, interruption, hadStrays: hadStrays && !interruption };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', stop);
    watchdog?.kill('SIGKILL');
    child.stdout?.destroy();
    child.stderr?.destroy();
  }
}

/** Runs a process for what it prints to its stdout. */
export async function askProcess(
  options: Omit<ProcessOptions, 'onStdout' | 'onStderr'>,
  run: RunProcess = runProcess,
): Promise<Exit & { printed: string }> {
  let printed = '';
  const exit = await run({
    ...options,
    onStdout: (text) => (printed += text),
    onStderr: () => undefined,
  });
  return { ...exit, printed };
}

/** Its input closes when our process ends, also by a crash, and it then ends the child's group. */
function watchOver(child: ChildProcess): ChildProcess | undefined {
  const [group] = groupOf(child);
  if (group === undefined) return undefined;
  return spawn('/bin/sh', ['-c', 'read _; kill -s KILL -- "$1"', 'greenlight-watchdog', String(group)], {
    env: {},
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  }).on('error', () => undefined);
}

async function endTree(child: ChildProcess, mark: string, closed: Promise<unknown>): Promise<void> {
  if (child.pid === undefined) return;
  if (process.platform === 'win32') {
    await taskkill([child.pid, ...(await markedInGitBash(child, mark))]);
    child.kill();
    return void (await withinGrace(closed));
  }
  // The listings find children that left the group.
  const listed = await Promise.all([descendantsOf(child.pid).catch(() => []), processesMarked(mark)]);
  const targets = [...new Set([...groupOf(child), ...listed.flat()])];
  signalAll(targets, 'SIGTERM');
  await withinGrace(closed);
  signalAll(targets, 'SIGKILL');
}

/** The libraries for this would run whichever `ps` is first on PATH. */
async function descendantsOf(pid: number): Promise<number[]> {
  const { stdout } = await execute(findOwnProgram('ps') ?? '/bin/ps', ['-A', '-o', 'ppid,pid']);
  const children = groupBy([...stdout.matchAll(/(\d+) +(\d+)/g)], ([, parent]) => parent ?? '');
  const found = new Set([pid]);
  for (const parent of found)
    for (const [, , child] of children.get(String(parent)) ?? []) found.add(Number(child));
  return [...found];
}

/** A daemon has neither our group nor a parent, but keeps its environment. Only Linux shows that. */
async function processesMarked(mark: string): Promise<number[]> {
  const pids = (await readdir('/proc').catch(() => [])).map(Number).filter(Boolean);
  const environments = await Promise.all(
    pids.map((pid) => readFile(`/proc/${pid}/environ`, 'latin1').catch(() => '')),
  );
  return pids.filter((_pid, index) => environments[index]?.includes(`GREENLIGHT_PROCESS=${mark}`));
}

/** Each `exec` in Git Bash leaves a process with no parent that Windows knows of. Only its own `/proc` shows those. */
async function markedInGitBash({ spawnfile }: ChildProcess, mark: string): Promise<number[]> {
  if (!/bash\.exe$/i.test(spawnfile)) return [];
  const list = `for p in /proc/[0-9]*; do while read -rd '' v; do [[ $v == GREENLIGHT_PROCESS=$0 ]] && read -r id < $p/winpid && echo $id; done < $p/environ; done; true`;
  const { stdout } = await execute(spawnfile, ['-c', list, mark], HIDDEN).catch(() => ({ stdout: '' }));
  return stdout.split('\n').map(Number).filter(Boolean);
}

/** Ends them and their descendants, and tells whether there were any. */
async function taskkill(pids: number[]): Promise<boolean> {
  if (pids.length === 0) return false;
  const args = ['/t', '/f', ...pids.flatMap((pid) => ['/pid', String(pid)])];
  // It fails if one of them has ended by now.
  await execute(systemProgram('taskkill.exe'), args, HIDDEN).catch(() => undefined);
  return true;
}

/** Whether it closed in time. */
function withinGrace(closed: Promise<unknown>): Promise<boolean> {
  return Promise.race([closed.then(() => true), delay(GRACE_MS, false, { ref: false })]);
}

function groupOf(child: ChildProcess): number[] {
  return child.pid === undefined || process.platform === 'win32' ? [] : [-child.pid];
}

/** Whether any of them was still there. */
function signalAll(pids: number[], signal: NodeJS.Signals): boolean {
  const reach = (pid: number): boolean => {
    try {
      return process.kill(pid, signal);
    } catch {
      return false;
    }
  };
  return pids.filter(reach).length > 0;
}
