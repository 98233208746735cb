// When a conversation gets a verdict, and what becomes of it afterwards.
import { dirname, relative, sep } from 'node:path';
import type { Cause } from '../changes/causes';
import { stepsIn, turnOf, type EntryOf } from '../protocol/entries';
import type { RowOf } from '../protocol/transcript';
import type { Attempt, Finding, FixRequest, Objection, TriedVariants } from '../protocol/verdict';
import { clip } from '../protocol/wording';
import { withScripts } from '../runners/find-suites';
import { isNarrowed } from '../runners/injected/contract';
import { isProse } from '../runners/roles';
import type { Suite } from '../runners/runner';
import { outcomeOf } from '../runners/summary';
import { hasSuite, isGreen, wholeOf, type TestScope } from '../runners/test-run';
import type { WorkspaceSuites } from '../runners/workspace-suites';
import { UNSTOPPABLE } from '../system/async';
import { dependencyTimes } from '../system/file-tree';
import { innermostOf } from '../system/paths';
import type { Snapshot } from '../system/snapshots/snapshot';
import { NotPermitted } from '../system/util';
import { notAimedAt } from './aim';
import { Baseline } from './baseline';
import { check, guardFor, stampOfAll, type Check } from './check';
import type { Guard } from './guard';
import { changesTests } from './inspect';
import { migrateOrigins } from './migration';
import { TestRuns, type RecordedRun, type TestRunsOptions } from './test-runs';
import { addVariants, challenged, type VariantSource } from './variants';

/** A suite that is known to take longer is left to the Verify button. */
const MAX_AUTOMATIC_MS = 120_000;
const OBJECTION_TO: Partial<Record<Finding['kind'], Objection['kind']>> = {
  'variant-fails': 'variant',
  'tests-prove-nothing': 'mirror',
};

type LoggedAttempt = Attempt & { at: string };

/** What the log says of the work in hand. */
export interface WorkState {
  task: string;
  fix?: {
    request: FixRequest;
    attempts: LoggedAttempt[];
    /** The model has been put to work on it. */
    hasBegun?: boolean;
    isOver?: boolean;
  };
  cards: RowOf<'outcome'>[];
  hasRunTests: boolean;
  /** What has gone back to the model in this task, with its answer. */
  objections: (Objection & { reply?: string })[];
  variants?: TriedVariants;
}

export interface VerifierOptions extends TestRunsOptions {
  state: () => WorkState;
  /** The user has asked for a run of these suites. */
  approve: (suites: Suite[]) => void;
  mayRunUnasked: (suites: Suite[]) => Promise<boolean>;
  settings: () => { verify: 'auto' | 'always' | 'never'; variants: boolean };
  variantSource: VariantSource;
  backgroundCommands: () => string[];
  /** The folders of the workspace's conversations, this one's first. */
  conversationFolders: () => string[];
}

export class Verifier {
  readonly runs: TestRuns;
  readonly suites: WorkspaceSuites;
  /** Finding the guarded files reads many, so it is done once for a task. */
  private guard: { task: string; files: Snapshot; guard: Guard } | undefined;

  constructor(private readonly options: VerifierOptions) {
    this.runs = new TestRuns(options);
    this.suites = options.suites;
  }

  get fix(): WorkState['fix'] {
    return this.options.state().fix;
  }

  get objections(): WorkState['objections'] {
    return this.options.state().objections;
  }

  /** The first run of the fix in hand. Undefined if it is no longer stored, or the test settings have changed. */
  startOfFix(): RecordedRun | undefined {
    const [first] = this.fix?.attempts ?? [];
    return first && this.runs.stored(first.run).find(({ scope }) => this.suites.areAsSet(scope.suites));
  }

  /** The suites of these folders, or of the whole workspace. Asking for a run approves its commands. */
  async requestedScope(folders: string[] | undefined, signal: AbortSignal): Promise<TestScope> {
    const scope = await this.options.suites.scopeFor(folders, signal);
    this.options.approve(scope.suites);
    return scope;
  }

