// Runs one job at a time, in the order that they were asked for.
import { LimitReached, paused } from '../agent/limits';
import { ModelError } from '../agent/model';
import { STOPPED } from '../agent/stop-reasons';
import type { Ending } from '../protocol/entries';
import type { FixRequest } from '../protocol/verdict';
import { messageOf } from '../protocol/wording';
import { LogConflict, LogDeleted } from '../system/log/lock';
import { SettingsError } from './settings';

/** What a job can do while it has the conversation. */
export interface Turn {
  signal: AbortSignal;
  /** Tells the model `note`, and lets it work until it stops. With nothing new to answer, it sends nothing. */
  converse(note?: string): Promise<Ending>;
}

/** All that a conversation does is a job: answering a message, a fix, a check. Continue runs the same job again. */
export type Job = (turn: Turn) => Promise<Ending>;

export const DONE: Ending = { status: 'done' };

export interface WaitingJob {
  job: Job;
  /** Shown as what the user asked for. */
  title?: string;
  fix?: FixRequest;
  /** The slash command that asked for it, which shows while it waits. */
  typed?: string;
}

export interface TurnsOptions {
  run: (next: WaitingJob, signal: AbortSignal) => Promise<Ending>;
  /** Runs however the job ended, and never rejects. */
  finish: (ending: Ending) => Promise<Ending>;
  onChange: () => void;
}

export class Turns {
  waiting: WaitingJob[] = [];
  /** How the last turn ended. Undefined before the first, and during one. */
  ending: Ending | undefined;
  /** Resolves when there is nothing left to do. */
  running: Promise<void> = Promise.resolve();

  private lastJob: Job | undefined;
  private closedWith: Ending | undefined;
  private stopper: AbortController | undefined;

  constructor(private readonly options: TurnsOptions) {}

  get isBusy(): boolean {
    return this.stopper !== undefined;
  }

  /** The job that was stopped, paused or failed, if the last one was. */
  get unfinishedJob(): Job | undefined {
    return this.ending && this.ending.status !== 'done' ? this.lastJob : undefined;
  }

  /** How the last turn of a stored conversation ended, and what would take it up. */
  restore(ending: Ending, job: Job): void {
    [this.ending, this.lastJob] = [ending, job];
  }

  start(job: Job, details?: Omit<WaitingJob, 'job'>): Promise<void> {
    if (this.closedWith) return this.running;
    this.waiting.push({ job, ...details });
    if (this.isBusy) this.options.onChange();
    else this.running = this.runAll();
    return this.running;
  }

  /** A job after which an unfinished one can still be continued. */
  startAside(job: Job, typed: string): Promise<void> {
    const unfinished = this.unfinishedJob;
    if (!unfinished) return this.start(job, { typed });
    return this.start(async (turn) => {
      const { message = 'The last turn is not finished.' } = await job(turn);
      this.lastJob = unfinished;
      return { status: 'stopped', message, remedy: 'continue' };
    });
  }

  stop(): Promise<void> {
    this.waiting = [];
    this.stopper?.abort();
    return this.running;
  }

  /** Stops for good: a job that was on its way, such as a rewind, no longer starts. */
  close(ending: Ending): Promise<void> {
    this.closedWith = ending;
    return this.stop();
  }

  private async runAll(): Promise<void> {
    const { run, finish, onChange } = this.options;
    for (let next = this.waiting.shift(); next; next = this.waiting.shift()) {
      const { signal } = (this.stopper = new AbortController());
      [this.ending, this.lastJob] = [undefined, next.job];
      onChange();
      const ending = await run(next, signal).catch((error: unknown) =>
        signal.aborted ? STOPPED : endingFor(error),
      );
      this.ending = await finish((ending === STOPPED && this.closedWith) || ending);
    }
    this.stopper = undefined;
    onChange();
  }
}

export function endingFor(error: unknown): Ending {
  if (error instanceof LimitReached) return paused(error.message);
  if (error instanceof ModelError)
    return { status: 'error', message: error.message, remedy: error.recovery.remedy };
  if (error instanceof LogDeleted)
    return { status: 'error', message: error.message, remedy: 'newConversation' };
  const remedy =
    error instanceof SettingsError ? 'settings' : error instanceof LogConflict ? 'reopen' : 'retry';
  return { status: 'error', message: messageOf(error), remedy };
}
