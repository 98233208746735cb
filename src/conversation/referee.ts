// Keeps the baseline of the work in hand, and ends each turn that changed files with a word on the tests.
import type { Ending, Entry, Log } from '../protocol/entries';
import type { Mode } from '../protocol/messages';
import type { Verdict } from '../protocol/verdict';
import { isNarrowed } from '../runners/injected/contract';
import { outcomeOf } from '../runners/summary';
import { isGreen, type TestScope } from '../runners/test-run';
import type { Snapshot } from '../system/snapshots';
import type { Place } from '../system/workspace';
import type { EditWatcher } from '../tools/context';
import type { Baseline } from '../verdict/baseline';
import type { Bench, RecordedRun } from '../verdict/bench';
import { checkAgainst } from '../verdict/check';
import { isOutput } from '../verdict/file-history';
import { baselineInCopy, widened } from '../verdict/late-baseline';
import type { OriginFile } from './origin-file';
import { verdictNote } from './prompt';
import type { Turn } from './turns';
import { baselineFrom, baselineOf, restoredWork, type Shown, type Work } from './work';

const UNSTOPPABLE = new AbortController().signal;

export class Referee implements EditWatcher {
  private work: Work = { firstRun: 0 };
  private shown: Shown | undefined;

  constructor(
    private readonly bench: Bench,
    private readonly log: Log,
    private readonly mode: () => Mode,
    private readonly backgroundCommands: () => string[],
    private readonly originFile: OriginFile,
  ) {}

  /** Takes up the work of a stored conversation. */
  restore(entries: readonly Entry[]): void {
    const { history } = this.bench;
    const origin = this.originFile.load();
    if (origin) history.adopt(origin.files);
    ({ work: this.work, shown: this.shown } = restoredWork(entries, origin, history.generation));
  }

  /** The baseline of restored work that is still open, from a copy of its first files. */
  async recoverBaseline(scope: TestScope, signal: AbortSignal): Promise<Baseline | undefined> {
    const files = await this.unjudgedOrigin(signal);
    return files && (this.work.baseline ??= await baselineInCopy(scope, files, this.bench, signal));
  }

  async cautionFor(
    { real, label }: Place,
    before: Uint8Array | undefined,
    after: Uint8Array,
  ): Promise<string | undefined> {
    const isGuarded = this.work.isFix && (await this.work.baseline?.isGuardedEdit(real, before, after));
    return isGuarded
      ? `${label} decides what the tests check, so a change to it changes the baseline.`
      : undefined;
  }

  async beforeEdit(signal: AbortSignal): Promise<void> {
    const { history } = this.bench;
    this.work.hasUnreportedEdits = true;
    this.work.beforeFirstEdit ??= { files: await history.look(signal), generation: history.generation };
    await this.saveOrigin(this.work.beforeFirstEdit.files);
  }

  /** Runs a command. One that changes files counts as an edit. */
  async aroundCommand<Result>(run: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
    const { history } = this.bench;
    this.bench.outdateRuns();
    const { result, before, generation } = await history.around(
      'command',
      (files) => this.saveOrigin(files).then(run),
      signal,
    );
    this.work.firstCommandAt ??= before?.at;
    if (before && generation !== history.generation) {
      this.work.hasUnreportedEdits = true;
      this.work.beforeFirstEdit ??= { files: before, generation };
    }
    return result;
  }

  async approved({ real }: Place, before: Uint8Array | undefined, after: Uint8Array): Promise<void> {
    await this.work.baseline?.approve(real, before, after);
  }

  /** Starts the work of a fix. Undefined when its files cannot be traced. */
  startFix(first: RecordedRun, rerun: RecordedRun, isRecovered: boolean): Baseline | undefined {
    const { hasFindings, baseline } = this.work;
    // A new baseline would turn what the last verdict found into the original.
    const isSameProject = baseline?.run.scope.suites[0]?.cwd === first.scope.suites[0]?.cwd;
    if (!(hasFindings || isRecovered) || !isSameProject)
      this.work = { firstRun: this.bench.runs.length, baseline: baselineFrom(first, this.bench) };
    Object.assign(this.work, { isFix: true, isOpen: true });
    this.work.baseline?.noteFlaky(first, rerun);
    return this.work.baseline;
  }

  /** The job of answering a message. */
  async oversee(turn: Turn): Promise<Ending> {
    const { bench } = this;
    if (!this.work.isOpen) {
      bench.runs = bench.runs.filter(({ generation }) => generation === bench.history.generation);
      this.work = { firstRun: bench.runs.length, isOpen: true };
    }
    const { work } = this;
    // What the user has changed since a verdict is no reason to run the tests after a question.
    const isJudged = this.shown?.work === work && this.shown.isVerdict;
    const atStart = isJudged ? await bench.history.look(turn.signal) : undefined;
    const ending = await turn.converse();
    if (ending.status !== 'done') return ending;

    work.baseline ??= baselineOf(work, bench);
    // Only a command that has run since the reload is known to be allowed.
    const { suites } = bench.runs.findLast(({ isInWorkspace }) => isInWorkspace)?.scope ?? {};
    if (suites && this.mode() !== 'read')
      await this.recoverBaseline({ suites, filter: { paths: [] } }, turn.signal);
    const { baseline } = work;
    // Changes count however they were made. But with green tests and no edit of ours, they are the user's own.
    const isDue =
      baseline && (work.beforeFirstEdit !== undefined || !isGreen(baseline.run)) && this.mode() !== 'read';
    if (isDue && (await bench.history.hasChangedSince(atStart ?? baseline.files, turn.signal)))
      await this.check(baseline, turn.signal, true);
    else work.isOpen = isJudged || work.hasFindings || (await this.unjudgedOrigin(turn.signal)) !== undefined;
    return ending;
  }