  async runTests(signal: AbortSignal): Promise<void> {
    await this.runs.run(await this.requestedScope(undefined, signal), signal, 'everything');
  }

  /** Runs an edit or a command of the model's, and records what it changes. */
  async record<Result>(cause: Cause, action: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
    const { timeline, author, log } = this.options;
    const logged = log.entries.length;
    if (cause.type === 'command') this.runs.forgetRecent();
    const { result } = await timeline.record(author(), cause, action, signal);
    const steps = stepsIn(log.entries.slice(logged));
    const approved = steps.filter(({ path }) => cause.type === 'command' && cause.approved?.includes(path));
    for (const step of approved) {
      await timeline.settleKept([step]);
      await timeline.withOpenChanges((open) =>
        open.approve(step.path, { ...step, task: author().task, at: Date.now() }),
      );
    }
    return result;
  }

  /** Goes on with a fix. From now to the end of the turn, what changes is the agent's, as after a test run. */
  async takeUp({ suites }: TestScope, signal: AbortSignal): Promise<void> {
    await this.options.permit(await withScripts(suites), signal);
    await this.record({ type: 'tests' }, () => Promise.resolve(), signal);
  }

  /** Between turns, what changes is the user's, unless a background command still runs. */
  async stopWatching(): Promise<void> {
    const { timeline, author, backgroundCommands } = this.options;
    await (backgroundCommands().length === 0
      ? timeline.release(author().id)
      : timeline.catchUpOnBackground());
  }

  /**
   * Runs the whole of `scope`, compares it with the baseline, and makes the experiments that can tell something.
   * `all` are the workspace's suites, if they have just been found.
   */
  async check(
    scope: TestScope,
    start: RecordedRun | undefined,
    signal: AbortSignal,
    { mayReuse = true, last, all }: { mayReuse?: boolean; last?: Check; all?: Suite[] } = {},
  ): Promise<Check> {
    const { state, timeline, suites } = this.options;
    const { task, fix } = state();
    await this.migrate();
    const whole = wholeOf(scope.suites);
    if (last && (await this.runs.reusable(whole, signal)) === last.run) return last;
    const allSuites = all ?? (await suites.all().catch(() => []));
    const leftAlone = start && fix && notAimedAt(start, fix.request.aim);
    const request = { scope: whole, allSuites, task, start, leftAlone, mayReuse };
    return this.challenged(await check(request, this.runs, timeline, signal), false, signal);
  }

  /** The newest verdict, challenged with variants. After `last`, the files as the model has left them. */
  async challenge(last: Check | undefined, signal: AbortSignal): Promise<Check> {
    if (last) return this.check(last.run.scope, undefined, signal, { last });
    await this.noticeChanges();
    const { outcome, isStale } = this.card ?? {};
    if (outcome?.type !== 'verdict' || !outcome.requirement || isStale)
      throw new Error(
        'Only a verdict on changed source can be challenged, and only while the files are as it found them.',
      );
    const { type, verdict, fingerprint, dependencies, covers, requirement } = outcome;
    const run = await this.runLike(outcome, signal);
    return this.challenged(
      { run, entry: { type, verdict, fingerprint, dependencies, covers, requirement } },
      true,
      signal,
    );
  }

  /** They are the user's own files from then on. Gives what to tell the user. */
  async addVariants(signal: AbortSignal): Promise<string> {
    const { state, log, timeline } = this.options;
    const [tried, outcome] = [state().variants, this.card?.outcome];
    if (!tried?.variants.files[0] || outcome?.type !== 'verdict') return 'There are no variants to add.';
    const run = await this.runLike(outcome, signal);
    const names = await addVariants(tried, run, { log, runs: this.runs, timeline }, signal);
    return names.length > 0 ? `Added ${names.join(', ')}.` : 'There are no variants to add.';
  }

