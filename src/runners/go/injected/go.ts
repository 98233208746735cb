// Turns any `go test` into one that reports: uncached, to the end, narrowed, and as JSON.
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import {
  isRequested,
  NAME_SEPARATOR,
  type ReportRecord,
  type Subject,
  type TestError,
} from '../../injected/contract';
import { parseJsonLine, splitAt, standInFor, type Invocation, type TestCommand } from '../../injected/shim';

const RUNS_NO_TESTS = /^--?(c|n|h|help|list|fuzz)(=|$)/;

function goTest({ args, filter, report, ask }: Invocation): TestCommand | undefined {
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

/** See `go doc test2json`. */
interface GoEvent {
  Action: string;
  Package?: string;
  Test?: string;
  Output?: string;
  ImportPath?: string;
  FailedBuild?: string;
}

interface Running {
  name: string;
  output: string;
  isParent?: boolean;
  hasFailedChild?: boolean;
  isPaused?: boolean;
}

const FRAMING = /^\s*(=== [A-Z]+ |--- (PASS|FAIL|SKIP): |(PASS|FAIL)(\t|$)|exit status \d+$).*\n/gm;
const CRASH = /^(panic|fatal error): .*(\n.+)*/m;
/** What `t.Error` and its like write. */
const LOGGED = /^ {4,}\S+\.go:\d+:.*\n( {8}.*\n)*/gm;

class GoPackage {
  private readonly running = new Map<string, Running>();
  /** A subtest's panic is printed under its outermost parent, so failures wait for that. */
  private readonly failed: Running[] = [];
  private output = '';
  private hasEnded = false;
  private hasFailures = false;

  constructor(
    private readonly folder: string,
    private readonly declared: Subject[],
    private readonly report: (record: ReportRecord) => void,
  ) {
    report({ type: 'start' });
  }

  failToBuild(error: TestError): void {
    const { path, line } = error.frames[0] ?? {};
    const place = path?.endsWith('_test.go') ? { file: path, line } : {};
    this.report({ type: 'error', name: 'go build', folder: this.folder, ...place, error });
    this.hasEnded = this.hasFailures = true;
  }

  take({ Action: action, Test: name, Output: output = '' }: GoEvent): void {
    const test = this.running.get(name ?? '');
    const isResult = ['pass', 'fail', 'skip'].includes(action);
    if (name === undefined && isResult) return this.end(action);
    if (name && action === 'run' && !name.startsWith('Benchmark')) {
      for (const parent of this.parentsOf(name)) parent.isParent = true;
      this.running.set(name, { name, output: '' });
    }
    // A test binary's last word, which a panic or os.Exit keeps it from saying.
    if (name === undefined && /^(PASS|FAIL)\n$/.test(output)) this.hasEnded = true;
    if (test) test.output += output;
    else this.output += output;
    if (test && ['pause', 'cont'].includes(action)) test.isPaused = action === 'pause';
    if (test && isResult) this.settle(test, action);
  }

  private settle(test: Running, action: string): void {
    this.running.delete(test.name);
    const parents = this.parentsOf(test.name);
    if (action === 'fail') {
      for (const parent of parents) parent.hasFailedChild = true;
      const culprit = this.failed.findLast(
        ({ name, isParent }) => !isParent && name.startsWith(`${test.name}/`),
      );
      if (culprit && CRASH.test(test.output)) culprit.output += test.output;
      // A parent fails with its subtests, which is no failure of its own.
      if (!test.hasFailedChild) this.failed.push(test);
    } else if (!test.isParent) {
      const status = action === 'pass' ? 'passed' : 'skipped';
      this.report({ type: 'test', ...this.subjectOf(test), status });
    }
    if (parents.length > 0) return;
    for (const failure of this.failed.splice(0)) {
      const record = { ...this.subjectOf(failure), error: testError(failure.output, this.folder) };
      const status = failure.isPaused ? 'cancelled' : 'failed';
      this.report(failure.isParent ? { type: 'error', ...record } : { type: 'test', status, ...record });
      this.hasFailures = true;
    }
  }

  private end(action: string): void {
    const isCutShort =
      this.running.size > 0 || !(this.hasEnded || action === 'skip' || this.declared.length === 0);
    for (const test of [...this.running.values()].reverse()) this.settle(test, 'fail');
    if (action === 'fail' && !this.hasFailures) {
      const error = testError(this.output, this.folder);
      this.report({ type: 'error', name: 'go test, outside any test', folder: this.folder, error });
    }
    if (!isCutShort) this.report({ type: 'end' });
  }

  private parentsOf(name: string): Running[] {
    const names = [...name.matchAll(/\//g)].map(({ index }) => name.slice(0, index));
    return names.flatMap((parent) => this.running.get(parent) ?? []);
  }

  private subjectOf({ name }: Running): Subject {
    const parts = name.split('/');
    const declaration = this.declared.find((subject) => subject.name === parts[0]);
    return { ...declaration, name: parts.join(NAME_SEPARATOR), folder: this.folder };
  }
}

function buildError(text: string, cwd: string): TestError {
  return { message: text, frames: framesIn(text, /^(.+?\.go):(\d+):/gm, cwd) };
}

function testError(output: string, folder: string): TestError {
  const text = output.replace(FRAMING, '');
  const crash = CRASH.exec(text);
  const before = text.slice(0, crash?.index);
  const logged = (before.match(LOGGED) ?? []).join('');
  const printed = before.replace(LOGGED, '');
  const message = logged.replace(/^ +/gm, '') + (crash?.[0] ?? '');
  const frames = [
    ...framesIn(text.slice(before.length), /^\t(.+\.go):(\d+)/gm, folder),
    ...framesIn(logged, /^ +(\S+\.go):(\d+):/gm, folder),
  ];
  // An example's "got" and "want" are plain output.
  return message
    ? { message, frames, output: printed }
    : { message: printed || 'It failed with no message.', frames };
}

function framesIn(text: string, pattern: RegExp, folder: string): TestError['frames'] {
  return [...text.matchAll(pattern)]
    .map(([, path = '', line]) => ({ path: resolve(folder, path), line: Number(line) }))
    .filter(({ path }) => existsSync(path));
}

standInFor('go', goTest);
