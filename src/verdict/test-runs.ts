// Every test run of a conversation goes through here, and is tied to the files that it ran on.
import { randomUUID } from 'node:crypto';
import { extname, join } from 'node:path';
import type { Replacements } from '../changes/copy/plan';
import { withScratchCopy, type CopyRequest } from '../changes/copy/scratch-copy';
import type { Author } from '../changes/causes';
import type { Confined } from '../changes/held-back';
import type { Timeline } from '../changes/timeline';
import type { Log } from '../protocol/entries';
import type { TestProgress } from '../protocol/events';
import { withScripts } from '../runners/find-suites';
import { isNarrowed, type ReportRecord, type Subject } from '../runners/injected/contract';
import type { ProjectEnvironment, Suite } from '../runners/runner';
import { needsOfCopy, type RunOptions } from '../runners/suite-run';
import { addToTally, emptyTally, LastResults, summarizeRun, type Summary } from '../runners/summary';
import {
  failuresOf,
  idOf,
  isSameScope,
  isSameSuite,
  narrowedTo,
  passesById,
  runScope,
  testsOf,
  type TestRun,
  type TestScope,
} from '../runners/test-run';
import type { WorkspaceSuites } from '../runners/workspace-suites';
import { dependencyTimes, entriesOf, namesIn } from '../system/file-tree';
import { readPacked, writePacked } from '../system/files';
import { discard } from '../system/held-files';
import { asStored } from '../system/log/log-file';
import type { RunProcess, SandboxReport } from '../system/process';
import type { Redactor } from '../system/redactor';
import { compareText, hashOf } from '../system/util';

const PROGRESS_MS = 150;
/** For all workspaces together. One that is missing is made again, in a copy. */
const MAX_STORED_RUNS = 200;
/** A longer suite is rerun for flaky tests only if that can be narrowed to the files that fail. */
const MAX_WHOLE_RERUN_MS = 60_000;
/** The first run in a copy may have to build everything. */
const MIN_PATIENCE_MS = 300_000;
const DURATIONS = 'durations';
/** Of a quicker suite, the time need not be kept. */
const MIN_NOTED_MS = 10_000;

export interface TestRunsOptions {
  timeline: Timeline;
  author: () => Author;
  suites: WorkspaceSuites;
  /** Rejects unless these suites may run. It is asked before each run that Greenlight starts itself, and gives the sandbox that they must run in. */
  permit: (suites: Suite[], signal: AbortSignal) => Promise<RunProcess | undefined>;
  sandbox: {
    /** Whether a process with that report, or with none, would now meet the same confinement. */
    wouldRunAlike: (report: SandboxReport | undefined) => boolean;
    hiddenPaths: () => Promise<string[]>;
    memory: Omit<Confined, 'onHeldBack'>;
  };
  log: Log;
  injectedFolder: string;
  outputFolder: string;
  timeoutSeconds: () => number;
  onProgress: (progress: TestProgress | undefined) => void;
}

export interface RecordedRun extends TestRun {
  /** Starts with `key`. */
  id: string;
  task: string;
  /** Of the files as the run left them: of all, and of those that git does not ignore. */
  fingerprint?: string;
  key?: string;
  /** No file changed while it ran, by-products aside. */
  isSteady?: boolean;
  /** It wrote missing snapshots before its task had changed anything, so no open change shows them. */
  wroteFirstSnapshots?: boolean;
  /** The ids of the tests that both failed and passed on these files. */
  flaky: string[];
  endedAt: number;
  ms: number;
}

interface HowToRun extends Pick<RunOptions, 'signal' | 'confine'> {
  /** Set for a run that Greenlight starts itself. */
  title?: string;
}

export class TestRuns {
  /** The last run in the workspace itself. */
  latest: RecordedRun | undefined;
  /** Those since the last command. */
  private recent: RecordedRun[] = [];
  /** Those in a plain copy, since the last in the workspace. */
  private plainRuns: TestRun[] = [];
  private dataRequests = 0;
  private readonly lastResults = new LastResults();
  private readonly folder: string;
  private readonly redactor: Redactor;

