// Where requests go, and what is known of the models there: from the Models API, from errors, or else built in.
import type { Redactor } from '../system/redactor';
import { RemediableError } from '../system/util';
import { listModels, type Connection } from './anthropic';
import { BUILT_IN_MODELS, guessInfo, OUTPUT_SHARE, type Effort, type ModelInfo, type Price } from './catalog';

const SECRET_HEADER = /(\b|_)(auth|authorization|key|apikey|token|secret|cookie)(\b|_)/i;

export interface ModelSettings extends Pick<Connection, 'baseUrl' | 'headers'> {
  model: string;
  effort: Effort;
  prices: Record<string, Price>;
  idleTimeout: number;
  contextTokens: number;
}

/** All that it takes to reach the API. */
export interface Endpoint {
  apiKey: () => Promise<string | undefined>;
  settings: () => ModelSettings;
  redactor: Redactor;
  catalog: ModelCatalog;
  /** Is given a line for each request, with its id and timings. */
  trace?: (line: string) => void;
}

/** From then on, the key and secret headers are blanked wherever they turn up. */
export async function connect({ apiKey: readKey, settings, redactor }: Endpoint): Promise<Connection> {
  const apiKey = await readKey();
  redactor.add(apiKey ?? '');
  const { baseUrl, headers } = settings();
  for (const [name, value] of Object.entries(headers))
    if (SECRET_HEADER.test(name)) redactor.add(value.trim().replace(/^(Bearer|Basic) /i, ''));
  if (!apiKey) throw new RemediableError('Enter an API key to go on.', 'setKey');
  return { apiKey, baseUrl, headers, redactor };
}

/** In tokens. */
export function contextLimits(
  { baseUrl, model, contextTokens }: ModelSettings,
  catalog: ModelCatalog,
): { budget: number; window: number } {
  const { window } = catalog.infoOf(baseUrl, model);
  return { budget: Math.min(contextTokens, Math.floor(window * (1 - OUTPUT_SHARE))), window };
}

/** By base URL. */
export type ModelLists = Record<string, ModelInfo[]>;

export class ModelCatalog {
  private readonly asked = new Set<string>();
  private readonly corrections = new Map<string, Partial<ModelInfo>>();

  /** A front end can store `lists`, so that the next window's first request has them. */
  constructor(
    private lists: ModelLists = {},
    private readonly onChange?: (lists: ModelLists) => void,
  ) {}

  modelsAt(baseUrl: string): ModelInfo[] {
    return this.lists[baseUrl] ?? BUILT_IN_MODELS;
  }

  infoOf(baseUrl: string, model: string): ModelInfo {
    const listed = this.lists[baseUrl]?.find(({ id }) => id === model);
    return { ...(listed ?? guessInfo(model)), ...this.corrections.get(`${baseUrl} ${model}`) };
  }

  correct(baseUrl: string, model: string, correction: Partial<ModelInfo>): void {
    const key = `${baseUrl} ${model}`;
    this.corrections.set(key, { ...this.corrections.get(key), ...correction });
  }

  /** Asks the endpoint. Resolves with whether it has a list. */
  async refresh(connection: Connection, signal: AbortSignal): Promise<boolean> {
    this.asked.add(connection.baseUrl);
    const models = await listModels(connection, signal).catch(() => []);
    if (signal.aborted) this.asked.delete(connection.baseUrl);
    if (models.length === 0) return false;
    this.lists = { ...this.lists, [connection.baseUrl]: models };
    this.onChange?.(this.lists);
    return true;
  }

  /** Nothing waits for it. */
  refreshOnce(connection: Connection, signal: AbortSignal): void {
    if (!this.asked.has(connection.baseUrl)) void this.refresh(connection, signal);
  }
}
