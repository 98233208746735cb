import { realpathSync } from 'node:fs';
import { inspect } from 'node:util';
import {
  hasRequestedName,
  isNarrowed,
  isRequested,
  NAME_SEPARATOR,
  readRequest,
  reportWriter,
  type RunRequest,
} from './contract';
import { describeError } from './describe-error';

// The little that we use of mocha, which is the project's own copy, of any version.
interface Runnable {
  type: 'test' | 'hook';
  file?: string;
  titlePath(): string[];
}
interface Suite {
  tests: Runnable[];
  suites: Suite[];
  hasOnly?(): boolean;
}
interface Runner {
  suite: Suite;
  on(event: string, listener: (test: Runnable, error: unknown) => void): void;
}

export = class Reporter {
  constructor(runner: Runner) {
    const request = readRequest();
    const write = reportWriter(request);
    // Tests may replace console.log or stdout.write, and the log must still say what ran.
    const print = process.stdout.write.bind(process.stdout);

    if (runner.suite.hasOnly?.()) write({ type: 'only' });
    runner.on('start', () => {
      if (isNarrowed(request)) keepRequested(runner.suite, request);
    });
    for (const [event, status] of [
      ['pass', 'passed'],
      ['pending', 'skipped'],
    ] as const) {
      runner.on(event, (test) => {
        write({ type: 'test', status, name: nameOf(test), file: test.file });
        print(`${status}: ${nameOf(test)}\n`);
      });
    }
    runner.on('fail', (test, thrown) => {
      const failure = { name: nameOf(test), file: test.file, error: describeError(thrown) };
      write(
        test.type === 'hook' ? { type: 'error', ...failure } : { type: 'test', status: 'failed', ...failure },
      );
      print(`FAILED: ${failure.name}\n${inspect(thrown)}\n`);
    });
    runner.on('end', () => write({ type: 'end' }));
  }
};

function nameOf(test: Runnable): string {
  return test.titlePath().join(NAME_SEPARATOR);
}

function keepRequested(suite: Suite, request: RunRequest): void {
  suite.tests = suite.tests.filter(
    (test) => hasRequestedName(request, nameOf(test)) && isRequested(request, realpathSync(test.file ?? '.')),
  );
  for (const child of suite.suites) keepRequested(child, request);
}
