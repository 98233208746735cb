// Fix Until Tests Pass: the model edits, and Greenlight checks.
import type { Ending } from '../protocol/entries';
import type { Aim, FixRequest } from '../protocol/verdict';
import {
  failuresOf,
  idOf,
  isSameScope,
  narrowedTo,
  passesById,
  problemsOf,
  type TestFailure,
  type TestRun,
  type TestScope,
} from '../runners/test-run';
import type { Snapshot } from '../system/snapshots';
import type { Baseline } from '../verdict/baseline';
import type { Bench, RecordedRun } from '../verdict/bench';
import { checkAgainst, judgeAlone, type Check } from '../verdict/check';
import { meetsAim } from '../verdict/verdict';
import { fixNote, retryNote } from './prompt';
import type { Referee } from './referee';
import { DONE, type Turn } from './turns';

const MAX_ATTEMPTS = 5;
/** A longer suite is rerun for flaky tests only if that can be narrowed to the files that fail. */
const MAX_WHOLE_RERUN_MS = 60_000;

interface Task {
  first: RecordedRun;
  baseline: Baseline | undefined;
  leftAlone: ReadonlySet<string>;
  /** Whether the model was given anything to do. */
  needsModel: boolean;
  attempt: number;
  /** The files as this attempt found them. */
  from: Snapshot | undefined;
  /** What the model has yet to be told. */
  note?: string;
}

export class Fix {
  private task: Task | undefined;

  constructor(
    private readonly request: FixRequest,
    private readonly bench: Bench,
    private readonly referee: Referee,
    private readonly findScope: (signal: AbortSignal) => Promise<TestScope>,
    /** Whether it began in an earlier process. */
    private readonly isResumed: boolean,
  ) {}

  /** After Stop, a limit or an error, running it again goes on from there. */
  async run(turn: Turn): Promise<Ending> {
    const { bench } = this;
    const { signal } = turn;
    const task = (this.task ??= await this.begin(signal));
    const { first, leftAlone } = task;
    for (;;) {
      const { note } = task;
      task.note = undefined;
      const ending = task.needsModel ? await turn.converse(note) : DONE;
      if (ending.status !== 'done') return ending;
      const mayRetry =
        task.needsModel &&
        task.attempt < MAX_ATTEMPTS &&
        task.from !== undefined &&
        (await bench.history.hasChangedSince(task.from, signal));

      let run = mayRetry ? await this.failingStill(first, leftAlone, signal) : undefined;
      if (!run) {
        const check = await this.check(task, signal);
        run = check.run;
        if (!mayRetry || !needsWork(run, first, leftAlone)) {
          const { verdict } = check;
          const isFailing = verdict.status === 'failing';
          const reason =
            task.attempt < MAX_ATTEMPTS
              ? 'The last attempt changed nothing.'
              : `The fix ended after ${MAX_ATTEMPTS} attempts.`;
          this.referee.announce(
            isFailing ? { ...verdict, summary: `${verdict.summary} ${reason}` } : verdict,
            isFailing,
          );
          return DONE;
        }
      }
      task.from = run.files;
      task.note = retryNote(++task.attempt, MAX_ATTEMPTS, bench.tellModel(run, leftAlone).text);
    }
  }

  private async begin(signal: AbortSignal): Promise<Task> {
    const { bench } = this;
    bench.history.problem = undefined;
    const scope = await this.findScope(signal);
    const recovered = await this.referee.recoverBaseline(scope, signal);
    const recent = await bench.reusable(scope, signal);
    // Any other result may be why the user has since started a database or installed a program.
    const first =
      recent && failedTests(recent).length > 0
        ? recent
        : await bench.run(scope, signal, recovered ? 'the files as they are' : 'baseline');
    const leftAlone = this.leftAloneIn((this.isResumed && recovered?.run) || first);
    const last = await this.withoutFlaky(first, signal);

    const baseline = this.referee.startFix(first, last, recovered !== undefined);
    baseline?.leftAlone.clear();
    for (const id of leftAlone) baseline?.leftAlone.add(id);
    const needsModel = needsWork(last, first, leftAlone);
    if (needsModel) await this.referee.saveOrigin();
    const note = needsModel
      ? fixNote(this.request.instructions, leftAlone.size, bench.tellModel(last, leftAlone).text)
      : undefined;
    return { first, baseline, leftAlone, needsModel, attempt: 1, from: last.files, note };
  }