  constructor(private readonly options: TestRunsOptions) {
    this.folder = join(options.timeline.folder, 'runs');
    this.redactor = options.timeline.blobs.redactor;
  }

  private readonly environmentFor = ({ cwd }: Suite): Promise<ProjectEnvironment> =>
    this.options.suites.environmentAt(cwd, this.redactor.childEnvironment());

  /** For the model, whose call has been allowed. */
  async runForModel(
    scope: TestScope,
    signal: AbortSignal,
    confine: RunProcess | undefined,
  ): Promise<Summary> {
    return this.summaryForModel(await this.record(scope, { signal, confine }));
  }

  /** Greenlight's own run. Stop makes it throw. */
  async run({ suites, filter }: TestScope, signal: AbortSignal, title: string): Promise<RecordedRun> {
    const scope = { suites: await withScripts(suites), filter };
    const confine = await this.options.permit(scope.suites, signal);
    const run = await this.record(scope, { signal, confine, title });
    this.options.log.append({
      type: 'tests',
      title,
      view: summarizeRun(run, this.redactor).view,
      ms: run.ms,
    });
    signal.throwIfAborted();
    return run;
  }

  /**
   * Runs in the scratch copy with some files replaced. The results name the real paths. Where `scope` names files
   * that only the replacements have, `plainScope` names tests that the workspace has. Code that may hang
   * `isBounded`, and gets only a few times as long as the suite takes.
   */
  async runInCopy(
    scope: TestScope,
    replacements: Replacements,
    signal: AbortSignal,
    title: string,
    { plainScope = scope, isBounded = false } = {},
  ): Promise<RecordedRun> {
    const maxMs = isBounded ? Math.max(MIN_PATIENCE_MS, (this.latest?.ms ?? 0) * 3) : undefined;
    const { run, lacksData } = await this.runOnceInCopy(scope, { replacements, maxMs }, signal, title);
    if (!lacksData || !fallsShort(run, this.latest)) return run;
    const hadData = this.dataRequests;
    await this.runInPlainCopy(plainScope, signal);
    if (this.dataRequests === hadData) return run;
    return (await this.runOnceInCopy(scope, { replacements, maxMs }, signal, `${title}, with large files`))
      .run;
  }

  /** Tells which failures are the copy's own. If there are any, the large files that it lacks are brought in. */
  async runInPlainCopy(scope: TestScope, signal: AbortSignal): Promise<TestRun> {
    const { paths } = scope.filter;
    const covers = ({ scope: { suites, filter } }: TestRun): boolean =>
      scope.suites.every((wanted) => suites.some((suite) => isSameSuite(suite, wanted))) &&
      (!isNarrowed(filter) || (paths.length > 0 && paths.every((path) => filter.paths.includes(path))));
    const known = this.plainRuns.find((run) => covers(run) && this.isComparable(run));
    if (known) return known;
    let result = await this.runOnceInCopy(scope, { replacements: new Map() }, signal, 'a plain copy');
    if (result.lacksData && fallsShort(result.run, this.latest)) {
      const request = { replacements: new Map(), needsData: true };
      result = await this.runOnceInCopy(scope, request, signal, 'a plain copy, with large files');
      this.dataRequests++;
    }
    this.plainRuns.push(result.run);
    return result.run;
  }

  /** How long these suites took when they last ran whole, in any conversation. */
  lastDuration(suites: Suite[]): number | undefined {
    return this.durations()[durationKeyOf(suites)];
  }

