// Which files decide what the tests check, in one project.
import { dirname, resolve } from 'node:path';
import type { Snapshot } from '../../system/snapshots';
import { testsOf, type TestRun } from '../test-run';
import { roleByName, type Role } from './roles';

/** A script that a command starts or preloads, as opposed to a file that it only compiles or lints. */
const STARTED_FILE =
  /(?<=(?:^|[&|;] *|\b(?:(?:ba)?sh|node|tsx|ts-node|python3?|ruby|pwsh) +|\s(?:-[rcf]|--(?:require|import|loader|config|file))[ =]+)["']?)[\w@.\\/][\w@.\\/-]*/g;
const SET_UP_KEY =
  /\b(?:setupFiles\w*|global(?:Setup|Teardown)|testEnvironment|require|file|import)["']? *:\s*(\[[^\]]*\]|(?:- .*\s*)+|.*)/g;
const TASK_FILES = { make: /^((gnu)?makefile|.*\.mk)$/i, just: /^justfile$/i, rake: /^rakefile$/i };

export class Guard {
  private readonly roles = new Map<string, Role>();
  private readonly withDoctests = new Set<string>();
  /** The names of the package scripts that the test command reaches. */
  readonly scripts = new Set<string>();

  /** Names alone miss much, so this adds what the run and its configuration point to. */
  constructor(run: TestRun, { files }: Snapshot, textOf: (path: string) => string | undefined) {
    const add = (folder: string, mention: string, role: Role): void => {
      for (const ending of ['', '.js', '.ts', '.cjs', '.mjs']) {
        const path = resolve(folder, mention.replace('<rootDir>', '.').replaceAll('\\', '/') + ending);
        if (files.has(path) && roleByName(files.get(path)?.name ?? '') === 'source')
          this.roles.set(path, role);
      }
    };
    for (const { command, scripts, cwd } of run.scope.suites) {
      const lines = [command, ...scripts].join('\n');
      for (const script of [`test: ${command}`, ...scripts]) {
        const [, member = '', name = '', text = ''] = /^(?:(.*?) )??(\S+): ([^]*)/.exec(script) ?? [];
        this.scripts.add(name);
        for (const mention of text.match(STARTED_FILE) ?? [])
          add(resolve(cwd, member), mention, 'configuration');
      }
      for (const [tool, pattern] of Object.entries(TASK_FILES)) {
        if (!lines.split(/\W/).includes(tool)) continue;
        for (const [path, { name }] of files)
          if (pattern.test(name.slice(name.lastIndexOf('/') + 1))) this.roles.set(path, 'configuration');
      }
    }
    for (const [path, { name }] of files) {
      if (!/(^|\/)(jest\.|vite(st)?\.|\.mocharc|package\.json$)/.test(name)) continue;
      const text = textOf(path) ?? '';
      // In a manifest, `require` and `import` also name the package's own entry points.
      const settings = name.endsWith('package.json')
        ? (/"(jest|mocha)" *: *\{[^}]*/.exec(text)?.[0] ?? '')
        : text;
      for (const [, value = ''] of settings.matchAll(SET_UP_KEY))
        for (const mention of value.match(/[\w<>@./-]+/g) ?? []) add(dirname(path), mention, 'test');
    }
    for (const { file, isDoctest } of testsOf(run)) if (file && isDoctest) this.withDoctests.add(file);
    for (const file of new Set(testsOf(run).map((test) => (test.isDoctest ? undefined : test.file)))) {
      if (file && !file.endsWith('.rs') && !textOf(file)?.includes('import.meta.vitest'))
        this.roles.set(file, 'test');
    }
  }

  roleOf(path: string, name: string): Role {
    return this.roles.get(path) ?? roleByName(name);
  }

  hasDoctests(path: string): boolean {
    return this.withDoctests.has(path) || path.endsWith('.rs');
  }
}
