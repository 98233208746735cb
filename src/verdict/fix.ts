// Fix Until Tests Pass: the model edits, and Greenlight checks. How far a fix has come is read from the log.
import { DONE, type Ending, type Note } from '../protocol/entries';
import type { FixRequest } from '../protocol/verdict';
import { count } from '../protocol/wording';
import {
  failingIdsOf,
  failuresOf,
  idOf,
  narrowedTo,
  problemsOf,
  wasInterrupted,
  type TestFailure,
} from '../runners/test-run';
import { notAimedAt } from './aim';
import type { Check } from './check';
import { objectionTo, type Converse } from './objections';
import type { RecordedRun, TestRuns } from './test-runs';
import { meetsAim } from './verdict';
import type { Verifier } from './verifier';

const MAX_ATTEMPTS = 5;

/** After Stop, a limit, an error or a reload, running it again goes on from there. */
export async function fixUntilTestsPass(
  request: FixRequest,
  verifier: Verifier,
  converse: Converse,
  signal: AbortSignal,
): Promise<Ending> {
  const { runs } = verifier;
  const [stored, isFirst] = [verifier.startOfFix(), verifier.fix?.attempts.length === 0];
  if (stored) await verifier.takeUp(stored.scope, signal);
  const start = stored ?? (await firstRun(request, verifier, signal));
  const leftAlone = notAimedAt(start, request.aim);
  const handOver = async (run: RecordedRun, text: string): Promise<Note> => {
    await runs.store(run);
    return { text, attempt: { run: run.id, fingerprint: run.fingerprint } };
  };

  let note: Note | undefined;
  let result: Check | undefined;
  if (isFirst) {
    const isFailing = needsWork(start, start, leftAlone);
    if (!isFailing && !request.instructions) {
      await verifier.announce(await verifier.check(start.scope, start, signal));
      return DONE;
    }
    note = await handOver(
      start,
      fixNote(request, isFailing, leftAlone.size, runs.summaryForModel(start, leftAlone).text),
    );
  }
  for (;;) {
    const ending = await converse(note);
    if (ending.status !== 'done') return ending;
    const attempts = verifier.fix?.attempts ?? [];
    const { fingerprint, at = '', run: lastRun = '' } = attempts.at(-1) ?? {};
    const mayRetry =
      attempts.length < MAX_ATTEMPTS &&
      fingerprint !== undefined &&
      (await runs.hasChangedSince(fingerprint, Date.parse(at), signal));

    // After an objection, the failures of the last attempt have passed already.
    let run =
      mayRetry && !note?.objection
        ? await failingStill(runs.stored(lastRun)[0] ?? start, start, leftAlone, runs, signal)
        : undefined;
    if (!run) {
      result = await verifier.check(start.scope, start, signal, { last: result });
      if (!mayRetry || !needsWork(result.run, start, leftAlone)) {
        note = objectionTo(result, verifier);
        if (note) continue;
        const why =
          attempts.length < MAX_ATTEMPTS
            ? ' The last attempt changed nothing.'
            : ` The fix ended after ${MAX_ATTEMPTS} attempts.`;
        await verifier.announce(result, result.entry.verdict.status === 'failing' ? why : '');
        return DONE;
      }
      run = result.run;
    }
    const heading = `[Greenlight ran the tests, and they do not pass yet. This is attempt ${attempts.length + 1} of ${MAX_ATTEMPTS}.]`;
    note = await handOver(run, `${heading}\n\n${runs.summaryForModel(run, leftAlone).text}`);
  }
}

export function describeFix({ instructions, aim = [] }: FixRequest): string {
  const title =
    aim.length > 0
      ? `Fix ${aim.length === 1 ? aim[0]?.name : `${aim.length} of the failing tests`}`
      : 'Fix until the tests pass';
  return instructions ? `${title}: ${instructions}` : title;
}

/** The run that the fix starts from. Failures that pass when tried again are not in it. */
async function firstRun(
  { folder, aim = [] }: FixRequest,
  verifier: Verifier,
  signal: AbortSignal,
): Promise<RecordedRun> {
  const { runs } = verifier;
  const [folders, hasBegun] = [folder === undefined ? undefined : [folder], verifier.fix?.hasBegun];
  // Once the model has been at work, the test scripts may be its own, and what was aimed at may pass.
  const scope = await (hasBegun
    ? verifier.suites.scopeFor(folders, signal)
    : verifier.requestedScope(folders, signal));
  const recent = await runs.reusable(scope, signal);
  // Any other result may be why the user has since started a database or installed a program.
  const first = recent && failedTests(recent).length > 0 ? recent : await runs.run(scope, signal, 'baseline');
  const others = notAimedAt(first, aim);
  if (!hasBegun && others.size > 0 && failingIdsOf(first, others).size === 0)
    throw new Error(`No failing test matches ${aim.map(({ name }) => JSON.stringify(name)).join(' or ')}.`);

  return runs.withoutFlaky(first, failedTests(first), signal);
}

/** A run that shows some of the failures of `last`, if one can be had without running the whole scope. */
async function failingStill(
  last: RecordedRun,
  start: RecordedRun,
  leftAlone: ReadonlySet<string>,
  runs: TestRuns,
  signal: AbortSignal,
): Promise<RecordedRun | undefined> {
  if (await runs.reusable(start.scope, signal)) return undefined;
  const ours = failuresOf(last).filter((failure) => !leftAlone.has(idOf(failure)));
  const narrow = narrowedTo(ours, start);
  const run =
    narrow &&
    ((await runs.reusable(narrow, signal)) ?? (await runs.run(narrow, signal, 'the failures first')));
  // A test that has only ever failed alone is left to the whole run.
  const known = new Set(ours.map(idOf));
  return run && failuresOf(run).some((failure) => known.has(idOf(failure))) ? run : undefined;
}

function fixNote(
  { instructions }: FixRequest,
  isFailing: boolean,
  leftAlone: number,
  results: string,
): string {
  const others = leftAlone > 0 ? ` Fix only those below, and leave the ${count(leftAlone, 'other')}.` : '';
  const goal = isFailing
    ? `Fix the failing tests.${others}`
    : 'Do what the user asks, and leave the tests passing.';
  return [
    `[${goal} When you stop, Greenlight runs them and compares, so you need not run them last. If a test itself is wrong, say why, and propose the change as an edit: the user decides.]`,
    instructions && `The user ${isFailing ? 'adds' : 'asks'}: ${instructions}`,
    results,
  ]
    .filter(Boolean)
    .join('\n\n');
}

function failedTests(run: RecordedRun): TestFailure[] {
  return wasInterrupted(run) ? [] : failuresOf(run).filter(({ type }) => type === 'test');
}

/** A command that exits with 0 and shows nothing is no evidence, but leaves the model nothing to go on. */
function needsWork(run: RecordedRun, baseline: RecordedRun, leftAlone: ReadonlySet<string>): boolean {
  const problems = problemsOf(run);
  if (
    failuresOf(run).length === 0 &&
    problems.every(({ kind, part }) => kind === 'noTests' || (kind === 'noResults' && part?.exit.code === 0))
  )
    return false;
  return !meetsAim({ baseline, run, leftAlone }) || (run === baseline && problems.length > 0);
}
