// C and C++ projects that CMake builds. Their tests report through injected/ctest.ts.
import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { glob } from 'tinyglobby';
import { entriesOf, statOf } from '../../system/file-tree';
import { readText } from '../../system/files';
import { nearestWith } from '../../system/paths';
import { READ_BY_LINES, type Language } from '../language';
import { withoutLayout } from '../manifests';
import type { Launch, SuiteCommand } from '../runner';
import { intercept } from '../shims';

const HAS_TESTS = /^\s*(enable_testing\s*\(|include\s*\(\s*CTest\b)/im;
/** Commands that only say what the product is made of. Any other could switch `assert` off. */
const HARMLESS = [
  /^[ \t]*(add_library|add_executable|target_sources|target_link_libraries|(target_)?include_directories|find_package|install|project)\s*\([^()]*\)/gim,
  /^[ \t]*(set\s*\(|list\s*\(\s*APPEND\s)\s*(?!CMAKE_)\w+(\s+"?[\w${}./-]+\.(c|cc|cpp|cxx|h|hh|hpp)"?)+\s*\)/gim,
];
/** A test, or a flag among the libraries. */
const NOT_HARMLESS = /test|[\s":]-(?!l|pthread)|NDEBUG/i;
const NEW_BUILDS = ['build', 'build-ctest'];
const BUILD_CACHES = ['build', 'build/*', '{_build,build[-_]*,cmake-build-*}', 'out/build/*'].map(
  (folder) => `${folder}/CMakeCache.txt`,
);

export const c: Language = {
  detect,
  isSetUp: async (folder) => (await configuredBuildIn(folder)) !== undefined,
  vendored: '**/{third_party,thirdparty,external,extern,deps}',
  attach,
  files: {
    code: /\.(c|cc|cpp|cxx|h|hh|hpp)$/i,
    test: /((^|\/)test[-_][^/]*|[-_](unit)?tests?|[a-z]Tests?)\.(c|cc|cpp|cxx)$/,
    configuration: /(^|\/)(CMakeCache\.txt|CMake(User)?Presets\.json|CTestCustom\.cmake)$/i,
    manifest: /(^|\/)CMakeLists\.txt$|\.cmake$/i,
  },
  projectFiles: ['CMakeLists.txt'],
  testSettingsIn,
  syntax: READ_BY_LINES,
  signs: { patchesAssertions: [/# *(define +NDEBUG|(define|undef) +assert)\b/] },
};

/** A build folder that is there has the user's own options, and most of the work done. */
async function detect(folder: string, root: string): Promise<SuiteCommand[]> {
  const isPart = nearestWith(['CMakeLists.txt'], dirname(folder), root);
  if (isPart || !HAS_TESTS.test(await readText(join(folder, 'CMakeLists.txt')))) return [];
  const isFree = (name: string): boolean => isEmpty(join(folder, name));
  const build = (await configuredBuildIn(folder)) ?? NEW_BUILDS.find(isFree);
  if (!build) return [];
  // Visual Studio keeps several configurations in one folder.
  const configuration = process.platform === 'win32' ? ' -C Debug' : '';
  return [{ command: `cmake -B ${build} && ctest --test-dir ${build}${configuration}`, cwd: folder }];
}

async function configuredBuildIn(cwd: string): Promise<string | undefined> {
  const folders = (await glob(BUILD_CACHES, { cwd })).map((cache) => posix.dirname(cache));
  return folders.filter((name) => /^[\w./-]+$/.test(name)).sort()[0];
}

function isEmpty(folder: string): boolean {
  return (
    !existsSync(folder) ||
    (statOf(folder)?.isDirectory() === true && entriesOf(folder).every(({ name }) => name === '.gitignore'))
  );
}

async function attach(launch: Launch): Promise<void> {
  const { command, cwd } = launch.suite;
  const build = NEW_BUILDS.find((name) => command.startsWith(`cmake -B ${name} `));
  // Before CMake runs, since it fills the folder even when it fails.
  if (build && entriesOf(join(cwd, build)).length === 0) {
    await mkdir(join(cwd, build), { recursive: true });
    await writeFile(join(cwd, build, '.gitignore'), '*\n');
  }
  await intercept('ctest', launch);
}

function testSettingsIn(_name: string, text: string): string {
  const tested = new Set(
    text
      .match(/add_test\s*\([^)]*/gi)
      ?.join(' ')
      .match(/[\w-]+/g),
  );
  // The program that a test runs, and the variables that list its sources.
  for (const [command, target = ''] of text.matchAll(
    /(?:add_executable|target_sources)\s*\(\s*([\w-]+)[^)]*/gi,
  ))
    if (tested.has(target)) command.match(/(?<=\$\{)\w+/g)?.forEach((variable) => tested.add(variable));
  const isKept = (command: string): boolean =>
    NOT_HARMLESS.test(command) ||
    tested.has(
      /^\s*(?:add_executable|target_sources|set|list)\s*\((?:\s*APPEND)?\s*([\w-]+)/i.exec(command)?.[1] ??
        '',
    );
  return withoutLayout([
    HARMLESS.reduce(
      (rest, pattern) => rest.replace(pattern, (command) => (isKept(command) ? command : '')),
      text,
    ),
  ]);
}
