// What shim.ts and the code for one program give each other.
import type { Filter, ReportRecord } from './contract';

export interface Invocation {
  args: string[];
  filter: Filter;
  report: (record: ReportRecord) => void;
  /** Runs the real program, and gives what it printed. */
  ask: (args: string[]) => string;
}

export interface TestCommand {
  args: string[];
  /** Gets both streams, in order, and prints what the caller should see. */
  onLine: (line: string) => void;
  /** Gives the exit code. */
  finish: (code: number) => number;
}

/** Undefined for a line that is other text. */
export function parseJsonLine<Shape>(line: string, key: keyof Shape & string): Shape | undefined {
  try {
    const value = line.startsWith('{') ? (JSON.parse(line) as object) : {};
    return key in value ? (value as Shape) : undefined;
  } catch {
    return undefined;
  }
}

/** The arguments before the first separator, and the rest, with it. */
export function splitAt(args: string[], separator: RegExp): [string[], string[]] {
  const index = args.findIndex((word) => separator.test(word));
  return index < 0 ? [args, []] : [args.slice(0, index), args.slice(index)];
}
