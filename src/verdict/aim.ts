// Which failures a fix is aimed at.
import type { Aim } from '../protocol/verdict';
import { NAME_SEPARATOR, type Subject } from '../runners/injected/contract';
import { failingIdsOf, failuresOf, idOf, testsOf, type TestRun } from '../runners/test-run';
import { contains } from '../system/paths';

/** The ids of the failures in `run` that a fix with this aim leaves alone. */
export function notAimedAt(run: TestRun, aim: Aim[] = []): Set<string> {
  if (aim.length === 0) return new Set();
  return failingIdsOf(run, new Set(aim.flatMap((wanted) => meantBy(wanted, run)).map(idOf)));
}

function meantBy({ name: wanted, path, labels }: Aim, run: TestRun): Subject[] {
  if (path === undefined) return failuresOf(run).filter(({ name }) => name.includes(wanted));
  const isThere = ({ file = path }: Subject): boolean => contains(path, file);
  const failures = failuresOf(run).filter(isThere);
  // A card shows names cut short.
  if (!labels)
    return failures.filter(
      ({ name }) => name === wanted || (wanted.endsWith('…') && name.startsWith(wanted.slice(0, -1))),
    );
  if (labels.length === 0) return failures;
  // Passing tests count, or a failing namesake would be taken for one. Where none ran, the file did not load.
  return labelled(labels, testsOf(run).filter(isThere)) ?? failures.filter(({ type }) => type === 'error');
}

/** Each extension names tests in its own way, and may have levels that the runner has not. The closest fit counts. */
function labelled(labels: string[], tests: Subject[]): Subject[] | undefined {
  const wordsOf = (name: string): string => ` ${name.match(/[\p{L}\p{N}_]+/gu)?.join(' ') ?? name} `;
  for (const outermost of labels.keys()) {
    const wanted = labels.slice(outermost).join(NAME_SEPARATOR);
    const found = [
      tests.filter(({ name }) => (name + NAME_SEPARATOR).startsWith(wanted + NAME_SEPARATOR)),
      tests.filter(({ name }) => wordsOf(name).endsWith(wordsOf(wanted))),
      tests.filter(({ name }) => wordsOf(name).includes(wordsOf(wanted))),
    ].find(({ length }) => length > 0);
    if (found) return found;
  }
  return undefined;
}
