/** Tells `listener` of all text that this process prints from now on. */
export function onPrint(listener: (text: string) => void): void {
  for (const stream of [process.stdout, process.stderr]) {
    const write = stream.write.bind(stream) as (...args: unknown[]) => boolean;
    stream.write = (...args: unknown[]) => {
      if (typeof args[0] === 'string') listener(args[0]);
      return write(...args);
    };
  }
}
