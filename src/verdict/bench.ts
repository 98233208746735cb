// Every test run of a conversation goes through here, and is remembered with the files that it ran on.
import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import type { TestProgress } from '../protocol/events';
import type { ReportRecord } from '../runners/injected/contract';
import { addToTally, emptyTally, LastResults, summarizeRun, type Summary } from '../runners/summary';
import { isSameScope, runScope, type TestRun, type TestScope } from '../runners/test-run';
import { withTempFolder } from '../system/files';
import { resolveLinks } from '../system/paths';
import type { Redactor } from '../system/redactor';
import { copyProject, type Replacements } from '../system/scratch-copy';
import type { Snapshot } from '../system/snapshots';
import type { FileHistory } from './file-history';

const PROGRESS_MS = 150;

export interface BenchOptions {
  history: FileHistory;
  redactor: Redactor;
  injectedFolder: string;
  outputFolder: string;
  stateFolder: string;
  timeoutSeconds: () => number;
  onProgress: (progress: TestProgress | undefined) => void;
  /** For a run that Greenlight started itself. Those of the model are told as its calls. */
  onOwnRun: (title: string, summary: Summary, ms: number) => void;
}

export interface RecordedRun extends TestRun {
  generation: number;
  /** As the run left them. */
  files?: Snapshot;
  /** The paths that the run itself wrote. */
  written: ReadonlySet<string>;
  isInWorkspace: boolean;
  isOutdated?: boolean;
  ms: number;
}

export class Bench {
  runs: RecordedRun[] = [];
  readonly history: FileHistory;
  private readonly lastResults = new LastResults();

  constructor(private readonly options: BenchOptions) {
    this.history = options.history;
  }

  /** With a `title`, the run is Greenlight's own, and Stop makes it throw. */
  async run(scope: TestScope, signal: AbortSignal, title?: string): Promise<RecordedRun> {
    const startedAt = performance.now();
    const { result, generation, files, written } = await this.watched(title, (onRecord) =>
      this.history.around('tests', () => this.execute(scope, false, onRecord, signal), signal),
    );
    const roots = await Promise.all(this.history.roots().map(resolveLinks));
    const isInWorkspace = scope.suites.every(({ root }) => roots.includes(root));
    const run = {
      ...result,
      generation,
      files,
      written,
      isInWorkspace,
      ms: Math.round(performance.now() - startedAt),
    };
    if (!signal.aborted) this.runs.push(run);
    if (title === undefined) return run;
    this.options.onOwnRun(title, summarizeRun(run, this.options.redactor), run.ms);
    signal.throwIfAborted();
    return run;
  }

  /** A command can start a service or remove a package, and so change a result with no change to a file. */
  outdateRuns(): void {
    for (const run of this.runs) run.isOutdated = true;
  }

  /** The last run of `scope`, if nothing has changed since it began. */
  async reusable(scope: TestScope, signal: AbortSignal): Promise<RecordedRun | undefined> {
    await this.history.look(signal);
    const run = this.runs.findLast((earlier) => isSameScope(earlier.scope, scope));
    if (!run?.files || run.isOutdated || run.generation !== this.history.generation) return undefined;
    return (await this.history.dependenciesChangedSince(run.files, signal)).length > 0 ? undefined : run;
  }

  /** Runs in a scratch copy with some files replaced. The results name the real paths. */
  async runInCopy(
    scope: TestScope,
    replacements: Replacements,
    signal: AbortSignal,
    title: string,
  ): Promise<TestRun> {
    const startedAt = performance.now();
    return withTempFolder(async (folder) => {
      const scratch = await realpath(folder);
      const run = await this.watched(title, async (onRecord) => {
        const places = new Map<string, string>();
        for (const root of new Set(scope.suites.map((suite) => suite.root)))
          places.set(
            root,
            await copyProject(
              root,
              join(scratch, String(places.size)),
              replacements,
              this.options.stateFolder,
              signal,
            ),
          );
        const copied = moved(scope, [...places]);
        copied.suites.forEach((suite, index) => (suite.originalRoot = scope.suites[index]?.root));
        const result = await this.execute(copied, true, onRecord, signal);
        return moved(
          result,
          [...places].map(([root, copy]) => [copy, root]),
        );
      });
      const summary = summarizeRun(run, this.options.redactor);
      // Its failures are not the workspace's, so its card offers no fix.
      const tests = summary.view.tests && { ...summary.view.tests, isCopy: true };
      this.options.onOwnRun(
        title,
        { ...summary, view: { ...summary.view, tests } },
        Math.round(performance.now() - startedAt),
      );
      signal.throwIfAborted();
      return run;
    });
  }

  /** With what is new since the model was last told of each test. */
  tellModel(run: RecordedRun, hidden?: ReadonlySet<string>): Summary {
    const { redactor } = this.options;
    return summarizeRun(run, redactor, this.lastResults.update(run, run.generation, redactor), hidden);
  }

  private execute(
    scope: TestScope,
    isCopy: boolean,
    onRecord: (record: ReportRecord) => void,
    signal: AbortSignal,
  ): Promise<TestRun> {
    return runScope(scope, {
      ...this.options,
      timeoutSeconds: this.options.timeoutSeconds(),
      isCopy,
      onRecord,
      signal,
    });
  }

  private async watched<Result>(
    title: string | undefined,
    work: (onRecord: (record: ReportRecord) => void) => Promise<Result>,
  ): Promise<Result> {
    const tally = emptyTally();
    let timer: NodeJS.Timeout | undefined;
    const publish = (): void => {
      timer = undefined;
      this.options.onProgress({ title, tally: { ...tally } });
    };
    publish();
    try {
      return await work((record) => {
        addToTally(tally, record);
        timer ??= setTimeout(publish, PROGRESS_MS);
      });
    } finally {
      clearTimeout(timer);
      this.options.onProgress(undefined);
    }
  }
}

/** Paths stand in commands, names and messages too. */
function moved<Data>(data: Data, moves: [from: string, to: string][]): Data {
  const move = (text: string): string => {
    const [from, to] = moves.find(([path]) => text.includes(path)) ?? [];
    return from === undefined ? text : text.split(from).join(to);
  };
  return JSON.parse(JSON.stringify(data), (_name, value: unknown) =>
    typeof value === 'string' ? move(value) : value,
  ) as Data;
}
