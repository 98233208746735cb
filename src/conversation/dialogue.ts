// The model's side of a conversation: what it has been told, and running the loop.
import type { ContextBudget } from '../agent/context/budget';
import type { Dispatcher } from '../agent/dispatcher';
import { missingResults } from '../agent/history';
import { runLoop } from '../agent/loop';
import { definitionOf } from '../agent/tool';
import { LOG_VERSION, type Ending, type Log } from '../protocol/entries';
import type { Report } from '../tools/delegate';
import { Attacher } from './attacher';
import type { Host } from './host';
import { Inbox } from './inbox';
import { Instructions } from './instructions';
import { openLine, type ModelLine } from './model-line';
import { Briefing, systemPrompt } from './prompt';
import { newsSinceClosing } from './reopening';
import { SkillListing } from './skills/listing';
import { runSubAgent } from './sub-agent';
import type { Progress, Toolbox } from './toolbox';
import { DONE } from './turns';

export const NOTHING_TO_SUMMARISE: Ending = { status: 'done', message: 'There is nothing to summarise yet.' };

export class Dialogue {
  readonly inbox: Inbox;

  private readonly skills: SkillListing;
  private readonly closer = new AbortController();
  private briefing: Briefing | undefined;
  /** Of the turn in hand. */
  private line: ModelLine | undefined;
  /** The signal of the last turn that looked for new tools and skills. */
  private preparedTurn: AbortSignal | undefined;
  private isAnswered = true;
  private isReopened = false;
  private untold: string[] = [];

  constructor(
    private readonly host: Host,
    private readonly log: Log,
    private readonly toolbox: Toolbox,
    private readonly dispatcher: Dispatcher,
    private readonly onChange: (progress?: Progress) => void,
  ) {
    this.skills = new SkillListing(host, log, toolbox.workspace);
    this.inbox = new Inbox(log, new Attacher(host, toolbox), this.closer.signal);
  }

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
    const { host, log, inbox } = this;
    if (note === undefined && this.isAnswered && inbox.messages.length === 0) return DONE;
    const instructions = new Instructions(host, log, this.toolbox);
    const retell = async (): Promise<void> => {
      await instructions.update(inbox.paths);
      this.skills.tell();
    };
    const takeInput = async (added?: string): Promise<void> => {
      this.begin();
      if (this.preparedTurn !== signal)
        await Promise.all([this.toolbox.serverTools.takeUp(), this.skills.find()]);
      this.preparedTurn = signal;
      await inbox.settle(signal);
      await retell();
      await inbox.settle(signal);
      this.logInput(added);
    };
    await (note === undefined ? inbox.settle(signal) : takeInput(note));
    const budget = await this.reachModel(turnStart, retell);
    if (this.isReopened) this.tell(await newsSinceClosing(host, log.entries, this.toolbox.seen.hashes));
    this.isReopened = false;
    const ending = await runLoop(
      {
        model: budget.ask,
        log,
        tools: this.dispatcher,
        maxSteps: host.settings().maxSteps,
        turnStart,
        takeInput,
        makeRoom: () => budget.makeRoom(signal),
      },
      signal,
    );
    this.isAnswered = ending.status === 'done';
    return ending;
  }

  delegate(task: string, callId: string, signal: AbortSignal): Promise<Report> {
    const { host, log, toolbox, line } = this;
    if (!line) throw new Error('No turn is running.');
    return runSubAgent({ host, log, toolbox, line }, task, callId, signal);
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
    this.inbox.logAll(this.onChange);
  }

  private async reachModel(turnStart: number, retell?: () => Promise<void>): Promise<ContextBudget> {
    const { host, log, onChange } = this;
    this.line = await openLine(
      host,
      () => log.entries.slice(turnStart),
      (retry) => onChange({ retry }),
      this.closer.signal,
    );
    return this.line({
      log,
      retell,
      facts: () => [...(this.briefing?.told ?? []), ...this.toolbox.background.reminders()],
      onDelta: (delta) => host.onEvent({ type: 'delta', delta }),
      onSummarising: (isSummarising) => onChange({ isSummarising }),
    });
  }
}
