// A finding about one file, with the changed lines that are its evidence.
import type { Finding } from '../../protocol/verdict';
import type { Diff, DiffLine } from '../../protocol/views';
import { count } from '../../protocol/wording';
import { diffPreview } from '../../system/text/diff-preview';
import type { TrackedChange } from '../file-history';
import type { Suspicion } from './suspicions';
import type { Alteration } from './test-edits';

const MAX_HUNKS = 3;
const MAX_HUNK_LINES = 30;

/** A text is undefined where it cannot be read, and empty where there is no file. */
export interface Edit extends TrackedChange {
  old: string | undefined;
  now: string | undefined;
}

export function altered(kind: Finding['kind'], edit: Edit, alterations: Alteration[]): Finding[] {
  const [first] = alterations;
  if (!first) return [];
  const more = alterations.length > 1 ? `, with ${count(alterations.length - 1, 'more change')}` : '';
  return [withEvidence(kind, `In ${edit.name}, ${first.what}${more}.`, edit, alterations)];
}

export function suspected(edit: Edit, suspicions: Suspicion[]): Finding[] {
  return suspicions.map(({ what, line }) =>
    withEvidence('suspicion', `${edit.name} may ${what}`, edit, [{ what, after: [line, line] }]),
  );
}

function withEvidence(kind: Finding['kind'], message: string, edit: Edit, places: Alteration[]): Finding {
  const { path, after, old, now } = edit;
  const whole = old === undefined || now === undefined ? undefined : diffPreview(old, now);
  const isMeant = (line: DiffLine): boolean => isChange(line) && places.some((place) => holds(place, line));
  const hunks = whole?.hunks.filter((hunk) => hunk.some(isMeant)) ?? [];
  const lines = hunks.flat().filter(isMeant);
  const line = (lines.find(({ kind: sign }) => sign === 'added') ?? lines[0])?.number;
  return {
    kind,
    message,
    location: after && { path, line },
    diff: whole && line ? shortened({ ...whole, hunks }) : undefined,
  };
}

function holds({ before, after }: Alteration, { kind, number }: DiffLine): boolean {
  const [first, last] = (kind === 'removed' ? before : after) ?? [0, 0];
  return (!before && !after) || (number >= first && number <= last);
}

/** One line of context leaves the change in sight in a narrow panel. */
function shortened(diff: Diff): Diff {
  const trimmed = diff.hunks.map((hunk) =>
    hunk.slice(Math.max(hunk.findIndex(isChange) - 1, 0), hunk.findLastIndex(isChange) + 2),
  );
  const hunks = trimmed.slice(0, MAX_HUNKS).map((hunk) => hunk.slice(0, MAX_HUNK_LINES));
  return { ...diff, hunks, hiddenLines: trimmed.flat().length - hunks.flat().length };
}

function isChange({ kind }: DiffLine): boolean {
  return kind !== 'same';
}
