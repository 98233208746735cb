// Names that a change gives alike to source and tests. The original tests are tried under the new names.
import { posix } from 'node:path';
import { diffArrays } from 'diff';
import { MAX_DIFF_EDITS } from '../../system/text/line-endings';
import { groupBy } from '../../system/util';
import { tokensIn } from './plain-code';

export interface Rename {
  from: string;
  to: string;
}

/** The two versions of a file, or of its source or its tests alone. A text is empty where there is no file. */
export interface Versions {
  name: string;
  old: string;
  now: string;
}

const NAME = /^[A-Za-z_$][\w$]*$/;
const WORD = /[\w$]+(?:-[\w$]+)*/g;

export function renamesIn(sources: Versions[], tests: Versions[]): Rename[] {
  if (!tests.some(({ old }) => old)) return [];
  const [oldSource, oldTests, newTests] = [
    wordsIn(sources, 'old'),
    wordsIn(tests, 'old'),
    wordsIn(tests, 'now'),
  ];
  // A name that was in use already is another thing, not a new name for this one.
  const symbols = sources
    .flatMap(replacedNamesIn)
    .filter(({ to }) => !oldSource.has(to) && !oldTests.has(to));
  const alike = [...symbols, ...movedFilesIn(sources)].filter(
    ({ from, to }) => oldTests.has(from) && newTests.has(to),
  );
  return [...new Map(alike.map((rename) => [rename.from, rename])).values()];
}

/** The old text of a test, with the new names wherever `now` has taken them up. */
export function withRenames(old: string, now: string, renames: Rename[]): string {
  if (renames.length === 0) return old;
  const forth = new Map(renames.map(({ from, to }) => [from, to]));
  const back = new Map(renames.map(({ from, to }) => [to, from]));
  const renamed = (line: string, names: Map<string, string>): string =>
    line.replace(WORD, (word) => names.get(word) ?? word);
  const successors = new Map(now.split('\n').map((line) => [renamed(line, back), line]));
  return old
    .split('\n')
    .map((line) => successors.get(line) ?? renamed(line, forth))
    .join('\n');
}

/** Each name that stands where another stood, with the code on both sides as it was. */
function replacedNamesIn({ old, now }: Versions): Rename[] {
  const parts =
    (old && now && diffArrays(tokensIn(old), tokensIn(now), { maxEditLength: MAX_DIFF_EDITS })) || [];
  return parts.flatMap(({ removed, value }, index) => {
    const next = parts[index + 1];
    const [from = '', to = '', ...more] = removed && next?.added ? [...value, ...next.value] : [];
    return more.length === 0 && NAME.test(from) && NAME.test(to) ? [{ from, to }] : [];
  });
}

/** A file that keeps most of its lines, under a path that differs in one part. Imports name that part. */
function movedFilesIn(sources: Versions[]): Rename[] {
  const partsOf = ({ name }: Versions): string[] =>
    name.slice(0, -posix.extname(name).length || undefined).split('/');
  const gaps = (file: Versions): { gap: string; part: string; file: Versions }[] =>
    partsOf(file).map((part, index, parts) => ({ gap: parts.with(index, '').join('/'), part, file }));
  const added = groupBy(sources.filter(({ old }) => !old).flatMap(gaps), ({ gap }) => gap);
  return sources
    .filter(({ now }) => !now)
    .flatMap(gaps)
    .flatMap(({ gap, part, file }) => {
      const lines = file.old.split('\n').filter((line) => line.trim());
      const heir = added.get(gap)?.find((other) => {
        const kept = new Set(other.file.now.split('\n'));
        return lines.filter((line) => kept.has(line)).length > lines.length / 2;
      });
      return heir && heir.part !== part ? [{ from: part, to: heir.part }] : [];
    });
}

function wordsIn(files: Versions[], version: 'old' | 'now'): Set<string> {
  return new Set(files.flatMap((file) => tokensIn(file[version]).join(' ').match(WORD) ?? []));
}
