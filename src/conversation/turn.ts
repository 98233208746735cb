import type { Ending } from '../protocol/entries';

/** What a job can do while it has the conversation. */
export interface Turn {
  signal: AbortSignal;
  /** Tells the model `note`, and lets it work until it stops. With nothing new to answer, it sends nothing. */
  converse(note?: string): Promise<Ending>;
}

/** All that a conversation does is a job: answering a message, a fix, a check. Continue runs the same job again. */
export type Job = (turn: Turn) => Promise<Ending>;

export const DONE: Ending = { status: 'done' };
