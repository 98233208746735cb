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
  type Tool,
  type Transport,
} from '@modelcontextprotocol/client';
import * as z from 'zod';
import { clip, messageOf } from '../../protocol/wording';
import { within } from '../../system/async';
import type { Secrets } from '../host';
import type { Address, Command } from '../launch';
import type { Listed } from '../mcp-tools';
import { Account, type AuthChallenge } from './account';
import { ProcessTransport } from './process-transport';

export { accountKey, signIn } from './account';

/** The first start can download the server. */
const START_SECONDS = 120;
/** Progress starts it again. */
const CALL_SECONDS = 600;
const MAX_TOOLS = 2_000;
/** A server can announce a change in answer to each listing. */
const RELIST_MS = 200;
const GOODBYE_MS = 1_000;

interface Listener {
  onLog: (line: string) => void;
  onSecret: (secret: string) => void;
  onTools: (tools: Listed[]) => void;
  /** With a challenge, a sign-in would mend it. */
  onEnd: (problem: string, challenge?: AuthChallenge) => void;
}

/** A call that `isUnsent` never reached a tool. With `mayRepeat`, a new connection could take it. */
type Outcome = { result: CallResult } | { problem: string; isUnsent: boolean; mayRepeat: boolean };

export class McpConnection {
  private client: Client | undefined;
  private transport: Transport | undefined;
  private link: WebLink | undefined;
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
    const params = { name, arguments: input };
    try {
      const { client } = this;
      if (!client) throw new Error('It is not connected.');
      if (client.getProtocolEra() !== 'modern')
        return { result: await client.request({ method: 'tools/call', params }, callResult, options) };
      // The newer protocol copies inputs into headers. The output schema is left out: what has taken effect is not thrown away for its form.
      const toolDefinition = { name, inputSchema } as Tool;
      return { result: callResult.parse(await client.callTool(params, { ...options, toolDefinition })) };
    } catch (error) {
      signal.throwIfAborted();
      return this.outcomeOf(error);
    }
  }

  async close(): Promise<void> {
    const { transport } = this;
    if (transport instanceof StreamableHTTPClientTransport)
      await within(GOODBYE_MS, undefined, () => transport.terminateSession()).catch(() => undefined);
    await this.client?.close().catch(() => undefined);
    await transport?.close().catch(() => undefined);
  }

  private outcomeOf(error: unknown): Outcome {
    if (error instanceof ProtocolError && !error.message.includes(CUT_OFF))
      return { result: { content: [{ type: 'text', text: error.message }], isError: true } };
    const problem = this.describe(error);
    const status = error instanceof SdkHttpError ? error.status : undefined;
    // A server that was restarted no longer knows our session.
    const isForgotten =
      this.transport?.sessionId !== undefined &&
      (status === 404 || (status === 400 && /session/i.test(problem)));
    // The token that a `headersHelper` gave may have run out.
    const isStale =
      'url' in this.launch && !!this.launch.hasHelper && (this.isRefusal(error) || status === 403);
    const mayRepeat = isForgotten || isStale || problem.includes('ECONNREFUSED');
    const isOnlyThisCall =
      status !== undefined || (error instanceof SdkError && error.code === SdkErrorCode.InvalidResult);
    if (isForgotten || isStale || this.isRefusal(error) || !isOnlyThisCall) this.fail(error);
    return {
      problem,
      mayRepeat,
      isUnsent: mayRepeat || this.isRefusal(error) || (status !== undefined && status < 500),
    };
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
        listChanged: { tools: { autoRefresh: false, debounceMs: RELIST_MS, onChanged } },
      },
    ));
    client.onerror = (error): void =>
      void (error.message.includes(CUT_OFF) || signal.aborted || listener.onLog(messageOf(error)));
    client.setNotificationHandler('notifications/message', ({ params: { level, data } }) =>
      listener.onLog(`${level}: ${typeof data === 'string' ? data : JSON.stringify(data)}`),
    );
    if ('url' in launch) {
      this.link = new WebLink(
        launch,
        this.secrets && (await Account.load(launch, this.secrets, listener.onSecret)),
      );
      this.transport = this.link.transport;
    } else this.transport = new ProcessTransport(launch, listener.onLog);
    signal.throwIfAborted();
    await client.connect(this.transport, { signal, timeout: START_SECONDS * 1000 });
    return client;
  }

  private async list(client: Client, signal: AbortSignal): Promise<void> {
    const listing = ++this.listings;
    const tools: Listed[] = [];
    const cursors = new Set<string>();
    for (let cursor: string | undefined; client.getServerCapabilities()?.tools;) {
      const found = await client.request({ method: 'tools/list', params: { cursor } }, toolsPage, { signal });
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
    else if (this.isRefusal(error) && this.link?.outage)
      this.listener.onEnd(`Its sign-in could not be renewed: HTTP ${this.link.outage}.`);
    else this.listener.onEnd(this.describe(error), this.isRefusal(error) ? this.link?.challenge : undefined);
  }

  private isRefusal(error: unknown): boolean {
    const status = error instanceof SdkHttpError ? error.status : (error as { code?: unknown }).code;
    return error instanceof UnauthorizedError || error instanceof InsufficientScopeError || status === 401;
  }

  private describe(error: unknown): string {
    const { transport } = this;
    if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout)
      return 'It did not answer in time.';
    const isAnswer = error instanceof ProtocolError;
    if (transport instanceof ProcessTransport && transport.problem && !isAnswer) return transport.problem;
    const cause =
      error instanceof Error && error.cause instanceof Error
        ? ` (${error.cause.message || (error.cause as NodeJS.ErrnoException).code})`
        : '';
    const status = error instanceof SdkHttpError ? `HTTP ${error.status}. ` : '';
    return clip(status + messageOf(error) + cause, 500).replace(/(?<![.…])$/, '.');
  }
}

