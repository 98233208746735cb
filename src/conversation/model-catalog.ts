// What is known of an endpoint's models: from its Models API, from its errors, or else from the built-in list.
import { listModels, type Connection } from '../agent/anthropic';
import { BUILT_IN_MODELS, guessInfo, type ModelInfo } from '../agent/catalog';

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

  /** Resolves with whether the endpoint has a list. */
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
