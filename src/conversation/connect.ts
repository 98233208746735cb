// From a front end's key and settings to a model that can be asked.
import { anthropicModel, type Connection, type ModelOptions } from '../agent/anthropic';
import { correctionFor, OUTPUT_SHARE } from '../agent/catalog';
import { culpritOf, ModelError, type Model } from '../agent/model';
import type { Host } from './host';

const SECRET_HEADER = /(\b|_)(auth|authorization|key|apikey|token|secret|cookie)(\b|_)/i;

/** All that it takes to reach the API. */
export type Endpoint = Pick<Host, 'apiKey' | 'settings' | 'redactor' | 'catalog' | 'trace'>;

export async function connect(host: Endpoint): Promise<Connection> {
  const { redactor } = host;
  const apiKey = await host.apiKey();
  if (!apiKey) throw new ModelError('Enter an API key to go on.', { remedy: 'setKey' });
  hideSecrets(host, apiKey);
  const { baseUrl, headers } = host.settings();
  return { apiKey, baseUrl, headers, redactor };
}

export function hideSecrets({ redactor, settings }: Endpoint, apiKey = ''): void {
  redactor.add(apiKey);
  for (const [name, value] of Object.entries(settings().headers))
    if (SECRET_HEADER.test(name)) redactor.add(value.trim().replace(/^(Bearer|Basic) /i, ''));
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
  return { budget: Math.min(contextTokens, Math.floor(window * (1 - OUTPUT_SHARE))), window };
}