  /** Failures that pass when tried again are not in the run that this gives. Only `failed` are tried. */
  async withoutFlaky(run: RecordedRun, failed: Subject[], signal: AbortSignal): Promise<RecordedRun> {
    const narrow = narrowedTo(failed, run);
    if (failed.length === 0 || (!narrow && run.ms > MAX_WHOLE_RERUN_MS)) return run;
    const again = await this.run(narrow ?? run.scope, signal, 'again, for flaky tests');
    const passes = passesById(again);
    if (!failed.some((test) => passes.get(idOf(test)))) return run;
    // A test that passes alone may only depend on the order.
    return narrow ? this.run(run.scope, signal, 'all again') : again;
  }

  /** The last run of `scope`, if nothing has changed since it began. */
  async reusable({ suites, filter }: TestScope, signal: AbortSignal): Promise<RecordedRun | undefined> {
    const scope = { suites: await withScripts(suites), filter };
    const run = this.recent.findLast((earlier) => isSameScope(earlier.scope, scope));
    return run?.isSteady &&
      this.isComparable(run) &&
      !(await this.hasChangedSince(run.fingerprint, run.endedAt, signal))
      ? run
      : undefined;
  }

  /** A test can fail in the sandbox alone, or for want of a port. Its passing elsewhere is then nobody's fix. */
  isComparable({ parts }: TestRun): boolean {
    return parts.every(({ exit }) => this.options.sandbox.wouldRunAlike(exit.sandbox));
  }

  /** Whether the files no longer have that fingerprint, or a dependency has changed since that time. */
  async hasChangedSince(
    fingerprint: string | undefined,
    time: number,
    signal: AbortSignal,
  ): Promise<boolean> {
    const { timeline } = this.options;
    const files = await timeline.look(signal);
    if (!files || timeline.fingerprintOf(files) !== fingerprint) return true;
    const times = await dependencyTimes(files.dependencyFolders, signal);
    return [...times.values()].some((changedAt) => changedAt > time + 1);
  }

  /** A command can start a service or remove a package, and so change a result with no change to a file. */
  forgetRecent(): void {
    [this.recent, this.plainRuns] = [[], []];
  }

  /** Keeps the run, so that a later verdict need not make it again. With `key`, as one of those files. */
  async store(run: RecordedRun, key = run.key): Promise<void> {
    if (key === undefined || run.parts.some(({ exit }) => exit.interruption === 'stopped')) return;
    const id = run.id || idFor(key);
    await writePacked(join(this.folder, id), asStored({ ...run, id, key }, this.redactor));
    const names = namesIn(this.folder);
    const newestFirst = names.sort((a, b) => compareText(extname(b), extname(a)));
    for (const name of newestFirst.slice(MAX_STORED_RUNS)) await discard(join(this.folder, name));
  }

  /** The stored runs with that key, the oldest first, or the one with that id. */
  stored(keyOrId: string): RecordedRun[] {
    return this.read<RecordedRun>(keyOrId).filter((run) => run.id === keyOrId || this.isComparable(run));
  }

  /** Stores something else beside the runs, so that it too goes with its conversation, or with age. */
  async keep(name: string, value: object): Promise<void> {
    const older = entriesOf(this.folder).filter((entry) => entry.name.startsWith(name));
    await writePacked(
      join(this.folder, idFor(name)),
      asStored({ ...value, task: this.options.author().task }, this.redactor),
    );
    for (const entry of older) await discard(join(this.folder, entry.name));
  }

  kept<Value>(name: string): Value | undefined {
    return this.read<Value>(name).at(-1);
  }

  /** With what is new since the model was last told of each test. */
  summaryForModel(run: RecordedRun, hidden?: ReadonlySet<string>): Summary {
    return summarizeRun(
      run,
      this.redactor,
      this.lastResults.update(run, run.fingerprint ?? run.id, this.redactor),
      hidden,
    );
  }

  private read<Value>(start: string): Value[] {
    const names = namesIn(this.folder).filter((name) => name.startsWith(start));
    return names.sort().flatMap((name) => readPacked<Value>(join(this.folder, name)) ?? []);
  }

