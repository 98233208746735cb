import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Dispatcher } from '../agent/dispatcher';
import { missingResults } from '../agent/history';
import { ModelError } from '../agent/model';
import { STOPPED } from '../agent/stop-reasons';
import type { Ending, Entry } from '../protocol/entries';
import type { TestProgress } from '../protocol/events';
import type { FixRequest } from '../protocol/verdict';
import { messageOf } from '../protocol/wording';
import { LogFile } from '../system/log-file';
import type { Scope } from '../testing/test-run';
import { fingerprintsOf } from '../tools/run-tests';
import { Approvals } from './approvals';
import { Dialogue } from './dialogue';
import { describeFix, Fix } from './fix';
import type { Host } from './host';
import { SettingsError } from './settings';
import { createToolbox, type Toolbox } from './toolbox';
import { DONE, type Job } from './turn';

const PASTED_KEY = /sk-ant-[\w-]{80,}/g;
/** Typed in place of pressing Continue, which in a fix does more than send a message. */
const GO_ON = /^\W*(please )?(continue|go on|keep going|resume|retry)\W*$/i;
const FIX_COMMAND = /^\s*\/fix(?:\s+([^]*))?$/i;

/** Commands in, events out. Runs one turn at a time, and ends each in a state that the API accepts. */
export class Conversation {
  readonly id = `${new Date().toISOString().slice(0, 10)}-${randomUUID().slice(0, 8)}`;
  /** How the last turn ended. Undefined before the first, and during one. */
  ending: Ending | undefined;

  private readonly log: LogFile;
  private readonly toolbox: Toolbox;
  private readonly dispatcher: Dispatcher;
  private readonly dialogue: Dialogue;
  private readonly approvals = new Approvals(() => this.publish());
  /** `title` is shown as what the user asked for. */
  private waiting: { job: Job; title?: string }[] = [];
  private lastJob: Job | undefined;
  private testing: TestProgress | undefined;
  private turn: AbortController | undefined;
  private running: Promise<void> = Promise.resolve();

  constructor(private readonly host: Host) {
    const folder = join(host.stateFolder, this.id);
    const { redactor, mode } = host;
    const log = (this.log = new LogFile(join(folder, 'log.jsonl'), redactor, (entry) =>
      host.onEvent({ type: 'entry', entry }),
    ));
    this.toolbox = createToolbox(host, log, join(folder, 'output'), (progress) => {
      this.testing = progress;
      this.publish();
    });
    const { tools } = this.toolbox;
    const ask = host.canAsk ? this.approvals.ask.bind(this.approvals) : undefined;
    this.dispatcher = new Dispatcher({ tools, log, redactor, mode, ask });
    this.dialogue = new Dialogue(host, log, tools, this.dispatcher, () => this.publish());
  }

  get entries(): readonly Entry[] {
    return this.log.entries;
  }

  /** During a turn, the message joins the next request. This and the others resolve when there is nothing left to do. */
  send(text: string): Promise<void> {
    if (!text.trim()) return this.running;
    for (const [key] of text.matchAll(PASTED_KEY)) this.host.redactor.add(key);
    const fix = FIX_COMMAND.exec(text);
    if (fix) return this.fix({ instructions: fix[1]?.trim() });
    this.dialogue.queued.push(text);
    const goesOn = this.ending && this.ending.status !== 'done' && GO_ON.test(text);
    return this.start((goesOn && this.lastJob) || this.answer);
  }

  fix(request: FixRequest): Promise<void> {
    const { bench, referee } = this.toolbox;
    const fix = new Fix(request, bench, referee, (signal) => this.scopeFor(request.folder, signal));
    return this.start(
      this.testJob((turn) => fix.run(turn)),
      describeFix(request),
    );
  }

  runTests(): Promise<void> {
    return this.start(
      this.testJob(
        async ({ signal }) =>
          void (await this.toolbox.bench.run(await this.scopeFor(undefined, signal), signal, 'everything')),
      ),
      'Run the tests',
    );
  }

  verify(): Promise<void> {
    return this.start(
      this.testJob(({ signal }) =>
        this.toolbox.referee.verify(() => this.scopeFor(undefined, signal), signal),
      ),
    );
  }

  acceptFindings(): void {
    if (this.turn) return;
    this.toolbox.referee.acceptFindings();
    this.log.close();
  }