  /** Shows the verdict. One that is `verified` for every suite ends the open changes that it covered. */
  async announce({ entry }: Check, remark = ''): Promise<void> {
    const { log, timeline, backgroundCommands } = this.options;
    const { verdict, covers, fingerprint } = entry;
    const running = backgroundCommands().map(
      (command) => `The tests ran beside this background command: ${command}`,
    );
    const summary = verdict.summary + remark;
    this.markCard(fingerprint, entry.dependencies);
    const caveats = [...new Set([...verdict.caveats, ...running])];
    const answered = verdict.findings.map((finding, index) => {
      const isFirst = verdict.findings.findIndex(({ kind }) => kind === finding.kind) === index;
      const { reply } =
        (isFirst && this.objections.find(({ kind }) => kind === OBJECTION_TO[finding.kind])) || {};
      return reply ? { ...finding, reply: clip(reply, 1_000) } : finding;
    });
    log.append({ ...entry, verdict: { ...verdict, summary, caveats, findings: answered } });
    if (verdict.status === 'verified') {
      if (covers && !covers.folders)
        await timeline.withOpenChanges((open) => open.settleVerified(covers.until, this.suites.settingsHash));
      return;
    }
    // The user may ask about it.
    const told = verdict.findings.map(({ kind, message }) =>
      kind === 'variant-fails' ? 'An unseen variant fails.' : message,
    );
    const findings = [...new Set(told)].slice(0, 5);
    log.append({
      type: 'note',
      text: `[Greenlight's verdict: ${[`${verdict.status}.`, summary, ...findings].join(' ')}]`,
    });
  }

  /** After an answer. Undefined where no verdict is due, or the tests may not run: the turn then ends by saying so. */
  async checkAnswer(last: Check | undefined, signal: AbortSignal): Promise<Check | undefined> {
    const { state, timeline, log, suites, settings, mayRunUnasked } = this.options;
    const [{ task, hasRunTests }, { verify }] = [state(), settings()];
    if (verify === 'never') return undefined;
    const [changed, roots] = [await timeline.changedIn(task), await timeline.realRoots()];
    const told = changed.filter(
      ({ path }) => !isProse(relative(innermostOf(roots, path) ?? '', path).replaceAll(sep, '/')),
    );
    // A build or an install alone is no change to the code, but it can be what made the tests pass.
    const isPlain = told.some(({ isIgnored }) => !isIgnored);
    const hasActed = turnOf(log.entries).some(
      (entry) => entry.type === 'result' && (entry.view.logPath ?? entry.view.tests),
    );
    if (!isPlain && !(hasRunTests && (hasActed || told.length > 0))) return undefined;
    const all = await suites.all().catch(() => []);
    if (all.length === 0 && !hasRunTests) return undefined;
    const files = await timeline.look(signal);
    if (!files) return undefined;
    const start = await this.startOfWork(files);
    if (!isPlain && !(start && (told.length > 0 || (await this.hasChangedDependency(files, task, signal)))))
      return undefined;

    // A change to one package can break another. Only a fix has a scope of its own.
    const begun = start?.scope.suites ?? [];
    const wanted = start && state().fix ? begun : [...all, ...begun.filter((suite) => !hasSuite(all, suite))];
    const scope = wholeOf(await withScripts(wanted));
    const isQuick = async (): Promise<boolean> =>
      (this.runs.lastDuration(scope.suites) ?? 0) <= MAX_AUTOMATIC_MS ||
      (start !== undefined &&
        !isNarrowed(start.scope.filter) &&
        (await this.runs.reusable(scope, signal)) !== undefined);
    const isWanted =
      verify === 'always' || last !== undefined || ((await mayRunUnasked(scope.suites)) && (await isQuick()));
    if (scope.suites.length === 0 || !isWanted) return undefined;
    return this.check(scope, start, signal, { last, all }).catch((error: unknown) => {
      if (error instanceof NotPermitted) return undefined;
      throw error;
    });
  }

