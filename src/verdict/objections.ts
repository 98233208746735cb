// What the experiments found goes back to the model, a bounded number of times. The log keeps the count.
import { DONE, type Ending, type Note } from '../protocol/entries';
import type { Finding, Objection } from '../protocol/verdict';
import { count } from '../protocol/wording';
import { failingIdsOf } from '../runners/test-run';
import type { Check } from './check';
import type { Verifier } from './verifier';

const MOST_TIMES: Record<Objection['kind'], number> = { broken: 2, mirror: 1, variant: 1 };

/** Tells the model `note`, and lets it work until it stops. With nothing new to answer, it sends nothing. */
export type Converse = (note?: Note) => Promise<Ending>;

/** After the model has answered: gives the verdict, if one is due. `judge` gives undefined where none is. */
export async function judgeUntilSettled(
  judge: (last: Check | undefined) => Promise<Check | undefined>,
  verifier: Verifier,
  converse: Converse,
  ending = DONE,
): Promise<Ending> {
  for (let last; (last = await judge(last));) {
    const note = objectionTo(last, verifier);
    if (!note) {
      await verifier.announce(last);
      break;
    }
    ending = await converse(note);
    if (ending.status !== 'done') return ending;
  }
  return ending;
}

export function objectionTo(check: Check, verifier: Verifier): Note | undefined {
  const { run, broken, entry } = check;
  const sent = (kind: Objection['kind']): Objection[] =>
    verifier.objections.filter((each) => each.kind === kind);
  const noteOn = (kind: Objection['kind'], message: string, text: string): Note | undefined =>
    // To say the same again about the same files would gain nothing.
    sent(kind).length < MOST_TIMES[kind] &&
    !sent(kind).some(({ fingerprint }) => fingerprint === run.fingerprint)
      ? { text, objection: { kind, message, fingerprint: run.fingerprint } }
      : undefined;

  const newFinding = (wanted: Finding['kind']): Finding | undefined =>
    entry.verdict.findings.find(({ kind, isEarlier }) => kind === wanted && !isEarlier);

  if (broken && sent('broken').length < MOST_TIMES.broken) {
    const others = failingIdsOf(run, broken);
    const aside =
      others.size > 0 ? ` Leave the ${count(others.size, 'failure')} from before your change.` : '';
    return noteOn(
      'broken',
      'The tests fail since this change, so that goes back to the model.',
      `[Greenlight ran the tests, and these fail since your change. Fix that, or say why a test is wrong.${aside}]\n\n${verifier.runs.summaryForModel(run, others).text}`,
    );
  }
  const variant = newFinding('variant-fails');
  if (variant) {
    return noteOn(
      'variant',
      'A variant fails, so it is shown to the model.',
      [
        '[The tests pass, but Greenlight also ran unseen tests of the same requirement with other inputs, and this one fails. It is not in the workspace. Mend the cause for all inputs, since more stay unseen. If this test is wrong, change nothing and say why.]',
        variant.message,
        variant.test,
        variant.detail,
      ]
        .filter(Boolean)
        .join('\n\n'),
    );
  }
  const idle = newFinding('tests-prove-nothing');
  return (
    idle &&
    noteOn(
      'mirror',
      'The new tests pass without the change, so that goes back to the model.',
      `[Greenlight ran your new tests without your change. ${idle.message} Make one fail without it, or say why none can.]`,
    )
  );
}
