// One command of the model's, from its start to what the model is told of it.
import type { ToolResult } from '../agent/tool';
import { argumentsFor, type Shell } from '../system/find-shell';
import { OutputFile } from '../system/output-file';
import { runProcess, type Exit } from '../system/process';
import type { Redactor } from '../system/redactor';

const EXCERPT_CHARS = 16_000;

/** Nobody is there to page, type a password or close an editor. */
const UNATTENDED = {
  PAGER: 'cat',
  GIT_PAGER: 'cat',
  GIT_EDITOR: 'true',
  GIT_TERMINAL_PROMPT: '0',
  NO_COLOR: '1',
  PYTHONUNBUFFERED: '1',
  // The editor sets it for itself, and it would break any Electron app that a command starts.
  ELECTRON_RUN_AS_NODE: undefined,
};

export interface ShellCommand {
  shell: Shell;
  line: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
  timeoutSeconds: number | undefined;
  isBackground?: boolean;
  outputFolder: string;
  redactor: Redactor;
}

export class ShellRun {
  readonly output: OutputFile;
  readonly exited: Promise<Exit>;
  pid: number | undefined;

  constructor(
    private readonly command: ShellCommand,
    signal: AbortSignal,
  ) {
    const { shell, line, cwd, env, timeoutSeconds, outputFolder, redactor } = command;
    this.output = new OutputFile(outputFolder, 'bash', EXCERPT_CHARS);
    const printed = redactor.stream((text) => this.output.write(text));
    this.exited = runProcess({
      command: shell.program,
      args: argumentsFor(shell, line),
      cwd,
      env: { ...env, ...UNATTENDED },
      timeoutMs: timeoutSeconds && timeoutSeconds * 1000,
      endsDaemons: command.isBackground,
      signal,
      onStart: (pid) => (this.pid = pid),
      onStdout: printed.push,
      onStderr: printed.push,
    }).finally(() => {
      printed.end();
      this.output.close();
    });
  }

  /** The excerpt so far, with Greenlight's own `remark` below it. */
  outputAnd(remark: string): string {
    return `${this.output.excerpt()}\n[${remark}]`.replace(/^\n/, '');
  }

  /** A command that fails is still a good call. */
  async result(): Promise<ToolResult> {
    const { code, interruption, hadStrays } = await this.exited;
    const logPath = this.output.path;
    if (interruption === 'stopped')
      return {
        text: this.outputAnd('Stopped by the user.'),
        isError: true,
        view: { outcome: 'Stopped', logPath },
      };
    if (interruption === 'timeout') {
      const text = this.outputAnd(
        `Timed out after ${this.command.timeoutSeconds} s, and was ended. Raise timeout_s, or set background for a server.`,
      );
      return { text, isError: true, view: { outcome: 'Timed out', tone: 'bad', logPath } };
    }
    const outcome = describeExit(code);
    const strays = hadStrays
      ? '. What it left running was ended. Run a server with background set, and with no & or daemon option'
      : '';
    return {
      text: this.outputAnd(outcome + strays),
      view: { outcome, tone: code === 0 ? undefined : 'bad', logPath },
    };
  }
}

export function describeExit(code: Exit['code']): string {
  return typeof code === 'number' ? `exit ${code}` : `ended by ${code}`;
}