  /** Runs again what the newest verdict ran, or else every suite. Unless `isAutomatic`, that approves their commands. */
  async verify(signal: AbortSignal, isAutomatic = false): Promise<void> {
    const entry = this.card?.outcome;
    const folders = entry?.type === 'verdict' ? entry.covers?.folders : undefined;
    const scope = await (isAutomatic
      ? this.suites.scopeFor(undefined, signal)
      : this.requestedScope(folders, signal));
    const files = await this.options.timeline.look(signal);
    await this.announce(
      await this.check(scope, files && (await this.startOfWork(files)), signal, { mayReuse: false }),
    );
  }

  /** The last verdict. Throws unless it has findings. */
  verdictToAccept(): EntryOf<'verdict'> {
    const { outcome } = this.options.state().cards.findLast((card) => card.outcome.type === 'verdict') ?? {};
    if (outcome?.type === 'verdict' && outcome.verdict.findings.length > 0) return outcome;
    throw new Error(
      'The last verdict of this conversation has no findings, so there is nothing to accept. Accept them in the conversation whose verdict shows them.',
    );
  }

  /** Settles the changes that the last verdict has shown. */
  async acceptFindings(): Promise<void> {
    const [{ state, timeline, log }, entry] = [this.options, this.verdictToAccept()];
    if (!hasOpenFindings(state().cards)) return;
    const { until = Date.parse(entry.at), folders, files = [] } = entry.covers ?? {};
    await this.migrate();
    await timeline.withOpenChanges((open) => open.settle(until, folders && [...folders, ...files]));
    log.append({ type: 'accepted' });
  }

  /** Whether the edit must ask in every mode: during a fix, one that changes what the tests check does. */
  async isGuardedEdit(path: string, from: Uint8Array | undefined, to: Uint8Array): Promise<boolean> {
    const { state, timeline, suites } = this.options;
    const { task, fix } = state();
    if (!fix?.hasBegun || fix.isOver || !from) return false;
    await this.migrate();
    const known = this.guard?.task === task ? this.guard : undefined;
    const files = known?.files ?? (await timeline.look());
    if (!files) return false;
    const baseline = new Baseline(await timeline.withOpenChanges((open) => open.list()), files, timeline);
    const started = [this.startOfFix() ?? []].flat();
    const guard =
      known?.guard ?? guardFor(baseline, await suites.all().catch(() => []), started, UNSTOPPABLE);
    this.guard = { task, files, guard };
    return changesTests(path, from, to, { baseline, guard, task });
  }

  /** As a turn ends, however it does: one that changed files and has no verdict says whether the tests have run. */
  async concludeTurn(): Promise<void> {
    const { state, timeline, log } = this.options;
    await this.stopWatching();
    const turn = turnOf(log.entries);
    if (turn.some(({ type }) => type === 'verdict')) return;
    const changed = await timeline.changedIn(state().task);
    const isUntraced = turn.some(
      (entry) => entry.type === 'checkpoint' && entry.problem && entry.by === 'agent' && !entry.hook,
    );
    // What a rewind has brought back is not new.
    const start = turn.findLast(({ type }) => type === 'rewind') ?? turn[0];
    const isNews = changed.some(({ at }) => at >= Date.parse(start?.at ?? ''));
    const files = await this.noticeChanges(isNews && this.runs.latest !== undefined);
    if (!isNews && !isUntraced) return;
    const fingerprint = files && timeline.fingerprintOf(files);
    const run =
      fingerprint !== undefined && this.runs.latest?.fingerprint === fingerprint
        ? this.runs.latest
        : undefined;
    const tested = run && `${outcomeOf(run)}${isNarrowed(run.scope.filter) ? ', in part of the suite' : ''}`;
    log.append({
      type: 'unjudged',
      changedFiles: isUntraced ? undefined : changed.length,
      tested,
      fingerprint: run?.fingerprint,
    });
  }

