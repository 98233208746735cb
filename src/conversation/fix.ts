// Fix Until Tests Pass: the model edits, and Greenlight checks.
import type { Ending } from '../protocol/entries';
import type { Aim, FixRequest } from '../protocol/verdict';
import type { Snapshot } from '../system/snapshots';
import type { Bench, RecordedRun } from '../testing/bench';
import { doubtsAbout, isGreen } from '../testing/doubts';
import {
  failuresOf,
  idOf,
  isSameScope,
  narrowedTo,
  passesById,
  type Failure,
  type Scope,
} from '../testing/test-run';
import type { Baseline } from '../testing/verdict/baseline';
import { checkAgainst, judgeAlone } from '../testing/verdict/check';
import { meetsAim } from '../testing/verdict/verdict';
import { fixNote, retryNote } from './prompt';
import type { Referee } from './referee';
import { DONE, type Turn } from './turn';

const MAX_ATTEMPTS = 5;
/** A longer suite is rerun for flaky tests only if that can be narrowed to the files that fail. */
const MAX_WHOLE_RERUN_MS = 60_000;

export class Fix {
  private task: { first: RecordedRun; baseline: Baseline | undefined } | undefined;
  private attempt = 1;
  private attemptFrom: Snapshot | undefined;

  constructor(
    private readonly request: FixRequest,
    private readonly bench: Bench,
    private readonly referee: Referee,
    private readonly findScope: (signal: AbortSignal) => Promise<Scope>,
  ) {}

  /** After Stop, a limit or an error, running it again goes on from there. */
  async run(turn: Turn): Promise<Ending> {
    const { bench, referee } = this;
    const { signal } = turn;
    let note: string | undefined;
    if (!this.task) {
      const { first, last } = await this.takeBaseline(signal);
      const baseline = referee.startFix(first);
      const leftAlone = this.leftAloneIn(first);
      for (const id of leftAlone) baseline?.leftAlone.add(id);
      this.task = { first, baseline };
      this.attemptFrom = last.files;
      if (needsWork(last, first, leftAlone))
        note = fixNote(this.request.instructions, leftAlone.size, bench.tellModel(last, leftAlone).text);
    }

    const { first, baseline } = this.task;
    const leftAlone = baseline?.leftAlone ?? new Set();
    for (; ; this.attempt++) {
      const ending = await turn.converse(note);
      if (ending.status !== 'done') return ending;
      const hasChanged =
        this.attemptFrom !== undefined && (await bench.history.hasChangedSince(this.attemptFrom, signal));
      const mayRetry = hasChanged && this.attempt < MAX_ATTEMPTS;

      let run = mayRetry ? await this.failingStill(first, leftAlone, signal) : undefined;
      if (!run) {
        const check = baseline
          ? await checkAgainst(baseline, bench, signal)
          : judgeAlone(isGreen(first) ? first : await bench.run(first.scope, signal, 'the result'), bench);
        run = check.run;
        if (!mayRetry || !needsWork(run, first, leftAlone)) {
          referee.announce(check.verdict);
          return DONE;
        }
      }
      this.attemptFrom = run.files;
      note = retryNote(this.attempt + 1, MAX_ATTEMPTS, bench.tellModel(run, leftAlone).text);
    }
  }

  /** `last` differs from `first` when some failures turned out to be flaky. */
  private async takeBaseline(signal: AbortSignal): Promise<{ first: RecordedRun; last: RecordedRun }> {
    const { bench } = this;
    bench.history.problem = undefined;
    const scope = await this.findScope(signal);
    const recent = await bench.reusable(scope, signal);
    // Any other result may be why the user has since started a database or installed a program.
    const first =
      recent && failedTests(recent).length > 0 ? recent : await bench.run(scope, signal, 'baseline');
    this.leftAloneIn(first);

    const failed = failedTests(first);
    const narrow = narrowedTo(failed, first);
    if (failed.length === 0 || (!narrow && first.ms > MAX_WHOLE_RERUN_MS)) return { first, last: first };
    const again = await bench.run(narrow ?? scope, signal, 'again, for flaky tests');
    const passes = passesById(again);
    if (!failed.some((test) => passes.get(idOf(test)))) return { first, last: first };
    // A test that passes alone may only depend on the order.
    return { first, last: narrow ? await bench.run(scope, signal, 'all again') : again };
  }

  /** A run that shows failures, if one can be had without running the whole scope. */
  private async failingStill(
    first: RecordedRun,
    leftAlone: ReadonlySet<string>,
    signal: AbortSignal,
  ): Promise<RecordedRun | undefined> {
    const { bench } = this;
    if (await bench.reusable(first.scope, signal)) return undefined;
    const isOurs = (failure: Failure): boolean => !leftAlone.has(idOf(failure));
    const whole = bench.runs.findLast(({ scope }) => isSameScope(scope, first.scope)) ?? first;
    const narrow = narrowedTo(failuresOf(whole).filter(isOurs), whole);
    const run =
      narrow &&
      ((await bench.reusable(narrow, signal)) ?? (await bench.run(narrow, signal, 'the failures first')));
    // A test that has only ever failed alone is left to the whole run.
    const known = new Set(failuresOf(whole).filter(isOurs).map(idOf));
    return run && failuresOf(run).some((failure) => known.has(idOf(failure))) ? run : undefined;
  }

  private leftAloneIn(run: RecordedRun): Set<string> {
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

function failedTests(run: RecordedRun): Failure[] {
  return run.parts.some(({ exit }) => exit.interruption)
    ? []
    : failuresOf(run).filter(({ type }) => type === 'test');
}

/** A command that exits with 0 and shows nothing is no evidence, but leaves the model nothing to go on. */
function needsWork(run: RecordedRun, baseline: RecordedRun, leftAlone: ReadonlySet<string>): boolean {
  const doubts = doubtsAbout(run);
  if (
    failuresOf(run).length === 0 &&
    doubts.every(({ kind, part }) => kind === 'noTests' || (kind === 'noResults' && part?.exit.code === 0))
  )
    return false;
  return !meetsAim({ baseline, run, leftAlone }) || (run === baseline && doubts.length > 0);
}

/** A card shows names cut short. */
function isMeant({ name, file }: Failure, aim: Aim): boolean {
  if (aim.path === undefined) return name.includes(aim.name);
  return (
    (file ?? aim.path) === aim.path &&
    (name === aim.name || (aim.name.endsWith('…') && name.startsWith(aim.name.slice(0, -1))))
  );
}
