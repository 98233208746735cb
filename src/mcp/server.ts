// One server: its state, its tools, and its connection, which a call opens again when it has ended.
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { ServerState } from '../protocol/mcp';
import { clip, messageOf } from '../protocol/wording';
import { within } from '../system/async';
import { readText } from '../system/files';
import { store } from '../system/held-files';
import { Redactor } from '../system/redactor';
import { hashOf } from '../system/util';
import type { AuthChallenge } from './client/account';
import type { CallResult, McpConnection } from './client/mcp-client';
import type { Definition } from './config';
import type { ServerHost } from './host';
import { askForInputs, launchOf } from './launch';
import { offersOf, type Listed, type McpTool, type McpTools } from './mcp-tools';

const CALL_WAIT_SECONDS = 30;
const FOR_MODEL: Partial<Record<ServerState, string>> = {
  starting: 'It is still starting.',
  needsInput: 'It needs a value from the user.',
  needsSignIn: 'It needs the user to sign in.',
};

/** A bundle of its own, so that nobody without a server pays for it. */
const loadClient = (): Promise<typeof import('./client/mcp-client')> => import('./client/mcp-client');

interface Run {
  stopper: AbortController;
  /** Gives undefined when it did not start. */
  ready: Promise<McpConnection | undefined>;
}

export class McpServer {
  state: ServerState = 'off';
  problem: string | undefined;
  hasRun = false;
  tools: McpTools = { offers: [], leftOut: [] };
  /** For what its own definition and sign-in hold. */
  readonly secrets = new Redactor();

  private run: Run | undefined;
  private ended: Promise<unknown> = Promise.resolve();
  private toolsSaved: Promise<void> = Promise.resolve();
  /** Set until the user has signed in, also while the calls that need no more go on. */
  private challenge: AuthChallenge | undefined;

  constructor(
    readonly definition: Definition,
    readonly prefix: string,
    private readonly host: ServerHost,
    /** Resolves when those of earlier definitions have ended. */
    private readonly earlier: () => Promise<unknown>,
  ) {}

  get isAllowed(): boolean {
    return this.state !== 'off' && this.state !== 'unapproved';
  }

  /** What turns it off. Dismissing one mistake in a file must not hide the next. */
  get switchName(): string {
    return this.definition.spec ? this.prefix : this.definition.id;
  }

  /** Resolves when it has started, or failed to. */
  get settled(): Promise<unknown> {
    return this.run?.ready ?? Promise.resolve();
  }

  /** Resolves as soon as the tools that it had last time are known. */
  async start(): Promise<void> {
    this.enter('starting');
    try {
      this.tools = offersOf(this.prefix, JSON.parse(await readText(this.memoryPath)) as Listed[]);
    } catch {
      // It has never run.
    }
    if (this.state === 'starting') void this.connection();
  }

  /** Resolves when its process has ended, and its tools are stored for the next start. */
  stop(state: ServerState, problem?: string): Promise<unknown> {
    const { run } = this;
    this.run = undefined;
    run?.stopper.abort();
    this.enter(state, problem);
    const closed = run?.ready.then((connection) => connection?.close());
    return (this.ended = Promise.all([this.ended, this.toolsSaved, closed]));
  }

  /** Asks for the inputs that have no value, or with `isAnew` for all. */
  async restart(isAnew = false): Promise<void> {
    if (!(await askForInputs(this.definition, this.host.user, isAnew)) || !this.isAllowed) return;
    this.challenge = undefined;
    void this.stop('starting');
    void this.connection();
  }

  /** Rejects with why the sign-in failed. */
  async signIn(signal: AbortSignal): Promise<void> {
    const [launch, { user }] = [await this.launch(), this.host];
    if (!launch || !('url' in launch) || !user) return;
    await (await loadClient()).signIn(launch, this.challenge ?? {}, user, signal);
    await this.restart();
  }

  async signOut(): Promise<void> {
    const launch = await this.launch();
    if (launch && 'url' in launch)
      await this.host.user?.secrets.delete((await loadClient()).accountKey(launch));
    await this.restart();
  }

