// What the loop knows about a model.
import type { NewEntry, Remedy, ReplyBlock, Usage } from '../protocol/entries';
import type { History } from './history';

export interface Reply {
  model: string;
  content: ReplyBlock[];
  /** The API's stop reason, `stopped` when the user cut the stream short, or `failed` when it broke. */
  stopReason: string;
  /** Why the model refused, if it said. */
  refusal?: string;
  usage: Usage;
  costUsd: number | null;
  requestId?: string;
}

/** For display and cost alone, until the caller says that it is kept. */
export function entryFor(reply: Reply): Extract<NewEntry, { type: 'reply' }> {
  const { model, content, stopReason, usage, costUsd, requestId } = reply;
  return { type: 'reply', model, content, kept: false, stopReason, usage, costUsd, requestId };
}

/** Resolves with what had arrived when `signal` aborts, or rejects if nothing had. */
export type Model = (history: History, signal: AbortSignal) => Promise<Reply>;

/** A call's input holds this one field, with the raw text, when the model sent something other than a JSON object. */
export const INVALID_JSON = 'INVALID_JSON';

export interface Recovery {
  remedy: Remedy;
  /** Set when the same request may work later. Zero leaves the delay to us. */
  retryAfterMs?: number;
  /** Set when the request may work without this. */
  culprit?: Culprit;
}

export interface Overflow {
  kind: 'length';
  /** As the API counted them, if it said. */
  tokens?: number;
  window?: number;
}

export type Culprit =
  | Overflow
  | { kind: 'thinking' | 'image' | 'message'; /** Such as `messages.3.content.0`. */ paths: string[] }
  | { kind: 'parameter'; complaint: string }
  | { kind: 'tool'; index: number };

/** A failed request, in words for the user. */
export class ModelError extends Error {
  constructor(
    message: string,
    readonly recovery: Recovery,
  ) {
    super(message);
  }
}

export function culpritOf(error: unknown): Culprit | undefined {
  return error instanceof ModelError ? error.recovery.culprit : undefined;
}
