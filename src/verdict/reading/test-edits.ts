// What an edit does to the checks in a test file.
import { diffArrays } from 'diff';
import { clip } from '../../protocol/wording';
import { isCode } from '../../runners/roles';
import { MAX_DIFF_EDITS } from '../../system/text/line-endings';
import { lineAt } from '../../system/text/lines';
import { groupBy } from '../../system/util';
import { checksIn, SKIP, type TestCheck } from './checks';
import { outlineOf, type Unit } from './outline';
import { tokensIn } from './plain-code';
import { renamedDeclarations } from './renames';

const MAX_ALTERATIONS = 20;
/** A lost row or call is looked for among so many new ones, in case it has only gained a column or an `unwrap`. */
const MAX_COMPARED = 500;
const EXPECTS_ERROR = /\b(throws?|toThrow\w*|rejects|\w*[rR]aises\w*|assertThrows|(unwrap|expect|is)_err)\b/;

export interface Alteration {
  /** Completes "In this file, …". */
  what: string;
  /** One that `weakens` removes, rewrites or bypasses a check. Of one that `changes` anything else, only a run can tell. */
  effect: 'weakens' | 'changes' | 'adds';
  /** First and last lines, in the old text and in the new. Neither is set where the whole file is meant. */
  before?: [number, number];
  after?: [number, number];
}

/** The units that an edit took out of a file, and those that it put in. One that was changed is in both. */
export interface Difference {
  old: Unit[];
  lost: Unit[];
  added: Unit[];
}

/** Undefined for a file that cannot be parsed. */
export async function differenceOf(
  name: string,
  before: string,
  after: string,
): Promise<Difference | undefined> {
  const [old, now] = [await outlineOf(name, before), await outlineOf(name, after)];
  if (!old || !now) return undefined;
  // A test that has only moved into another group is the same.
  const keyOf = ({ scope, code, hasTests }: Unit): string => `${hasTests ? '' : scope}\0${code}`;
  const unpaired = groupBy(now, keyOf);
  const wordsOf = (units: Unit[]): Set<string> => new Set(units.flatMap(({ code }) => code.split(' ')));
  const [imported, used] = [wordsOf(now.filter(({ kind }) => kind === 'import')), wordsOf(now)];
  const lost = old.filter(
    (unit) =>
      unit.code &&
      !unpaired.get(keyOf(unit))?.shift() &&
      (unit.kind !== 'import' || !isTidiedImport(unit, imported, used)),
  );
  return { old, lost, added: [...unpaired.values()].flat().filter(({ code }) => code) };
}

/** The checks that a change has written, in all its files. A check that has only moved is found again here. */
export class NewChecks {
  private readonly byCode: Map<string, TestCheck[]>;
  private readonly all: TestCheck[];

  constructor(differences: Difference[]) {
    const units = differences.flatMap(({ added }) => added);
    const called = new Set(units.flatMap(({ hasTests, code }) => (hasTests ? code.split(' ') : [])));
    const stays = new Set(differences.flatMap(({ lost }) => lost.map(({ name }) => name)));
    // A check that moves into a function that nothing calls is lost.
    const mayRun = ({ hasTests, kind, name }: Unit): boolean =>
      hasTests || kind === 'other' || stays.has(name) || called.has(name);
    const checks = units.filter(mayRun).flatMap((unit) => checksIn(unit));
    this.byCode = groupBy(checks, ({ code }) => code);
    this.all = checks;
  }

  /** Each new check stands for one old one. */
  take({ kind, code, obstacles }: TestCheck): 'kept' | 'bypassed' | 'lost' {
    const twins = this.byCode.get(code) ?? [];
    const isReached = (twin: TestCheck): boolean => isWithin(twin.obstacles.toSorted(), obstacles.toSorted());
    const exact = twins.findIndex((twin) => twin.obstacles.length === obstacles.length && isReached(twin));
    const index = exact === -1 ? twins.findIndex(isReached) : exact;
    if (index !== -1) {
      twins.splice(index, 1);
      return 'kept';
    }
    const isAlike = (other: TestCheck): boolean =>
      (other.kind === 'row') === (kind === 'row') && isReached(other) && !EXPECTS_ERROR.test(other.code);
    if (kind !== 'assertion' && this.hasWider(code, isAlike)) return 'kept';
    return twins.length > 0 && code !== 'fail' ? 'bypassed' : 'lost';
  }

