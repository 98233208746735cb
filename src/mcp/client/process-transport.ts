// The client's own transport would end only the first process, and `npx` or `docker` is never the only one.
import { existsSync } from 'node:fs';
import type { Writable } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import {
  deserializeMessage,
  serializeMessage,
  type JSONRPCMessage,
  type Transport,
} from '@modelcontextprotocol/client';
import { messageOf } from '../../protocol/wording';
import { within } from '../../system/async';
import { runProcess } from '../../system/process';
import { lineSplitter, splitLines } from '../../system/text/lines';
import { codeOf } from '../../system/util';
import type { Command } from '../launch';

const MAX_MESSAGE_CHARS = 64 * 2 ** 20;
const MAX_LINE_CHARS = 10_000;
/** For a server to end by itself, once its input has. */
const GRACE_MS = 500;

export class ProcessTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why it ended. */
  problem: string | undefined;
  /** With `stderr`, how the client tells a process from an address. */
  pid: number | undefined;
  readonly stderr = null;

  private readonly stopper = new AbortController();
  private input: Writable | undefined;
  private exited: Promise<void> | undefined;
  private readonly messages = lineSplitter(MAX_MESSAGE_CHARS, (line, isCut) => this.receive(line, isCut));
  /** In whole lines, so that a secret is never cut before it is hidden. */
  private readonly printed = lineSplitter(MAX_LINE_CHARS, (line) => this.show(splitLines(line)));
  private lastLines: string[] = [];

  constructor(
    private readonly launch: Command,
    private readonly onLog: (line: string) => void,
  ) {}

  start(): Promise<void> {
    this.exited = runProcess({
      ...this.launch,
      signal: this.stopper.signal,
      onStart: (pid) => (this.pid = pid),
      onInput: (input) => (this.input = input),
      onStdout: this.messages.push,
      onStderr: this.printed.push,
    }).then(
      ({ code }) =>
        this.end(typeof code === 'number' ? `It exited with code ${code}.` : `It was ended by ${code}.`),
      (error: unknown) => this.end(this.describeFailure(error)),
    );
    return Promise.resolve();
  }

  send(message: JSONRPCMessage): Promise<void> {
    this.input?.write(serializeMessage(message));
    return Promise.resolve();
  }

  async close(): Promise<void> {
    this.problem ??= 'It was restarted or turned off.';
    this.input?.end();
    await within(GRACE_MS, undefined, async () => this.exited);
    this.stopper.abort();
    await this.exited;
  }

  private receive(line: string, isCut: boolean): void {
    if (isCut) {
      this.problem = `It sent a message of more than ${MAX_MESSAGE_CHARS / 2 ** 20} MB.`;
      return this.stopper.abort();
    }
    const message = messageIn(line);
    if (message) this.onmessage?.(message);
    else this.show([line.slice(0, MAX_LINE_CHARS)]);
  }

  private show(lines: string[]): void {
    const shown = lines.map(stripVTControlCharacters).filter((line) => line.trim());
    shown.forEach(this.onLog);
    this.lastLines = [
      ...this.lastLines,
      ...shown.filter((line) => !/^\s+at |^Node\.js v|^\W*$/.test(line)),
    ].slice(-5);
  }

  private end(problem: string): void {
    this.messages.end();
    this.printed.end();
    this.problem ??=
      this.lastLines.length > 0 ? `${problem} It last printed:\n${this.lastLines.join('\n')}\n` : problem;
    this.onclose?.();
  }

  private describeFailure(error: unknown): string {
    const { command, cwd } = this.launch;
    if (!existsSync(cwd)) return `Its folder ${cwd} does not exist.`;
    if (codeOf(error) !== 'ENOENT') return `It could not be started: ${messageOf(error)}.`;
    return `The command ${JSON.stringify(command)} was not found.${/\s/.test(command) ? ' Its arguments belong in args.' : ''}`;
  }
}

/** Servers print more than messages there, and not always on lines of their own. */
function messageIn(line: string): JSONRPCMessage | undefined {
  try {
    return deserializeMessage(line.slice(Math.max(line.search(/\{\s*"/), 0)));
  } catch {
    return undefined;
  }
}
