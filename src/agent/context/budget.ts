// Keeps the history within its budget, and gets past whatever in it the API will not take.
import { callsIn, type Entry, type Log } from '../../protocol/entries';
import { shortNumber } from '../../protocol/spending';
import { messageOf } from '../../protocol/wording';
import { contextOf, historyOf, historyToSend, intactResults } from '../history';
import { culpritOf, type Model, type Overflow } from '../model';
import { handoverText } from './handover';
import { withSetAside } from './set-aside';
import { estimate, sizeOf, sumOfTokens } from './size';
import { resultsWorth, summarise } from './summariser';

const MAX_RESCUES = 3;
const MAX_KEPT_STEPS = 3;
/** Of the window. */
const FULLEST = 0.9;
/** Of the budget, for the user's words, and as much again for the last steps. */
const KEPT_SHARE = 0.15;
const TOO_MUCH_AT_ONCE =
  '[Left out: with the other results of this step it did not fit. Ask for less at a time.]';

export interface BudgetOptions {
  log: Log;
  model: Model;
  limits: () => { budget: number; window: number };
  facts: () => string[];
  /** Logs again what the model must have, after a request's history was shortened on the way. */
  retell?: () => Promise<void>;
  onSummarising: (isSummarising: boolean) => void;
}

export class ContextBudget {
  constructor(private readonly options: BudgetOptions) {}

  /** The model for the loop. */
  readonly ask: Model = async (history, signal) => {
    const { log, model } = this.options;
    for (let rescues = 0; ; rescues++) {
      try {
        return await withSetAside(model, log)(rescues === 0 ? history : historyToSend(log), signal);
      } catch (error) {
        const culprit = culpritOf(error);
        if (!culprit || culprit.kind === 'parameter' || culprit.kind === 'tool' || rescues === MAX_RESCUES)
          throw error;
        if (culprit.kind === 'length')
          await this.shrink(signal, { overflow: culprit, cause: messageOf(error) });
        else if (rescues === 0 && culprit.paths.length > 0 && history.messages.length > 1)
          this.startOver(messageOf(error));
        else throw error;
        await this.options.retell?.();
      }
    }
  };

  async makeRoom(signal: AbortSignal): Promise<boolean> {
    const last = this.options.log.entries.findLast((entry) =>
      entry.type === 'reply' ? !entry.isSummary : entry.type === 'context' && entry.summary,
    );
    // With no step since the last summary, another would gain nothing.
    if (last?.type !== 'reply') return false;
    const isFull = last.stopReason === 'model_context_window_exceeded';
    if (!isFull && !this.isWorthSummarising()) return false;
    await this.shrink(signal, { overflow: isFull ? { kind: 'length' } : undefined });
    return true;
  }

  /** Whether the model has replied since the last summary. */
  hasNewSteps(): boolean {
    const last = this.options.log.entries.findLast((entry) =>
      entry.type === 'reply' ? entry.kept : entry.type === 'context' && entry.summary,
    );
    return last?.type === 'reply';
  }

  async shrink(
    signal: AbortSignal,
    why: { overflow?: Overflow; cause?: string; focus?: string; isAskedFor?: boolean },
  ): Promise<void> {
    const { log, model, limits, onSummarising } = this.options;
    const { overflow, cause, ...wishes } = why;
    const size = overflow?.tokens ?? sizeOf(log.entries);
    // All below is in our own estimates, which the API's last count puts to scale.
    const scale = estimate(historyOf(log.entries)) / size;
    const window = scale * (overflow ? Math.min(overflow.window ?? size * 0.7, size) : limits().window);
    const share = KEPT_SHARE * Math.min(scale * limits().budget, scale * size, window);
    const newest = newestStep(log.entries);

    onSummarising(true);
    const asked = this.hasNewSteps()
      ? summarise(
          model,
          log,
          { ...wishes, window, newest, isNewestLarge: tokensFrom(newest, log.entries) > share },
          signal,
        )
      : Promise.resolve(undefined);
    const summary = await asked.finally(() => onSummarising(false));

    let keepsFrom = earliestStepWithin(share, newest, log.entries);
    let text = this.handover(keepsFrom, summary, share);
    const prefix = estimate({ ...historyOf(log.entries), messages: [] });
    const excess = prefix + estimate(text) + tokensFrom(keepsFrom, log.entries) - window * FULLEST;
    const stubbed = resultsWorth(
      excess,
      intactResults(log.entries)
        .filter(({ id }) => id >= keepsFrom)
        .reverse(),
    );
    // A message or a call of that size can only be cut.
    if (!stubbed) {
      keepsFrom = nextId(log.entries);
      text = this.handover(keepsFrom, summary, (window - prefix) / 2);
    }
    const message = [
      cause,
      summary
        ? `Summarised ${shortNumber(size)} tokens.`
        : 'The conversation was shortened without a summary.',
      excess > 0 && 'The newest message or results were cut to fit.',
    ];
    log.append({
      type: 'context',
      message: message.filter(Boolean).join(' '),
      summary: { text, keepsFrom },
      replaced: stubbed?.length ? { ids: stubbed, text: TOO_MUCH_AT_ONCE } : undefined,
    });
  }

  private isWorthSummarising(): boolean {
    const { entries } = this.options.log;
    const [size, { budget, window }] = [sizeOf(entries), this.options.limits()];
    if (size < budget || !this.hasNewSteps()) return false;
    // The newest step is kept whole, so where that is all there is, nothing would be gained.
    const newest = newestStep(entries);
    const isAlone = !contextOf(entries).entries.some(({ id, type }) => type === 'reply' && id < newest);
    return !isAlone || size > window * FULLEST || tokensFrom(newest, entries) < budget / 2;
  }

  /** For a rejection that names a message, and nothing in it that can be set aside. */
  private startOver(cause: string): void {
    const { log, limits } = this.options;
    const keepsFrom = nextId(log.entries);
    const text = this.handover(keepsFrom, undefined, KEPT_SHARE * limits().budget);
    log.append({
      type: 'context',
      message: `${cause} The conversation goes on from an outline of it.`,
      summary: { text, keepsFrom },
    });
  }

  private handover(keepsFrom: number, summary: string | undefined, tokensForWords: number): string {
    const {
      log: { entries },
      facts,
    } = this.options;
    // What the user asked of Greenlight itself is in no message, so it is named wherever it stands.
    const dropped = entries.filter(({ id, type }) => id < keepsFrom || type === 'action');
    return handoverText({ entries, dropped, summary, facts: facts(), tokensForWords });
  }
}

function tokensFrom(first: number, entries: readonly Entry[]): number {
  return sumOfTokens(entries.filter(({ id }) => id >= first));
}

function nextId(entries: readonly Entry[]): number {
  return (entries.at(-1)?.id ?? 0) + 1;
}

/** The id from which the log holds what the model has yet to answer: a reply with its results, or a message. */
function newestStep(log: readonly Entry[]): number {
  const { entries } = contextOf(log);
  const reply = entries.filter((entry) => entry.type === 'reply').findLast(({ kept }) => kept);
  if (!reply) return entries[0]?.id ?? nextId(log);
  return callsIn(reply.content).length > 0 ? reply.id : reply.id + 1;
}

function earliestStepWithin(tokens: number, newest: number, log: readonly Entry[]): number {
  const { entries } = contextOf(log);
  const replies = entries.filter((entry) => entry.type === 'reply' && entry.kept).slice(-MAX_KEPT_STEPS);
  const fitting = replies.find((reply) => tokensFrom(reply.id, entries) <= tokens);
  return Math.min(fitting?.id ?? newest, newest);
}