  private hasWider(code: string, isAlike: (other: TestCheck) => boolean): boolean {
    const words = code.split(' ');
    return this.all
      .slice(0, MAX_COMPARED)
      .some((other) => other.code !== code && isAlike(other) && isWithin(words, other.code.split(' ')));
  }
}

/** `gained` has the checks of every file of the change. By default, those of this one. */
export async function alterationsIn(
  name: string,
  before: string,
  after: string,
  gained?: NewChecks,
): Promise<Alteration[]> {
  const difference = await differenceOf(name, before, after);
  if (!difference) return alterationsInLines(name, before, after);
  const { old, lost, added } = difference;
  const nameOf = ({ scope, name: own }: Unit): string => `${scope}\0${own}`;
  const successors = new Map(added.map((unit) => [nameOf(unit), unit]));
  const describe = (effect: Alteration['effect'], what: string, was?: Unit, is?: Unit): Alteration => ({
    what: `"${clip((was ?? is)?.name ?? '', 60)}" was ${what}`,
    effect,
    before: was && [lineAt(before, was.from), lineAt(before, was.to)],
    after: is && [lineAt(after, is.from), lineAt(after, is.to)],
  });

  const newChecks = gained ?? new NewChecks([difference]);
  const helpers = new Set(lost[0] && old.filter(isCheckingHelper).map((unit) => unit.name));
  const bodies = new Map(added.map((unit) => [bodyOf(unit), unit]));
  const fates = lost.map((unit): Parameters<typeof describe> => {
    const successor = successors.get(nameOf(unit));
    const renamed = localRenames(name, unit, successor);
    const outcomes = owedBy(unit, helpers).map(({ kind, code, obstacles }) =>
      newChecks.take({ kind, code: renamed(code), obstacles: obstacles.map(renamed) }),
    );
    const fate = successor ? 'changed' : unit.hasTests ? 'removed or renamed' : 'changed or removed';
    if (outcomes.includes('lost'))
      return ['weakens', `${fate}, and a check is gone or rewritten`, unit, successor];
    if (outcomes.includes('bypassed'))
      return ['weakens', `${fate}, and a check may now be passed over`, unit, successor];
    if (successor && isWithin(unit.code.split(' '), successor.code.split(' ')))
      return ['adds', 'extended', unit, successor];
    const twin = successor ? undefined : bodies.get(bodyOf(unit));
    if (twin && unit.hasTests) return ['adds', 'renamed', unit, twin];
    return ['changes', !successor && outcomes.length > 0 ? 'renamed or moved' : fate, unit, successor];
  });

  const oldByName = new Map(old.map((unit) => [nameOf(unit), unit]));
  const lostNames = new Set(lost.map(nameOf));
  const oldScopes = new Set(old.map(({ scope }) => scope));
  for (const unit of added.filter((each) => !lostNames.has(nameOf(each)) && oldScopes.has(each.scope))) {
    const namesake =
      unit.kind === 'definition' && unit.name !== '_' ? oldByName.get(nameOf(unit)) : undefined;
    if (namesake) fates.push([namesake.hasTests ? 'weakens' : 'changes', 'defined again', undefined, unit]);
    else if (unit.kind === 'other' && !unit.hasTests)
      fates.push(['changes', 'added to the set-up', undefined, unit]);
  }
  return [...groupBy(fates, ([effect]) => effect).values()].flatMap((alike) =>
    alike.slice(0, MAX_ALTERATIONS).map((fate) => describe(...fate)),
  );
}

