// The only file that starts processes.
import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import pidtree from 'pidtree';

/** How long a process gets to clean up, and how long a stray child may hold the pipes open. */
const GRACE_MS = 500;

export interface ProcessOptions {
  /** A program with arguments, or without `args` a line for the system's shell. */
  command: string;
  args?: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  timeoutMs: number;
  signal: AbortSignal;
  onStdout: (text: string) => void;
  onStderr: (text: string) => void;
}

export interface Exit {
  /** The exit code, or the name of the signal that ended the process. */
  code: number | string;
  interruption?: 'stopped' | 'timeout';
}

/** Runs a process with no input. When this resolves, the process and all that it started have ended. */
export async function runProcess(options: ProcessOptions): Promise<Exit> {
  const { command, args, cwd, env, signal } = options;
  signal.throwIfAborted();
  const child = spawn(command, args ?? [], {
    cwd,
    env,
    shell: !args,
    stdio: ['ignore', 'pipe', 'pipe'],
    // A process group of its own lets one signal reach children whose parent is gone.
    detached: process.platform !== 'win32',
    windowsHide: true,
  });
  child.stdout.setEncoding('utf8').on('data', options.onStdout);
  child.stderr.setEncoding('utf8').on('data', options.onStderr);
  const closed = new Promise((resolve) => child.once('close', resolve));

  let interruption: Exit['interruption'];
  let ending: Promise<void> | undefined;
  const interrupt = (reason: Exit['interruption']): void => {
    interruption ??= reason;
    ending ??= endTree(child, closed);
  };
  const stop = (): void => interrupt('stopped');
  const endGroup = (): void => signalAll(groupOf(child), 'SIGKILL');
  const timer = setTimeout(interrupt, options.timeoutMs, 'timeout');
  signal.addEventListener('abort', stop);
  process.once('exit', endGroup);
  try {
    const [code, endedBy] = (await once(child, 'exit')) as [number | null, string];
    clearTimeout(timer);
    await withinGrace(closed);
    await ending;
    return { code: code ?? endedBy, interruption };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', stop);
    process.off('exit', endGroup);
    endGroup();
    child.stdout.destroy();
    child.stderr.destroy();
  }
}

async function endTree(child: ChildProcess, closed: Promise<unknown>): Promise<void> {
  if (child.pid === undefined) return;
  if (process.platform === 'win32') {
    execFile('taskkill', ['/pid', String(child.pid), '/t', '/f'], { windowsHide: true }, () => child.kill());
    return withinGrace(closed);
  }
  // The listing finds children that left the group. Without `ps`, the group is all that we can reach.
  const targets = [...groupOf(child), ...(await pidtree(child.pid).catch(() => []))];
  signalAll(targets, 'SIGTERM');
  await withinGrace(closed);
  signalAll(targets, 'SIGKILL');
}

async function withinGrace(closed: Promise<unknown>): Promise<void> {
  await Promise.race([closed, delay(GRACE_MS, undefined, { ref: false })]);
}

function groupOf(child: ChildProcess): number[] {
  return child.pid === undefined || process.platform === 'win32' ? [] : [-child.pid];
}

function signalAll(pids: number[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch {
      // It has already ended.
    }
  }
}