const resource = z.object({
  uri: z.string(),
  mimeType: z.string().nullish(),
  text: z.string().nullish(),
  blob: z.string().nullish(),
});
const block = z.union([
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.literal('image'), data: z.string() }),
  z.object({ type: z.literal('resource_link'), name: z.string().catch('link'), uri: z.string() }),
  z.object({ type: z.literal('resource'), resource }),
  z
    .object({ type: z.string() })
    .catch({ type: 'unknown' })
    .transform(({ type }) => ({ type: 'other' as const, kind: type })),
]);

const callResult = z.object({
  content: z.array(block).nullish(),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().catch(false),
});
export type CallResult = z.infer<typeof callResult>;

const toolsPage = z.object({
  tools: z
    .array(z.looseObject({ name: z.string() }).nullable().catch(null))
    .transform((tools) => tools.filter((tool) => tool !== null)),
  nextCursor: z.string().nullish(),
});

const CUT_OFF = 'The connection ended before the answer.';

class WebLink {
  readonly transport: Transport;
  challenge: AuthChallenge = {};
  /** The status, if a sign-in could not be renewed because its server failed. */
  outage: number | undefined;

  constructor(
    private readonly address: Address,
    authProvider: Account | undefined,
  ) {
    const [url, options] = [new URL(address.url), { authProvider, fetch: this.fetch.bind(this) }];
    this.transport = address.isSse
      ? new SSEClientTransport(url, options)
      : withCutOffs(new StreamableHTTPClientTransport(url, { ...options, onInsufficientScope: 'throw' }));
  }

  /** The client would send the definition's headers to the authorization server too. */
  private async fetch(url: string | URL, init?: RequestInit): Promise<Response> {
    const isOwn = new URL(url).origin === new URL(this.address.url).origin;
    const headers = new Headers(isOwn ? this.address.headers : {});
    for (const [name, value] of new Headers(init?.headers)) headers.set(name, value);
    const response = await fetch(url, { ...init, headers });
    const isEndpoint = new URL(url).href === this.address.url;
    if (!isEndpoint && init?.method === 'POST')
      this.outage = response.status >= 500 ? response.status : undefined;
    if (isEndpoint && (response.status === 401 || response.status === 403)) {
      const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(response);
      this.challenge = { resourceMetadataUrl, scope };
    }
    return response;
  }
}

/** The client would wait out its timeout for an answer that can no longer come. It ignores a second answer. */
function withCutOffs(transport: StreamableHTTPClientTransport): Transport {
  const send = transport.send.bind(transport);
  transport.send = (message, sending): Promise<void> => {
    const onRequestStreamEnd = (): void => {
      if (isJSONRPCRequest(message))
        transport.onmessage?.({ jsonrpc: '2.0', id: message.id, error: { code: -32_000, message: CUT_OFF } });
    };
    return send(message, { onRequestStreamEnd, ...sending });
  };
  return transport;
}
