// Which files decide what the tests check, in one project.
import { posix } from 'node:path';
import type { FileState, Snapshot } from '../../system/snapshots';
import { testsOf, type TestRun } from '../test-run';
import { namedFiles, scriptsIn } from './named-files';
import { isCode, roleByName, subjectOf, supportPartOf, type Role } from './roles';
import { IMPORTS_TEST_LIBRARY } from './suspicions';

const IMPORT_LINE = /^.*\b(import|from|require|use|mod)\b.*|^\s*"[\w./-]+"$/gm;
/** Rust's `#[cfg(test)] mod support;` */
const TEST_MODULE = /#\[cfg\(test\)\]\s*(?:pub\S* )?mod (\w+);/g;

export class Guard {
  /** The names of the package scripts that the test command reaches. */
  readonly scripts: ReadonlySet<string>;
  private readonly roles: Map<string, Role>;
  private readonly withDoctests = new Set<string>();
  private readonly files: Snapshot['files'];

  constructor(
    run: TestRun,
    { files }: Snapshot,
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
      if (!file.endsWith('.rs') && !textOf(file).includes('import.meta.vitest')) this.roles.set(file, 'test');
  }

  roleOf(path: string, name: string): Role {
    const byName = roleByName(name);
    if (byName !== 'source') return byName;
    if (!this.roles.has(path)) this.roles.set(path, this.isSupport(path, name) ? 'test' : 'source');
    return this.roles.get(path) ?? 'source';
  }

  hasDoctests(path: string): boolean {
    return this.withDoctests.has(path) || path.endsWith('.rs');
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
    if (
      name.endsWith('.rs') &&
      this.testModules().includes(stem === 'mod' ? posix.basename(posix.dirname(name)) : stem)
    )
      return true;
    if (!part && !IMPORTS_TEST_LIBRARY.test(this.textOf(path))) return false;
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
      other !== path && subjectOf(this.files.get(other)?.name ?? '') === subjectOf(name);
    return this.code('test').some(isNamesake) && !this.code('source').some(isNamesake);
  }

  private imports(path: string, word: string): boolean {
    const padded = (text: string): string => ` ${text.replace(/[^\w-]+/g, ' ')} `;
    return (this.textOf(path).match(IMPORT_LINE) ?? []).some((line) => padded(line).includes(padded(word)));
  }

  private testModules(): string[] {
    const texts = this.code('source').flatMap((path) => (path.endsWith('.rs') ? this.textOf(path) : []));
    return texts.flatMap((text) => [...text.matchAll(TEST_MODULE)].map(([, module = '']) => module));
  }

  /** The paths of the code that is plainly of this role. */
  private code(role: 'test' | 'source'): string[] {
    const plainRole = (path: string, { name, isIgnored }: FileState): Role | undefined => {
      if (!isCode(name) || isIgnored) return undefined;
      const byName = roleByName(name);
      if (byName !== 'source' || this.roles.get(path) === 'test')
        return byName === 'source' ? 'test' : byName;
      return supportPartOf(name) ? undefined : 'source';
    };
    return [...this.files].flatMap(([path, state]) => (plainRole(path, state) === role ? [path] : []));
  }
}
