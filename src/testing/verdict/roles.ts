// What a file is to the tests, judged by its name.
import { posix } from 'node:path';

/**
 * `test` takes in fixtures, snapshots and set-up files. A `manifest` is configuration only in part, and
 * `source` can hold tests too.
 */
export type Role = 'test' | 'configuration' | 'manifest' | 'source';

const TEST_FOLDER =
  /(^|\/)(tests?|test[-_]?(data|cases|files)|__(tests?|fixtures|(file_)?snapshots|mocks)__|[\w.]+\.(unit|integration)?tests?)\//i;
const TEST_FILE =
  /([._](test|spec)|_tests|^tests?|^conftest|^(site|user)customize|^(jest|vitest|mocha|tests?)[._-]?setup|^setup[._-]?(tests?|jest|vitest))\.\w+$|^test_.*\.(py|rb)$|\.(snap|snapshot|golden|ambr|pth)$|^\.env\.test/i;
/** Names that test support often has, and that a product can have too. */
const SUPPORT_WORD =
  /^(specs?|e2e|testing|test[-_]?(utils?|helpers?|support|kit)|fixtures?|snapshots|goldens?|mocks?|stubs?|fakes?|expected)$/i;
const CONFIGURATION_FILE =
  /(^|\/)((jest|vitest)\.(config|workspace|projects)\.[\w.]+|\.mocharc(\.\w+)?|mocha\.opts|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|phpunit\.xml(\.dist)?|\.rspec|\.npmrc|turbo\.jsonc?|pnpm-workspace\.yaml|go\.work|\.cargo\/config(\.toml)?|\.mvn\/\w+\.config|mvnw(\.cmd)?)$/i;
const MANIFEST =
  /^(package\.json|pyproject\.toml|setup\.cfg|cargo\.toml|go\.mod|pom\.xml|build\.gradle(\.kts)?|vite\.config\.\w+)$/i;
const CODE =
  /\.([cm]?[jt]sx?|vue|svelte|pyi?|go|rs|java|kts?|scala|groovy|rb|php|cs|fs|swift|dart|exs?|lua|pl|pm|sh|c|cc|cpp|h|hpp)$/i;
const BUILT = /(^|\/)(dist|build|out|obj|coverage|htmlcov|\.svelte-kit|[\w.-]+\.egg-info)\//i;
const SCRATCH = /\.(log|tmp|pid|lock|sw[op]|sqlite3?|db)(-\w+)?$|(^|\/)(logs?|te?mp)\//i;

export function roleByName(name: string): Role {
  const file = posix.basename(name);
  if (CONFIGURATION_FILE.test(name)) return 'configuration';
  if (/^readme\b|^\.git(ignore|keep|attributes)$/i.test(file)) return 'source';
  if (TEST_FOLDER.test(name) || TEST_FILE.test(file)) return 'test';
  return MANIFEST.test(file) ? 'manifest' : 'source';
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
export function subjectOf(name: string): string {
  return posix.parse(name).name.replace(/^test_|[._](test|spec|d)$|(?<=[a-z])Tests?$/g, '');
}

export function isCode(name: string): boolean {
  return CODE.test(name);
}

/** Whether it lies where builds and coverage tools write. */
export function isBuilt(name: string): boolean {
  return BUILT.test(name);
}

/** Whether an ignored file is of the kind that servers and editors write all day. */
export function isLitter(name: string): boolean {
  return !isCode(name) && (SCRATCH.test(name) || (isBuilt(name) && !isEvidence(name)));
}

/** Whether an ignored file would simply be made again. A database would not. */
export function isByProduct(name: string): boolean {
  return isBuilt(name) || (SCRATCH.test(name) && !/\.(sqlite3?|db)$/i.test(name));
}

/** Whether the verdict may have to read it. */
export function isEvidence(name: string): boolean {
  return isCode(name) || roleByName(name) !== 'source' || supportPartOf(name) !== undefined;
}
