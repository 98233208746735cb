// PHP projects with PHPUnit. injected/phpunit.php has it write JUnit XML, whichever script starts it.
import { mkdir, writeFile } from 'node:fs/promises';
import { delimiter, join, parse } from 'node:path';
import { glob } from 'tinyglobby';
import { has } from '../../system/paths';
import { isRequested, loosePattern, type Filter } from '../injected/contract';
import { readReport, reportWanted, SourceFiles } from '../junit';
import { READ_BY_LINES, type Language } from '../language';
import { reportsIn } from '../reports';
import type { Launch, Listener, SuiteCommand } from '../runner';

const CONFIGURATIONS = ['phpunit.xml', 'phpunit.xml.dist', 'phpunit.dist.xml'];
const MAX_NAMED_CLASSES = 50;

export const php: Language = {
  detect,
  isSetUp: (folder) => Promise.resolve(hasOwnPhpunit(folder)),
  attach,
  files: {
    code: /\.php$/i,
    test: /Test(Case)?\.php$|\.phpt$/,
    configuration: /(^|\/)phpunit(\.dist)?\.xml(\.dist)?$/i,
    manifest: /(^|\/)composer\.json$/i,
  },
  projectFiles: CONFIGURATIONS,
  testSettingsIn(_name, text) {
    const manifest = JSON.parse(text || '{}') as { scripts?: { test?: unknown }; 'autoload-dev'?: unknown };
    return [manifest.scripts?.test, manifest['autoload-dev']];
  },
  syntax: READ_BY_LINES,
  signs: { detectsTests: [/PHPUNIT_COMPOSER_INSTALL|class_exists\([^)]*PHPUnit/] },
};

function hasOwnPhpunit(folder: string): boolean {
  return has(folder, 'vendor/bin/phpunit');
}

function detect(cwd: string): Promise<SuiteCommand[]> {
  // With a composer.json, a PHPUnit from elsewhere would lack the project's packages.
  const command = hasOwnPhpunit(cwd) ? 'php vendor/bin/phpunit' : 'phpunit';
  return Promise.resolve(has(cwd, ...CONFIGURATIONS) ? [{ command, cwd }] : []);
}

async function attach(launch: Launch): Promise<Listener | undefined> {
  const { suite, env, filter, tempFolder, injectedFolder, report } = launch;
  const isPhp = has(suite.cwd, 'composer.json', ...CONFIGURATIONS);
  if (!isPhp && !/php|composer/.test(suite.command)) return undefined;
  const folder = join(tempFolder, 'php');
  await mkdir(folder);
  await writeFile(join(folder, 'greenlight.ini'), 'auto_prepend_file="${GREENLIGHT_PHP_SCRIPT}"\n');
  Object.assign(env, {
    // An empty entry stands for PHP's own folder of settings.
    PHP_INI_SCAN_DIR: (env.PHP_INI_SCAN_DIR ?? '') + delimiter + folder,
    GREENLIGHT_PHP_SCRIPT: join(injectedFolder, 'php', 'phpunit.php'),
    GREENLIGHT_PHP_REPORTS: folder,
    GREENLIGHT_PHP_FILTER: await patternFor(filter, suite.cwd),
  });
  const finish = (): void => {
    const sources = new SourceFiles(suite.cwd);
    for (const name of reportsIn(folder, '.xml')) {
      report({ type: 'start' });
      // After a fatal error the file is empty, and the output tells why.
      const results = readReport(join(folder, name), sources);
      if (typeof results !== 'string') reportWanted([...results, { type: 'end' }], filter, report);
    }
  };
  return { finish };
}

/** PHPUnit 9 takes only one path, so files are named by their classes. Empty for a whole run. */
async function patternFor(filter: Filter, cwd: string): Promise<string> {
  const files = filter.paths[0]
    ? await glob('**/*Test.php', { cwd, ignore: '**/{vendor,node_modules}' })
    : [];
  const classes = files
    .filter((file) => isRequested(filter, join(cwd, file)))
    .map((file) => loosePattern(parse(file).name));
  const parts = [
    classes[0] && classes.length <= MAX_NAMED_CLASSES && `(?=.*\\b(${classes.join('|')})::)`,
    filter.name && `(?=.*${loosePattern(filter.name)})`,
  ].filter(Boolean);
  return parts[0] ? `/^${parts.join('')}/` : '';
}
