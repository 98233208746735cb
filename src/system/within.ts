/** Gives undefined when `work` takes longer, and rejects on Stop. Either way, the signal that it was given aborts. */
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
