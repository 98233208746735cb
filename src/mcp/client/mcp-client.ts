// One connection through the official client. This folder is a bundle of its own: only plain values cross its edge.
import {
  Client,
  extractWWWAuthenticateParams,
  InsufficientScopeError,
  isJSONRPCRequest,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  UnauthorizedError,
  type CallToolResult,
  type Tool,
  type Transport,
} from '@modelcontextprotocol/client';
import * as z from 'zod';
import { clip, messageOf } from '../../protocol/wording';
import type { Secrets } from '../host';
import type { Address, Command } from '../launch';
import type { Listed } from '../offers';
import { Account, type Challenge } from './account';
import { ProcessTransport } from './process-transport';

export { accountKey, signIn, type Challenge } from './account';
export type CallResult = CallToolResult;

/** The first start can download the server. */
const START_SECONDS = 120;
/** Progress starts it again. */
const CALL_SECONDS = 600;
const MAX_TOOLS = 2_000;
const CUT_OFF = 'The connection ended before the answer.';

/** Looser than the client's own, which gives up all tools for one bad schema. */
const page = z.object({
  tools: z.array(z.looseObject({ name: z.string() })),
  nextCursor: z.string().nullish(),
});

interface Listener {
  onLog: (line: string) => void;
  onSecret: (secret: string) => void;
  onTools: (tools: Listed[]) => void;
  /** With a challenge, a sign-in would mend it. */
  onEnd: (problem: string, challenge?: Challenge) => void;
}

/** A call that `isUnsent` never reached a tool, and so can be made again. */
type Outcome = { result: CallResult } | { problem: string; isUnsent?: boolean };

export class Connection {
  private client: Client | undefined;
  private transport: Transport | undefined;
  private challenge: Challenge | undefined;
  private listings = 0;

  constructor(
    private readonly launch: Command | Address,
    private readonly version: string,
    private readonly secrets: Secrets | undefined,
    private readonly listener: Listener,
  ) {}

  /** False when it has told the listener why not. */
  async open(signal: AbortSignal): Promise<boolean> {
    try {
      // Nearly every server takes the older greeting, and some end when they are asked for the newer.
      const client = await this.greet('legacy', signal).catch(async (error: unknown) => {
        if (!(error instanceof ProtocolError || (error instanceof SdkHttpError && error.status === 400)))
          throw error;
        await this.close();
        return this.greet('auto', signal);
      });
      await this.list(client, signal);
      client.onclose = (): void => this.fail(new Error('It closed the connection.'));
      return true;
    } catch (error) {
      this.fail(error);
      return false;
    }
  }

