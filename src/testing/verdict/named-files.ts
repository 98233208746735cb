// The files that a test command and its runner's configuration point to.
import { basename, dirname, resolve } from 'node:path';
import type { Suite } from '../runners/runner';
import type { Role } from './roles';

/** `run.sh` in `sh run.sh`, and `setup.js` in `mocha -r setup.js`, but not `a.ts` in `tsc a.ts`. */
const STARTED_FILE =
  /(?<=(?:^|[&|;] *|\b(?:(?:ba)?sh|node|tsx|ts-node|python3?|ruby|pwsh) +|\s(?:-[rcf]|--(?:require|import|loader|config|file))[ =]+)["']?)[\w@.\\/][\w@.\\/-]*/g;
/** The value in `setupFiles: ['./env.js']`, in JavaScript, JSON or YAML. */
const SET_UP_VALUE =
  /\b(?:setupFiles\w*|global(?:Setup|Teardown)|testEnvironment|preset|require|file|import)["']? *:\s*(\[[^\]]*\]|(?:- .*\s*)+|.*)/g;
const RELATIVE_IMPORT = /(?<=\b(?:from +|require\()['"])\.[^'"]+/g;
const RUNNER_CONFIGURATION = /^((jest|vitest)\.(config|workspace)|vite\.config|\.mocharc)\b/;
const TASK_FILES = { make: /^((gnu)?makefile|.*\.mk)$/i, just: /^justfile$/i, rake: /^rakefile$/i };

export interface Script {
  folder: string;
  name: string;
  text: string;
}

/** The command itself counts as one. */
export function scriptsIn({ command, scripts, cwd }: Suite): Script[] {
  return [`test: ${command}`, ...scripts].map((line) => {
    const [, member = '', name = '', text = ''] = /^(?:(.*?) )??(\S+): ([^]*)/.exec(line) ?? [];
    return { folder: resolve(cwd, member), name, text };
  });
}

/** Some of the paths given back may not exist. */
export function namedFiles(
  scripts: Script[],
  paths: string[],
  textOf: (path: string) => string,
): Map<string, Role> {
  const roles = new Map<string, Role>();
  const add = (role: Role, folder: string, mentions: string[] | null): void => {
    for (const mention of mentions ?? []) {
      const path = resolve(folder, mention.replace('<rootDir>', '.').replaceAll('\\', '/'));
      for (const ending of ['', '.js', '.ts', '.cjs', '.mjs']) roles.set(path + ending, role);
    }
  };
  const addSetUp = (path: string, settings: string): void => {
    for (const [, value = ''] of settings.matchAll(SET_UP_VALUE))
      add('test', dirname(path), value.match(/[\w<>@./-]+/g));
  };
  for (const { folder, text } of scripts) add('configuration', folder, text.match(STARTED_FILE));
  const words = new Set(scripts.flatMap(({ text }) => text.split(/\W/)));
  const taskFiles = Object.entries(TASK_FILES).flatMap(([tool, pattern]) =>
    words.has(tool) ? [pattern] : [],
  );

  for (const path of paths) {
    const file = basename(path);
    if (taskFiles.some((pattern) => pattern.test(file))) roles.set(path, 'configuration');
    // Elsewhere in a manifest, `require` and `import` name the package's own entry points.
    if (file === 'package.json') addSetUp(path, /"(jest|mocha)" *: *\{[^}]*/.exec(textOf(path))?.[0] ?? '');
    if (!RUNNER_CONFIGURATION.test(file)) continue;
    addSetUp(path, textOf(path));
    // What a Vite configuration imports is mostly about the build.
    if (!file.startsWith('vite.')) add('configuration', dirname(path), textOf(path).match(RELATIVE_IMPORT));
  }
  return roles;
}
