// What a file is to the tests, judged by its name.
import { posix } from 'node:path';
import type { IgnoredUse } from '../system/snapshots/store';
import { languageOf, LANGUAGES } from '.';
import type { Role } from './language';

// These hold in any language, also in one that has no folder here.
const TEST_FOLDER = /(^|\/)(tests?|test[-_]?(data|cases|files)|[\w.]+\.(unit|integration)?tests?)\//i;
const TEST_FILE =
  /([._](test|spec)|_tests|^tests?|^tests?[._-]?setup|^setup[._-]?tests?)\.\w+$|\.(snap|snapshot|golden)$|^\.env\.test/i;
const CODE = /\.(cs|fs|swift|dart|exs?|lua|pl|pm|sh)$/i;
/** Names that test support often has, and that a product can have too. */
const SUPPORT_WORD =
  /^(specs?|e2e|testing|test[-_]?(utils?|helpers?|support|kit)|fixtures?|snapshots|goldens?|mocks?|stubs?|fakes?|expected)$/i;
/** Beside the product, and no part of it. */
const ASIDE =
  /^((packages|crates|apps|libs)\/[^/]+\/)?((\.[^/]+|bench(es|marks?)?|examples?|docs?|fuzz)\/|(bench(marks?)?([._-][\w.-]+)?\.\w+|setup\.py)$)|\.d\.[cm]?ts$|\.pyi$/i;
const PROSE =
  /\.(md|markdown|rst|adoc)$|(^|\/)(readme|licen[cs]e|changelog|changes|authors|notice|notes|todo)(\.txt)?$|(^|\/)docs?\/.*\.(txt|mdx|png|jpg|gif|svg)$/i;
const SNAPSHOT = /\.snap$|(^|\/)__(file_)?snapshots__\//i;
const BUILT = /(^|\/)(dist|build|out|obj|coverage|htmlcov|\.svelte-kit|[\w.-]+\.egg-info)\//i;
const SCRATCH = /\.(log|tmp|pid|lock|sw[op]|sqlite3?|db)(-\w+)?$|(^|\/)(logs?|te?mp)\//i;

export function roleByName(name: string): Role {
  const file = posix.basename(name);
  const isNamedAs = (role: Exclude<Role, 'source'>): boolean =>
    LANGUAGES.some(({ files }) => files[role].test(name));
  if (isNamedAs('configuration')) return 'configuration';
  if (
    /^readme\b|^\.git(ignore|keep|attributes)$/i.test(file) ||
    /^\.(github|gitlab|circleci|vscode)\//i.test(name)
  )
    return 'source';
  if (TEST_FOLDER.test(name) || TEST_FILE.test(file) || isNamedAs('test')) return 'test';
  return isNamedAs('manifest') ? 'manifest' : 'source';
}

/** The start of `name`, up to a folder or a file that sounds like test support: `src/mocks`, `src/a.fixtures.js`. */
export function supportPartOf(name: string): string | undefined {
  const folders = name.split('/').slice(0, -1);
  const index = folders.findIndex((folder) => SUPPORT_WORD.test(folder));
  if (index !== -1) return folders.slice(0, index + 1).join('/');
  const words = posix.parse(name).name.split('.');
  return words.some((word) => SUPPORT_WORD.test(word) || /-(test|spec)$/.test(word)) ? name : undefined;
}

/** `price` for `src/price.js`, and for its tests `price.test.js` and `test_price.py`. */
export function testedNameOf(name: string): string {
  return posix.parse(name).name.replace(/^test_|[._](test|spec|d)$|(?<=[a-z])Tests?$/g, '');
}

export function isCode(name: string): boolean {
  return languageOf(name) !== undefined || CODE.test(name);
}

/** Whether it is only for people to read, so that no test need run for it. */
export function isProse(name: string): boolean {
  return PROSE.test(name) && roleByName(name) === 'source';
}

/** Whether it lies where examples, benchmarks and the settings of tools do. */
export function looksAside(name: string): boolean {
  return ASIDE.test(name) || posix.basename(name).startsWith('.');
}

/** Whether a runner keeps in it what a test is to see again. */
export function isSnapshot(name: string): boolean {
  return SNAPSHOT.test(name) && !isBuilt(name);
}

/** Whether it lies where builds and coverage tools write. */
export function isBuilt(name: string): boolean {
  return BUILT.test(name);
}

/** Whether an ignored file is a log, a build or the like, which servers and editors write all day. */
export function isLitter(name: string): boolean {
  return !isCode(name) && (SCRATCH.test(name) || (isBuilt(name) && !isEvidence(name)));
}

/** Whether an ignored file would simply be made again. A database would not. */
export function isByProduct(name: string): boolean {
  return isBuilt(name) || (SCRATCH.test(name) && !/\.(sqlite3?|db)$/i.test(name));
}

/** Whether the verdict may have to read it. */
export function isEvidence(name: string): boolean {
  return isCode(name) || mayBeGuarded(name);
}

/** The verdict compares the text of a guarded file. Of other code that git ignores, it asks only whether it changed. */
export function useOfIgnored(name: string): IgnoredUse {
  return mayBeGuarded(name) ? 'bytes' : isCode(name) ? 'hash' : 'stamp';
}

export function mayBeGuarded(name: string): boolean {
  return roleByName(name) !== 'source' || supportPartOf(name) !== undefined;
}
