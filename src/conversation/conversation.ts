import { basename } from 'node:path';
import { Dispatcher } from '../agent/dispatcher';
import { missingResults } from '../agent/history';
import type { Undoing } from '../changes/review';
import type { Attachment } from '../protocol/attachments';
import type { RewindRequest } from '../protocol/changes';
import type { Ending, Entry } from '../protocol/entries';
import type { Answer } from '../protocol/events';
import { builtInCommandIn } from '../protocol/mentions';
import type { FixRequest } from '../protocol/verdict';
import { Archive } from '../system/log/archive';
import { LogFile } from '../system/log/log-file';
import { Approvals } from './approvals';
import { Dialogue, NOTHING_TO_SUMMARISE } from './dialogue';
import { describeFix } from './fix';
import type { Host } from './host';
import type { Extras } from './inbox';
import { undoNote } from './prompt';
import { GO_ON, INTERRUPTED, reopen } from './reopening';
import { Reporter } from './reporter';
import { Rewinder } from './rewinder';
import { TestJobs } from './test-jobs';
import { createToolbox, type Progress, type Toolbox } from './toolbox';
import { DONE, endingFor, Turns, type Job, type WaitingJob } from './turns';

const PASTED_KEY = /sk-ant-[\w-]{80,}/g;

/** Commands in, events out. Runs one turn at a time, and ends each in a state that the API accepts. */
export class Conversation {
  readonly id: string;
  readonly folder: string;
  readonly toolbox: Toolbox;
  readonly approvals: Approvals;
  readonly rewinder: Rewinder;
  readonly reporter: Reporter;
  /** Whether it was stored with a fix unfinished. */
  readonly wasFixing: boolean = false;

  private readonly log: LogFile;
  private readonly dialogue: Dialogue;
  private readonly testJobs: TestJobs;
  private readonly answer: Job = (turn) => this.toolbox.referee.oversee(turn);
  private readonly turns = new Turns({
    run: (next, signal) => this.runTurn(next, signal),
    finish: (ending) => this.finish(ending),
    onChange: () => this.reporter.activity(),
  });

