import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Dispatcher } from '../agent/dispatcher';
import { missingResults } from '../agent/history';
import { Permissions } from '../agent/permissions';
import type { Undoing } from '../changes/review';
import type { RewindRequest } from '../protocol/changes';
import type { Ending, Entry } from '../protocol/entries';
import { IDLE, type Answer } from '../protocol/events';
import { transcriptOf } from '../protocol/transcript';
import type { FixRequest } from '../protocol/verdict';
import { LogFile } from '../system/log-file';
import { Approvals } from './approvals';
import { Dialogue } from './dialogue';
import { describeFix } from './fix';
import type { Host } from './host';
import { undoNote } from './prompt';
import { Rewinder } from './rewinder';
import { TestJobs } from './test-jobs';
import { createToolbox, type Progress, type Toolbox } from './toolbox';
import { DONE, type Job } from './turn';
import { endingFor, Turns, type WaitingJob } from './turns';

const PASTED_KEY = /sk-ant-[\w-]{80,}/g;
/** Typed in place of pressing Continue, which in a fix does more than send a message. */
const GO_ON = /^\W*(please )?(continue|go on|keep going|resume|retry)\W*$/i;
const FIX_COMMAND = /^\s*\/fix(?:\s+([^]*))?$/i;

/** Commands in, events out. Runs one turn at a time, and ends each in a state that the API accepts. */
export class Conversation {
  readonly id = `${new Date().toISOString().slice(0, 10)}-${randomUUID().slice(0, 8)}`;
  readonly toolbox: Toolbox;
  readonly permissions: Permissions;
  readonly approvals: Approvals;
  readonly rewinder: Rewinder;

  private readonly log: LogFile;
  private readonly dialogue: Dialogue;
  private readonly testJobs: TestJobs;
  private readonly turns = new Turns({
    run: (next, signal) => this.runTurn(next, signal),
    finish: (ending) => this.finish(ending),
    onChange: () => this.publish(),
  });
  private progress: Progress = {};

  constructor(private readonly host: Host) {
    const folder = join(host.blobs.stateFolder, this.id);
    const { redactor } = host;
    const publish = (progress?: Progress): void => this.publish(progress);
    const log = (this.log = new LogFile(join(folder, 'log.jsonl'), redactor, (entry) =>
      this.announce(entry),
    ));
    this.toolbox = createToolbox(host, log, join(folder, 'output'), publish, (news) =>
      this.dialogue.tell(news),
    );
    const { tools, contents } = this.toolbox;
    const permissions = (this.permissions = new Permissions(host.mode, () => host.settings()));
    this.approvals = new Approvals(host, log, permissions, publish);
    const ask = host.canAsk ? this.approvals.ask.bind(this.approvals) : undefined;
    const dispatcher = new Dispatcher({ tools, log, redactor, permissions, ask });
    this.dialogue = new Dialogue(host, log, tools, dispatcher, publish);
    this.testJobs = new TestJobs(host, this.toolbox, permissions, this.dialogue);
    this.rewinder = new Rewinder(host, log, contents);
  }

  /** With those that a rewind took back. */
  get entries(): readonly Entry[] {
    return this.log.all;
  }

  /** How the last turn ended. Undefined before the first, and during one. */
  get ending(): Ending | undefined {
    return this.turns.ending;
  }

  /** During a turn, the message joins the next request. This and the others resolve when there is nothing left to do. */
  send(text: string): Promise<void> {
    if (!text.trim()) return this.turns.running;
    for (const [key] of text.matchAll(PASTED_KEY)) this.host.redactor.add(key);
    const fix = FIX_COMMAND.exec(text);
    if (fix) return this.fix({ instructions: fix[1]?.trim() });
    this.dialogue.queued.push(text);
    return this.turns.start((GO_ON.test(text) && this.turns.unfinishedJob) || this.answer);
  }

  /** Takes a queued message or job as it is shown. Undefined when it is too late. */
  takeBack(shown: string): 'message' | 'job' | undefined {
    const { dialogue, turns, host } = this;
    const isMeant = (text = ''): boolean => host.redactor.redact(text) === shown;
    const [message, job] = [
      dialogue.queued.findIndex(isMeant),
      turns.waiting.findIndex(({ title }) => isMeant(title)),
    ];
    if (message !== -1) dialogue.queued.splice(message, 1);
    else if (job !== -1) turns.waiting.splice(job, 1);
    this.publish();
    return message !== -1 ? 'message' : job !== -1 ? 'job' : undefined;
  }

