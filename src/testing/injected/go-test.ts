// Turns any `go test` into one that reports: uncached, to the end, narrowed, and as JSON.
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { isRequested, NAME_SEPARATOR, type ReportRecord, type Subject } from './contract';
import { buildError, GoPackage, type GoEvent } from './go-package';
import { parseJsonLine, splitAt, type Invocation, type TestCommand } from './test-command';

const RUNS_NO_TESTS = /^--?(c|n|h|help|list|fuzz)(=|$)/;

export function goTest({ args, filter, report, ask }: Invocation): TestCommand | undefined {
  const [own, forBinary] = splitAt(args, /^(--?args|--)$/);
  const elsewhere = own.includes('-C') ? own[own.indexOf('-C') + 1] : undefined;
  if (own[own[0] === '-C' ? 2 : 0] !== 'test' || own.some((word) => RUNS_NO_TESTS.test(word)))
    return undefined;
  const cwd = resolve(elsewhere ?? '.');
  const modules = ask(['list', ...(elsewhere ? ['-C', elsewhere] : []), '-m', '-f', '{{.Path}}\t{{.Dir}}']);
  // A package that is given as files has no import path.
  const fallback = resolve(cwd, dirname(own.find((word) => word.endsWith('.go')) ?? '.'));
  // As when gotestsum started it.
  const wantsJson = own.some((word) => /^--?json(=true)?$/.test(word));
  // Go writes the spaces in a subtest's name as underscores.
  const parts = filter.name?.split(/ > |\//).map((part) => part.replace(/\s/g, '_'));
  const reportIfWanted = (record: ReportRecord): void => {
    // A parent runs, and passes, even if none of its subtests has the name.
    if (record.type !== 'test' || record.error || matchesByPart(record.name, parts ?? [])) report(record);
  };

  const packages = new Map<string, GoPackage>();
  const builds = new Map<string, string>();
  let building = '';
  const onEvent = (event: GoEvent): void => {
    const { ImportPath, Package, FailedBuild, Output = '' } = event;
    if (ImportPath) builds.set(ImportPath, (builds.get(ImportPath) ?? '') + Output);
    if (!Package) return;
    const folder = folderOf(Package, modules) ?? fallback;
    const run = packages.get(Package) ?? new GoPackage(folder, declaredIn(folder), reportIfWanted);
    packages.set(Package, run);
    if (FailedBuild) run.failToBuild(buildError(builds.get(FailedBuild) ?? '', cwd));
    run.take(event);
  };

  return {
    args: [
      ...own.flatMap((word) => (word === './...' ? packagesFor(filter.paths, cwd) : word)),
      ...['-json', '-count=1', '-failfast=false'],
      ...runFlag(filter.paths, parts),
      ...forBinary,
    ],
    onLine(line) {
      const event = parseJsonLine<GoEvent>(line, 'Action');
      if (event) {
        process.stdout.write(wantsJson ? `${line}\n` : (event.Output ?? ''));
        return onEvent(event);
      }
      console.error(line);
      // Before Go 1.24, a build's errors are plain text.
      building = /^# (\S+)/.exec(line)?.[1] ?? building;
      const Package = /^FAIL\t(\S+) \[\w+ failed\]/.exec(line)?.[1];
      onEvent(
        Package
          ? { Action: 'fail', Package, FailedBuild: builds.has(Package) ? Package : building }
          : { Action: 'build-output', ImportPath: building, Output: `${line}\n` },
      );
    },
    finish: (code) => code,
  };
}

function matchesByPart(name: string, parts: string[]): boolean {
  const own = name.split(NAME_SEPARATOR);
  return parts.every((part, index) => own[index]?.includes(part));
}

function packagesFor(paths: string[], cwd: string): string[] {
  const patterns = paths
    .filter((path) => isRequested({ paths: [cwd] }, path))
    .map((path) => (path.endsWith('.go') ? dirname(path) : join(path, '...')))
    .map((path) => `./${relative(cwd, path).replaceAll(sep, '/')}`);
  return patterns.length > 0 ? [...new Set(patterns)] : ['./...'];
}

/** Go takes a pattern for each level of a name, and knows nothing of files. */
function runFlag(paths: string[], parts: string[] | undefined): string[] {
  const [top = '', ...below] = parts ?? [];
  const literal = (text: string): string => text.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&');
  if (paths.length === 0 || !paths.every((path) => path.endsWith('_test.go')))
    return parts ? [`-run=${parts.map(literal).join('/')}`] : [];
  const names = paths.flatMap(declaredBy).flatMap(({ name }) => (name.includes(top) ? name : []));
  return [`-run=${[`^(${names.join('|')})$`, ...below.map(literal)].join('/')}`];
}

function folderOf(importPath: string, modules: string): string | undefined {
  const [name = '', folder] =
    modules
      .split(/\r?\n/)
      .map((line) => line.split('\t'))
      .filter(([path]) => `${importPath}/`.startsWith(`${path}/`))
      .sort(([a = ''], [b = '']) => b.length - a.length)[0] ?? [];
  const path = folder && join(folder, importPath.slice(name.length));
  return path && existsSync(path) ? realpathSync.native(path) : undefined;
}

function declaredIn(folder: string): Subject[] {
  return readdirSync(folder)
    .filter((name) => /^[^._].*_test\.go$/.test(name))
    .sort()
    .flatMap((name) => declaredBy(join(folder, name)));
}

function declaredBy(file: string): Subject[] {
  return (existsSync(file) ? readFileSync(file, 'utf8') : '').split('\n').flatMap((text, index) => {
    const name = /^func\s+((?:Test|Example|Fuzz)[\p{L}\p{N}_]*)\s*\(/u.exec(text)?.[1];
    return name ? { name, file, line: index + 1 } : [];
  });
}
