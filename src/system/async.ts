// Taking turns, staying responsive and giving up in time.
import { setImmediate as yieldToOthers } from 'node:timers/promises';

/** Gives a function that starts each piece of work once the one before it is over. */
export function oneAtATime(): <Result>(work: () => Promise<Result>) => Promise<Result> {
  let queue: Promise<unknown> = Promise.resolve();
  return (work) => {
    const result = queue.then(work);
    queue = result.catch(() => undefined);
    return result;
  };
}

/** For work that must be finished, also after Stop. */
export const UNSTOPPABLE = new AbortController().signal;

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

/** Gives undefined when `work` takes longer, and rejects on Stop. In those two cases, the signal that it was given aborts. */
export async function within<Result>(
  ms: number,
  stop: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result | undefined> {
  stop?.throwIfAborted();
  const over = new AbortController();
  const end = (): void => over.abort();
  const ended = new Promise<undefined>((resolve) =>
    over.signal.addEventListener('abort', () => resolve(undefined)),
  );
  const timer = setTimeout(end, ms);
  stop?.addEventListener('abort', end);
  try {
    const result = await Promise.race([ended, work(over.signal)]);
    stop?.throwIfAborted();
    return result;
  } finally {
    clearTimeout(timer);
    stop?.removeEventListener('abort', end);
  }
}
