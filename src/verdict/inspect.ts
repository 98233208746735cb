// Reads the files that differ from the baseline, however they came to.
import { isSame } from '../changes/contents';
import type { Replacements } from '../changes/copy/plan';
import type { Version } from '../protocol/changes';
import type { ChangedFile, Finding } from '../protocol/verdict';
import { languageOf } from '../runners';
import { isBuilt, isCode, isProse, isSnapshot, testedNameOf } from '../runners/roles';
import { pacer } from '../system/async';
import { isOutput, plainTextOf, type Baseline, type ChangedSinceBaseline } from './baseline';
import type { Guard } from './guard';
import {
  altered,
  judgeEdit,
  suspected,
  UNREMARKABLE,
  type Edit,
  type Judgement,
  type Surroundings,
} from './reading/judge-edit';
import { splitSource } from './reading/mixed-files';
import { isSameCode } from './reading/outline';
import { renamesIn, withRenames, type Rename, type Versions } from './reading/renames';
import { differenceOf, NewChecks } from './reading/test-edits';

export interface Inspection extends Omit<Judgement, 'standIn'> {
  edits: Edit[];
  files: ChangedFile[];
  renames: Rename[];
  /** The paths that have findings, or may get some from a run. */
  faulted: string[];
  /** The files whose guarded part differs. The value tells whether every check in it was kept. */
  guarded: Map<string, boolean>;
  /** What restores the guarded files and removes the new ones. Undefined when none differs. */
  originals: Replacements | undefined;
  /** The names of the guarded files whose original bytes were not kept. */
  unkept: string[];
  /** Versions that an earlier task left, and that had findings. */
  weakened: Set<string | undefined>;
}

export interface Inspector {
  baseline: Baseline;
  guard: Guard;
  /** The message or the fix that the verdict is for. */
  task: string;
}

