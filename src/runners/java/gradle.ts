// Gradle projects, by the JUnit XML that their test tasks write.
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { glob } from 'tinyglobby';
import { has, nearestWith } from '../../system/paths';
import { programOf, shellWord, wordsIn } from '../../system/shell';
import { readReport, reportWanted, SourceFiles, watchReports } from '../junit';
import type { Launch, Listener, SuiteCommand } from '../runner';
import { classesFor, wrapperIn } from './maven';

export const GRADLE_FILES = ['settings', 'build'].flatMap((name) => [`${name}.gradle`, `${name}.gradle.kts`]);
const REPORTS = '**/test-results/**/TEST-*.xml';

/** It acts after the project's own settings. */
const initScript = (classes: string[]): string => `
startParameter.continueOnFailure = true
projectsEvaluated { gradle -> gradle.allprojects { tasks.withType(Test).configureEach {
  outputs.upToDateWhen { false }
  outputs.cacheIf { false }
  failFast = false
  reports.junitXml.required.set(true)
  reports.junitXml.outputPerTestCase = true
  ${JSON.stringify(classes)}.each { name ->
    filter.includeTestsMatching(name)
    filter.failOnNoMatchingTests = false
  }
} } }
`;

export async function detect(folder: string, root: string): Promise<SuiteCommand[]> {
  // A subproject needs its siblings, so it is built from the top.
  if (!has(folder, ...GRADLE_FILES) || nearestWith(GRADLE_FILES, dirname(folder), root)) return [];
  // The Android folder of a React Native or Flutter app most often has no tests.
  const tests = await glob('**/src/{test,*Test}/', {
    cwd: folder,
    onlyDirectories: true,
    ignore: '**/node_modules',
  });
  return tests[0]
    ? [{ command: `${wrapperIn(folder, 'gradlew', '.bat') ?? 'gradle'} test`, cwd: folder }]
    : [];
}

export async function hasRunTests(cwd: string): Promise<boolean> {
  const results = ['', '*/', '*/*/'].map((start) => `${start}build/test-results/`);
  return (await glob(results, { cwd, onlyDirectories: true })).length > 0;
}

export async function attach(launch: Launch): Promise<Listener | undefined> {
  const { command, suite, env, filter, tempFolder, report } = launch;
  const programs = wordsIn(command).filter(
    ({ value, start }) => /^gradlew?$/.test(programOf(value)) && !/\bcd +$/.test(command.slice(0, start)),
  );
  if (programs.length === 0) return undefined;
  const script = join(tempFolder, 'greenlight.gradle');
  const classes = await classesFor(filter, suite.cwd);
  await writeFile(script, initScript(classes.map((name) => `${name.replaceAll('?', '*')}*`)));
  // Gradle takes no script from the environment.
  for (const { end } of programs.toReversed())
    launch.command = `${launch.command.slice(0, end)} -I ${shellWord(env, script)}${launch.command.slice(end)}`;

  const freshFiles = watchReports(REPORTS, suite.cwd);
  let hasEnded = false;
  let otherFailures = 0;
  return {
    onLine(line): void {
      hasEnded ||= /^BUILD (SUCCESSFUL|FAILED)/.test(line);
      if (line.startsWith('* What went wrong:')) otherFailures++;
      if (line.startsWith('> There were failing tests')) otherFailures--;
    },
    finish(): void {
      const sources = new SourceFiles(suite.cwd);
      const files = freshFiles();
      // A build that fails before it has any results is best told by its output.
      if (files.length === 0 && (otherFailures > 0 || !hasEnded)) return;
      report({ type: 'start' });
      for (const file of files) {
        const folder = /^(.*)[\\/]build[\\/]test-results[\\/]/.exec(file)?.[1];
        const results = readReport(file, sources);
        if (typeof results === 'string') report({ type: 'noReport', reason: results });
        else
          reportWanted(results, filter, (record) =>
            report('name' in record ? { ...record, folder } : record),
          );
      }
      if (otherFailures === 0) report({ type: 'end' });
    },
  };
}
