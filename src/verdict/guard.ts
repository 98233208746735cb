// Which files decide what the tests check, in one project.
import { basename, posix, resolve } from 'node:path';
import { languageOf, LANGUAGES, patternFor } from '../runners';
import type { TestRecord } from '../runners/injected/contract';
import type { Role } from '../runners/language';
import { isCode, looksAside, roleByName, supportPartOf, testedNameOf } from '../runners/roles';
import type { Suite } from '../runners/runner';
import { pacer } from '../system/async';
import type { BaselineFiles } from './baseline';
import { holdsTests } from './reading/outline';

const IMPORT_LINE = /^.*\b(import|from|require|use|mod)\b.*|^\s*"[\w./-]+"$/gm;
const WORD = /[\w-]+/g;
const FILE_NAME = /[\p{L}\p{N}_-]+(?:\.[\p{L}\p{N}_-]+)*/gu;

interface CodeFile {
  path: string;
  name: string;
}

/** The project's code by its role, less test support, and the folders that have a manifest. */
interface Code extends Record<'test' | 'source', CodeFile[]> {
  packages: Set<string>;
}

/** For each word, the first two files that have it. That tells whether a file other than a given one does. */
type Index = Map<string, string[]>;

/** The words that an index takes from a file. */
const WORDS = {
  /** The name that it has or tests. */
  name: (name: string) => [testedNameOf(name)],
  imports: (_name: string, read: () => string) => importedWordsIn(read()),
  fileNames: (_name: string, read: () => string) => read().match(FILE_NAME),
  /** Both of those. */
  mentions(_name: string, read: () => string) {
    const text = read();
    return [...(text.match(FILE_NAME) ?? []), ...importedWordsIn(text)];
  },
};

export interface Project {
  suites: Suite[];
  tests: TestRecord[];
  files: BaselineFiles;
  /** In the baseline, or else as it was added. */
  textOf: (path: string) => string;
  /** Every file that holds a test that ran. Undefined where the runs cannot tell. */
  filesThatRan?: ReadonlySet<string>;
}

export class Guard {
  /** The names of the package scripts that the test command reaches. */
  readonly scripts: ReadonlySet<string>;
  private readonly roles: Map<string, Role>;
  private readonly withDoctests = new Set<string>();
  private readonly indexes = new Map<string, Promise<Index>>();
  private sorted: Promise<Code> | undefined;

  constructor(
    private readonly project: Project,
    private readonly signal: AbortSignal,
  ) {
    const { suites, tests, files, textOf } = project;
    const scripts = suites.flatMap(scriptsIn);
    this.scripts = new Set(scripts.map(({ name }) => name));
    this.roles = namedFiles(
      scripts,
      Array.from(files, ([path]) => path),
      textOf,
    );
    const withTests = new Set<string>();
    for (const { file, isDoctest } of tests) if (file) (isDoctest ? this.withDoctests : withTests).add(file);
    for (const file of withTests) {
      const embedded = languageOf(file)?.syntax.embeddedTests;
      if (roleByName(files.get(file)?.name ?? '') === 'source' && !embedded?.mayBeIn(textOf(file)))
        this.roles.set(file, 'test');
    }
  }

  async roleOf(path: string, name: string): Promise<Role> {
    const byName = roleByName(name);
    if (byName !== 'source') return byName;
    return this.roles.get(path) ?? ((await this.isSupport(path, name)) ? 'test' : 'source');
  }

  hasDoctests(path: string): boolean {
    return this.withDoctests.has(path) || languageOf(path)?.syntax.hasDoctests === true;
  }

  /** Whether test code has no part in this run, as a benchmark or the tests of another command have none. */
  async isIdle(path: string, name: string): Promise<boolean> {
    const { filesThatRan, textOf } = this.project;
    if (!filesThatRan || filesThatRan.has(path) || this.roles.has(path) || !isCode(name)) return false;
    // A runner loads some files by their names alone, and those hold no tests.
    if (roleByName(name) === 'test' && !holdsTests(textOf(path))) return false;
    return !(await this.hasOther('test', 'mentions', importedAs(name), path));
  }

