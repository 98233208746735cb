// Maven projects, by the reports that Surefire writes.
import { dirname, join, resolve, sep } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { glob } from 'tinyglobby';
import { readText } from '../../system/files';
import { foldersUpTo, has, nearestWith } from '../../system/paths';
import { isNarrowed, isRequested, isRequestedTest, NAME_SEPARATOR, type Filter } from '../injected/contract';
import { readReport, SourceFiles, watchReports } from '../junit';
import type { Launch, Listener, SuiteCommand } from '../runner';

const REPORTS = '**/{surefire,failsafe}-reports/TEST-*.xml';
/** The classes that Surefire runs unless told otherwise. */
const TEST_CLASS = /(^|\.)Test\w*$|(Tests?|TestCase)$/;
/** Windows limits the length of a command. */
const MAX_NAMED_CLASSES = 50;
/** Looking for reports walks the whole project. So between two looks, it waits this many times as long as one takes. */
const PAUSE_FACTOR = 20;
const CRASH = /^(The forked VM terminated|There was (an error in the forked process|a timeout))/;
const COMPILE_ERROR = /^\[ERROR\] (?:\/(?=\w:))?(.+\.(?:java|kt|scala|groovy)): ?[[(](\d+), ?\d+[\])] (.*)/;

export async function detect(folder: string, root: string): Promise<SuiteCommand[]> {
  if (!has(folder, 'pom.xml') || (await isModule(folder, root))) return [];
  return [{ command: `${wrapperIn(folder, 'mvnw', '.cmd') ?? 'mvn'} -B --fail-at-end test`, cwd: folder }];
}

/** How to start the project's own script for its build tool, if it has one. */
export function wrapperIn(folder: string, name: string, windowsEnding: string): string | undefined {
  const file = process.platform === 'win32' ? name + windowsEnding : name;
  return has(folder, file) ? `.${sep}${file}` : undefined;
}

export async function attach(launch: Launch): Promise<Listener | undefined> {
  const { suite, env, filter } = launch;
  if (!has(suite.cwd, 'pom.xml') && !/\bmvn/.test(suite.command)) return undefined;
  const classes = await classesFor(filter, suite.cwd);
  // In the environment, these also reach a Maven that a script starts.
  env.MAVEN_OPTS = [
    env.MAVEN_OPTS ?? '',
    // Otherwise the modules that depend on a failing one are skipped.
    '-Dmaven.test.failure.ignore=true -Dsurefire.skipAfterFailureCount=0',
    '-Dmaven.build.cache.enabled=false -DtrimStackTrace=false',
    '-Dorg.slf4j.simpleLogger.log.org.apache.maven.cli.transfer.Slf4jMavenTransferListener=warn',
    ...(classes.length > 0
      ? [`-Dtest=${classes.join()} -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false`]
      : []),
  ].join(' ');
  return listen(launch);
}

/** A module needs its siblings, so it is built from the top. */
async function isModule(folder: string, root: string): Promise<boolean> {
  for (const above of foldersUpTo(dirname(folder), root)) {
    const pom = (await readText(join(above, 'pom.xml'))).replace(/<!--[^]*?-->/g, '');
    const modules = [...pom.matchAll(/<(?:module|subproject)>\s*(.+?)\s*</g)];
    if (modules.some(([, path = '']) => resolve(above, path) === folder)) return true;
  }
  return false;
}

