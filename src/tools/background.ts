// The servers and watchers that a conversation has started.
import { setTimeout as delay } from 'node:timers/promises';
import type { ToolResult } from '../agent/tool';
import type { BackgroundCommand } from '../protocol/events';
import { clip } from '../protocol/wording';
import { describeExit, ShellRun, type ShellCommand } from './shell-run';

const MAX_RUNNING = 8;
/** Long enough to see a port in use or a typing mistake, which saves the model a step. */
const FIRST_WORDS_MS = 1_500;

export class Background {
  private readonly running = new Map<BackgroundCommand, { run: ShellRun; stopper: AbortController }>();

  constructor(
    private readonly onChange: () => void,
    private readonly tellModel: (news: string) => void,
  ) {}

  get commands(): BackgroundCommand[] {
    return [...this.running.keys()];
  }

  /** `signal` ends it only while it starts. */
  async start(command: ShellCommand, signal: AbortSignal): Promise<ToolResult> {
    if (this.running.size >= MAX_RUNNING) {
      const pids = this.commands.map(({ pid }) => pid).join(', ');
      throw new Error(
        `${MAX_RUNNING} background commands are running, which is the limit. End one: ${pids}.`,
      );
    }
    signal.throwIfAborted();
    const stopper = new AbortController();
    const run = new ShellRun(command, stopper.signal);
    const exit = await Promise.race([
      run.exited,
      delay(FIRST_WORDS_MS, undefined, { signal, ref: false }).catch(() => stopper.abort()),
    ]);
    const { pid, output } = run;
    if (exit || signal.aborted || pid === undefined) return run.result();

    const listed = { pid, command: clip(command.redactor.redact(command.line), 300), logPath: output.path };
    this.running.set(listed, { run, stopper });
    this.onChange();
    void run.exited.then(({ code, interruption }) => {
      this.running.delete(listed);
      const how = { stopped: 'stopped by the user', timeout: 'timed out', exited: describeExit(code) };
      this.tellModel(`Background process ${pid} is over: ${how[interruption ?? 'exited']}.`);
      this.onChange();
    });
    return {
      text: run.outputAnd(`Running as process ${pid}. Its log: ${output.path}`),
      view: { outcome: 'Started', logPath: output.path },
    };
  }

  /** For after a rewind or a summary, which may have taken the model's memory of them. */
  reminders(): string[] {
    return this.commands.map(
      ({ pid, command, logPath }) =>
        `Background process ${pid} is still running: ${command}. Its log: ${logPath}`,
    );
  }

  /** Without `pid`, stops them all. */
  async stop(pid?: number): Promise<void> {
    const chosen = [...this.running.values()].filter(({ run }) => pid === undefined || run.pid === pid);
    for (const { stopper } of chosen) stopper.abort();
    await Promise.all(chosen.map(({ run }) => run.exited));
  }
}
