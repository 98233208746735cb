// Reads the files that differ from the baseline, however they came to.
import type { ChangedFile, Finding } from '../../protocol/verdict';
import type { DiffLine } from '../../protocol/views';
import { count } from '../../protocol/wording';
import type { Replacements } from '../../system/scratch-copy';
import type { FileState } from '../../system/snapshots';
import { diffPreview } from '../../system/text/diff-preview';
import { isOutput, type TrackedChange } from '../file-history';
import { textIn, type Baseline } from './baseline';
import { splitSource, testSettingsIn } from './mixed-files';
import { isBuilt, isCode } from './roles';
import { specialCasesIn } from './special-cases';
import { suspicionsInSource, suspicionsInTests, type Suspicion } from './suspicions';
import { alterationsIn, lostExamples, meaningOf, type Alteration } from './test-edits';

const MAX_EVIDENCE_LINES = 40;
const MAX_PARSED_BYTES = 1_000_000;

export interface Inspection {
  files: ChangedFile[];
  findings: Finding[];
  /** What restores the guarded files and removes the new ones. Undefined when none differs. */
  originals: Replacements | undefined;
}

export interface Inspector {
  baseline: Baseline;
  read: (state: FileState) => Buffer | undefined;
  /** The values in each test that had to be fixed. */
  testValues: ReadonlySet<string>[];
}

/** A text is undefined where it cannot be read, and empty where there is no file. */
interface Edit extends TrackedChange {
  old: string | undefined;
  now: string | undefined;
}

export async function inspect(changes: TrackedChange[], inspector: Inspector): Promise<Inspection> {
  const { baseline, read } = inspector;
  const isByProduct = (change: TrackedChange): boolean =>
    isOutput(change) || (change.isByTests && baseline.written.has(change.path));
  const edits = changes.filter((change) => !isByProduct(change));
  const hasSourceEdit = edits.some(({ isIgnored }) => !isIgnored);
  // What the tests created, they can create again. It may have been compiled from a file that is taken away.
  const created = changes.filter(({ isByTests, before }) => isByTests && !before);
  const originals = new Map<string, { bytes: Uint8Array; mode: number } | undefined>(
    created.map(({ path }) => [path, undefined]),
  );
  let isAltered = created.some(
    ({ path, name, isIgnored }) =>
      !isIgnored && !isBuilt(name) && isCode(name) && baseline.guard.roleOf(path, name) !== 'source',
  );
  const findings: Finding[] = [];

  for (const change of edits) {
    const { path, name, before, after } = change;
    // A watcher has rebuilt it from a source that is judged here too. A compiled test is judged all the same.
    if (change.isIgnored && isBuilt(name) && hasSourceEdit && baseline.guard.roleOf(path, name) === 'source')
      continue;
    const [original, bytes] = [baseline.bytesOf(path), after && read(after)];
    const edit: Edit = {
      ...change,
      old: before ? readable(original) : '',
      now: after ? readable(bytes) : '',
    };
    if (original && bytes?.equals(original)) continue;
    const { found, restored } = await judge(edit, inspector);
    findings.push(...found);
    if (restored === undefined) continue;
    isAltered = true;
    const content = restored === 'whole' ? original : Buffer.from(restored.text);
    if (content || !before)
      originals.set(path, content && { bytes: content, mode: (before ?? after)?.mode ?? 0o644 });
  }
  const files = edits.map(({ path, name, before, after }): ChangedFile => {
    const change = !before
      ? 'added'
      : !after
        ? 'deleted'
        : baseline.approved.has(path)
          ? 'changed with approval'
          : 'changed';
    return { path, name, change };
  });
  return { files, findings, originals: isAltered ? originals : undefined };
}