  fix(request: FixRequest): Promise<void> {
    return this.turns.start(this.testJobs.fix(request), describeFix(request));
  }

  runTests(): Promise<void> {
    return this.turns.start(this.testJobs.run(), 'Run the tests');
  }

  verify(): Promise<void> {
    return this.turns.start(this.testJobs.verify());
  }

  /** Stops a turn that is running. */
  async rewind(request: RewindRequest): Promise<void> {
    await this.stop();
    return this.turns.start(async () => {
      await this.rewinder.rewind(request);
      if (request.conversation) {
        this.dialogue.startAfresh();
        this.toolbox.seen.forget();
        this.toolbox.background.remindModel();
        this.toolbox.referee.afterRewind(request.files);
      }
      return DONE;
    });
  }

  acceptFindings(): void {
    if (this.turns.isBusy) return;
    this.toolbox.referee.acceptFindings();
    this.log.close();
  }

  /** A front end calls this when files may have changed. It does nothing unless a verdict could go stale. */
  async noticeChanges(): Promise<void> {
    if ((await this.toolbox.referee.noticeChanges()) && !this.turns.isBusy) this.log.close();
  }

  /** The user has taken back some of the agent's changes, in review or by hand. */
  async noticeUndo(undoing: Undoing): Promise<void> {
    if (this.log.all.length === 0) return;
    const { steps } = undoing;
    for (const { path } of steps) this.toolbox.recorder.noteUserChange(path);
    if (steps.length > 0) this.log.append({ type: 'checkpoint', by: 'undo', steps, heads: {} });
    this.dialogue.tell(undoNote(undoing));
    if (!this.turns.isBusy) this.log.close();
    await this.noticeChanges();
  }

  /** Takes up a turn that was stopped, paused or failed. */
  resume(): Promise<void> {
    const job = this.turns.unfinishedJob;
    return job ? this.turns.start(job) : this.turns.running;
  }

  stop(): Promise<void> {
    return this.turns.stop();
  }

  /** Stops the turn, and what runs in the background. */
  async close(): Promise<void> {
    await Promise.all([this.stop(), this.toolbox.background.stop()]);
  }

  decide(callId: string, { note = '', ...answer }: Answer): void {
    const reason = answer.approved ? undefined : note.trim() || undefined;
    // A note that comes with an approval is not lost: it becomes a message.
    if (this.approvals.answer(callId, { ...answer, note: reason }) && answer.approved) void this.send(note);
  }

  private readonly answer: Job = (turn) => this.toolbox.referee.oversee(turn);

  private async runTurn({ job, title }: WaitingJob, signal: AbortSignal): Promise<Ending> {
    if (title !== undefined) {
      this.dialogue.begin();
      this.log.append({ type: 'action', text: title });
    }
    const spent = { steps: 0, usd: 0 };
    return job({ signal, converse: (note) => this.dialogue.converse(note, spent, signal) });
  }

  private async finish(ending: Ending): Promise<Ending> {
    const { dialogue, turns, log } = this;
    // A message that the turn took along needs no turn of its own.
    if (dialogue.queued.length === 0) turns.waiting = turns.waiting.filter(({ job }) => job !== this.answer);
    try {
      for (const result of missingResults(log.entries)) log.append(result);
      await this.toolbox.referee.conclude();
      // A message that could not be sent is kept, and goes with the next request.
      if (dialogue.queued.length > 0 && turns.waiting.length === 0) dialogue.logInput();
      const { status, message, remedy } = log.append({ type: 'end', ...ending });
      log.close();
      return { status, message, remedy };
    } catch (error) {
      const failed = endingFor(error);
      this.announce({ type: 'end', ...failed, id: -Date.now(), at: new Date().toISOString() });
      return failed;
    }
  }

  private announce(entry: Entry): void {
    this.host.onEvent(
      entry.type === 'rewind'
        ? { type: 'reset', transcript: transcriptOf(this.log.entries) }
        : { type: 'entry', entry },
    );
  }

  private publish(progress?: Progress): void {
    const { dialogue, approvals, turns, host } = this;
    this.progress = { ...this.progress, ...progress };
    const queued = [...dialogue.queued, ...turns.waiting.flatMap(({ title }) => title ?? [])];
    host.onEvent({
      type: 'activity',
      activity: {
        ...IDLE,
        ...this.progress,
        busy: turns.isBusy,
        awaiting: approvals.callIds,
        queued: queued.map((text) => host.redactor.redact(text)),
        retry: dialogue.retry,
      },
    });
  }
}
