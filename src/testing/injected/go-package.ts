// Turns the events of one Go package into records.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { NAME_SEPARATOR, type ReportRecord, type Subject, type TestError } from './contract';

/** See `go doc test2json`. */
export interface GoEvent {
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

export class GoPackage {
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
      this.report({
        type: 'test',
        ...this.subjectOf(test),
        status: action === 'pass' ? 'passed' : 'skipped',
      });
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

export function buildError(text: string, cwd: string): TestError {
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
