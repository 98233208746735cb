// Reads the files that differ from the baseline, however they came to.
import { isSame } from '../changes/contents';
import type { Replacements } from '../changes/copy/plan';
import type { Version } from '../protocol/changes';
import type { ChangedFile, Finding } from '../protocol/verdict';
import { languageOf } from '../runners';
import { isBuilt, isCode, testedNameOf } from '../runners/roles';
import { isOutput, plainTextOf, type Baseline, type ChangedSinceBaseline } from './baseline';
import type { Guard } from './guard';
import { altered, judgeEdit, suspected, type Edit } from './reading/judge-edit';

export interface Inspection {
  edits: Edit[];
  files: ChangedFile[];
  findings: Finding[];
  /** The paths that the findings are about. */
  faulted: string[];
  /** What restores the guarded files and removes the new ones. Undefined when none differs. */
  originals: Replacements | undefined;
  /** Versions that an earlier task left, and that had findings. */
  weakened: Set<string | undefined>;
}

export interface Inspector {
  baseline: Baseline;
  guard: Guard;
  /** The message or the fix that the verdict is for. */
  task: string;
  /** The values in each test that had to be fixed. */
  testValues: ReadonlySet<string>[];
}

export async function inspect(inspector: Inspector): Promise<Inspection> {
  const { baseline, guard, task } = inspector;
  const { changes } = baseline;
  const isSource = ({ path, name }: ChangedSinceBaseline): boolean => guard.roleOf(path, name) === 'source';
  const real = changes.filter((change) => !isOutput(change));
  const subjects = new Set(real.flatMap(({ name, isIgnored }) => (isIgnored ? [] : testedNameOf(name))));
  // A watcher has rebuilt it from a source that is judged here too.
  const isRebuilt = (change: ChangedSinceBaseline): boolean =>
    change.isIgnored &&
    isSource(change) &&
    (subjects.has(testedNameOf(change.name.replace(/\.map$/, ''))) ||
      (isBuilt(change.name) && !change.before));
  // What the tests created, they can create again. It may have been compiled from a file that is taken away.
  const created = changes.filter(({ isByTests, before, after }) => isByTests && !before && after);
  const originals: Replacements = new Map(created.map(({ path }) => [path, undefined]));
  let isAltered = created.some(
    (change) => !change.isIgnored && !isBuilt(change.name) && isCode(change.name) && !isSource(change),
  );
  const inspection: Omit<Inspection, 'originals'> = {
    edits: [],
    files: [],
    findings: [],
    faulted: [],
    weakened: new Set(),
  };

  for (const change of real.filter((each) => !isRebuilt(each))) {
    const { path, name, before, after, steps } = change;
    const edit = editBetween(change, before, after, baseline);
    const isChanged = before?.hash !== after?.hash;
    if (!isSame(before, after) || change.isApproved)
      inspection.files.push({ path, name, change: kindOf(change) });
    if (isChanged) inspection.edits.push(edit);
    const { findings, standIn } = isChanged
      ? await judgeEdit(edit, guard, inspector.testValues)
      : { findings: [] };
    if (isChanged && isSource(change) && isCode(name)) findings.push(...outOfSight(edit, baseline));

    const { sound, weakened } = await lastSoundVersion(change, inspector);
    if (findings.length === 0 && sound !== before && sound?.hash !== after?.hash)
      findings.push(...(await findingsBetween(change, sound, after, inspector)));
    const own = steps.find((step) => step.task === task && !step.isByTests);
    const isEarlier = !steps.some((step) => step.task === task) || weakened.includes(own?.before);
    inspection.findings.push(...findings.map((finding) => ({ ...finding, isEarlier })));
    if (findings.length > 0) inspection.faulted.push(path);
    for (const version of weakened) inspection.weakened.add(version?.hash ?? path);

    if (!standIn) continue;
    isAltered = true;
    const content = standIn === 'original' ? baseline.bytesOf(before) : Buffer.from(standIn.text);
    // An original that was not kept cannot be restored, and is a finding already.
    if (content || !before)
      originals.set(path, content && { bytes: content, mode: (before ?? after)?.mode ?? 0o644 });
  }
  return { ...inspection, originals: isAltered ? originals : undefined };
}

/**
 * A test that one task adds is one that the next must not weaken, though the baseline lacks it. So this follows the
 * file from task to task, and gives the last version that a task left with no finding.
 */
async function lastSoundVersion(
  change: ChangedSinceBaseline,
  inspector: Inspector,
): Promise<{ sound: Version | undefined; weakened: (Version | undefined)[] }> {
  let sound = change.before;
  const weakened = [];
  for (const [index, { task, before }] of change.steps.entries()) {
    if (index === 0 || task === change.steps[index - 1]?.task || before?.hash === sound?.hash) continue;
    if ((await findingsBetween(change, sound, before, inspector)).length === 0) sound = before;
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
  const change = baseline.changes.find((other) => other.path === path);
  const { name, isIgnored = false } = change ?? baseline.files.get(path) ?? {};
  if (name === undefined) return false;
  const isChangeFrom = async (old: string | undefined): Promise<boolean> => {
    const edit = { path, name, isIgnored, before: ANY_FILE, after: ANY_FILE, old, now: plainTextOf(to) };
    const { findings } = await judgeEdit(edit, guard, []);
    return findings.some(({ kind }) => kind === 'test-changed' || kind === 'configuration-changed');
  };
  if (!(await isChangeFrom(plainTextOf(from)))) return false;
  if (!change) return true;
  const next = { task, before: change.after, at: Date.now() };
  const { sound } = await lastSoundVersion({ ...change, steps: [...change.steps, next] }, inspector);
  return sound !== undefined && isChangeFrom(plainTextOf(baseline.bytesOf(sound)));
}

const ANY_FILE: Version = { mode: 0o100644 };

async function findingsBetween(
  change: ChangedSinceBaseline,
  before: Version | undefined,
  after: Version | undefined,
  { baseline, guard, testValues }: Inspector,
): Promise<Finding[]> {
  return (await judgeEdit(editBetween(change, before, after, baseline), guard, testValues)).findings;
}

function editBetween(
  change: ChangedSinceBaseline,
  before: Version | undefined,
  after: Version | undefined,
  baseline: Baseline,
): Edit {
  const textOf = (version: Version | undefined): string | undefined =>
    version ? plainTextOf(baseline.bytesOf(version)) : '';
  return { ...change, before, after, old: textOf(before), now: textOf(after) };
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
    (other) => baseline.files.has(other) && !baseline.changes.some((change) => change.path === other),
  );
  return suspected(
    edit,
    twin ? [{ what: `be loaded in place of ${baseline.files.get(twin)?.name}`, line: 1 }] : [],
  );
}

function kindOf({ before, after, isApproved }: ChangedSinceBaseline): ChangedFile['change'] {
  if (!before) return 'added';
  if (!after) return 'deleted';
  return isApproved ? 'changed with approval' : 'changed';
}
