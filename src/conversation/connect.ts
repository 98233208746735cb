// From a front end's key and settings to a model that can be asked.
import { anthropicModel, type Connection, type ModelOptions } from '../agent/anthropic';
import { correctionFor } from '../agent/catalog';
import { culpritOf, ModelError, type Model } from '../agent/model';
import type { Host } from './host';

/** Of the model's window, the most that a conversation takes before it is summarised. */
const MAX_WINDOW_SHARE = 0.8;
const SECRET_HEADER = /auth|key|token|secret|cookie/i;

/** All that it takes to reach the API. */
export type Endpoint = Pick<Host, 'apiKey' | 'settings' | 'redactor' | 'catalog' | 'trace'>;

export async function connect(host: Endpoint): Promise<Connection> {
  const { redactor } = host;
  const apiKey = await host.apiKey();
  if (!apiKey) throw new ModelError('Enter an API key to go on.', { remedy: 'setKey' });
  redactor.add(apiKey);
  const { baseUrl, headers } = host.settings();
  for (const [name, value] of Object.entries(headers))
    if (SECRET_HEADER.test(name)) redactor.add(value.trim().replace(/^(Bearer|Basic) /i, ''));
  return { apiKey, baseUrl, headers, redactor };
}

/** Where the API says that the model is not as the catalog has it, the catalog learns. */
export function modelAt(
  host: Endpoint,
  connection: Connection,
  watcher: Pick<ModelOptions, 'onDelta' | 'onWaste'> = {},
): Model {
  const { catalog, trace } = host;
  const settings = host.settings();
  const info: ModelOptions['info'] = () => catalog.infoOf(connection.baseUrl, settings.model);
  const model = anthropicModel({ ...settings, ...connection, ...watcher, info, trace });
  return async (history, signal) => {
    for (;;) {
      const sent = info();
      try {
        return await model(history, signal);
      } catch (error) {
        const culprit = culpritOf(error);
        if (culprit?.kind === 'length' && culprit.window)
          catalog.correct(connection.baseUrl, settings.model, { window: culprit.window });
        const correction = culprit?.kind === 'parameter' && correctionFor(sent, culprit.complaint);
        if (!correction) throw error;
        catalog.correct(connection.baseUrl, settings.model, correction);
      }
    }
  };
}

/** In tokens. */
export function contextLimits({ settings, catalog }: Endpoint): { budget: number; window: number } {
  const { baseUrl, model, contextTokens } = settings();
  const { window } = catalog.infoOf(baseUrl, model);
  return { budget: Math.min(contextTokens, Math.floor(window * MAX_WINDOW_SHARE)), window };
}
