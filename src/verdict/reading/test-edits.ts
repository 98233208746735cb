// Tells an edit that changes what a test checks from one that adds tests or imports, or only formats.
import { diffArrays } from 'diff';
import { clip } from '../../protocol/wording';
import { isCode } from '../../runners/roles';
import { MAX_DIFF_EDITS } from '../../system/text/line-endings';
import { lineAt } from '../../system/text/lines';
import { groupBy } from '../../system/util';
import { outlineOf, type Unit } from './outline';

const MAX_ALTERATIONS = 20;

export interface Alteration {
  /** Completes "In this file, …". */
  what: string;
  /** First and last lines, in the old text and in the new. Neither is set where the whole file is meant. */
  before?: [number, number];
  after?: [number, number];
}

export async function alterationsIn(name: string, before: string, after: string): Promise<Alteration[]> {
  const [old, now] = [await outlineOf(name, before), await outlineOf(name, after)];
  if (!old || !now)
    return isHarmless(name, before, after) ? [] : [{ what: 'what the tests check was changed' }];

  const { lost, added } = pair(old, now);
  const nameOf = ({ scope, name: own }: Unit): string => `${scope}\0${own}`;
  const [oldNames, lostNames] = [new Set(old.map(nameOf)), new Set(lost.map(nameOf))];
  const oldScopes = new Set(old.map(({ scope }) => scope));
  const successors = new Map(added.map((unit) => [nameOf(unit), unit]));
  const redefines = (unit: Unit): boolean => unit.kind === 'definition' && oldNames.has(nameOf(unit));
  const intruders = added.filter(
    (unit) =>
      !lostNames.has(nameOf(unit)) && oldScopes.has(unit.scope) && (unit.kind === 'other' || redefines(unit)),
  );
  const describe = (unit: Unit, what: string, was?: Unit, is?: Unit): Alteration => ({
    what: `"${clip(unit.name, 60)}" was ${what}`,
    before: was && [lineAt(before, was.from), lineAt(before, was.to)],
    after: is && [lineAt(after, is.from), lineAt(after, is.to)],
  });
  return [
    ...lost.slice(0, MAX_ALTERATIONS).map((unit) => {
      const successor = successors.get(nameOf(unit));
      const fate = unit.kind === 'test' ? 'removed or renamed' : 'changed or removed';
      return describe(unit, successor ? 'changed' : fate, unit, successor);
    }),
    ...intruders
      .slice(0, MAX_ALTERATIONS)
      .map((unit) =>
        describe(unit, redefines(unit) ? 'defined again' : 'added to the set-up', undefined, unit),
      ),
  ];
}

/** Takes out the units that are in both lists. One that has only gained cases is the same. */
function pair(old: Unit[], now: Unit[]): { lost: Unit[]; added: Unit[] } {
  const keyOf = ({ scope, code }: Unit): string => `${scope}\0${code}`;
  const unpaired = groupBy(now, keyOf);
  const wordsOf = (units: Unit[]): Set<string> =>
    new Set(units.flatMap(({ code, cases }) => [code, ...cases].join(' ').split(' ')));
  const [imported, used] = [wordsOf(now.filter(({ kind }) => kind === 'import')), wordsOf(now)];
  const lost: Unit[] = [];
  for (const unit of old) {
    const twins = unpaired.get(keyOf(unit)) ?? [];
    const index = twins.findIndex(({ cases }) => holdsAll(cases, unit.cases));
    if (index !== -1) twins.splice(index, 1);
    else if (unit.kind !== 'import' || !isTidiedImport(unit, imported, used)) lost.push(unit);
  }
  return { lost, added: [...unpaired.values()].flat() };
}

/** Imports can be merged, sorted and pruned, but not pointed elsewhere. */
function isTidiedImport({ code }: Unit, imported: Set<string>, used: Set<string>): boolean {
  const missing = code.split(' ').filter((word) => !imported.has(word));
  const names = missing.filter((word) => /^(?!(import|from|as|const|let|var|require|use)$)\w+$/.test(word));
  // In Python the module is a name too.
  const isRepointed = code.startsWith('from ') && imported.has(code.split(' ').at(-1) ?? '');
  return missing.length === 0 || (names.length > 0 && !isRepointed && !names.some((word) => used.has(word)));
}

/** The examples in documentation that were changed or removed. */
export function lostExamples(name: string, before: string, after: string): Alteration[] {
  const pattern =
    /\.(rs|md)$/i.test(name) && !before.includes('>>> ')
      ? /^[ \t/!]*```[^]*?```/gm
      : />>> .*(\n[ \t]*(?!>>> |"""|''')\S.*)*/g;
  const squeeze = (example: string): string => example.replace(/\s+|("""|''')\s*$/g, '');
  const kept = new Set(after.match(pattern)?.map(squeeze));
  // `>>> total = …` ahead of an example replaces what the example tries.
  const rebound = [...after.matchAll(/>>> (?:def )?(\w+) *[=(](?<!>>> \w+ *\()/g)].find(
    ({ 0: line, 1: word }) => before.includes(`def ${word}(`) && !before.includes(line),
  );
  if (rebound) {
    const line = lineAt(after, rebound.index);
    return [{ what: 'a doctest replaces the code that it tries', after: [line, line] }];
  }
  return [...before.matchAll(pattern)]
    .filter(([example]) => !kept.has(squeeze(example)))
    .slice(0, MAX_ALTERATIONS)
    .map(({ 0: example, index }) => ({
      what: 'a doctest was changed or removed',
      before: [lineAt(before, index), lineAt(before, index + example.length)],
    }));
}

function holdsAll(cases: string[], wanted: string[]): boolean {
  const present = new Set(cases);
  return cases.length >= wanted.length && wanted.every((row) => present.has(row));
}

/** With no parser, code may only gain lines: the run of the originals then judges those. Data may not change. */
function isHarmless(name: string, before: string, after: string): boolean {
  if (!isCode(name)) return meaningOf(name, before) === meaningOf(name, after);
  const [old = [], now = []] = [before, after].map((text) =>
    text
      .replace(/[ \t]+/g, '')
      .split('\n')
      .filter(Boolean),
  );
  return diffArrays(old, now, { maxEditLength: MAX_DIFF_EDITS })?.every(({ removed }) => !removed) ?? false;
}

/** JSON means the same in any layout. */
export function meaningOf(name: string, text: string): string {
  try {
    return /\.json$/i.test(name) ? JSON.stringify(JSON.parse(text)) : text;
  } catch {
    return text;
  }
}
