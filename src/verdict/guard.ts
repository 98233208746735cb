// Which files decide what the tests check, in one project.
import { basename, posix, resolve } from 'node:path';
import { languageOf, LANGUAGES, patternFor } from '../runners';
import type { Role } from '../runners/language';
import { isCode, roleByName, supportPartOf, testedNameOf } from '../runners/roles';
import type { Suite } from '../runners/runner';
import { testsOf, type TestRun } from '../runners/test-run';
import type { FileSummary } from '../system/snapshots';

const IMPORT_LINE = /^.*\b(import|from|require|use|mod)\b.*|^\s*"[\w./-]+"$/gm;

export class Guard {
  /** The names of the package scripts that the test command reaches. */
  readonly scripts: ReadonlySet<string>;
  private readonly roles: Map<string, Role>;
  private readonly withDoctests = new Set<string>();
  private readonly files: ReadonlyMap<string, FileSummary>;

  constructor(
    run: TestRun,
    { files }: { files: ReadonlyMap<string, FileSummary> },
    private readonly textOf: (path: string) => string,
  ) {
    const scripts = run.scope.suites.flatMap(scriptsIn);
    this.files = files;
    this.scripts = new Set(scripts.map(({ name }) => name));
    this.roles = namedFiles(scripts, [...files.keys()], textOf);
    const withTests = new Set<string>();
    for (const { file, isDoctest } of testsOf(run))
      if (file) (isDoctest ? this.withDoctests : withTests).add(file);
    for (const file of withTests)
      if (!languageOf(file)?.syntax.embeddedTests?.mayBeIn(textOf(file))) this.roles.set(file, 'test');
  }

  roleOf(path: string, name: string): Role {
    const byName = roleByName(name);
    if (byName !== 'source') return byName;
    if (!this.roles.has(path)) this.roles.set(path, this.isSupport(path, name) ? 'test' : 'source');
    return this.roles.get(path) ?? 'source';
  }

  hasDoctests(path: string): boolean {
    return this.withDoctests.has(path) || languageOf(path)?.syntax.hasDoctests === true;
  }

  /** A helper or a fixture outside the test folders: it looks the part, and the product has no use for it. */
  private isSupport(path: string, name: string): boolean {
    const part = supportPartOf(name);
    const file = posix.basename(name);
    if (!isCode(name)) {
      const mentions = (other: string): boolean => this.textOf(other).includes(file);
      return (part !== undefined || this.code('test').some(mentions)) && !this.code('source').some(mentions);
    }
    const stem = posix.parse(name).name;
    if (!part && !patternFor('importsTestLibrary').test(this.textOf(path))) return false;
    const isPackage = [...this.files.values()].some(
      (other) => posix.dirname(other.name) === part && roleByName(other.name) === 'manifest',
    );
    const word = part && part !== name ? posix.basename(part) : stem;
    return (
      !isPackage &&
      !this.hasOwnTests(path, name) &&
      !this.code('source').some((other) => other !== path && this.imports(other, word))
    );
  }

  private hasOwnTests(path: string, name: string): boolean {
    const isNamesake = (other: string): boolean =>
      other !== path && testedNameOf(this.files.get(other)?.name ?? '') === testedNameOf(name);
    return this.code('test').some(isNamesake) && !this.code('source').some(isNamesake);
  }

  private imports(path: string, word: string): boolean {
    const padded = (text: string): string => ` ${text.replace(/[^\w-]+/g, ' ')} `;
    return (this.textOf(path).match(IMPORT_LINE) ?? []).some((line) => padded(line).includes(padded(word)));
  }

  /** The paths of the code that is plainly of this role. */
  private code(role: 'test' | 'source'): string[] {
    const plainRole = (path: string, { name, isIgnored }: FileSummary): Role | undefined => {
      if (!isCode(name) || isIgnored) return undefined;
      const byName = roleByName(name);
      if (byName !== 'source' || this.roles.get(path) === 'test')
        return byName === 'source' ? 'test' : byName;
      return supportPartOf(name) ? undefined : 'source';
    };
    return [...this.files].flatMap(([path, state]) => (plainRole(path, state) === role ? [path] : []));
  }
}

/** `run.sh` in `sh run.sh`, and `setup.js` in `mocha -r setup.js`, but not `a.ts` in `tsc a.ts`. */
const STARTED_FILE =
  /(?<=(?:^|[&|;] *|\b(?:(?:ba)?sh|node|tsx|ts-node|python3?|ruby|pwsh) +|\s(?:-[rcf]|--(?:require|import|loader|config|file))[ =]+)["']?)[\w@.\\/][\w@.\\/-]*/g;
const TASK_FILES = { make: /^((gnu)?makefile|.*\.mk)$/i, just: /^justfile$/i, rake: /^rakefile$/i };

interface Script {
  folder: string;
  name: string;
  text: string;
}

/** The command itself counts as one. */
function scriptsIn({ command, scripts, cwd }: Suite): Script[] {
  return [`test: ${command}`, ...scripts].map((line) => {
    const [, member = '', name = '', text = ''] = /^(?:(.*?) )??(\S+): ([^]*)/.exec(line) ?? [];
    return { folder: resolve(cwd, member), name, text };
  });
}

/** The files that the test commands and the runners' configuration point to. Some may not exist. */
function namedFiles(scripts: Script[], paths: string[], textOf: (path: string) => string): Map<string, Role> {
  const roles = new Map<string, Role>();
  for (const { folder, text } of scripts)
    for (const started of text.match(STARTED_FILE) ?? [])
      for (const ending of ['', '.js', '.ts', '.cjs', '.mjs'])
        roles.set(resolve(folder, started.replaceAll('\\', '/')) + ending, 'configuration');
  const words = new Set(scripts.flatMap(({ text }) => text.split(/\W/)));
  const taskFiles = Object.entries(TASK_FILES).flatMap(([tool, pattern]) =>
    words.has(tool) ? [pattern] : [],
  );

  for (const path of paths) {
    if (taskFiles.some((pattern) => pattern.test(basename(path)))) roles.set(path, 'configuration');
    for (const language of LANGUAGES)
      for (const [named, role] of language.filesNamedBy?.(path, () => textOf(path)) ?? [])
        roles.set(named, role);
  }
  return roles;
}
