// What a conversation tells its front end, in order.
import type { Entry } from './entries';
import type { Tally } from './views';

/** A piece of the reply that is arriving. Shown, never stored. */
export interface Delta {
  block: number;
  kind: 'text' | 'thinking';
  text: string;
}

export interface Retry {
  reason: string;
  /** In epoch milliseconds. */
  at: number;
}

export interface TestProgress {
  /** Set for a run that Greenlight started itself. */
  title?: string;
  tally: Tally;
}

/** What is going on right now, which the log cannot tell. */
export interface Activity {
  busy: boolean;
  /** The ids of the calls that wait for Approve or Reject. */
  awaiting: string[];
  /** Messages that the model has not been given yet. */
  queued: string[];
  retry?: Retry;
  testing?: TestProgress;
}

export const IDLE: Activity = { busy: false, awaiting: [], queued: [] };

export type ConversationEvent =
  | { type: 'entry'; entry: Entry }
  | { type: 'delta'; delta: Delta }
  | { type: 'activity'; activity: Activity };