  /** A front end calls this when files may have changed. It does nothing unless a verdict could go stale. */
  async noticeChanges(): Promise<void> {
    if ((await this.toolbox.referee.noticeChanges()) && !this.turn) this.log.close();
  }

  /** Takes up a turn that was stopped, paused or failed. */
  resume(): Promise<void> {
    return this.lastJob && this.ending && this.ending.status !== 'done'
      ? this.start(this.lastJob)
      : this.running;
  }

  stop(): Promise<void> {
    this.waiting = [];
    this.turn?.abort();
    return this.running;
  }

  decide(callId: string, approved: boolean, note: string): void {
    const reason = approved ? undefined : note.trim() || undefined;
    // A note that comes with an approval is not lost: it becomes a message.
    if (this.approvals.answer(callId, { approved, note: reason }) && approved) void this.send(note);
  }

  private readonly answer: Job = (turn) => this.toolbox.referee.oversee(turn);

  private testJob(work: (...turn: Parameters<Job>) => Promise<Ending | void>): Job {
    return async (turn) => {
      if (this.host.mode() === 'read')
        throw new Error('Tests cannot run in Read only mode. Choose another mode, and retry.');
      // The tests may print the key, and run before any request needs it.
      this.host.redactor.add((await this.host.apiKey().catch(() => undefined)) ?? '');
      this.dialogue.begin();
      return (await work(turn)) ?? DONE;
    };
  }

  /** Asking for a run approves its command. */
  private async scopeFor(folder: string | undefined, signal: AbortSignal): Promise<Scope> {
    const scope = await this.toolbox.projects.scopeFor(folder, signal);
    this.dispatcher.approve(fingerprintsOf(scope.suites));
    return scope;
  }

  private start(job: Job, title?: string): Promise<void> {
    this.waiting.push({ job, title });
    if (this.turn) this.publish();
    else this.running = this.runTurns();
    return this.running;
  }

  private async runTurns(): Promise<void> {
    for (let next = this.waiting.shift(); next; next = this.waiting.shift()) {
      const { signal } = (this.turn = new AbortController());
      [this.ending, this.lastJob] = [undefined, next.job];
      this.publish();
      const ending = await this.runTurn(next.job, next.title, signal).catch((error: unknown) =>
        signal.aborted ? STOPPED : endingFor(error),
      );
      // A message that the turn took along needs no turn of its own.
      if (this.dialogue.queued.length === 0)
        this.waiting = this.waiting.filter(({ job }) => job !== this.answer);
      this.ending = await this.finish(ending);
    }
    this.turn = undefined;
    this.publish();
  }

  private async runTurn(job: Job, title: string | undefined, signal: AbortSignal): Promise<Ending> {
    if (title !== undefined) {
      this.dialogue.begin();
      this.log.append({ type: 'action', text: title });
    }
    const spent = { steps: 0, usd: 0 };
    return job({ signal, converse: (note) => this.dialogue.converse(note, spent, signal) });
  }

  private async finish(ending: Ending): Promise<Ending> {
    try {
      for (const result of missingResults(this.log.entries)) this.log.append(result);
      await this.toolbox.referee.conclude();
      // A message that could not be sent is kept, and goes with the next request.
      if (this.dialogue.queued.length > 0 && this.waiting.length === 0) this.dialogue.logInput();
      const { status, message, remedy } = this.log.append({ type: 'end', ...ending });
      this.log.close();
      return { status, message, remedy };
    } catch (error) {
      const failed = endingFor(error);
      this.host.onEvent({
        type: 'entry',
        entry: { type: 'end', ...failed, id: -Date.now(), at: new Date().toISOString() },
      });
      return failed;
    }
  }

  private publish(): void {
    const { dialogue, approvals, host, testing } = this;
    const queued = [...dialogue.queued, ...this.waiting.flatMap(({ title }) => title ?? [])].map((text) =>
      host.redactor.redact(text),
    );
    host.onEvent({
      type: 'activity',
      activity: {
        busy: this.turn !== undefined,
        awaiting: approvals.callIds,
        queued,
        retry: dialogue.retry,
        testing,
      },
    });
  }
}

function endingFor(error: unknown): Ending {
  if (error instanceof ModelError)
    return { status: 'error', message: error.message, remedy: error.recovery.remedy };
  return {
    status: 'error',
    message: messageOf(error),
    remedy: error instanceof SettingsError ? 'settings' : 'retry',
  };
}
