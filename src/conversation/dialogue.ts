// The model's side of a conversation: what it has been told, and running the loop.
import { anthropicModel } from '../agent/anthropic';
import type { Dispatcher } from '../agent/dispatcher';
import { missingResults } from '../agent/history';
import { runLoop, type Loop } from '../agent/loop';
import { withRetries, withSetAside } from '../agent/recovery';
import { definitionOf, type Tool } from '../agent/tool';
import { LOG_VERSION, type Ending, type Log } from '../protocol/entries';
import type { Retry } from '../protocol/events';
import type { Host } from './host';
import { Briefing, systemPrompt } from './prompt';
import { DONE } from './turn';

const NO_KEY: Ending = {
  status: 'error',
  message: 'Enter an API key, and this message will be sent.',
  remedy: 'setKey',
};

export class Dialogue {
  /** Messages that the model has not been given yet. */
  readonly queued: string[] = [];
  retry: Retry | undefined;

  private briefing: Briefing | undefined;
  private isAnswered = true;
  private untold: string[] = [];

  constructor(
    private readonly host: Host,
    private readonly log: Log,
    private readonly tools: Tool[],
    private readonly dispatcher: Dispatcher,
    private readonly onChange: () => void,
  ) {}

  /** Writes the log's first entry, if it has none. */
  begin(): Briefing {
    if (this.briefing) return this.briefing;
    const roots = this.host.roots();
    this.log.append({
      type: 'start',
      version: LOG_VERSION,
      system: systemPrompt(roots),
      tools: this.tools.map(definitionOf),
    });
    return (this.briefing = new Briefing(roots));
  }

  /** It goes with the next request: one that is under way must not change. */
  tell(news: string): void {
    if (this.briefing) this.untold.push(news);
  }

  /** After a rewind of the conversation. */
  startAfresh(): void {
    this.briefing?.forget();
    this.isAnswered = true;
  }

  async converse(note: string | undefined, spent: Loop['spent'], signal: AbortSignal): Promise<Ending> {
    const { host, log } = this;
    if (note !== undefined) this.logInput(note);
    if (this.isAnswered && this.queued.length === 0) return DONE;
    const apiKey = await host.apiKey();
    if (!apiKey) return NO_KEY;
    host.redactor.add(apiKey);

    const settings = host.settings();
    const direct = anthropicModel({ ...settings, apiKey, redactor: host.redactor }, (delta) =>
      host.onEvent({ type: 'delta', delta }),
    );
    const patient = withRetries(direct, (retry) => {
      this.retry = retry;
      this.onChange();
    });
    const model = withSetAside(patient, log);
    const ending = await runLoop(
      { model, log, tools: this.dispatcher, limits: settings, spent, takeInput: () => this.logInput() },
      signal,
    );
    this.isAnswered = ending.status === 'done';
    return ending;
  }

  logInput(note?: string): void {
    const { host, log } = this;
    const briefing = this.begin();
    this.isAnswered = false;
    // Left over only if the disk failed as the last turn ended.
    for (const result of missingResults(log.entries)) log.append(result);
    const untold = this.untold.length > 0 && `[${this.untold.join('\n')}]`;
    for (const text of [briefing.news(host.roots(), host.mode(), new Date()), untold, note])
      if (text) log.append({ type: 'note', text });
    this.untold = [];
    while (this.queued[0] !== undefined) {
      log.append({ type: 'user', text: this.queued[0] });
      this.queued.shift();
      this.onChange();
    }
  }
}
