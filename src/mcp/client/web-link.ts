// The transport to a server's address, and what its refusals have said.
import {
  extractWWWAuthenticateParams,
  isJSONRPCRequest,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import type { Address } from '../launch';
import type { Account, Challenge } from './account';

export const CUT_OFF = 'The connection ended before the answer.';

export class WebLink {
  readonly transport: Transport;
  challenge: Challenge = {};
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