  async call(
    { name, inputSchema }: Listed,
    input: Record<string, unknown>,
    signal: AbortSignal,
  ): Promise<Outcome> {
    const options = {
      signal,
      timeout: CALL_SECONDS * 1000,
      resetTimeoutOnProgress: true,
      onprogress: (): void => undefined,
    };
    // Without its output schema: a result that has taken effect is not thrown away for its form.
    const toolDefinition = { name, inputSchema } as Tool;
    try {
      if (!this.client) throw new Error('It is not connected.');
      return {
        result: await this.client.callTool({ name, arguments: input }, { ...options, toolDefinition }),
      };
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof ProtocolError && !error.message.includes(CUT_OFF))
        return { result: { content: [{ type: 'text', text: error.message }], isError: true } };
      if (error instanceof SdkError && error.code === SdkErrorCode.InvalidResult)
        return { problem: clip(error.message, 500) };
      // A server that was restarted no longer knows our session.
      const isForgotten =
        error instanceof SdkHttpError &&
        [400, 404].includes(error.status) &&
        this.transport?.sessionId !== undefined;
      this.fail(error);
      return {
        problem: this.describe(error),
        isUnsent: isForgotten || this.isRefusal(error) || /ECONNREFUSED/.test(this.describe(error)),
      };
    }
  }

  async close(): Promise<void> {
    await this.client?.close().catch(() => undefined);
    await this.transport?.close().catch(() => undefined);
  }

  private async greet(mode: 'legacy' | 'auto', signal: AbortSignal): Promise<Client> {
    const { launch, listener } = this;
    const onChanged = (): void =>
      void this.list(client, signal).catch((error: unknown) => listener.onLog(this.describe(error)));
    const client = (this.client = new Client(
      { name: 'greenlight', version: this.version },
      {
        logger: {},
        versionNegotiation: { mode },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged } },
      },
    ));
    client.onerror = (error): void =>
      void (error.message.includes(CUT_OFF) || signal.aborted || listener.onLog(messageOf(error)));
    client.setNotificationHandler('notifications/message', ({ params: { level, data } }) =>
      listener.onLog(`${level}: ${typeof data === 'string' ? data : JSON.stringify(data)}`),
    );
    this.transport =
      'url' in launch ? await this.webTransport(launch) : new ProcessTransport(launch, listener.onLog);
    signal.throwIfAborted();
    await client.connect(this.transport, { signal, timeout: START_SECONDS * 1000 });
    return client;
  }

  private async webTransport(address: Address): Promise<Transport> {
    const options = {
      requestInit: { headers: address.headers },
      authProvider: this.secrets && (await Account.load(address, this.secrets, this.listener.onSecret)),
      fetch: async (url: string | URL, init?: RequestInit): Promise<Response> => {
        const response = await fetch(url, init);
        const isOurs = new URL(url).href === new URL(address.url).href;
        if (isOurs && (response.status === 401 || response.status === 403)) {
          const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(response);
          this.challenge = { resourceMetadataUrl, scope };
        }
        return response;
      },
    };
    if (address.isSse) return new SSEClientTransport(new URL(address.url), options);
    const transport = new StreamableHTTPClientTransport(new URL(address.url), {
      ...options,
      onInsufficientScope: 'throw',
    });
    const send = transport.send.bind(transport);
    // The client would wait out its timeout for an answer that can no longer come. It ignores a second answer.
    transport.send = (message, sending): Promise<void> => {
      const onRequestStreamEnd = (): void => {
        if (isJSONRPCRequest(message))
          transport.onmessage?.({
            jsonrpc: '2.0',
            id: message.id,
            error: { code: -32_000, message: CUT_OFF },
          });
      };
      return send(message, { onRequestStreamEnd, ...sending });
    };
    return transport;
  }

  private async list(client: Client, signal: AbortSignal): Promise<void> {
    const listing = ++this.listings;
    const tools: Listed[] = [];
    const cursors = new Set<string>();
    for (let cursor: string | undefined; client.getServerCapabilities()?.tools;) {
      const found = await client.request({ method: 'tools/list', params: { cursor } }, page, { signal });
      if (tools.push(...found.tools.slice(0, MAX_TOOLS + 1)) + cursors.size > MAX_TOOLS)
        throw new Error(`It lists more than ${MAX_TOOLS} tools.`);
      if (!found.nextCursor || cursors.has(found.nextCursor)) break;
      cursors.add((cursor = found.nextCursor));
    }
    // A server often announces a change as it starts, so the first listing always counts.
    if (listing === this.listings || listing === 1) this.listener.onTools(tools);
  }

  private fail(error: unknown): void {
    const hasOwnToken =
      'url' in this.launch && Object.keys(this.launch.headers).some((name) => /^authorization$/i.test(name));
    if (this.isRefusal(error) && hasOwnToken)
      this.listener.onEnd('It rejected the Authorization header of its definition.');
    else
      this.listener.onEnd(this.describe(error), this.isRefusal(error) ? (this.challenge ?? {}) : undefined);
  }

  private isRefusal(error: unknown): boolean {
    const status = error instanceof SdkHttpError ? error.status : (error as { code?: unknown }).code;
    return error instanceof UnauthorizedError || error instanceof InsufficientScopeError || status === 401;
  }

  private describe(error: unknown): string {
    if (this.transport instanceof ProcessTransport && this.transport.problem) return this.transport.problem;
    if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout)
      return 'It did not answer in time.';
    const cause =
      error instanceof Error && error.cause instanceof Error
        ? ` (${error.cause.message || (error.cause as NodeJS.ErrnoException).code})`
        : '';
    return clip(messageOf(error) + cause, 500).replace(/(?<![.…])$/, '.');
  }
}
