// Every test run of a conversation goes through here, and is tied to the files that it ran on.
import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { extname, join } from 'node:path';
import type { Replacements } from '../changes/copy/plan';
import { withScratchCopy, type CopyRequest } from '../changes/copy/scratch-copy';
import type { Author, Timeline } from '../changes/timeline';
import type { Log } from '../protocol/entries';
import type { TestProgress } from '../protocol/events';
import { withScripts } from '../runners/find-suites';
import { isNarrowed, type ReportRecord } from '../runners/injected/contract';
import type { Suite } from '../runners/runner';
import { needsOfCopy, type RunOptions } from '../runners/suite-run';
import { addToTally, emptyTally, LastResults, summarizeRun, type Summary } from '../runners/summary';
import {
  failuresOf,
  idOf,
  isSameScope,
  isSameSuite,
  passesById,
  runScope,
  testsOf,
  type TestRun,
  type TestScope,
} from '../runners/test-run';
import { dependencyTimes, entriesOf } from '../system/file-tree';
import { readPacked, writePacked } from '../system/files';
import { asStored } from '../system/log/log-file';
import type { Redactor } from '../system/redactor';
import type { FileSummary } from '../system/snapshots';
import { compareText } from '../system/util';

const PROGRESS_MS = 150;
/** For all workspaces together. One that is missing is made again, in a copy. */
const MAX_STORED_RUNS = 200;

export interface TestRunsOptions {
  timeline: Timeline;
  author: () => Author;
  /** Rejects unless these suites may run. It is asked before each run that Greenlight starts itself. */
  permit: (suites: Suite[], signal: AbortSignal) => Promise<void>;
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
  /** The ids of the tests that both failed and passed on these files. */
  flaky: string[];
  endedAt: number;
  ms: number;
}

export class TestRuns {
  /** The last run in the workspace itself. */
  latest: RecordedRun | undefined;
  /** Those since the last command. */
  private recent: RecordedRun[] = [];
  /** A run that a plain copy has matched without the large files. */
  private matchedWithoutData: RecordedRun | undefined;
  private readonly lastResults = new LastResults();
  private readonly folder: string;
  private readonly redactor: Redactor;

  constructor(private readonly options: TestRunsOptions) {
    this.folder = join(options.timeline.folder, 'runs');
    this.redactor = options.timeline.blobs.redactor;
  }

  /** For the model, whose call has been allowed. */
  async runForModel(scope: TestScope, signal: AbortSignal): Promise<Summary> {
    return this.summaryForModel(await this.record(scope, signal));
  }

  /** Greenlight's own run. Stop makes it throw. */
  async run({ suites, filter }: TestScope, signal: AbortSignal, title: string): Promise<RecordedRun> {
    const scope = { suites: await withScripts(suites), filter };
    await this.options.permit(scope.suites, signal);
    const run = await this.record(scope, signal, title);
    this.options.log.append({
      type: 'tests',
      title,
      view: summarizeRun(run, this.redactor).view,
      ms: run.ms,
    });
    signal.throwIfAborted();
    return run;
  }

  /** Runs in the scratch copy with some files replaced. The results name the real paths. */
  async runInCopy(
    scope: TestScope,
    replacements: Replacements,
    signal: AbortSignal,
    title: string,
  ): Promise<RecordedRun> {
    const { latest } = this;
    const { run, lacksData } = await this.runOnceInCopy(scope, { replacements }, signal, title);
    if (!lacksData || (latest && latest === this.matchedWithoutData) || !fallsShort(run, latest)) return run;
    const plain =
      replacements.size === 0
        ? { run }
        : await this.runOnceInCopy(scope, { replacements: new Map() }, signal, 'a plain copy');
    if (fallsShort(plain.run, latest)) {
      const request = { replacements, needsData: true };
      return (await this.runOnceInCopy(scope, request, signal, `${title}, with large files`)).run;
    }
    if (latest && isSameScope(scope, latest.scope)) this.matchedWithoutData = latest;
    return run;
  }

  /** The last run of `scope`, if nothing has changed since it began. */
  async reusable({ suites, filter }: TestScope, signal: AbortSignal): Promise<RecordedRun | undefined> {
    const scope = { suites: await withScripts(suites), filter };
    const run = this.recent.findLast((earlier) => isSameScope(earlier.scope, scope));
    return run?.isSteady && !(await this.hasChangedSince(run.fingerprint, run.endedAt, signal))
      ? run
      : undefined;
  }

  /** Whether the files no longer have that fingerprint, or a dependency has changed since that time. */
  async hasChangedSince(
    fingerprint: string | undefined,
    time: number,
    signal: AbortSignal,
  ): Promise<boolean> {
    const { timeline } = this.options;
    const files = await timeline.look(signal);
    if (!files || timeline.fingerprintOf(files.files) !== fingerprint) return true;
    const times = await dependencyTimes(files.dependencyFolders, signal);
    return [...times.values()].some((changedAt) => changedAt > time + 1);
  }

  /** A command can start a service or remove a package, and so change a result with no change to a file. */
  forgetRecent(): void {
    this.recent = [];
  }

