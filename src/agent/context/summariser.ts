// Has the model summarise the history, with as little of it cut as the window allows.
import { callsIn, textIn, type Entry, type EntryOf, type Log } from '../../protocol/entries';
import { count } from '../../protocol/wording';
import { historyOf, intactResults, type History } from '../history';
import { culpritOf, entryFor, ModelError, type Model } from '../model';
import { SUMMARY_REQUEST } from './handover';
import { withSetAside } from './set-aside';
import { estimate, tokensIn } from './size';

const MAX_ATTEMPTS = 4;
/** The rest of the window is for the summary itself. */
const FULLEST = 0.92;
const SMALLEST_STUBBED_TOKENS = 100;
const STUB = '[Left out to save room. Repeat the call if you need it.]';

export interface SummaryRequest {
  /** In estimated tokens. */
  window: number;
  /** The id of the first entry that the model has not been sent yet. */
  newest: number;
  /** It is kept as it is, so showing it to the summary too would pay for it twice. */
  isNewestLarge: boolean;
  /** The user's way out of a rejection that Greenlight cannot explain. */
  isAskedFor?: boolean;
  /** What the user wants kept. */
  focus?: string;
}

/** Gives undefined when no request would fit, or the model will not do it. */
export async function summarise(
  model: Model,
  log: Log,
  request: SummaryRequest,
  signal: AbortSignal,
): Promise<string | undefined> {
  let room = request.window * FULLEST;
  let forbidsCalls = false;
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    // Without its newest step, the history is an earlier request: it fitted, and is in the cache.
    const end = request.isNewestLarge || estimate(historyOf(log.entries)) > room ? request.newest : Infinity;
    const part = (): Entry[] => log.entries.filter(({ id, type }) => id < end || type === 'context');
    if (historyOf(part()).messages.length < 2 || !stubOldResults(log, part(), room)) return undefined;
    const ask: Model = () =>
      model({ ...withRequest(historyOf(part()), request.focus), forbidsCalls }, signal);
    try {
      const reply = await withSetAside(ask, log)(historyOf(part()), signal);
      const { content, stopReason } = log.append({ ...entryFor(reply), isSummary: true });
      signal.throwIfAborted();
      const text = textIn(content).trim();
      if (text && callsIn(content).length === 0 && ['end_turn', 'max_tokens'].includes(stopReason))
        return text;
      if (stopReason === 'model_context_window_exceeded') room = estimate(historyOf(part())) * 0.6;
      else if (forbidsCalls) return undefined;
      // Not at first, since it costs the cache.
      else forbidsCalls = true;
    } catch (error) {
      const culprit = culpritOf(error);
      if (request.isAskedFor && error instanceof ModelError && error.recovery.remedy === 'settings')
        return undefined;
      if (!culprit || culprit.kind === 'parameter') throw error;
      if (culprit.kind !== 'length') return undefined;
      room = estimate(historyOf(part())) * Math.min((culprit.window ?? 1) / (culprit.tokens ?? 1), 1) * 0.6;
    }
  }
  return undefined;
}

function withRequest(history: History, focus: string | undefined): History {
  const text = focus ? `${SUMMARY_REQUEST}\nThe user wants this kept above all: ${focus}` : SUMMARY_REQUEST;
  const { messages } = history;
  if (messages.at(-1)?.role !== 'user') messages.push({ role: 'user', content: [] });
  messages.at(-1)?.content.push({ type: 'text', text });
  return history;
}

/** Oldest first, and no more than it takes. False when that would not be enough. */
function stubOldResults(log: Log, entries: Entry[], room: number): boolean {
  const excess = estimate(historyOf(entries)) - room;
  if (excess <= 0) return true;
  const ids = resultsWorth(excess, intactResults(entries));
  if (!ids) return false;
  const message = `The conversation was too long to summarise, so ${count(ids.length, 'old tool result was', 'old tool results were')} left out first.`;
  log.append({ type: 'context', message, replaced: { ids, text: STUB } });
  return true;
}

/** The ids of the first results whose stubs would save that many tokens. Undefined when all together would not. */
export function resultsWorth(tokens: number, results: EntryOf<'result'>[]): number[] | undefined {
  const ids: number[] = [];
  let saved = 0;
  for (const result of results) {
    if (saved >= tokens || tokensIn(result) < SMALLEST_STUBBED_TOKENS) continue;
    ids.push(result.id);
    saved += tokensIn(result) - tokensIn({ ...result, text: STUB, image: undefined });
  }
  return saved >= tokens ? ids : undefined;
}
