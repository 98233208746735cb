// Tells the front end what a conversation has logged, and what it is doing.
import { sizeOf } from '../agent/context/size';
import type { Ending, Entry } from '../protocol/entries';
import { IDLE, type Activity } from '../protocol/events';
import { transcriptOf } from '../protocol/transcript';
import type { LogFile } from '../system/log/log-file';
import { contextLimits } from './connect';
import type { Host } from './host';
import { SettingsError } from './settings';
import type { Progress } from './toolbox';

export class Reporter {
  private progress: Progress = {};
  private unlogged = 0;

  constructor(
    private readonly host: Host,
    private readonly log: LogFile,
    private readonly state: () => Pick<Activity, 'busy' | 'awaiting' | 'queued'>,
  ) {}

  entry(entry: Entry): void {
    if (entry.type === 'rewind') return this.reset();
    this.host.onEvent({ type: 'entry', entry });
    if (entry.type === 'reply' || entry.type === 'context' || entry.type === 'end') this.meter();
  }

  /** For an ending that the log will not hold. */
  ending(ending: Ending): void {
    this.entry({ ...ending, type: 'end', id: --this.unlogged, at: new Date().toISOString() });
  }

  reset(): void {
    this.host.onEvent({ type: 'reset', transcript: transcriptOf(this.log.all) });
    this.meter();
  }

  meter(): void {
    if (this.log.all.length === 0) return;
    try {
      const meter = { tokens: sizeOf(this.log.entries), budget: contextLimits(this.host).budget };
      this.host.onEvent({ type: 'meter', meter });
    } catch (error) {
      // The next turn reports it.
      if (!(error instanceof SettingsError)) throw error;
    }
  }

  activity(progress?: Progress): void {
    const { queued, ...state } = this.state();
    this.progress = { ...this.progress, ...progress };
    const shown = queued.map((text) => this.host.redactor.redact(text));
    this.host.onEvent({ type: 'activity', activity: { ...IDLE, ...this.progress, ...state, queued: shown } });
  }
}