  /** Gives a later run of the scope if some failures pass when tried again, and otherwise `first`. */
  private async withoutFlaky(first: RecordedRun, signal: AbortSignal): Promise<RecordedRun> {
    const failed = failedTests(first);
    const narrow = narrowedTo(failed, first);
    if (failed.length === 0 || (!narrow && first.ms > MAX_WHOLE_RERUN_MS)) return first;
    const again = await this.bench.run(narrow ?? first.scope, signal, 'again, for flaky tests');
    const passes = passesById(again);
    if (!failed.some((test) => passes.get(idOf(test)))) return first;
    // A test that passes alone may only depend on the order.
    return narrow ? this.bench.run(first.scope, signal, 'all again') : again;
  }

  private async check({ baseline, first, needsModel }: Task, signal: AbortSignal): Promise<Check> {
    const { bench } = this;
    if (baseline) return checkAgainst(baseline, bench, signal);
    return judgeAlone(needsModel ? await bench.run(first.scope, signal, 'the result') : first, bench);
  }

  /** A run that shows failures, if one can be had without running the whole scope. */
  private async failingStill(
    first: RecordedRun,
    leftAlone: ReadonlySet<string>,
    signal: AbortSignal,
  ): Promise<RecordedRun | undefined> {
    const { bench } = this;
    if (await bench.reusable(first.scope, signal)) return undefined;
    const whole = bench.runs.findLast(({ scope }) => isSameScope(scope, first.scope)) ?? first;
    const ours = failuresOf(whole).filter((failure) => !leftAlone.has(idOf(failure)));
    const narrow = narrowedTo(ours, whole);
    const run =
      narrow &&
      ((await bench.reusable(narrow, signal)) ?? (await bench.run(narrow, signal, 'the failures first')));
    // A test that has only ever failed alone is left to the whole run.
    const known = new Set(ours.map(idOf));
    return run && failuresOf(run).some((failure) => known.has(idOf(failure))) ? run : undefined;
  }

  private leftAloneIn(run: TestRun): Set<string> {
    const { aim = [] } = this.request;
    const failures = failuresOf(run);
    const others =
      aim.length > 0 ? failures.filter((failure) => !aim.some((target) => isMeant(failure, target))) : [];
    if (others.length > 0 && others.length === failures.length)
      throw new Error(`No failing test matches ${aim.map(({ name }) => JSON.stringify(name)).join(' or ')}.`);
    return new Set(others.map(idOf));
  }
}

export function describeFix({ instructions, aim = [] }: FixRequest): string {
  const title =
    aim.length > 0
      ? `Fix ${aim.length === 1 ? aim[0]?.name : `${aim.length} of the failing tests`}`
      : 'Fix until the tests pass';
  return instructions ? `${title}: ${instructions}` : title;
}

function failedTests(run: RecordedRun): TestFailure[] {
  return run.parts.some(({ exit }) => exit.interruption)
    ? []
    : failuresOf(run).filter(({ type }) => type === 'test');
}

/** A command that exits with 0 and shows nothing is no evidence, but leaves the model nothing to go on. */
function needsWork(run: RecordedRun, baseline: RecordedRun, leftAlone: ReadonlySet<string>): boolean {
  const doubts = problemsOf(run);
  if (
    failuresOf(run).length === 0 &&
    doubts.every(({ kind, part }) => kind === 'noTests' || (kind === 'noResults' && part?.exit.code === 0))
  )
    return false;
  return !meetsAim({ baseline, run, leftAlone }) || (run === baseline && doubts.length > 0);
}

/** A card shows names cut short. */
function isMeant({ name, file }: TestFailure, aim: Aim): boolean {
  if (aim.path === undefined) return name.includes(aim.name);
  return (
    (file ?? aim.path) === aim.path &&
    (name === aim.name || (aim.name.endsWith('…') && name.startsWith(aim.name.slice(0, -1))))
  );
}
