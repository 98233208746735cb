import type { Model } from '../model/model';
import { entryFor } from '../model/reply';
import { callsIn, STOPPED, turnOf, type Ending, type Log, type ToolUse } from '../protocol/entries';
import type { Context } from './context';
import type { Dispatcher } from './dispatcher';
import { needsNudge, NUDGE, paused, reasonToPause } from './limits';
import { outcomeOfReply } from './stop-reasons';

const MAX_BROKEN_REPLIES = 3;
const MAX_CALLS_AT_ONCE = 8;

export interface Loop {
  log: Log;
  model: Model;
  context: Context;
  tools: Dispatcher;
  /** Logs what the user has said, and what has changed, since the last request. */
  takeInput: () => Promise<void>;
}

/** Asks the model, answers its calls, and repeats until there is nothing to answer. */
export async function runLoop(loop: Loop, signal: AbortSignal): Promise<Ending> {
  const { log, model, context } = loop;
  let brokenReplies = 0;

  while (!signal.aborted) {
    const turn = turnOf(log.entries);
    const pause = reasonToPause(turn);
    if (pause) return pause;
    if (brokenReplies >= MAX_BROKEN_REPLIES)
      return paused(`Paused: ${brokenReplies} replies in a row were cut off or malformed.`);
    // Before the input is taken, so that a queued message gets a turn of its own.
    model.checkLimits();
    if (needsNudge(turn)) log.append(NUDGE);
    await loop.takeInput();
    if (await context.makeRoom(signal)) continue;

    const reply = await model.request(context.nextRequest(signal), signal);
    const { content, kept, correction, ending } = outcomeOfReply(reply, log.entries);
    const logged = log.append({ ...entryFor(reply), content, kept });
    if (ending) return ending;

    brokenReplies = correction ? brokenReplies + 1 : 0;
    if (correction) log.append({ type: 'note', text: correction });
    if (kept) await answerAll(callsIn(logged.content), loop.tools, signal);
  }
  return STOPPED;
}

/** Read-only calls next to each other run at once. Any other call runs alone. */
async function answerAll(calls: ToolUse[], tools: Dispatcher, signal: AbortSignal): Promise<void> {
  const waiting = [...calls];
  while (waiting.length > 0 && !signal.aborted) {
    const firstWriter = waiting.findIndex((call) => !tools.isReadOnly(call));
    const readers = firstWriter === -1 ? waiting.length : firstWriter;
    const batch = waiting.splice(0, Math.min(readers, MAX_CALLS_AT_ONCE) || 1);
    // Every call must be over before the turn is, even when one of them could not be logged.
    const answers = await Promise.allSettled(batch.map((call) => tools.answer(call, signal)));
    for (const answer of answers) if (answer.status === 'rejected') throw answer.reason;
  }
}