  /** With the folder of a stored conversation, takes that up, or throws why it cannot. Nothing runs by itself. */
  constructor(
    private readonly host: Host,
    stored?: string,
  ) {
    const { redactor, blobs } = host;
    const folder = (this.folder = stored ?? new Archive(blobs.stateFolder, host.roots).newFolder());
    this.id = basename(folder);
    const log = (this.log = new LogFile(folder, redactor, (entry) => this.reporter.entry(entry)));
    this.reporter = new Reporter(host, log, () => ({
      busy: this.turns.isBusy,
      awaiting: this.approvals.callIds,
      queued: [
        ...this.dialogue.inbox.texts,
        ...this.turns.waiting.flatMap(({ title, typed }) => typed ?? title ?? []),
      ],
    }));
    const publish = (progress?: Progress): void => this.reporter.activity(progress);
    const toolbox = (this.toolbox = createToolbox(host, log, folder, {
      onProgress: publish,
      tellModel: (news) => this.dialogue.tell(news),
      runSubAgent: (...args) => this.dialogue.delegate(...args),
    }));
    const { tools, serverTools, permissions } = toolbox;
    this.approvals = new Approvals(host, log, permissions, publish);
    const ask = host.canAsk ? this.approvals.ask.bind(this.approvals) : undefined;
    const findServerTool = serverTools.find.bind(serverTools);
    const dispatcher = new Dispatcher({ tools, findServerTool, log, redactor, permissions, ask });
    this.dialogue = new Dialogue(host, log, toolbox, dispatcher, publish);
    this.testJobs = new TestJobs(host, toolbox, this.dialogue);
    this.rewinder = new Rewinder(host, log, toolbox.contents);
    if (stored === undefined) return;
    const { ending, action } = reopen(log, toolbox, this.dialogue, this.reporter);
    this.turns.restore(ending, action ? this.testJobs.resumed(action.fix) : this.answer);
    this.wasFixing = action?.fix !== undefined;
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
  send(text: string, extras: Extras = {}): Promise<void> {
    if (!text.trim()) return this.turns.running;
    for (const [key] of text.matchAll(PASTED_KEY)) this.host.redactor.add(key);
    const { name, rest } = builtInCommandIn(text);
    if (name === 'fix') return this.fix({ instructions: rest }, text);
    if (name === 'compact') return this.compact(rest);
    this.dialogue.inbox.add(text, extras);
    return this.turns.start((GO_ON.test(text) && this.turns.unfinishedJob) || this.answer);
  }

  /** Takes a queued message or job as it is shown. If the user typed it, gives what came with it. */
  takeBack(shown: string): Attachment[] | undefined {
    const { dialogue, turns, host } = this;
    const isMeant = (text = ''): boolean => host.redactor.redact(text) === shown;
    const [message, job] = [
      dialogue.inbox.texts.findIndex(isMeant),
      turns.waiting.findIndex(({ title, typed }) => isMeant(typed ?? title)),
    ];
    const taken =
      dialogue.inbox.messages[message]?.attachments ?? (turns.waiting[job]?.typed ? [] : undefined);
    if (message !== -1) dialogue.inbox.messages.splice(message, 1);
    else if (job !== -1) turns.waiting.splice(job, 1);
    this.reporter.activity();
    return taken;
  }

  fix(request: FixRequest, typed?: string): Promise<void> {
    return this.turns.start(this.testJobs.fix(request), { title: describeFix(request), fix: request, typed });
  }

  /** Has the model summarise the conversation now. `focus` is what it must keep. */
  compact(focus?: string): Promise<void> {
    // It would leave an empty conversation in the history.
    if (this.log.all.length === 0 && !this.turns.isBusy)
      return Promise.resolve(this.reporter.ending(NOTHING_TO_SUMMARISE));
    const typed = focus ? `/compact ${focus}` : '/compact';
    return this.turns.startAside(({ signal }) => this.dialogue.compact(focus, signal), typed);
  }

  runTests(): Promise<void> {
    return this.turns.start(this.testJobs.run(), { title: 'Run the tests' });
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
    const { steps } = undoing;
    for (const { path } of steps) this.toolbox.recorder.noteUserChange(path);
    if (!this.rewinder.hasChanged(undoing.paths)) return;
    if (steps.length > 0) this.log.append({ type: 'checkpoint', by: 'undo', steps, heads: {} });
    this.dialogue.tell(undoNote(undoing));
    if (!this.turns.isBusy) {
      this.dialogue.logNews();
      this.log.close();
    }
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
    this.dialogue.close();
    await Promise.all([this.turns.close(INTERRUPTED), this.toolbox.background.stop()]);
    this.log.close();
  }

  decide(callId: string, { note = '', ...answer }: Answer): void {
    const reason = answer.approved ? undefined : note.trim() || undefined;
    // A note that comes with an approval is not lost: it becomes a message.
    if (this.approvals.answer(callId, { ...answer, note: reason }) && answer.approved) void this.send(note);
  }

  private async runTurn({ job, title, fix }: WaitingJob, signal: AbortSignal): Promise<Ending> {
    const { dialogue, log } = this;
    log.save();
    if (title !== undefined) {
      dialogue.begin();
      log.append({ type: 'action', text: title, fix });
    }
    const turnStart = log.entries.length;
    return job({ signal, converse: (note) => dialogue.converse(note, turnStart, signal) });
  }

  private async finish(ending: Ending): Promise<Ending> {
    const { dialogue, turns, log } = this;
    // A message that the turn took along needs no turn of its own.
    if (dialogue.inbox.messages.length === 0)
      turns.waiting = turns.waiting.filter(({ job }) => job !== this.answer);
    try {
      dialogue.begin();
      for (const result of missingResults(log.entries)) log.append(result);
      await this.toolbox.referee.conclude();
      // A message that could not be sent is kept, and goes with the next request.
      if (dialogue.inbox.messages.length > 0 && turns.waiting.length === 0) dialogue.logInput();
      else dialogue.logNews();
      const { status, message, remedy } = log.append({ type: 'end', ...ending });
      log.close();
      return { status, message, remedy };
    } catch (error) {
      log.release();
      this.reporter.ending(endingFor(error));
      return endingFor(error);
    }
  }
}