  async call({ listed, renamed }: McpTool, input: object, signal: AbortSignal): Promise<CallResult> {
    const named = Object.fromEntries(
      Object.entries(input).map(([name, value]) => [renamed.get(name) ?? name, value as unknown]),
    );
    const server = `The server ${this.definition.name}`;
    for (let isRepeat = false; ; isRepeat = true) {
      const connection =
        this.isAllowed && (await within(CALL_WAIT_SECONDS * 1000, signal, () => this.connection()));
      if (!connection)
        throw new Error(
          `${server} is not available. ${this.problem ?? FOR_MODEL[this.state] ?? ''} Tell the user, and go on without it.`,
        );
      const outcome = await connection.call(listed, named, signal);
      if ('result' in outcome) return outcome.result;
      if (outcome.mayRepeat && !isRepeat) continue;
      const { problem, isUnsent } = outcome;
      const why = this.state === 'needsSignIn' ? FOR_MODEL.needsSignIn : this.clean(problem);
      throw new Error(
        `${server} gave no result. ${why}${isUnsent ? '' : ' The call may have taken effect.'}`,
      );
    }
  }

  private get memoryPath(): string {
    const { name, source } = this.definition;
    // One file of Claude Code's has the servers of every project.
    const key = [name, source.path, ...(source.pick ? [source.root] : [])];
    return join(this.host.stateFolder, 'mcp', `${hashOf(JSON.stringify(key))}.json`);
  }

  private connection(): Promise<McpConnection | undefined> {
    if (this.run) return this.run.ready;
    const stopper = new AbortController();
    this.enter('starting');
    const ready = this.open(stopper.signal).catch((error: unknown) => {
      if (!stopper.signal.aborted) void this.stop('failed', messageOf(error));
      return undefined;
    });
    this.run = { stopper, ready };
    return ready;
  }

  private async open(signal: AbortSignal): Promise<McpConnection | undefined> {
    const { user, version } = this.host;
    // The last process may still hold a port or a lock.
    await Promise.all([this.ended, this.earlier()]);
    // It can print a secret before any turn has begun.
    await this.host.redactor.learn(this.host, signal);
    const [launch, { McpConnection }] = await Promise.all([this.launch(signal), loadClient()]);
    signal.throwIfAborted();
    if (!launch) return void this.stop('needsInput');
    const connection = new McpConnection(launch, version, user?.secrets, {
      onLog: (line) => this.log(line),
      onSecret: (secret) => this.secrets.add(secret),
      onTools: (tools) => signal.aborted || this.takeUp(tools),
      onEnd: (problem, challenge) => {
        if (signal.aborted) return;
        this.challenge = challenge;
        if (!challenge) void this.stop('failed', problem);
        else if (user) void this.stop('needsSignIn');
        else
          void this.stop(
            'failed',
            'It needs a sign-in, which only the editor can do. Give it a token in its headers.',
          );
      },
    });
    if (!(await connection.open(signal))) return void (await connection.close());
    this.hasRun = true;
    if (!signal.aborted) this.enter(this.challenge ? 'needsSignIn' : 'running');
    return connection;
  }

  private launch(signal?: AbortSignal): ReturnType<typeof launchOf> {
    return launchOf(this.definition, this.host, this.secrets, signal);
  }

  private takeUp(tools: Listed[]): void {
    const json = JSON.stringify(tools, (_name, part: unknown) =>
      typeof part === 'string' ? this.clean(part) : part,
    );
    this.tools = offersOf(this.prefix, JSON.parse(json) as Listed[]);
    for (const sentence of this.tools.leftOut) this.log(sentence);
    this.toolsSaved = this.toolsSaved
      .then(() => mkdir(dirname(this.memoryPath), { recursive: true }))
      .then(() => store(this.memoryPath, json))
      .catch((error: unknown) => this.log(messageOf(error)));
    this.host.onChange();
  }

  private enter(state: ServerState, problem?: string): void {
    if (state !== this.state || problem) this.log(problem ?? `Now ${state}.`);
    [this.state, this.problem] = [state, problem && clip(this.clean(problem), 1_000)];
    this.host.onChange();
  }

  private log(line: string): void {
    this.host.onLog(this.definition.name, clip(this.clean(line), 4_000));
  }

  private clean(text: string): string {
    return this.host.redactor.redact(this.secrets.redact(text));
  }
}
