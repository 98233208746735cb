// What the timeline is told of a change: who makes it, and how.
import type { Entry, Log } from '../protocol/entries';
import type { Snapshot } from '../system/snapshots/snapshot';
import type { Confined } from './held-back';

/** The conversation that acts. */
export interface Author {
  id: string;
  folder: string;
  /** The message or the fix that it works on. */
  task: string;
  /** A hash of the user's test commands. It throws while a setting is wrong. */
  testSettings: () => string;
  log: Log & { all: readonly Entry[] };
  /** Rejects unless a call may run although `problem` keeps it from being recorded. True if the user had to be asked. */
  permitWithoutUndo: (problem: string, signal: AbortSignal) => Promise<boolean>;
}

export type Cause =
  /** The bytes are given, not looked up: the user may be typing in the file all the while. */
  | { type: 'edit'; path: string; from: Buffer | undefined; to: Buffer; isApprovedTestChange: boolean }
  /** `approved` are the guarded files that the user has let it delete. With `hook`, it is that event's hooks that run. */
  | { type: 'command'; isBackground?: boolean; approved?: string[]; hook?: string; confined?: Confined }
  | { type: 'tests'; confined?: Confined };

export interface Recorded<Result> {
  result: Result;
  /** As the action left them. Undefined after an edit, and when there is a `problem`. */
  files?: Snapshot;
  /** Nothing but by-products changed in the meantime. */
  isSteady?: boolean;
}
