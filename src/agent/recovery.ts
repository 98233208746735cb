// Wrappers that get a request through when the first attempt fails.
import { setTimeout as delay } from 'node:timers/promises';
import type { Log } from '../protocol/entries';
import type { Retry } from '../protocol/events';
import { historyOf } from './history';
import { ModelError, type Model } from './model';

const BACKOFF_MS = [500, 1_000, 2_000, 4_000, 8_000];
/** A server that asks for more than this is better left to the user's Retry button. */
const LONGEST_WAIT_MS = 120_000;

export function withRetries(model: Model, onRetry: (retry: Retry | undefined) => void): Model {
  return async (history, signal) => {
    for (const backoff of BACKOFF_MS) {
      try {
        return await model(history, signal);
      } catch (error) {
        if (!(error instanceof ModelError)) throw error;
        const { retryAfterMs } = error.recovery;
        if (retryAfterMs === undefined || retryAfterMs > LONGEST_WAIT_MS) throw error;
        const wait = retryAfterMs || backoff * (0.75 + Math.random() / 4);
        onRetry({ reason: error.message, at: Date.now() + wait });
        await delay(wait, undefined, { signal }).finally(() => onRetry(undefined));
      }
    }
    return model(history, signal);
  };
}

/** When the API rejects something in the history, every later request would fail too, so it is set aside. */
export function withSetAside(model: Model, log: Log): Model {
  return async (history, signal) => {
    try {
      return await model(history, signal);
    } catch (error) {
      if (!(error instanceof ModelError) || !error.recovery.culprit) throw error;
      const { culprit } = error.recovery;
      log.append({
        type: 'context',
        message: `${error.message} The conversation goes on without the earlier ${culprit}.`,
        imagesReplacedBy:
          culprit === 'images' ? 'The API rejected an image, so this one was left out.' : undefined,
      });
      return model(historyOf(log.entries), signal);
    }
  };
}
