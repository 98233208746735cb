// What makes a turn pause or end before the model is done. `turn` is the turn's entries so far.
import { callsIn, repliesIn, type Ending, type Entry, type EntryOf, type ToolUse } from '../protocol/entries';
import { describeUnknownPrice } from '../protocol/spending';
import { count, messageOf } from '../protocol/wording';
import { RemediableError } from '../system/util';

const REPEATS_BEFORE_NUDGE = 3;

export const NUDGE = {
  type: 'note',
  key: 'nudge',
  text: '[The same call has failed the same way three times. Do not repeat it: try another way, or tell the user what blocks you.]',
} as const;

export function paused(message: string): Ending {
  return { status: 'limit', message, remedy: 'continue' };
}

export function reasonToPause(turn: readonly Entry[]): Ending | undefined {
  const { repeats, isRepeatedAfterNudge } = repeatedFailure(turn);
  return isRepeatedAfterNudge
    ? paused(`Paused: the same call failed the same way ${repeats} times running.`)
    : undefined;
}

class LimitReached extends Error {}

export function endingFor(error: unknown): Ending {
  if (error instanceof LimitReached) return paused(error.message);
  return {
    status: 'error',
    message: messageOf(error),
    remedy: error instanceof RemediableError ? error.remedy : 'retry',
  };
}

/** Comes before every request: retries and summaries are paid for too, and `underWay` counts those in flight. */
export function checkLimits(
  turn: readonly Entry[],
  underWay: number,
  { maxSteps, maxCostUsd }: { maxSteps: number; maxCostUsd: number },
): void {
  const replies = repliesIn(turn);
  const steps = replies.filter(({ isSummary, stopReason }) => !isSummary && stopReason !== 'failed').length;
  if (steps + underWay >= maxSteps)
    throw new LimitReached(`Paused at the limit of ${count(maxSteps, 'step')} a turn.`);
  const usd = replies.reduce((sum, { costUsd, assumedUsd }) => sum + (assumedUsd ?? costUsd ?? 0), 0);
  if (usd < maxCostUsd) return;
  const dollars = String(maxCostUsd).replace(/\.\d$/, '$&0');
  const unpriced = replies.find(({ costUsd }) => costUsd === null);
  const isUncounted = replies.every(({ costUsd }) => costUsd === 0);
  const sentences = [
    `Paused at the limit of $${dollars} a turn.`,
    unpriced && describeUnknownPrice(unpriced.model),
    isUncounted && 'The endpoint counts no tokens, so they were estimated.',
  ];
  throw new LimitReached(sentences.filter(Boolean).join(' '));
}

export function needsNudge(turn: readonly Entry[]): boolean {
  const { repeats, isNudged } = repeatedFailure(turn);
  return repeats >= REPEATS_BEFORE_NUDGE && !isNudged;
}

/** Follows the last reply's failures back, until a reply lacks them, a file changes or the user speaks. */
function repeatedFailure(turn: readonly Entry[]): {
  repeats: number;
  isNudged: boolean;
  isRepeatedAfterNudge: boolean;
} {
  const results = new Map<string, EntryOf<'result'>>();
  const counts = new Map<string, number>();
  let running: string[] | undefined;
  let [isNudged, isRepeatedAfterNudge] = [false, false];
  let isNudgeNext = false;
  for (const entry of turn.toReversed()) {
    if (entry.type === 'user' || (entry.type === 'checkpoint' && entry.steps.length > 0)) break;
    if (entry.type === 'result') results.set(entry.callId, entry);
    if (entry.type === 'note' && entry.key === NUDGE.key) isNudgeNext = true;
    if (entry.type !== 'reply' || !entry.kept) continue;
    const failures = callsIn(entry.content).flatMap((call) => failureOf(call, results.get(call.id)) ?? []);
    const isLast = !running;
    running = (running ?? failures).filter((failure) => failures.includes(failure));
    if (running.length === 0) break;
    for (const failure of failures)
      if (running.includes(failure)) counts.set(failure, (counts.get(failure) ?? 0) + 1);
    isNudged ||= isNudgeNext;
    isRepeatedAfterNudge ||= isNudgeNext && !isLast;
  }
  return { repeats: Math.max(0, ...counts.values()), isNudged, isRepeatedAfterNudge };
}

/** Equal for calls that failed the same way, whatever time they took and wherever their output was saved. */
function failureOf({ name, input }: ToolUse, result: EntryOf<'result'> | undefined): string | undefined {
  if (!result?.isError && result?.view.tone !== 'bad') return undefined;
  const text = result.text
    .replaceAll(result.view.logPath ?? '', '')
    .replace(/\b\d{1,20}(\.\d+| ?m?s\b)/g, '');
  return JSON.stringify([name, input, text]);
}