/** Only names of files go to the build tool, never the filter's text, which it would read as a pattern. */
export async function classesFor(filter: Filter, cwd: string): Promise<string[]> {
  if (!isNarrowed(filter)) return [];
  // Any class could have a method of this name, unless it comes with its class.
  const owner = filter.name?.includes(NAME_SEPARATOR) ? filter.name.replace(/(\$| > ).*/, '') : '';
  const inPaths: string[] = [];
  const named: string[] = [];
  for (const path of await glob('**/src/test/*/**/*.{java,kt,scala,groovy}', { cwd })) {
    const file = join(cwd, path);
    const name = path.replace(/^(.*?\/)?src\/test\/\w+\/|\.\w+$/g, '').replaceAll('/', '.');
    const isTest = TEST_CLASS.test(name) || filter.paths.includes(file);
    if (!isTest || !isRequested(filter, file)) continue;
    // Any character stands in for one that a shell might read.
    const pattern = name.replace(/[^\w.]/g, '?');
    inPaths.push(pattern);
    if (name.endsWith(owner)) named.push(pattern);
  }
  // With nothing to go by, the project's own choice of classes stands.
  const classes = owner && named.length > 0 ? named : filter.paths.length > 0 ? inPaths : [];
  return classes.length <= MAX_NAMED_CLASSES ? classes : [];
}

function listen({ suite: { cwd }, filter, report }: Launch): Listener {
  const freshFiles = watchReports(REPORTS, cwd);
  const read = new Set<string>();
  const sources = new SourceFiles(cwd);
  const compileErrors = new Map<string, { line: number; lines: Set<string> }>();
  let lastError: Set<string> | undefined;
  let hasCrashed = false;
  let claimsFailures = false;
  let hasReadFailures = false;
  let nextLookAt = 0;

  const collect = (isLast: boolean): void => {
    const startedAt = Date.now();
    const files = freshFiles().filter((path) => !read.has(path));
    nextLookAt = Date.now() + (Date.now() - startedAt) * PAUSE_FACTOR;
    for (const file of files) {
      const folder = nearestWith(['pom.xml'], dirname(file), cwd) ?? cwd;
      const results = readReport(file, sources);
      if (typeof results === 'string') {
        if (isLast) report({ type: 'noReport', reason: results });
        continue;
      }
      read.add(file);
      hasReadFailures ||= results.some(({ error }) => error);
      for (const result of results) {
        const isWanted = isRequestedTest(filter, { ...result, file: result.file ?? folder });
        if (isWanted || result.type === 'error') report({ ...result, folder });
      }
    }
  };

  return {
    onLine(printed): void {
      const text = stripVTControlCharacters(printed);
      const said = text.replace(/^.*?\[(INFO|ERROR)\]/, '').trim();
      if (said === 'Scanning for projects...') report({ type: 'start' });
      if (CRASH.test(said)) hasCrashed = true;
      if (said.startsWith('There are test failures')) claimsFailures = true;
      // A module is done, so no rerun of a flaky test will rewrite its reports.
      const isModuleDone = /^Results ?:$/.test(said);
      if (isModuleDone && (read.size === 0 || Date.now() >= nextLookAt)) collect(false);
      // A build that fails before it has any results is best told by its output.
      const hasResults = read.size + compileErrors.size > 0;
      if (said === 'BUILD SUCCESS' || (said === 'BUILD FAILURE' && hasResults)) report({ type: 'end' });
      const [, file, line, message] = COMPILE_ERROR.exec(text) ?? [];
      if (file) {
        const error = compileErrors.get(file) ?? { line: Number(line), lines: new Set() };
        compileErrors.set(file, error);
        lastError = error.lines.add(`Line ${line}: ${message}`);
      } else if (text.startsWith(' ')) lastError?.add(text);
      else lastError = undefined;
    },
    finish(): void {
      collect(true);
      for (const [path, { line, lines }] of compileErrors) {
        const error = { message: [...lines].join('\n'), frames: [] };
        report({ type: 'error', name: 'mvn compile', file: resolve(cwd, path), line, error });
      }
      // Surefire goes on to its results after a crash, as if all had run.
      if (hasCrashed) report({ type: 'start' });
      // We told Maven to exit with 0 on a failure, so none may go unseen.
      if (claimsFailures && !hasReadFailures && !hasCrashed)
        report({ type: 'noReport', reason: `Maven tells of failures that are in no ${REPORTS}:` });
    },
  };
}