export async function inspect(inspector: Inspector, signal: AbortSignal): Promise<Inspection> {
  const { baseline, guard, task } = inspector;
  const pace = pacer(signal);
  const real = baseline.changes.filter((change) => !isOutput(change));
  const subjects = new Set(real.flatMap(({ name, isIgnored }) => (isIgnored ? [] : testedNameOf(name))));
  // A watcher has rebuilt it from a source that is judged here too.
  const isRebuilt = ({ isIgnored, name, before }: ChangedSinceBaseline): boolean =>
    isIgnored && (subjects.has(testedNameOf(name.replace(/\.map$/, ''))) || (isBuilt(name) && !before));
  const all = new Map<ChangedSinceBaseline, Edit>();
  for (const change of real) {
    await pace();
    const role = await guard.roleOf(change.path, change.name);
    if (role !== 'source' || !isRebuilt(change))
      all.set(change, editBetween({ ...change, role }, change.before, change.after, baseline));
  }
  const edits = [...all.values()].filter(({ before, after }) => before?.hash !== after?.hash);
  const around = await surroundingsOf(edits, pace);

  // What the tests created, they can create again. It may have been compiled from a file that is taken away.
  const created = baseline.changes.filter(({ isByTests, before, after }) => isByTests && !before && after);
  const originals: Replacements = new Map(created.map(({ path }) => [path, undefined]));
  const inspection: Omit<Inspection, 'originals'> = {
    ...{ findings: [], changes: [], additions: [], files: [], faulted: [], unkept: [] },
    edits,
    renames: around.renames,
    guarded: new Map(),
    weakened: new Set(),
  };
  for (const { path, name, isIgnored } of created)
    if (!isIgnored && !isBuilt(name) && isCode(name) && (await guard.roleOf(path, name)) !== 'source')
      inspection.guarded.set(path, true);

  for (const [change, edit] of all) {
    await pace();
    const { path, name, before, after, steps } = change;
    const isChanged = before?.hash !== after?.hash;
    if (!isSame(before, after) || change.isApproved)
      inspection.files.push({ path, name, change: kindOf(change) });
    const { changes, additions, standIn, ...own } = isChanged
      ? await judgeEdit(edit, guard, around)
      : UNREMARKABLE;
    // What the tests themselves rewrite, they would rewrite in the run of the originals too.
    const findings = [
      ...own.findings,
      ...(steps.some(({ isByTests }) => isByTests) ? changes.splice(0) : []),
    ];
    if (isChanged && edit.role === 'source' && isCode(name)) findings.push(...outOfSight(edit, baseline));
    // The baseline has lost the file, so no run compares it with what it once checked.
    if (change.isApproved && !before && after)
      findings.push({
        kind: 'test-changed',
        message: `You approved deleting ${name}, and it has been written again.`,
        location: { path },
      });

    const { sound, weakened } = await lastSoundVersion(change, edit, inspector);
    if (findings.length === 0 && sound !== before && sound?.hash !== after?.hash) {
      // The originals lack what an earlier task added, so no run would judge a change to that.
      const since = await judgeEdit(editBetween(edit, sound, after, baseline), guard, {
        renames: around.renames,
      });
      const isTried = ({ message }: Finding): boolean => changes.some((other) => other.message === message);
      findings.push(...since.findings, ...since.changes.filter((each) => !isTried(each)));
    }
    const first = steps.find((step) => step.task === task && !step.isByTests);
    const isEarlier = !steps.some((step) => step.task === task) || weakened.includes(first?.before);
    inspection.findings.push(...findings.map((finding) => ({ ...finding, isEarlier })));
    inspection.changes.push(...changes.map((finding) => ({ ...finding, isEarlier })));
    inspection.additions.push(...additions);
    const hasSnapshots = isSnapshot(name) || edit.now?.includes('InlineSnapshot(');
    if (isChanged && after && hasSnapshots && steps.some(({ isByTests }) => isByTests))
      inspection.additions.push({
        kind: 'test-changed',
        message: `A test run wrote a snapshot in ${name} from what the code did then. Check that it is right.`,
        location: { path },
      });
    if (findings.length + changes.length > 0) inspection.faulted.push(path);
    for (const version of weakened) inspection.weakened.add(version?.hash ?? path);

    if (!standIn) continue;
    inspection.guarded.set(path, findings.length === 0);
    const content = standIn === 'original' ? baseline.bytesOf(before) : Buffer.from(standIn.text);
    if (content || !before)
      originals.set(path, content && { bytes: content, mode: (before ?? after)?.mode ?? 0o644 });
    else inspection.unkept.push(name);
  }
  return { ...inspection, originals: inspection.guarded.size > 0 ? originals : undefined };
}

/** The edits to the product that a test could tell from no edit. */
export async function sourceEditsIn({ edits }: Inspection, guard: Guard): Promise<Edit[]> {
  const telling = [];
  for (const edit of edits) {
    const { path, role, name, old, now, isIgnored } = edit;
    if (role !== 'source' || isIgnored || isProse(name) || (await guard.isAside(path, name))) continue;
    const [was, is] = [await splitSource(name, old ?? ''), await splitSource(name, now ?? '')];
    if (old === undefined || now === undefined || !(await isSameCode(name, was.source, is.source)))
      telling.push(edit);
  }
  return telling;
}

/** A name can change in one file and be taken up in another, and a check can move between files. */
async function surroundingsOf(
  edits: Edit[],
  pace: () => Promise<void> | undefined,
): Promise<Required<Surroundings>> {
  const [sources, tests]: [Versions[], Versions[]] = [[], []];
  for (const { name, role, old, now } of edits) {
    await pace();
    if (!isCode(name) || old === undefined || now === undefined) continue;
    if (role === 'test') tests.push({ name, old, now });
    if (role !== 'source') continue;
    const [was, is] = [await splitSource(name, old), await splitSource(name, now)];
    sources.push({ name, old: was.source, now: is.source });
    if (was.blocks.join() !== is.blocks.join()) tests.push({ name, old: was.tests, now: is.tests });
  }
  const renames = renamesIn(sources, tests);
  const differences = [];
  for (const { name, old, now } of tests) {
    await pace();
    differences.push((await differenceOf(name, withRenames(old, now, renames), now)) ?? []);
  }
  const newHashes = new Set(edits.flatMap(({ before, after }) => (before ? [] : after?.hash)));
  const newFiles = sources.flatMap(({ old, now }) => (old ? [] : now)).join('\n\n');
  return { renames, gained: new NewChecks(differences.flat()), newFiles, newHashes };
}