  /** A card belongs to exact files, and is stale while they differ. Gives the files, if it had to look at them. */
  async noticeChanges(mustLook = false): Promise<Snapshot | undefined> {
    const { timeline } = this.options;
    const card = this.card?.outcome;
    if (!card?.fingerprint && !mustLook) return undefined;
    const files = await timeline.look();
    const fingerprint = files && timeline.fingerprintOf(files);
    const needsMore =
      files && card?.type === 'verdict' && card.dependencies && card.fingerprint === fingerprint;
    const dependencies = needsMore
      ? stampOfAll(await dependencyTimes(files.dependencyFolders, UNSTOPPABLE))
      : undefined;
    if (card === this.card?.outcome) this.markCard(fingerprint, dependencies);
    return files;
  }

  /** The newest. */
  private get card(): RowOf<'outcome'> | undefined {
    return this.options.state().cards.at(-1);
  }

  private markCard(fingerprint: string | undefined, dependencies: string | undefined): void {
    const { outcome: entry, isStale } = this.card ?? {};
    if (!entry?.fingerprint) return;
    const wanted = entry.type === 'verdict' ? entry.dependencies : undefined;
    const isFresh = entry.fingerprint === fingerprint && (wanted ?? dependencies) === dependencies;
    if (isFresh === isStale) this.options.log.append({ type: isFresh ? 'fresh' : 'stale' });
  }

  /** A run of what that verdict ran, on the files as they are. */
  private async runLike({ covers }: EntryOf<'verdict'>, signal: AbortSignal): Promise<RecordedRun> {
    const scope = await this.requestedScope(covers?.folders, signal);
    return (await this.runs.reusable(scope, signal)) ?? this.runs.run(scope, signal, 'the result');
  }

  private challenged(result: Check, isAskedFor: boolean, signal: AbortSignal): Promise<Check> {
    const { log, timeline, state, settings, variantSource: source } = this.options;
    const [{ runs }, tried, isOn] = [this, state().variants, settings().variants];
    return challenged(result, { log, timeline, runs, source, tried, isOn, isAskedFor }, signal);
  }

  /** A fix's first run. Otherwise the last run before the task's first change, if it was the task's own or failed. */
  private async startOfWork(files: Snapshot): Promise<RecordedRun | undefined> {
    const { state, timeline } = this.options;
    const { task, cards } = state();
    const ofFix = this.startOfFix();
    if (ofFix) return ofFix;
    const baseline = new Baseline(await timeline.withOpenChanges((open) => open.list()), files, timeline);
    const time = baseline.taskStarts.get(task) ?? Infinity;
    const candidates = this.runs
      .stored(baseline.keyAt(time))
      .filter(
        (run) =>
          run.fingerprint !== undefined &&
          this.suites.areAsSet(run.scope.suites) &&
          run.scope.suites.every(({ root }) => files.roots.includes(root)) &&
          (run.task === task ||
            (dirname(run.task) === dirname(task) && (!isGreen(run) || hasOpenFindings(cards)))),
      );
    return candidates.findLast(({ scope }) => !isNarrowed(scope.filter)) ?? candidates.at(-1);
  }

  private async hasChangedDependency(files: Snapshot, task: string, signal: AbortSignal): Promise<boolean> {
    const periods = (await this.options.timeline.withOpenChanges((open) => open.periods())).filter(
      (it) => it.task === task,
    );
    const times = [...(await dependencyTimes(files.dependencyFolders, signal)).values()];
    return times.some((time) => periods.some(({ from, to }) => time > from && time < to));
  }

  private migrate(): Promise<void> {
    return migrateOrigins(this.options.conversationFolders(), this.options.timeline);
  }
}

/** Whether the last verdict has findings that the user has not accepted. */
export function hasOpenFindings(cards: RowOf<'outcome'>[]): boolean {
  const { outcome, isAccepted } = cards.findLast((card) => card.outcome.type === 'verdict') ?? {};
  return outcome?.type === 'verdict' && outcome.verdict.findings.length > 0 && !isAccepted;
}
