// Where requests go, and what is known of the models there: from the Models API, from errors, or else built in.
import type { Redactor } from '../system/redactor';
import { withoutScheme } from '../system/secrets/values';
import { RemediableError } from '../system/util';
import { listModels, type Connection } from './anthropic';
import { BUILT_IN_MODELS, guessInfo, OUTPUT_SHARE, type Effort, type ModelInfo, type Price } from './catalog';
import { hideCredentials } from './providers';

export const DEFAULT_CONTEXT_TOKENS = 100_000;
const SECRET_HEADER = /(\b|_)(auth|authorization|key|apikey|token|secret|cookie)(\b|_)/i;

export interface ModelSettings extends Pick<Connection, 'provider' | 'baseUrl' | 'headers'> {
  model: string;
  effort: Effort;
  prices: Record<string, Price>;
  idleTimeout: number;
  contextTokens: number;
}

/** All that it takes to reach the API. */
export interface Endpoint {
  apiKey: () => Promise<string | undefined>;
  /** For a key that can act on several workspaces. */
  workspaceId?: () => Promise<string | undefined>;
  settings: () => ModelSettings;
  redactor: Redactor;
  catalog: ModelCatalog;
  /** Is given a line for each request, with its id and timings. */
  trace?: (line: string) => void;
}

/** From then on, the key and secret headers are blanked wherever they turn up. */
export async function connect(endpoint: Endpoint): Promise<Connection> {
  const { redactor } = endpoint;
  const reading = endpoint.apiKey();
  // A cloud needs no key, but one that is there is just as secret.
  redactor.add((await reading.catch(() => undefined)) ?? '');
  const { provider, baseUrl, headers } = endpoint.settings();
  hideCredentials(provider, redactor);
  for (const [name, value] of Object.entries(headers))
    if (SECRET_HEADER.test(name)) redactor.add(withoutScheme(value));
  if (provider !== 'anthropic') return { provider, apiKey: '', baseUrl, headers, redactor };
  const [apiKey, workspaceId] = [await reading, await endpoint.workspaceId?.()];
  if (!apiKey) throw new RemediableError('Enter an API key to go on.', 'setKey');
  const all = workspaceId ? { 'anthropic-workspace-id': workspaceId, ...headers } : headers;
  return { provider, apiKey, baseUrl, headers: all, redactor };
}

/** What the catalog knows an endpoint by: its base URL, or the name of its cloud. */
export function placeOf({ provider, baseUrl }: Pick<Connection, 'provider' | 'baseUrl'>): string {
  return provider === 'anthropic' ? baseUrl : provider;
}

/** In tokens. */
export function contextLimits(
  settings: ModelSettings,
  catalog: ModelCatalog,
): { budget: number; window: number } {
  const { model, contextTokens } = settings;
  const { window, isWindowUnknown } = catalog.infoOf(placeOf(settings), model);
  // The user knows their own server better than our guess does.
  if (isWindowUnknown && contextTokens !== DEFAULT_CONTEXT_TOKENS)
    return { budget: contextTokens, window: Math.ceil(contextTokens / (1 - OUTPUT_SHARE)) };
  return { budget: Math.min(contextTokens, Math.floor(window * (1 - OUTPUT_SHARE))), window };
}

/** By `placeOf`. */
export type ModelLists = Record<string, ModelInfo[]>;

export class ModelCatalog {
  private readonly asked = new Set<string>();
  private readonly corrections = new Map<string, Partial<ModelInfo>>();

  /** A front end can store `lists`, so that the next window's first request has them. */
  constructor(
    private lists: ModelLists = {},
    private readonly onChange?: (lists: ModelLists) => void,
  ) {}

  modelsAt(place: string): ModelInfo[] {
    return this.lists[place] ?? BUILT_IN_MODELS;
  }

  infoOf(place: string, model: string): ModelInfo {
    const listed = this.lists[place]?.find(({ id }) => id === model);
    return { ...(listed ?? guessInfo(model, place)), ...this.corrections.get(`${place} ${model}`) };
  }

  correct(place: string, model: string, correction: Partial<ModelInfo>): void {
    const key = `${place} ${model}`;
    const isTold = correction.window !== undefined && { isWindowUnknown: false };
    this.corrections.set(key, { ...this.corrections.get(key), ...correction, ...isTold });
  }

  /** Asks the endpoint. Resolves with whether it has a list. */
  async refresh(connection: Connection, signal: AbortSignal): Promise<boolean> {
    this.asked.add(placeOf(connection));
    const models = await listModels(connection, signal).catch(() => []);
    if (signal.aborted) this.asked.delete(placeOf(connection));
    if (models.length === 0) return false;
    this.lists = { ...this.lists, [placeOf(connection)]: models };
    this.onChange?.(this.lists);
    return true;
  }

  /** Nothing waits for it. */
  refreshOnce(connection: Connection, signal: AbortSignal): void {
    if (!this.asked.has(placeOf(connection))) void this.refresh(connection, signal);
  }
}
