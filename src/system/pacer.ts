import { setImmediate as yieldToOthers } from 'node:timers/promises';

const SLICE_MS = 15;

/** Over many files, synchronous calls are several times faster. Await this between them to stay responsive. */
export function pacer(signal: AbortSignal): () => Promise<void> | undefined {
  let pausedAt = performance.now();
  return () => {
    signal.throwIfAborted();
    if (performance.now() - pausedAt < SLICE_MS) return undefined;
    return yieldToOthers().then(() => void (pausedAt = performance.now()));
  };
}
