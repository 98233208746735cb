// What the loop knows about a model.
import type { Remedy, ReplyBlock, Usage } from '../protocol/entries';
import type { History } from './history';

export interface Reply {
  model: string;
  content: ReplyBlock[];
  /** The API's stop reason, or `stopped` when the user cut the stream short. */
  stopReason: string;
  /** Why the model refused, if it said. */
  refusal?: string;
  usage: Usage;
  costUsd: number | null;
}

/** Resolves with what had arrived when `signal` aborts, or rejects if nothing had. */
export type Model = (history: History, signal: AbortSignal) => Promise<Reply>;

/** A call's input holds this one field, with the raw text, when the model sent something other than a JSON object. */
export const INVALID_JSON = 'INVALID_JSON';

export interface Recovery {
  remedy: Remedy;
  /** Set when the same request may work later. Zero leaves the delay to us. */
  retryAfterMs?: number;
  /** Set when the request will work without this part of the history. */
  culprit?: 'thinking' | 'images';
}

/** A failed request, in words for the user. */
export class ModelError extends Error {
  constructor(
    message: string,
    readonly recovery: Recovery,
  ) {
    super(message);
  }
}