  /** Checks the last work again. Work that began with no run gets its baseline now. */
  async verify(findScope: () => Promise<TestScope>, signal: AbortSignal): Promise<void> {
    const work = (this.work = this.shown?.work ?? this.work);
    const files = work.beforeFirstEdit?.files;
    if (files) work.baseline ??= await baselineInCopy(await findScope(), files, this.bench, signal);
    if (work.baseline) await this.check(work.baseline, signal, false);
    else await this.bench.run(await findScope(), signal, 'everything');
  }

  /** After a fix that fails, the model may have said that a test is wrong. The answer belongs to that fix. */
  announce(verdict: Verdict, awaitsAnswer = false): void {
    const { work } = this;
    const running = this.backgroundCommands().map(
      (command) => `The tests ran beside this background command: ${command}`,
    );
    this.log.append({
      type: 'verdict',
      verdict: { ...verdict, caveats: [...verdict.caveats, ...running] },
      fingerprint: this.bench.history.fingerprint(),
    });
    const note = verdictNote(verdict);
    if (note && this.log.entries.some(({ type }) => type === 'reply'))
      this.log.append({ type: 'note', text: note });
    this.shown = { work, generation: this.bench.history.generation, isVerdict: true };
    work.isRestored = work.hasUnreportedEdits = false;
    work.hasFindings = verdict.findings.length > 0;
    work.isOpen = work.hasFindings || awaitsAnswer;
  }

  /** Until this, each later verdict is against the same baseline, and repeats the findings that still hold. */
  acceptFindings(): void {
    if (!this.work.hasFindings) return;
    Object.assign(this.work, { hasFindings: false, isOpen: false });
    this.log.append({ type: 'accepted' });
  }

  /** A rewind can bring back a card from before a change, and ends work that it has taken back. */
  afterRewind(hasRestoredFiles: boolean): void {
    if (hasRestoredFiles && !this.work.hasFindings) this.work.isOpen = false;
    if (!this.shown) return;
    this.shown.isStale = true;
    this.log.append({ type: 'stale' });
  }

  /** Runs as any job ends, however it ended. */
  async conclude(): Promise<void> {
    const { bench, work } = this;
    const from = work.baseline?.files ?? work.beforeFirstEdit?.files;
    await this.noticeChanges();
    if (!work.hasUnreportedEdits) return;
    work.hasUnreportedEdits = false;
    await bench.history.look(UNSTOPPABLE);
    const { generation, problem } = bench.history;
    const changedFiles =
      from &&
      bench.history.changesSince(from).filter((change) => !change.isByTests && !isOutput(change)).length;
    if (!changedFiles && !problem) return;
    const run = bench.runs.findLast((earlier) => earlier.generation === generation);
    const tested = run && `${outcomeOf(run)}${isNarrowed(run.scope.filter) ? ', in part of the suite' : ''}`;
    work.baseline ??= baselineOf(work, bench);
    this.log.append({ type: 'unjudged', changedFiles, tested, fingerprint: bench.history.fingerprint() });
    this.shown = { work, generation, isVerdict: false };
  }

  /** A verdict belongs to exact files. Resolves with whether this made it stale. */
  async noticeChanges(): Promise<boolean> {
    const { shown } = this;
    if (!shown || shown.isStale) return false;
    const { history } = this.bench;
    await history.look(UNSTOPPABLE);
    if (shown.fingerprint && shown.fingerprint === history.fingerprint())
      shown.generation = history.generation;
    shown.fingerprint = undefined;
    if (this.shown !== shown || shown.isStale || shown.generation === history.generation) return false;
    shown.isStale = true;
    this.log.append({ type: 'stale' });
    return true;
  }

  /** So that a reload keeps the baseline. `now` serves for work that has none yet. */
  async saveOrigin(now?: Snapshot): Promise<void> {
    const { work, log } = this;
    const files = work.baseline?.files ?? now;
    if (!files || work.isSaved) return;
    await this.originFile.save({ afterEntry: log.entries.at(-1)?.id ?? 0, files });
    work.isSaved = true;
  }

  /** The first files of restored work that is still open, if they have changed. */
  private async unjudgedOrigin(signal: AbortSignal): Promise<Snapshot | undefined> {
    const { isRestored, isOpen, beforeFirstEdit } = this.work;
    const files = isRestored && isOpen && beforeFirstEdit?.files;
    return files && (await this.bench.history.hasChangedSince(files, signal)) ? files : undefined;
  }

  private async check(baseline: Baseline, signal: AbortSignal, mayReuse: boolean): Promise<void> {
    const whole = (this.work.baseline = await widened(baseline, this.bench, signal));
    await this.saveOrigin();
    whole.startedAt = Math.min(whole.startedAt, this.work.firstCommandAt ?? Infinity);
    this.announce((await checkAgainst(whole, this.bench, signal, mayReuse)).verdict);
  }
}