/** `restored` says what stands in for the file in the run of the originals. */
async function judge(
  edit: Edit,
  { baseline, testValues }: Inspector,
): Promise<{ found: Finding[]; restored?: 'whole' | { text: string } }> {
  const { path, name, before, after, old, now } = edit;
  const { guard } = baseline;
  const role = guard.roleOf(path, name);
  const isReadable = old !== undefined && now !== undefined;

  if (role === 'manifest' || role === 'configuration') {
    const settingsIn = (text: string): string =>
      role === 'manifest'
        ? testSettingsIn(name, text, guard.scripts)
        : meaningOf(name, text).replace(/\s+/g, ' ');
    if (isReadable && (role === 'manifest' || (before && after)) && settingsIn(old) === settingsIn(now))
      return { found: [] };
    const what = `the test configuration was ${!before ? 'added' : after ? 'changed' : 'deleted'}`;
    return { found: altered('configuration-changed', edit, [{ what }]), restored: 'whole' };
  }
  if (role === 'test') {
    const whole = [{ what: `what the tests check was ${after ? 'changed' : 'deleted'}` }];
    const alterations = !before ? [] : after && isReadable ? await alterationsIn(name, old, now) : whole;
    const suspicions = isReadable && isCode(name) ? suspicionsInTests(old, now) : [];
    return {
      found: [...altered('test-changed', edit, alterations), ...suspected(edit, suspicions)],
      restored: 'whole',
    };
  }

  const found =
    edit.isIgnored && before && isCode(name)
      ? altered('dependency-changed', edit, [{ what: 'code that git ignores was changed' }])
      : [];
  if (!isReadable) return { found };
  const [was, is] = [await splitSource(name, old), await splitSource(name, now)];
  const hasOtherTests = was.blocks.join() !== is.blocks.join();
  const alterations = [
    ...(hasOtherTests && was.blocks.length > 0 ? await alterationsIn(name, was.tests, is.tests) : []),
    ...(guard.hasDoctests(path) ? lostExamples(name, old, now) : []),
  ];
  const suspicions = isCode(name)
    ? [
        ...suspicionsInSource(was.source, is.source),
        ...specialCasesIn(was.source, is.source, testValues),
        ...suspicionsInTests(was.tests, is.tests),
      ]
    : [];
  return {
    found: [...found, ...altered('test-changed', edit, alterations), ...suspected(edit, suspicions)],
    restored: hasOtherTests && after ? { text: is.withBlocks(was.blocks) } : undefined,
  };
}

function altered(kind: Finding['kind'], edit: Edit, alterations: Alteration[]): Finding[] {
  const [first] = alterations;
  if (!first) return [];
  const more = alterations.length > 1 ? `, with ${count(alterations.length - 1, 'more change')}` : '';
  return [withEvidence(kind, `In ${edit.name}, ${first.what}${more}.`, edit, alterations)];
}

function suspected(edit: Edit, suspicions: Suspicion[]): Finding[] {
  return suspicions.map(({ what, line }) =>
    withEvidence('suspicion', `${edit.name} may ${what}`, edit, [{ what, after: [line, line] }]),
  );
}

function withEvidence(
  kind: Finding['kind'],
  message: string,
  { path, after, old, now }: Edit,
  places: Alteration[],
): Finding {
  const whole = old === undefined || now === undefined ? undefined : diffPreview(old, now);
  const isChange = (line: DiffLine): boolean => line.kind !== 'same';
  const isMeant = ({ kind: sign, number }: DiffLine): boolean =>
    sign !== 'same' &&
    places.some((place) => {
      const [first, last] = (sign === 'removed' ? place.before : place.after) ?? [0, 0];
      return (!place.before && !place.after) || (number >= first && number <= last);
    });
  const hunks = (whole?.hunks ?? [])
    .filter((hunk) => hunk.some(isMeant))
    .map((hunk) => hunk.slice(Math.max(hunk.findIndex(isChange) - 1, 0), hunk.findLastIndex(isChange) + 2));
  let room = MAX_EVIDENCE_LINES;
  const shown = hunks
    .map((hunk) => hunk.slice(0, Math.max((room -= hunk.length) + hunk.length, 0)))
    .filter(({ length }) => length > 0);
  const lines = hunks.flat().filter(isMeant);
  const line = (lines.find(({ kind: sign }) => sign === 'added') ?? lines[0])?.number;
  return {
    kind,
    message,
    location: after && { path, line },
    diff: whole && shown.length > 0 ? { ...whole, hunks: shown, hiddenLines: Math.max(-room, 0) } : undefined,
  };
}

function readable(bytes: Buffer | undefined): string | undefined {
  return bytes && bytes.length <= MAX_PARSED_BYTES ? textIn(bytes) : undefined;
}