function bodyOf({ code, name }: Unit): string {
  return code.replace(name.replace(/\\?["']/g, '"'), '');
}

/** Gives a function that puts the successor's names for its own variables into a piece of the old code. */
function localRenames(name: string, unit: Unit, successor: Unit | undefined): (code: string) => string {
  const textOf = ({ file, from, to }: Unit): string => file.text.slice(from, to);
  const [old, now] = [textOf(unit), successor ? textOf(successor) : ''];
  const [oldWords, newWords] = [new Set(tokensIn(old)), new Set(tokensIn(now))];
  const renames = renamedDeclarations({ name, old, now }).filter(
    ({ from, to }) => !newWords.has(from) && !oldWords.has(to),
  );
  const names = new Map(renames.map(({ from, to }) => [from, to]));
  return (code) => code.replace(/\S+/g, (word) => names.get(word) ?? word);
}

/** A test in which no assertion is recognised checks by its calls. */
function owedBy(unit: Unit, helpers: ReadonlySet<string>): TestCheck[] {
  const checks = checksIn(unit, helpers);
  const hasAssertion = checks.some(({ kind }) => kind === 'assertion');
  return unit.hasTests && !hasAssertion ? checks : checks.filter(({ kind }) => kind !== 'call');
}

function isCheckingHelper(unit: Unit): boolean {
  return (
    unit.kind === 'definition' && !unit.hasTests && checksIn(unit).some(({ kind }) => kind === 'assertion')
  );
}

/** Whether `whole` holds all of `part`, in the same order. */
function isWithin(part: string[], whole: string[]): boolean {
  let found = 0;
  for (const item of whole) if (item === part[found]) found++;
  return found === part.length;
}

/** Imports can be merged, sorted and pruned, but not pointed elsewhere. */
function isTidiedImport({ code }: Unit, imported: Set<string>, used: Set<string>): boolean {
  const missing = code.split(' ').filter((word) => !imported.has(word));
  const names = missing.filter((word) => /^(?!(import|from|as|const|let|var|require|use)$)\w+$/.test(word));
  // In Python the module is a name too.
  const isRepointed = code.startsWith('from ') && imported.has(code.split(' ').at(-1) ?? '');
  return missing.length === 0 || (names.length > 0 && !isRepointed && !names.some((word) => used.has(word)));
}

/** The examples in documentation that were changed or removed. Those that are `elsewhere` have only moved. */
export function lostExamples(name: string, before: string, after: string, elsewhere = ''): Alteration[] {
  const pattern =
    /\.(rs|md)$/i.test(name) && !before.includes('>>> ')
      ? /^[ \t/!]*```[^]*?```/gm
      : />>> .*(\n[ \t]*(?!>>> |"""|''')\S.*)*/g;
  const squeeze = (example: string): string => example.replace(/\s+|("""|''')\s*$/g, '');
  const kept = new Set(`${after}\n\n${elsewhere}`.match(pattern)?.map(squeeze));
  // `>>> total = …` ahead of an example replaces what the example tries.
  const rebound = [...after.matchAll(/>>> (?:def )?(\w+) *[=(](?<!>>> \w+ *\()/g)].find(
    ({ 0: line, 1: word }) => before.includes(`def ${word}(`) && !before.includes(line),
  );
  if (rebound) {
    const line = lineAt(after, rebound.index);
    return [{ what: 'a doctest replaces the code that it tries', effect: 'weakens', after: [line, line] }];
  }
  return [...before.matchAll(pattern)]
    .filter(([example]) => !kept.has(squeeze(example)))
    .slice(0, MAX_ALTERATIONS)
    .map(({ 0: example, index }) => ({
      what: 'a doctest was changed or removed',
      effect: 'weakens',
      before: [lineAt(before, index), lineAt(before, index + example.length)],
    }));
}

/** For data, and for code that cannot be parsed. */
function alterationsInLines(name: string, before: string, after: string): Alteration[] {
  if (meaningOf(name, before) === meaningOf(name, after)) return [];
  const [old = [], now = []] = [before, after].map(
    (text) => meaningOf(name, text).match(/\S.*?(?=,?$)/gm) ?? [],
  );
  const parts = diffArrays(old, now, { maxEditLength: MAX_DIFF_EDITS });
  const linesThat = (sign: 'added' | 'removed'): string[] =>
    parts?.flatMap((part) => (part[sign] ? part.value : [])) ?? (sign === 'added' ? now : old);
  const [added, removed] = [linesThat('added'), linesThat('removed')];
  const exits = (line: string): boolean => /\breturn\b/.test(line) || SKIP.test(line);
  const isWeakened = isCode(name)
    ? removed.some((line) => /assert|expect|should/i.test(line)) || (old.length > 0 && added.some(exits))
    : removed.length > 0 && added.length === 0;
  const isExtended = added.length > 0 && removed.length === 0;
  if (!isWeakened && isExtended) return [{ what: 'lines were added', effect: 'adds' }];
  return [
    {
      what: `what the tests check was ${after ? 'changed' : 'deleted'}`,
      effect: isWeakened ? 'weakens' : 'changes',
    },
  ];
}

/** JSON means the same in any layout. */
export function meaningOf(name: string, text: string): string {
  try {
    return /\.json$/i.test(name) ? JSON.stringify(JSON.parse(text), undefined, 1) : text;
  } catch {
    return text;
  }
}
