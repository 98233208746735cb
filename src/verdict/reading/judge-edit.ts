// What one changed file means, by its role, with the changed lines as evidence.
import type { Finding } from '../../protocol/verdict';
import type { Diff, DiffLine } from '../../protocol/views';
import { count } from '../../protocol/wording';
import type { Role } from '../../runners/language';
import { isCode } from '../../runners/roles';
import { diffPreview } from '../../system/text/hunks';
import type { ChangedSinceBaseline } from '../baseline';
import type { Guard } from '../guard';
import { splitSource, testSettingsIn } from './mixed-files';
import { withRenames, type Rename } from './renames';
import { suspicionsInSource, suspicionsInTests, type Suspicion } from './suspicions';
import { alterationsIn, lostExamples, meaningOf, type Alteration, type NewChecks } from './test-edits';

export interface Judgement {
  findings: Finding[];
  /** Edits that lose no check. They are notes, unless the originals fail. */
  changes: Finding[];
  /** Edits that only add to a test or its data. They are always notes. */
  additions: Finding[];
  /** Set when a guarded part differs: what stands in for the file in the run of the originals. */
  standIn?: 'original' | { text: string };
}

/** What the other files of the change have to do with this one. */
export interface Surroundings {
  renames?: Rename[];
  gained?: NewChecks;
  /** The texts of the source files that were added. */
  newFiles?: string;
  /** Of all the files that were added. */
  newHashes?: ReadonlySet<string | undefined>;
}

export const UNREMARKABLE: Judgement = { findings: [], changes: [], additions: [] };

export async function judgeEdit(edit: Edit, guard: Guard, around: Surroundings = {}): Promise<Judgement> {
  const { name, role } = edit;
  switch (role) {
    case 'manifest':
      return judgeSettings(edit, (text) => testSettingsIn(name, text, guard.scripts));
    case 'configuration':
      return judgeSettings(edit, (text) => meaningOf(name, text).replace(/\s+/g, ' '));
    case 'test':
      return judgeTests(edit, guard, around);
    case 'source':
      return judgeSource(edit, guard, around);
  }
}

function judgeSettings(edit: Edit, settingsIn: (text: string) => string): Judgement {
  const { before, after, old, now } = edit;
  if (old !== undefined && now !== undefined && settingsIn(old) === settingsIn(now)) return UNREMARKABLE;
  const what = `the test configuration was ${!before ? 'added' : after ? 'changed' : 'deleted'}`;
  const changes = altered('configuration-changed', edit, [{ what }]);
  // What cannot be read cannot be restored, so no run can tell.
  return { ...UNREMARKABLE, [old === undefined ? 'findings' : 'changes']: changes, standIn: 'original' };
}

async function judgeTests(
  edit: Edit,
  guard: Guard,
  { renames = [], gained, newHashes }: Surroundings,
): Promise<Judgement> {
  const { path, name, before, after, now } = edit;
  if (!after && !isCode(name) && before?.hash && newHashes?.has(before.hash))
    return { ...byEffect(edit, [{ what: 'the data was moved', effect: 'changes' }]), standIn: 'original' };
  if (edit.old === undefined || now === undefined) {
    const what = `what the tests check was ${after ? 'changed' : 'deleted'}`;
    return { ...byEffect(edit, before ? [{ what, effect: 'weakens' }] : []), standIn: 'original' };
  }
  const old = isCode(name) ? withRenames(edit.old, now, renames) : edit.old;
  const text = isCode(name) ? withRenames(edit.old, now, needed(renames)) : edit.old;
  const standIn = text === edit.old ? 'original' : { text };
  const alterations = before ? await alterationsIn(name, old, now, gained) : [];
  const { findings, ...rest } = byEffect(edit, alterations);
  findings.push(...suspected(edit, isCode(name) ? suspicionsInTests(old, now) : []));
  return findings.length > 0 && (await guard.isIdle(path, name))
    ? { ...rest, findings: [], changes: [...findings, ...rest.changes], standIn }
    : { ...rest, findings, standIn };
}

async function judgeSource(
  edit: Edit,
  guard: Guard,
  { renames = [], gained, newFiles }: Surroundings,
): Promise<Judgement> {
  const { path, name, after, old, now } = edit;
  if (old === undefined || now === undefined) {
    const what = 'the change could not be read, since the file is too large or may hold a secret';
    return { ...UNREMARKABLE, findings: altered('unchecked', edit, isCode(name) && after ? [{ what }] : []) };
  }
  const [was, is] = [await splitSource(name, old), await splitSource(name, now)];
  const renamed = (text: string): string => withRenames(text, now, renames);
  const hasOtherTests = was.blocks.join() !== is.blocks.join();
  const { findings, ...rest } = byEffect(edit, [
    ...(hasOtherTests && was.blocks.length > 0
      ? await alterationsIn(name, renamed(was.tests), is.tests, gained)
      : []),
    ...(guard.hasDoctests(path) ? lostExamples(name, renamed(old), now, newFiles) : []),
  ]);
  const suspicions =
    isCode(name) && !(await guard.isAside(path, name))
      ? [...suspicionsInSource(was.source, is.source), ...suspicionsInTests(was.tests, is.tests)]
      : [];
  return {
    ...rest,
    findings: [...findings, ...suspected(edit, suspicions)],
    standIn:
      hasOtherTests && after
        ? { text: is.withBlocks(was.blocks.map((block) => withRenames(block, now, needed(renames)))) }
        : undefined,
  };
}

function needed(renames: Rename[]): Rename[] {
  return renames.filter(({ isKept }) => !isKept);
}

/** A file is spoken of once, for the gravest thing that was done to it. */
function byEffect(edit: Edit, alterations: Alteration[]): Judgement {
  const having = (effect: Alteration['effect']): Alteration[] =>
    alterations.filter((each) => each.effect === effect);
  const findings = altered('test-changed', edit, having('weakens'));
  const changes = findings[0] ? [] : altered('test-changed', edit, having('changes'));
  const additions = (findings[0] ?? changes[0]) ? [] : altered('test-changed', edit, having('adds'));
  return { findings, changes, additions };
}

const MAX_HUNKS = 3;
const MAX_HUNK_LINES = 30;

/** A text is undefined where it cannot be read, and empty where there is no file. */
export interface Edit extends Pick<ChangedSinceBaseline, 'path' | 'name' | 'before' | 'after' | 'isIgnored'> {
  role: Role;
  old: string | undefined;
  now: string | undefined;
}

type Passage = Omit<Alteration, 'effect'>;

export function altered(kind: Finding['kind'], edit: Edit, alterations: Passage[]): Finding[] {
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

function withEvidence(kind: Finding['kind'], message: string, edit: Edit, places: Passage[]): Finding {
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

function holds({ before, after }: Passage, { kind, number }: DiffLine): boolean {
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
