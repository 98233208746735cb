// Tells an edit that changes what a test checks from one that adds tests or imports, or only formats.
import { diffArrays } from 'diff';
import { clip } from '../../protocol/wording';
import { MAX_DIFF_EDITS } from '../../system/text/line-endings';
import { lineAt } from '../../system/text/lines';
import { outlineOf, type Unit } from './outline';
import { isCode } from './roles';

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

  const added = new Map<string, Unit[]>();
  const keyOf = ({ scope, code }: Unit): string => `${scope}\0${code}`;
  for (const unit of now) if (!added.get(keyOf(unit))?.push(unit)) added.set(keyOf(unit), [unit]);
  const imported = new Set(now.flatMap(({ kind, code }) => (kind === 'import' ? code.split(' ') : [])));
  const lost = old.filter((unit) => {
    if (unit.kind === 'import') return !unit.code.split(' ').every((word) => imported.has(word));
    const namesakes = added.get(keyOf(unit)) ?? [];
    const index = namesakes.findIndex(({ cases }) => holdsAll(cases, unit.cases));
    return index === -1 || !namesakes.splice(index, 1);
  });

  const linesOf = (text: string, { from, to }: Unit): [number, number] => [
    lineAt(text, from),
    lineAt(text, to),
  ];
  const nameOf = ({ scope, name }: Unit): string => `${scope}\0${name}`;
  const fresh = [...added.values()].flat();
  const [oldNames, lostNames, oldScopes] = [
    new Set(old.map(nameOf)),
    new Set(lost.map(nameOf)),
    new Set(old.map(({ scope }) => scope)),
  ];
  const successors = new Map(fresh.map((unit) => [nameOf(unit), unit]));
  const redefines = (unit: Unit): boolean => unit.kind === 'definition' && oldNames.has(nameOf(unit));
  const intruders = fresh.filter(
    (unit) =>
      !lostNames.has(nameOf(unit)) && oldScopes.has(unit.scope) && (unit.kind === 'other' || redefines(unit)),
  );
  return [
    ...lost.slice(0, MAX_ALTERATIONS).map((unit) => {
      const successor = successors.get(nameOf(unit));
      const what = `${quote(unit)} was ${successor ? 'changed' : unit.kind === 'test' ? 'removed or renamed' : 'changed or removed'}`;
      return { what, before: linesOf(before, unit), after: successor && linesOf(after, successor) };
    }),
    ...intruders.slice(0, MAX_ALTERATIONS).map((unit) => ({
      what: `${quote(unit)} was ${redefines(unit) ? 'defined again' : 'added to the set-up'}`,
      after: linesOf(after, unit),
    })),
  ];
}

/** The examples in documentation that were changed or removed. */
export function lostExamples(name: string, before: string, after: string): Alteration[] {
  const pattern =
    /\.(rs|md)$/i.test(name) && !before.includes('>>> ')
      ? /^[ \t/!]*```[^]*?```/gm
      : />>> .*(\n[ \t]*(?!>>> |"""|''')\S.*)*/g;
  const squeeze = (example: string): string => example.replace(/\s+|("""|''')\s*$/g, '');
  const kept = new Set(after.match(pattern)?.map(squeeze));
  return [...before.matchAll(pattern)]
    .filter(([example]) => !kept.has(squeeze(example)))
    .slice(0, MAX_ALTERATIONS)
    .map(({ 0: example, index }) => ({
      what: 'a doctest was changed or removed',
      before: [lineAt(before, index), lineAt(before, index + example.length)],
    }));
}

function quote({ name }: Unit): string {
  return `"${clip(name, 60)}"`;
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
