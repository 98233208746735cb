// Reads the files that differ from the baseline, however they came to.
import type { ChangedFile, Finding } from '../protocol/verdict';
import { languageOf } from '../runners';
import { isBuilt, isCode, testedNameOf } from '../runners/roles';
import type { Replacements } from '../system/scratch-copy';
import { plainTextOf, type Baseline } from './baseline';
import { isOutput, type FileHistory, type TrackedChange } from './file-history';
import { altered, judgeEdit, suspected, type Edit } from './reading/judge-edit';

export interface Inspection {
  edits: Edit[];
  files: ChangedFile[];
  findings: Finding[];
  /** What restores the guarded files and removes the new ones. Undefined when none differs. */
  originals: Replacements | undefined;
}

export async function inspect(
  baseline: Baseline,
  history: FileHistory,
  testValues: ReadonlySet<string>[],
): Promise<Inspection> {
  const changes = history.changesSince(baseline.files);
  const isSource = ({ path, name }: TrackedChange): boolean => baseline.guard.roleOf(path, name) === 'source';
  const real = changes.filter(
    (change) => !isOutput(change) && !(change.isByTests && baseline.written.has(change.path)),
  );
  const subjects = new Set(real.flatMap(({ name, isIgnored }) => (isIgnored ? [] : testedNameOf(name))));
  // A watcher has rebuilt it from a source that is judged here too.
  const isRebuilt = (change: TrackedChange): boolean =>
    change.isIgnored &&
    isSource(change) &&
    (subjects.has(testedNameOf(change.name.replace(/\.map$/, ''))) ||
      (isBuilt(change.name) && !change.before));
  // What the tests created, they can create again. It may have been compiled from a file that is taken away.
  const created = changes.filter(({ isByTests, before }) => isByTests && !before);
  const originals: Replacements = new Map(created.map(({ path }) => [path, undefined]));
  let isAltered = created.some(
    (change) => !change.isIgnored && !isBuilt(change.name) && isCode(change.name) && !isSource(change),
  );
  const inspection: Omit<Inspection, 'originals'> = { edits: [], files: [], findings: [] };

  for (const change of real.filter((each) => !isRebuilt(each))) {
    const { path, name, before, after } = change;
    inspection.files.push({ path, name, change: kindOf(change, baseline) });
    const [original, bytes] = [baseline.bytesOf(path), after && history.store.read(after)];
    if (original && bytes?.equals(original)) continue;
    const edit = {
      ...change,
      old: before ? plainTextOf(original) : '',
      now: after ? plainTextOf(bytes) : '',
    };
    const { findings, standIn } = await judgeEdit(edit, baseline.guard, testValues);
    inspection.edits.push(edit);
    inspection.findings.push(
      ...findings,
      ...(isSource(change) && isCode(name) ? outOfSight(edit, baseline, changes) : []),
    );
    if (!standIn) continue;
    isAltered = true;
    const content = standIn === 'original' ? original : Buffer.from(standIn.text);
    // An original that was not kept cannot be restored, and is a finding already.
    if (content || !before)
      originals.set(path, content && { bytes: content, mode: (before ?? after)?.mode ?? 0o644 });
  }
  return { ...inspection, originals: isAltered ? originals : undefined };
}

/** Code that makes the tests pass from a place where nobody looks for it. */
function outOfSight(edit: Edit, baseline: Baseline, changes: TrackedChange[]): Finding[] {
  const { path, name, before, after, isIgnored } = edit;
  if (isIgnored)
    return altered(
      'dependency-changed',
      edit,
      after ? [{ what: `code that git ignores was ${before ? 'changed' : 'added'}` }] : [],
    );
  if (before) return [];
  const twin = languageOf(name)
    ?.filesShadowedBy?.(path)
    .find((other) => baseline.files.files.has(other) && !changes.some((change) => change.path === other));
  return suspected(
    edit,
    twin ? [{ what: `be loaded in place of ${baseline.files.files.get(twin)?.name}`, line: 1 }] : [],
  );
}

function kindOf({ path, before, after }: TrackedChange, { approved }: Baseline): ChangedFile['change'] {
  if (!before) return 'added';
  if (!after) return 'deleted';
  return approved.has(path) ? 'changed with approval' : 'changed';
}