  private async runOnceInCopy(
    scope: TestScope,
    { maxMs, ...request }: Omit<CopyRequest, 'installed' | 'hidden'> & { maxMs?: number },
    signal: AbortSignal,
    title: string,
  ): Promise<{ run: RecordedRun; lacksData: boolean }> {
    const { timeline, permit, log, author, onProgress } = this.options;
    const startedAt = Date.now();
    let suites = await withScripts(scope.suites);
    const attempt = async (): Promise<{ run: TestRun; lacksData: boolean } | undefined> => {
      // Not inside the copy, which would stay locked while the user decides.
      const confine = await permit(suites, signal);
      onProgress({ title, tally: emptyTally() });
      const { installed, environments } = await needsOfCopy(suites, this.environmentFor, signal, confine);
      const hidden = confine ? await this.options.sandbox.hiddenPaths() : [];
      return withScratchCopy(timeline, { ...request, installed, hidden }, signal, async (copy) => {
        const [allowed, copied] = [suites, moved({ ...scope, suites }, copy.into)];
        copied.suites = await withScripts(copied.suites);
        suites = moved(copied.suites, copy.outOf);
        // The copy can have other scripts than those that were allowed.
        if (!isSameScope({ ...scope, suites }, { ...scope, suites: allowed })) return undefined;
        copied.suites.forEach((suite, index) => (suite.originalRoot = scope.suites[index]?.root));
        const environmentFor = (suite: Suite): Promise<ProjectEnvironment> =>
          Promise.resolve({ env: moved(environments[copied.suites.indexOf(suite)] ?? {}, copy.into) });
        const confineToCopy: RunProcess | undefined =
          confine &&
          ((process) =>
            confine({
              ...process,
              reach: { folders: [copy.place, ...(process.reach?.folders ?? [])], isWorkspaceClosed: true },
            }));
        const run = await this.execute(
          copied,
          { signal, title, confine: confineToCopy },
          environmentFor,
          maxMs,
        );
        return { run: moved(run, copy.outOf), lacksData: copy.lacksData };
      });
    };
    let result;
    while (!result) result = await attempt().finally(() => onProgress(undefined));
    const { view } = summarizeRun(result.run, this.redactor);
    const ms = Date.now() - startedAt;
    // Its failures are not the workspace's, and may be just what was hoped for. So it offers no fix, and has no colour.
    log.append({
      type: 'tests',
      title,
      view: { ...view, tone: undefined, tests: view.tests && { ...view.tests, isCopy: true } },
      ms,
    });
    signal.throwIfAborted();
    const run = {
      ...result.run,
      id: '',
      task: author().task,
      flaky: [],
      endedAt: Date.now(),
      ms,
    };
    return { ...result, run };
  }

  private async record(scope: TestScope, how: HowToRun): Promise<RecordedRun> {
    const [{ timeline, onProgress }, { signal, title, confine }] = [this.options, how];
    let heldBack: string | undefined;
    const confined = confine && {
      ...this.options.sandbox.memory,
      onHeldBack: (remark: string): void => void (heldBack = remark),
    };
    const [author, startedAt] = [this.options.author(), Date.now()];
    onProgress({ title, tally: emptyTally() });
    const { result, files, isSteady } = await timeline
      .record(author, { type: 'tests', confined }, () => this.execute(scope, how), signal)
      .finally(() => onProgress(undefined));
    if (result.parts[0] && heldBack) result.parts[0].heldBack = heldBack;
    const [fingerprint, key] = files ? [timeline.fingerprintOf(files), timeline.runKeyOf(files)] : [];
    const twins = this.recent.filter(
      (other) =>
        isSameScope(other.scope, scope) && other.fingerprint === fingerprint && this.isComparable(other),
    );
    const passes = passesById(result);
    const flaky = twins.flatMap((twin) =>
      [...passesById(twin)].flatMap(([id, passed]) => (passes.get(id) === !passed ? id : [])),
    );
    const endedAt = Date.now();
    const run: RecordedRun = {
      ...result,
      id: idFor(key),
      task: author.task,
      fingerprint,
      key,
      isSteady,
      flaky,
      endedAt,
      ms: endedAt - startedAt,
    };
    if (!isNarrowed(scope.filter)) await this.noteDuration(scope.suites, run.ms, signal.aborted);
    this.plainRuns = [];
    if (signal.aborted) return run;
    this.recent = [...this.recent.filter((other) => other.fingerprint === fingerprint), (this.latest = run)];
    // A run from before a task's first change is what its verdict starts from.
    if ((await timeline.changedIn(author.task)).length > 0) return run;
    run.wroteFirstSnapshots = run.parts.some(({ records }) =>
      records.some(({ type }) => type === 'snapshots'),
    );
    await this.store(run);
    return run;
  }

