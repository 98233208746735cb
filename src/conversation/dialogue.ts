// The model's side of a conversation: what it has been told, and running the loop.
import { isBuiltIn } from '../agent/catalog';
import { ContextBudget } from '../agent/context/budget';
import { sizeOf } from '../agent/context/size';
import type { Dispatcher } from '../agent/dispatcher';
import { missingResults } from '../agent/history';
import { checkCost } from '../agent/limits';
import { runLoop } from '../agent/loop';
import { entryFor, type Model } from '../agent/model';
import { withRetries } from '../agent/retries';
import { definitionOf } from '../agent/tool';
import { LOG_VERSION, type Ending, type Log } from '../protocol/entries';
import { connect, contextLimits, modelAt } from './connect';
import type { Host } from './host';
import { Briefing, systemPrompt } from './prompt';
import { newsSinceClosing } from './reopening';
import type { Progress, Toolbox } from './toolbox';
import { DONE } from './turn';

/** Below this, no model's window is near, so a short conversation need not look it up. */
const SMALL_CONTEXT_TOKENS = 20_000;

export const NOTHING_TO_SUMMARISE: Ending = { status: 'done', message: 'There is nothing to summarise yet.' };

export class Dialogue {
  /** Messages that the model has not been given yet. */
  readonly queued: string[] = [];

  private readonly closer = new AbortController();
  private briefing: Briefing | undefined;
  private isAnswered = true;
  private isReopened = false;
  private untold: string[] = [];

  constructor(
    private readonly host: Host,
    private readonly log: Log,
    private readonly toolbox: Toolbox,
    private readonly dispatcher: Dispatcher,
    private readonly onChange: (progress?: Progress) => void,
  ) {}

  /** Writes the log's first entry, if it has none. */
  begin(): Briefing {
    if (this.briefing) return this.briefing;
    const roots = this.host.roots();
    const tools = this.toolbox.tools.map(definitionOf);
    this.log.append({ type: 'start', version: LOG_VERSION, system: systemPrompt(roots), tools });
    return (this.briefing = new Briefing(roots));
  }

  /** Goes on from a stored log, with the prompt and the tools that it began with. */
  restore(isAnswered: boolean): void {
    this.briefing = new Briefing([]);
    this.briefing.forget();
    [this.isAnswered, this.isReopened] = [isAnswered, true];
  }

  /** It goes with the next request: one that is under way must not change. */
  tell(news: string): void {
    if (this.briefing) this.untold.push(news);
  }

  /** After a rewind of the conversation. */
  startAfresh(): void {
    this.briefing?.forget();
    this.isAnswered = true;
    this.untold.push(...this.toolbox.background.reminders());
  }

  close(): void {
    this.closer.abort();
  }

  async converse(note: string | undefined, turnStart: number, signal: AbortSignal): Promise<Ending> {
    const { host, log } = this;
    if (note !== undefined) this.logInput(note);
    if (this.isAnswered && this.queued.length === 0) return DONE;
    const budget = await this.reachModel(turnStart);
    if (this.isReopened) this.tell(await newsSinceClosing(host, log.entries, this.toolbox.seen.hashes));
    this.isReopened = false;
    const ending = await runLoop(
      {
        model: budget.ask,
        log,
        tools: this.dispatcher,
        maxSteps: host.settings().maxSteps,
        turnStart,
        takeInput: () => this.logInput(),
        makeRoom: () => budget.makeRoom(signal),
      },
      signal,
    );
    this.isAnswered = ending.status === 'done';
    return ending;
  }

  async compact(focus: string | undefined, signal: AbortSignal): Promise<Ending> {
    this.begin();
    const budget = await this.reachModel(this.log.entries.length);
    if (!budget.hasNewSteps()) return NOTHING_TO_SUMMARISE;
    await budget.shrink(signal, { focus, isAskedFor: true });
    return DONE;
  }

  /** No request may be under way. */
  logNews(): void {
    if (this.untold.length > 0) this.log.append({ type: 'note', text: `[${this.untold.join('\n')}]` });
    this.untold = [];
  }

  logInput(note?: string): void {
    const { host, log } = this;
    const briefing = this.begin();
    this.isAnswered = false;
    // Left over only if the disk failed as the last turn ended.
    for (const result of missingResults(log.entries)) log.append(result);
    this.logNews();
    for (const text of [briefing.news(host.roots(), host.mode(), new Date()), note])
      if (text) log.append({ type: 'note', text });
    while (this.queued[0] !== undefined) {
      log.append({ type: 'user', text: this.queued[0] });
      this.queued.shift();
      this.onChange();
    }
  }

  private async reachModel(turnStart: number): Promise<ContextBudget> {
    const { host, log, onChange } = this;
    const connection = await connect(host);
    // The whole turn goes to one model, whatever is picked in the meantime.
    const settings = host.settings();
    const endpoint = { ...host, settings: () => settings };
    let isSummarising = false;
    const direct = modelAt(endpoint, connection, {
      onDelta: (delta) => void (isSummarising || host.onEvent({ type: 'delta', delta })),
      onWaste: (reply) => log.append(entryFor(reply)),
    });
    const informed: Model = (history, signal) => {
      checkCost(log.entries.slice(turnStart), settings.maxCostUsd);
      const reply = direct(history, signal);
      if (!isBuiltIn(settings.model) || sizeOf(log.entries) > SMALL_CONTEXT_TOKENS)
        host.catalog.refreshOnce(connection, this.closer.signal);
      return reply;
    };
    return new ContextBudget({
      log,
      model: withRetries(informed, (retry) => onChange({ retry })),
      limits: () => contextLimits(endpoint),
      facts: () => [...(this.briefing?.told ?? []), ...this.toolbox.background.reminders()],
      onSummarising: (now) => onChange({ isSummarising: (isSummarising = now) }),
    });
  }
}
