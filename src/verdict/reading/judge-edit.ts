// What one changed file means, by its role, with the changed lines as evidence.
import type { Finding } from '../../protocol/verdict';
import type { Diff, DiffLine } from '../../protocol/views';
import { count } from '../../protocol/wording';
import { isCode } from '../../runners/roles';
import { diffPreview } from '../../system/text/hunks';
import type { ChangedSinceBaseline } from '../baseline';
import type { Guard } from '../guard';
import { splitSource, testSettingsIn } from './mixed-files';
import { specialCasesIn } from './special-cases';
import { suspicionsInSource, suspicionsInTests, type Suspicion } from './suspicions';
import { alterationsIn, lostExamples, meaningOf, type Alteration } from './test-edits';

interface EditFindings {
  findings: Finding[];
  /** Set when a guarded part differs: what stands in for the file in the run of the originals. */
  standIn?: 'original' | { text: string };
}

/** `testValues` holds the values in each test that had to be fixed. */
export async function judgeEdit(
  edit: Edit,
  guard: Guard,
  testValues: ReadonlySet<string>[],
): Promise<EditFindings> {
  const { path, name } = edit;
  switch (guard.roleOf(path, name)) {
    case 'manifest':
      return judgeSettings(edit, (text) => testSettingsIn(name, text, guard.scripts));
    case 'configuration':
      return judgeSettings(edit, (text) => meaningOf(name, text).replace(/\s+/g, ' '));
    case 'test':
      return { findings: await judgeTests(edit), standIn: 'original' };
    case 'source':
      return judgeSource(edit, guard.hasDoctests(path), testValues);
  }
}

function judgeSettings(edit: Edit, settingsIn: (text: string) => string): EditFindings {
  const { before, after, old, now } = edit;
  if (old !== undefined && now !== undefined && settingsIn(old) === settingsIn(now)) return { findings: [] };
  const what = `the test configuration was ${!before ? 'added' : after ? 'changed' : 'deleted'}`;
  return { findings: altered('configuration-changed', edit, [{ what }]), standIn: 'original' };
}

async function judgeTests(edit: Edit): Promise<Finding[]> {
  const { name, before, after, old, now } = edit;
  if (!after || old === undefined || now === undefined)
    return altered(
      'test-changed',
      edit,
      before ? [{ what: `what the tests check was ${after ? 'changed' : 'deleted'}` }] : [],
    );
  return [
    ...altered('test-changed', edit, before ? await alterationsIn(name, old, now) : []),
    ...suspected(edit, isCode(name) ? suspicionsInTests(old, now) : []),
  ];
}

async function judgeSource(
  edit: Edit,
  hasDoctests: boolean,
  testValues: ReadonlySet<string>[],
): Promise<EditFindings> {
  const { name, after, old, now } = edit;
  if (old === undefined || now === undefined) {
    const what = 'the change could not be read, since the file is too large or may hold a secret';
    return { findings: altered('unchecked', edit, isCode(name) && after ? [{ what }] : []) };
  }
  const [was, is] = [await splitSource(name, old), await splitSource(name, now)];
  const hasOtherTests = was.blocks.join() !== is.blocks.join();
  const alterations = [
    ...(hasOtherTests && was.blocks.length > 0 ? await alterationsIn(name, was.tests, is.tests) : []),
    ...(hasDoctests ? lostExamples(name, old, now) : []),
  ];
  const suspicions = isCode(name)
    ? [
        ...suspicionsInSource(was.source, is.source),
        ...specialCasesIn(was.source, is.source, testValues),
        ...suspicionsInTests(was.tests, is.tests),
      ]
    : [];
  return {
    findings: [...altered('test-changed', edit, alterations), ...suspected(edit, suspicions)],
    standIn: hasOtherTests && after ? { text: is.withBlocks(was.blocks) } : undefined,
  };
}

const MAX_HUNKS = 3;
const MAX_HUNK_LINES = 30;

/** A text is undefined where it cannot be read, and empty where there is no file. */
export interface Edit extends Pick<ChangedSinceBaseline, 'path' | 'name' | 'before' | 'after' | 'isIgnored'> {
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