  /** A run that was stopped tells only that they take at least so long. */
  private async noteDuration(suites: Suite[], ms: number, isStopped: boolean): Promise<void> {
    const { [durationKeyOf(suites)]: last = 0, ...others } = this.durations();
    if (isStopped ? ms < last : Math.max(ms, last) < MIN_NOTED_MS) return;
    const entries = [...Object.entries(others).slice(-MAX_STORED_RUNS), [durationKeyOf(suites), ms]];
    await writePacked(join(this.options.timeline.folder, DURATIONS), Object.fromEntries(entries) as object);
  }

  private durations(): Record<string, number | undefined> {
    return readPacked(join(this.options.timeline.folder, DURATIONS)) ?? {};
  }

  /** With `environmentFor`, the run is one in the scratch copy. */
  private async execute(
    scope: TestScope,
    { signal, title, confine }: HowToRun,
    environmentFor?: RunOptions['environmentFor'],
    maxMs = Infinity,
  ): Promise<TestRun> {
    const { options, redactor } = this;
    const tally = emptyTally();
    let timer: NodeJS.Timeout | undefined;
    const onRecord = (record: ReportRecord): void => {
      addToTally(tally, record);
      timer ??= setTimeout(() => {
        timer = undefined;
        options.onProgress({ title, tally: { ...tally } });
      }, PROGRESS_MS);
    };
    const own = {
      timeoutSeconds: Math.min(options.timeoutSeconds(), maxMs / 1000),
      isCopy: !!environmentFor,
      environmentFor: environmentFor ?? this.environmentFor,
    };
    return runScope(scope, { ...options, ...own, redactor, onRecord, signal, confine }).finally(() =>
      clearTimeout(timer),
    );
  }
}

function durationKeyOf(suites: Suite[]): string {
  return `suites ${hashOf(JSON.stringify(suites.map(({ cwd, command }) => [cwd, command]))).slice(0, 16)}`;
}

function idFor(key = 'unknown'): string {
  return `${key}.${Date.now()}-${randomUUID().slice(0, 8)}`;
}

/** Whether a run in the copy did worse than the `real` one in the workspace. */
function fallsShort(run: TestRun, real: TestRun = { ...run, parts: [] }): boolean {
  const parts = real.parts.filter(({ suite }) => run.scope.suites.some((own) => isSameSuite(own, suite)));
  const [passes, realPasses] = [passesById(run), passesById({ ...real, parts })];
  const known = new Set(failuresOf(real).map(idOf));
  const owed = isNarrowed(run.scope.filter) ? testsOf(run).map(idOf) : [...realPasses.keys()];
  return (
    testsOf(run).length === 0 ||
    failuresOf(run).some((failure) => !known.has(idOf(failure))) ||
    owed.some((id) => realPasses.get(id) && !passes.get(id))
  );
}

/** Paths stand in commands, names and messages too. */
function moved<Data>(data: Data, move: (text: string) => string): Data {
  return JSON.parse(JSON.stringify(data), (_name, value: unknown) =>
    typeof value === 'string' ? move(value) : value,
  ) as Data;
}
