// One turn's line to the model. Sub-agents share it, and with it the turn's limits.
import { isBuiltIn } from '../agent/catalog';
import { ContextBudget } from '../agent/context/budget';
import { sizeOf } from '../agent/context/size';
import { checkLimits } from '../agent/limits';
import { entryFor, type Model } from '../agent/model';
import { withRetries } from '../agent/retries';
import type { Entry, Log } from '../protocol/entries';
import type { Delta, Retry } from '../protocol/events';
import { connect, contextLimits, modelAt } from './connect';
import type { Host } from './host';

/** Below this, no model's window is near, so a short conversation need not look it up. */
const SMALL_CONTEXT_TOKENS = 20_000;

interface Speaker {
  log: Log;
  /** What a summary must not lose. */
  facts: () => string[];
  retell?: () => Promise<void>;
  onDelta?: (delta: Delta) => void;
  onSummarising?: (isSummarising: boolean) => void;
}

export type ModelLine = (speaker: Speaker) => ContextBudget;

export async function openLine(
  host: Host,
  turn: () => readonly Entry[],
  onRetry: (retry: Retry | undefined) => void,
  closing: AbortSignal,
): Promise<ModelLine> {
  const connection = await connect(host);
  // The whole turn goes to one model, whatever is picked in the meantime.
  const settings = host.settings();
  const endpoint = { ...host, settings: () => settings };
  let underWay = 0;

  return ({ log, facts, retell, onDelta, onSummarising }) => {
    let isSummarising = false;
    const direct = modelAt(endpoint, connection, {
      onDelta: (delta) => void (isSummarising || onDelta?.(delta)),
      onWaste: (reply) => log.append(entryFor(reply)),
    });
    const informed: Model = (history, signal) => {
      checkLimits(turn(), underWay, settings);
      underWay++;
      const reply = direct(history, signal).finally(() => underWay--);
      if (!isBuiltIn(settings.model) || sizeOf(log.entries) > SMALL_CONTEXT_TOKENS)
        host.catalog.refreshOnce(connection, closing);
      return reply;
    };
    return new ContextBudget({
      log,
      model: withRetries(informed, onRetry),
      limits: () => contextLimits(endpoint),
      facts,
      retell,
      onSummarising: (now) => {
        isSummarising = now;
        onSummarising?.(now);
      },
    });
  };
}