  /** Keeps the run, so that a later verdict need not make it again. With `key`, as one of those files. */
  async store(run: RecordedRun, key = run.key): Promise<void> {
    if (key === undefined || run.parts.some(({ exit }) => exit.interruption === 'stopped')) return;
    const id = run.id || idFor(key);
    await writePacked(join(this.folder, id), asStored({ ...run, id, key }, this.redactor));
    const names = entriesOf(this.folder).map(({ name }) => name);
    const newestFirst = names.sort((a, b) => compareText(extname(b), extname(a)));
    for (const name of newestFirst.slice(MAX_STORED_RUNS)) await rm(join(this.folder, name), { force: true });
  }

  /** The stored runs with that key, the oldest first, or the one with that id. */
  stored(keyOrId: string): RecordedRun[] {
    const names = entriesOf(this.folder).flatMap(({ name }) => (name.startsWith(keyOrId) ? name : []));
    return names.sort().flatMap((name) => readPacked<RecordedRun>(join(this.folder, name)) ?? []);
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

  private async runOnceInCopy(
    scope: TestScope,
    request: Omit<CopyRequest, 'installed'>,
    signal: AbortSignal,
    title: string,
  ): Promise<{ run: RecordedRun; lacksData: boolean }> {
    const { timeline, permit, log, author, onProgress } = this.options;
    const startedAt = Date.now();
    let suites = await withScripts(scope.suites);
    const attempt = async (): Promise<{ run: TestRun; lacksData: boolean } | undefined> => {
      // Not inside the copy, which would stay locked while the user decides.
      await permit(suites, signal);
      onProgress({ title, tally: emptyTally() });
      const { installed, environments } = await needsOfCopy(suites, this.redactor, signal);
      return withScratchCopy(timeline, { ...request, installed }, signal, async (copy) => {
        const [allowed, copied] = [suites, moved({ ...scope, suites }, copy.into)];
        copied.suites = await withScripts(copied.suites);
        suites = moved(copied.suites, copy.outOf);
        // The copy can have other scripts than those that were allowed.
        if (!isSameScope({ ...scope, suites }, { ...scope, suites: allowed })) return undefined;
        copied.suites.forEach((suite, index) => (suite.originalRoot = scope.suites[index]?.root));
        const environmentFor = (suite: Suite): NodeJS.ProcessEnv =>
          moved(environments[copied.suites.indexOf(suite)] ?? {}, copy.into);
        const run = await this.execute(copied, signal, title, environmentFor);
        return { run: moved(run, copy.outOf), lacksData: copy.lacksData };
      });
    };
    let result;
    while (!result) result = await attempt().finally(() => onProgress(undefined));
    const { view } = summarizeRun(result.run, this.redactor);
    const ms = Date.now() - startedAt;
    // Its failures are not the workspace's, so its card offers no fix.
    log.append({
      type: 'tests',
      title,
      view: { ...view, tests: view.tests && { ...view.tests, isCopy: true } },
      ms,
    });
    signal.throwIfAborted();
    const run = { ...result.run, id: '', task: author().task, flaky: [], endedAt: Date.now(), ms };
    return { ...result, run };
  }

  private async record(scope: TestScope, signal: AbortSignal, title?: string): Promise<RecordedRun> {
    const { timeline, onProgress } = this.options;
    const [author, startedAt] = [this.options.author(), Date.now()];
    onProgress({ title, tally: emptyTally() });
    const { result, files, isSteady } = await timeline
      .record(author, { type: 'tests' }, () => this.execute(scope, signal, title), signal)
      .finally(() => onProgress(undefined));
    const [fingerprint, key] = files
      ? [timeline.fingerprintOf(files.files), runKeyOf(files.files, timeline)]
      : [];
    const twins = this.recent.filter(
      (other) => isSameScope(other.scope, scope) && other.fingerprint === fingerprint,
    );
    const passes = passesById(result);
    const flaky = twins.flatMap((twin) =>
      [...passesById(twin)].flatMap(([id, passed]) => (passes.get(id) === !passed ? id : [])),
    );
    const endedAt = Date.now();
    const run = {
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
    if (signal.aborted) return run;
    this.recent = [...this.recent.filter((other) => other.fingerprint === fingerprint), (this.latest = run)];
    // A run from before a task's first change is what its verdict starts from.
    if ((await timeline.changedIn(author.task)).length === 0) await this.store(run);
    return run;
  }

  /** With `environmentFor`, the run is one in the scratch copy. */
  private async execute(
    scope: TestScope,
    signal: AbortSignal,
    title?: string,
    environmentFor?: RunOptions['environmentFor'],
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
    const own = { timeoutSeconds: options.timeoutSeconds(), isCopy: !!environmentFor, environmentFor };
    return runScope(scope, { ...options, ...own, redactor, onRecord, signal }).finally(() =>
      clearTimeout(timer),
    );
  }
}

/** What runs are stored by. Builds and other ignored files are left out, since they change without meaning much. */
export function runKeyOf(files: Iterable<[string, FileSummary]>, timeline: Timeline): string {
  return timeline.fingerprintOf([...files].filter(([, { isIgnored }]) => !isIgnored));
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
