// OAuth for one address: what is stored of it, and signing in through the browser.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import {
  auth,
  computeScopeUnion,
  type OAuthClientMetadata,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
} from '@modelcontextprotocol/client';
import { within } from '../../system/async';
import { hashOf } from '../../system/util';
import type { Secrets, User } from '../host';
import type { Address } from '../launch';

const SIGN_IN_MINUTES = 5;
const OTHER_WINDOW_MS = 1_000;

/** What a server said that it wants. */
export interface AuthChallenge {
  resourceMetadataUrl?: URL;
  scope?: string;
}

interface Stored {
  redirectUrl: string;
  client?: StoredOAuthClientInformation;
  tokens?: StoredOAuthTokens;
}

export function accountKey({ url }: Address): string {
  return `greenlight.mcp.oauth.${hashOf(url)}`;
}

export class Account implements OAuthClientProvider {
  /** Where the client would have sent the user. Only a sign-in goes there. */
  authorizationUrl: URL | undefined;
  readonly sdkLogger = {};

  private readonly nonce = randomUUID();
  private verifier = '';
  private refused: string | undefined;
  private discovery: OAuthDiscoveryState | undefined;

  constructor(
    private readonly address: Address,
    private readonly secrets: Secrets,
    private stored: Stored,
    private readonly onSecret?: (secret: string) => void,
  ) {}

  /** Undefined until the user has signed in. */
  static async load(
    address: Address,
    secrets: Secrets,
    onSecret?: (secret: string) => void,
  ): Promise<Account | undefined> {
    const json = await secrets.get(accountKey(address));
    return json ? new Account(address, secrets, JSON.parse(json) as Stored, onSecret) : undefined;
  }

  get redirectUrl(): string {
    return this.stored.redirectUrl;
  }

  get clientMetadata(): OAuthClientMetadata {
    return {
      client_name: 'Greenlight',
      redirect_uris: [this.redirectUrl],
      grant_types: ['authorization_code', 'refresh_token'],
      response_types: ['code'],
      token_endpoint_auth_method: 'none',
    };
  }

  state = (): string => this.nonce;
  codeVerifier = (): string => this.verifier;
  saveCodeVerifier = (verifier: string): void => void (this.verifier = verifier);
  discoveryState = (): OAuthDiscoveryState | undefined => this.discovery;
  saveDiscoveryState = (state: OAuthDiscoveryState): void => void (this.discovery = state);
  redirectToAuthorization = (url: URL): void => void (this.authorizationUrl = url);
  saveClientInformation = (client: StoredOAuthClientInformation): void => void (this.stored.client = client);

  clientInformation(): StoredOAuthClientInformation | undefined {
    const { clientId, clientSecret } = this.address.oauth;
    return clientId
      ? { ...this.stored.client, client_id: clientId, client_secret: clientSecret }
      : this.stored.client;
  }

  async tokens(): Promise<StoredOAuthTokens | undefined> {
    // Another window may have renewed them, which can spend the old ones.
    const latest = (await Account.load(this.address, this.secrets))?.stored.tokens;
    const isUsable = this.stored.tokens && latest?.access_token !== this.refused;
    for (const secret of [latest?.access_token, latest?.refresh_token]) if (secret) this.onSecret?.(secret);
    if (isUsable) this.stored.tokens = latest;
    return isUsable ? latest : undefined;
  }

  /** An answer leaves the scope out when it is as asked, or as before. */
  async saveTokens(tokens: StoredOAuthTokens): Promise<void> {
    const scope =
      tokens.scope ??
      this.stored.tokens?.scope ??
      this.authorizationUrl?.searchParams.get('scope') ??
      undefined;
    this.stored.tokens = { ...tokens, scope };
    await this.secrets.store(accountKey(this.address), JSON.stringify(this.stored));
  }

  async invalidateCredentials(what: string): Promise<void> {
    if (what === 'all' || what === 'client') this.stored.client = undefined;
    if (what !== 'all' && what !== 'tokens') return;
    this.refused = this.stored.tokens?.access_token;
    // Time for a window that got there first to store what it was given.
    if (this.refused) await delay(OTHER_WINDOW_MS);
  }
}

/** Each sign-in registers anew, since it listens on another port. What was stored stays until it has worked. */
export async function signIn(
  address: Address,
  challenge: AuthChallenge,
  { secrets, openBrowser }: User,
  signal: AbortSignal,
): Promise<void> {
  const granted = (await (await Account.load(address, secrets))?.tokens())?.scope;
  const { callbackPort, scopes } = address.oauth;
  const listener = createServer().listen(callbackPort ?? 0, '127.0.0.1');
  try {
    await once(listener, 'listening');
    // A client that was registered by hand has the name in its address.
    const redirectUrl = `http://${callbackPort ? 'localhost' : '127.0.0.1'}:${(listener.address() as AddressInfo).port}/callback`;
    const account = new Account(address, secrets, { redirectUrl });
    const options = {
      ...challenge,
      serverUrl: address.url,
      scope: (scopes ?? challenge.scope) && computeScopeUnion(granted, scopes, challenge.scope),
    };
    const isDone = await within(SIGN_IN_MINUTES * 60_000, signal, async () => {
      await auth(account, options).catch((cause: unknown) => {
        if (!/dynamic client registration/.test(String(cause))) throw cause;
        throw new Error(
          'This server takes only clients that are registered by hand. Give one as oauth.clientId in its definition.',
          { cause },
        );
      });
      const url = account.authorizationUrl;
      if (!url || !/^https?:$/.test(url.protocol))
        throw new Error('The server gave no web address to sign in at.');
      const answering = answerTo(account.state(), listener);
      if ((await openBrowser(url.href)) === false) throw new Error('The browser was not opened.');
      const answer = await answering;
      const authorizationCode = answer.get('code');
      if (!authorizationCode)
        throw new Error(`The sign-in was refused: ${answer.get('error_description') ?? answer.get('error')}`);
      return auth(account, { ...options, authorizationCode, iss: answer.get('iss') ?? undefined });
    });
    if (!isDone) throw new Error(`The sign-in was not finished within ${SIGN_IN_MINUTES} minutes.`);
  } finally {
    listener.close();
  }
}

function answerTo(state: string, listener: Server): Promise<URLSearchParams> {
  return new Promise((resolve) =>
    listener.on('request', ({ url = '' }, response) => {
      const answer = new URLSearchParams(url.replace(/^[^?]*/, ''));
      const isOurs = answer.get('state') === state;
      response.writeHead(isOurs ? 200 : 404, { 'content-type': 'text/plain', connection: 'close' });
      response.end(
        isOurs
          ? 'You can close this page, and go back to Greenlight.'
          : 'This is not the sign-in that Greenlight waits for.',
      );
      if (isOurs) resolve(answer);
    }),
  );
}
