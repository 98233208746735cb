import { setTimeout as delay } from 'node:timers/promises';
import type { Retry } from '../protocol/events';
import { ModelError, type Model } from './model';

const BACKOFF_MS = [500, 1_000, 2_000, 4_000, 8_000];
/** A server that asks for more than this is better left to the user's Retry button. */
const LONGEST_WAIT_MS = 300_000;

/** Only a whole reply comes out, so no retry can double a text or a call. */
export function withRetries(model: Model, onRetry: (retry: Retry | undefined) => void): Model {
  return async (history, signal) => {
    for (const backoff of BACKOFF_MS) {
      try {
        return await model(history, signal);
      } catch (error) {
        if (!(error instanceof ModelError) || error.recovery.retryAfterMs === undefined) throw error;
        const { retryAfterMs } = error.recovery;
        if (retryAfterMs > LONGEST_WAIT_MS) {
          const advice = `The API asks to wait ${Math.ceil(retryAfterMs / 60_000)} minutes.`;
          throw new ModelError(`${error.message} ${advice}`, error.recovery);
        }
        const wait = retryAfterMs || backoff * (0.75 + Math.random() / 4);
        onRetry({ reason: error.message, at: Date.now() + wait });
        await delay(wait, undefined, { signal }).finally(() => onRetry(undefined));
      }
    }
    return model(history, signal);
  };
}