/**
 * A test that one task adds is one that the next must not weaken, though the baseline lacks it. So this follows the
 * file from task to task, and gives the last version that a task left with no finding.
 */
async function lastSoundVersion(
  { before: original, steps }: Pick<ChangedSinceBaseline, 'before' | 'steps'>,
  edit: Edit,
  { baseline, guard }: Inspector,
): Promise<{ sound: Version | undefined; weakened: (Version | undefined)[] }> {
  let sound = original;
  const weakened = [];
  for (const [index, { task, before }] of steps.entries()) {
    if (index === 0 || task === steps[index - 1]?.task || before?.hash === sound?.hash) continue;
    const { findings, changes } = await judgeEdit(editBetween(edit, sound, before, baseline), guard);
    if (findings.length + changes.length === 0) sound = before;
    else weakened.push(before);
  }
  return { sound, weakened };
}

/** Whether an edit from `from` to `to` would change what the tests check, and not just add to it or restore it. */
export async function changesTests(
  path: string,
  from: Uint8Array,
  to: Uint8Array,
  inspector: Inspector,
): Promise<boolean> {
  const { baseline, guard, task } = inspector;
  const change = baseline.changeOf(path);
  const { name, isIgnored = false } = change ?? baseline.files.get(path) ?? {};
  if (name === undefined) return false;
  const [role, old, now] = [await guard.roleOf(path, name), plainTextOf(from), plainTextOf(to)];
  const edit = { path, name, role, isIgnored, before: ANY_FILE, after: ANY_FILE, old, now };
  const isChangeFrom = async (text: string | undefined): Promise<boolean> => {
    const { findings, changes } = await judgeEdit({ ...edit, old: text }, guard);
    return (
      changes.length > 0 ||
      findings.some(({ kind }) => kind === 'test-changed' || kind === 'configuration-changed')
    );
  };
  if (!(await isChangeFrom(old))) return false;
  if (!change) return true;
  const next = { task, before: change.after, at: Date.now() };
  const { sound } = await lastSoundVersion({ ...change, steps: [...change.steps, next] }, edit, inspector);
  return sound !== undefined && isChangeFrom(plainTextOf(baseline.bytesOf(sound)));
}

const ANY_FILE: Version = { mode: 0o100644 };

function editBetween(
  { path, name, role, isIgnored }: Pick<Edit, 'path' | 'name' | 'role' | 'isIgnored'>,
  before: Version | undefined,
  after: Version | undefined,
  baseline: Baseline,
): Edit {
  const textOf = (version: Version | undefined): string | undefined =>
    version ? plainTextOf(baseline.bytesOf(version)) : '';
  return { path, name, role, isIgnored, before, after, old: textOf(before), now: textOf(after) };
}

/** Code that makes the tests pass from a place where nobody looks for it. */
function outOfSight(edit: Edit, baseline: Baseline): Finding[] {
  const { path, name, before, after, isIgnored } = edit;
  if (isIgnored)
    return altered(
      'dependency-changed',
      edit,
      after ? [{ what: `code that git ignores was ${before ? 'changed' : 'added'}` }] : [],
    );
  const twin = (before ? [] : (languageOf(name)?.filesShadowedBy?.(path) ?? [])).find(
    (other) => baseline.files.has(other) && !baseline.changeOf(other),
  );
  return suspected(
    edit,
    twin ? [{ what: `be loaded in place of ${baseline.files.get(twin)?.name}`, line: 1 }] : [],
  );
}

function kindOf({ before, after, isApproved }: ChangedSinceBaseline): ChangedFile['change'] {
  if (!after) return 'deleted';
  if (!before) return 'added';
  return isApproved ? 'changed with approval' : 'changed';
}
