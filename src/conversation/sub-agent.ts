// The same loop again, on a log of its own that is stored inside the conversation's.
import { lastSteps } from '../agent/context/handover';
import { Dispatcher } from '../agent/dispatcher';
import { missingResults } from '../agent/history';
import { runLoop } from '../agent/loop';
import { definitionOf } from '../agent/tool';
import { finalAnswer, LOG_VERSION, unnested, type Entry, type Log, type NewEntry } from '../protocol/entries';
import type { Report } from '../tools/delegate';
import type { Host } from './host';
import { Instructions } from './instructions';
import type { ModelLine } from './model-line';
import { subAgentPrompt } from './prompt';
import type { Toolbox } from './toolbox';
import { endingFor } from './turns';

export interface Parent {
  host: Host;
  log: Log;
  toolbox: Toolbox;
  line: ModelLine;
}

/** It has nobody to ask: what needs approval is left to its parent, where the user sees it. */
export async function runSubAgent(
  parent: Parent,
  task: string,
  callId: string,
  signal: AbortSignal,
): Promise<Report> {
  const { host, toolbox } = parent;
  const { readers: tools, permissions } = toolbox;
  const log = nestedLog(parent.log, callId);
  const instructions = new Instructions(host, log, toolbox);
  const budget = parent.line({ log, facts: () => [], retell: () => instructions.update() });
  log.append({
    type: 'start',
    version: LOG_VERSION,
    system: subAgentPrompt(host.roots()),
    tools: tools.map(definitionOf),
  });
  await instructions.update();
  log.append({ type: 'user', text: task });

  const { status, message } = await runLoop(
    {
      model: budget.ask,
      log,
      tools: new Dispatcher({ tools, log, redactor: host.redactor, permissions }),
      // The line counts them, for the whole turn.
      maxSteps: Infinity,
      turnStart: 0,
      takeInput: () => instructions.update(),
      makeRoom: () => budget.makeRoom(signal),
    },
    signal,
  ).catch(endingFor);
  for (const result of missingResults(log.entries)) log.append(result);
  signal.throwIfAborted();

  const calls = log.entries.filter(({ type }) => type === 'result').length;
  // Advice that follows is meant for the user.
  const problem = status === 'done' ? message : (message?.replace(/ Edit your message.*/, '') ?? status);
  return { calls, problem, text: problem ? lastSteps(log.entries) : finalAnswer(log.entries) };
}

function nestedLog(outer: Log, parent: string): Log {
  const entries: Entry[] = [];
  return {
    entries,
    append<Added extends NewEntry>(added: Added): Added & Entry {
      const entry = unnested(outer.append({ type: 'nested', parent, entry: added }));
      entries.push(entry);
      return entry;
    },
  };
}
