// Real paths and their places in the scratch copy, also where they stand in text.
import { isUtf8 } from 'node:buffer';
import { isAbsolute, join, parse, resolve, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { statOf } from '../../system/file-tree';
import { isSecretsFile } from '../../system/paths';

export type Move = [from: string, to: string];
type IsMeant = (found: string, text: string, at: number) => boolean;

const MAX_PATH_CHARS = 1_000;
const IN_IMPORT = /@$|\b(from|import|require|mock)[ (]*["']$/;
/** Scripts, launchers, and what an editable install leaves. */
const HOLDS_PATHS = /[\\/](\.?bin[\\/][^\\/]+|__editable__[^\\/]+|[^\\/]+\.(sh|pth|egg-link))$/;

/** The whole path is kept, so a relative path that leaves the project means the same in the copy. */
export function placeIn(copy: string, real: string): string {
  if (sep === '/') return real === '/' ? copy : copy + real;
  const { root } = parse(real);
  return resolve(copy, root.replace(/[\\/:]/g, '').toUpperCase(), real.slice(root.length));
}

/** Replaces real paths with those of the copy. A path that only begins or ends alike is left as it is. */
export function intoCopy(moves: Move[], isMeant?: IsMeant): (text: string) => string {
  // The default in `${DB:-/a/b}` is a path of its own.
  const start = '(?:(?<![\\p{L}\\p{N}_.~-])|(?<=\\$\\{\\w+:?-))';
  return replacer(moves, start, '(?![\\p{L}\\p{N}_-]|\\.\\w)', isMeant);
}

export function outOfCopy(copy: string, sources: string[]): (text: string) => string {
  const disks = new Set(sources.map((source) => parse(source).root));
  return replacer([...disks].map((disk) => [join(placeIn(copy, disk), sep), disk]));
}

/** Gives what a file must hold in the copy, or undefined where that is its own bytes. */
export function fileMover(moves: Move[]): (path: string, bytes: Buffer) => Buffer | undefined {
  const spellings = [...spellingsOf(moves).keys()];
  const [moveAll, moveDistinct] = [intoCopy(moves), intoCopy(moves, isDistinct)];
  return (path, bytes) => {
    if (!spellings.some((spelling) => bytes.includes(spelling)) || bytes.includes(0)) return undefined;
    const encoding = isUtf8(bytes) ? 'utf8' : 'latin1';
    const move = HOLDS_PATHS.test(path) || isSecretsFile(path) ? moveAll : moveDistinct;
    return Buffer.from(move(bytes.toString(encoding)), encoding);
  };
}

/** `~/app` can be an import, and `/app` a route too, unless it goes on to something that the project has. */
function isDistinct(found: string, text: string, at: number): boolean {
  if (IN_IMPORT.test(text.slice(Math.max(at - 12, 0), at)) && /^(\/[^/]*$|~)/.test(found)) return false;
  if (!/^\/[^/]*$/.test(found)) return true;
  const rest = /^\/[^\s'"`:;,?)/]+/.exec(text.slice(at + found.length, at + MAX_PATH_CHARS))?.[0];
  return rest !== undefined && statOf(found + rest) !== undefined;
}

function replacer(moves: Move[], before = '', after = '', isMeant?: IsMeant): (text: string) => string {
  if (moves.length === 0) return (text) => text;
  const spellings = spellingsOf(moves);
  const longestFirst = [...spellings.keys()].sort((a, b) => b.length - a.length);
  const literals = longestFirst.map((spelling) => spelling.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  const pattern = new RegExp(`${before}(?:${literals.join('|')})${after}`, 'gu');
  return (text) =>
    text.replace(pattern, (found, at: number) =>
      isMeant?.(found, text, at) === false ? found : (spellings.get(found) ?? found),
    );
}

/** Where two ways spell a path alike, the later and plainer one holds. */
function spellingsOf(moves: Move[]): Map<string, string> {
  const ways: ((path: string) => string)[] = [
    (path) => (isAbsolute(path) ? pathToFileURL(path).pathname : path),
    (path) => JSON.stringify(path).slice(1, -1),
    (path) => path.replaceAll(sep, '/'),
    (path) => path.replace(/^[A-Z]:/, (drive) => drive.toLowerCase()),
    (path) => path,
  ];
  return new Map(ways.flatMap((spell) => moves.map(([from, to]): Move => [spell(from), spell(to)])));
}