  /** Whether source is an example or the like, which neither the tests nor the product use. */
  async isAside(path: string, name: string): Promise<boolean> {
    if (!looksAside(name) || this.project.filesThatRan?.has(path)) return false;
    if (!isCode(name) || /\.(d\.[cm]?ts|pyi)$/i.test(name)) return true;
    const word = importedAs(name);
    if (await this.hasOther('test', 'mentions', word, path)) return false;
    return !(await this.hasOther('source', 'imports', word, path));
  }

  /** A helper or a fixture outside the test folders: it looks the part, and the product has no use for it. */
  private async isSupport(path: string, name: string): Promise<boolean> {
    const part = supportPartOf(name);
    if (!isCode(name)) {
      if (name.startsWith('.') && name.includes('/')) return false;
      const file = posix.basename(name).match(FILE_NAME)?.at(-1) ?? '';
      const isForTests = part !== undefined || (await this.hasOther('test', 'mentions', file, path));
      return isForTests && !(await this.hasOther('source', 'fileNames', file, path));
    }
    if (!part && !patternFor('importsTestLibrary').test(this.project.textOf(path))) return false;
    if ((await this.code).packages.has(part ?? '')) return false;
    const hasOwnTests =
      (await this.hasOther('test', 'name', testedNameOf(name), path)) &&
      !(await this.hasOther('source', 'name', testedNameOf(name), path));
    const word = part && part !== name ? posix.basename(part) : posix.parse(name).name;
    return !hasOwnTests && !(await this.hasOther('source', 'imports', lastWordOf(word), path));
  }

  /** Whether a file of that role, other than `path`, has `word`. Ask about source last, since there is most of it to read. */
  private async hasOther(
    role: 'test' | 'source',
    kind: keyof typeof WORDS,
    word: string,
    path: string,
  ): Promise<boolean> {
    const key = `${role} ${kind}`;
    const index = this.indexes.get(key) ?? this.indexOf(role, kind);
    this.indexes.set(key, index);
    return (await index).get(word)?.some((other) => other !== path) ?? false;
  }

  private async indexOf(role: 'test' | 'source', kind: keyof typeof WORDS): Promise<Index> {
    const index: Index = new Map();
    const pace = pacer(this.signal);
    for (const { path, name } of (await this.code)[role]) {
      await pace();
      for (const word of new Set(WORDS[kind](name, () => this.project.textOf(path)))) {
        const paths = index.get(word) ?? [];
        if (paths.length < 2) index.set(word, [...paths, path]);
      }
    }
    return index;
  }

  private get code(): Promise<Code> {
    return (this.sorted ??= codeIn(this.project, this.roles, this.signal));
  }
}

async function codeIn({ files }: Project, roles: Map<string, Role>, signal: AbortSignal): Promise<Code> {
  const code: Code = { test: [], source: [], packages: new Set() };
  const pace = pacer(signal);
  for (const [path, { name, isIgnored }] of files) {
    await pace();
    const byName = roleByName(name);
    if (byName === 'manifest') code.packages.add(posix.dirname(name));
    if (isIgnored || !isCode(name)) continue;
    if (byName === 'test' || (byName === 'source' && roles.get(path) === 'test'))
      code.test.push({ path, name });
    else if (byName === 'source' && !supportPartOf(name)) code.source.push({ path, name });
  }
  return code;
}

function importedWordsIn(text: string): string[] {
  return (text.match(IMPORT_LINE) ?? []).join(' ').match(WORD) ?? [];
}

/** The word that an import of this file holds. */
function importedAs(name: string): string {
  const { dir, name: stem } = posix.parse(name);
  return lastWordOf(/^(index|__init__|mod)$/.test(stem) && dir ? posix.basename(dir) : stem);
}

function lastWordOf(stem: string): string {
  return stem.match(WORD)?.at(-1) ?? stem;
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
