// Tells the front end what a conversation has logged, and what it is doing.
import { sizeOf } from '../agent/history';
import { contextLimits } from '../model/endpoint';
import type { Ending, Entry, Log } from '../protocol/entries';
import { IDLE, type Activity } from '../protocol/events';
import { transcriptOf } from '../protocol/transcript';
import type { LogFile } from '../system/log/log-file';
import { RemediableError } from '../system/util';
import type { Host } from './host';

export class Reporter {
  activity = IDLE;
  private readonly queued = { messages: [] as string[], jobs: [] as string[] };
  private unlogged = 0;

  constructor(private readonly host: Pick<Host, 'onEvent' | 'settings' | 'catalog' | 'redactor'>) {}

  entry(entry: Entry, log: LogFile): void {
    if (entry.type === 'rewind') return this.reset(log);
    this.host.onEvent({ type: 'entry', entry });
    if (entry.type === 'reply' || entry.type === 'context' || entry.type === 'end') this.meter(log);
  }

  /** For an ending that the log will not hold. */
  ending(ending: Ending): void {
    const message = ending.message && this.host.redactor.redact(ending.message);
    const entry = {
      ...ending,
      message,
      type: 'end',
      id: --this.unlogged,
      at: new Date().toISOString(),
    } as const;
    this.host.onEvent({ type: 'entry', entry });
  }

  reset(log: LogFile): void {
    this.host.onEvent({ type: 'reset', transcript: transcriptOf(log.all) });
    this.meter(log);
  }

  meter({ entries }: Log): void {
    const { onEvent, settings, catalog } = this.host;
    try {
      const { budget } = contextLimits(settings(), catalog);
      if (entries.length > 0) onEvent({ type: 'meter', meter: { tokens: sizeOf(entries), budget } });
    } catch (error) {
      // A setting is wrong, which the next turn reports.
      if (!(error instanceof RemediableError)) throw error;
    }
  }

  showQueued(kind: 'messages' | 'jobs', texts: string[], change?: Partial<Activity>): void {
    this.queued[kind] = texts.map((text) => this.host.redactor.redact(text));
    this.update({ ...change, queued: [...this.queued.messages, ...this.queued.jobs] });
  }

  update(change: Partial<Activity>): void {
    this.activity = { ...this.activity, ...change };
    this.host.onEvent({ type: 'activity', activity: this.activity });
  }
}
