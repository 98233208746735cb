import { resolve } from 'node:path';
import { inspect } from 'node:util';
import { hasRequestedName, isNarrowed, NAME_SEPARATOR, readRequest } from '../../injected/contract';
import { describeError } from './describe-error';
import { fileError, MAX_CHARS, onPrint, recordWriter } from './records';
import { isRequestedFile, originOf } from './sources';

// The little that we use of mocha, which is the project's own copy, of any version.
interface Runnable {
  type?: 'test' | 'hook';
  file?: string;
  titlePath(): string[];
}
interface Suite {
  tests: Runnable[];
  suites: Suite[];
  hasOnly?(): boolean;
  setMaxListeners(count: number): void;
}
interface Runner {
  suite: Suite;
  on(event: string, listener: (test: Runnable, error: unknown) => void): void;
}
interface Mocha {
  files: string[];
  suite: Suite;
  options: { ui?: string };
  ui(name?: string): void;
  loadFilesAsync: (this: Mocha, ...args: unknown[]) => Promise<void>;
  run: (this: Mocha, done: (failures: number) => void) => unknown;
}

const request = readRequest();
const write = recordWriter();
// Tests may replace console.log or stdout.write, and the log must still say what ran.
const print = process.stdout.write.bind(process.stdout);

// Mocha loads its reporter before any test file, and gives it no way to itself.
for (const [path, loaded] of Object.entries(require.cache)) {
  if (!/[\\/]lib[\\/]mocha\.c?js$/.test(path)) continue;
  const { prototype } = loaded?.exports as { prototype?: Mocha };
  if (prototype?.loadFilesAsync) surviveBrokenFiles(prototype);
}

export = class Reporter {
  constructor(runner: Runner) {
    const reported = new WeakSet<Runnable>();
    let output = '';
    onPrint((text) => (output = (output + text).slice(-MAX_CHARS)));

    if (runner.suite.hasOnly?.()) write({ type: 'only' });
    runner.on('start', () => {
      if (isNarrowed(request)) keepRequested(runner.suite);
    });
    for (const event of ['suite', 'test', 'retry']) runner.on(event, () => (output = ''));
    const reportAs = (status: 'passed' | 'skipped', test: Runnable): void => {
      reported.add(test);
      write({ type: 'test', status, name: nameOf(test), file: test.file });
      print(`${status}: ${nameOf(test)}\n`);
    };
    runner.on('pass', (test) => reportAs('passed', test));
    runner.on('pending', (test) => reportAs('skipped', test));
    runner.on('fail', (test, thrown) => {
      const failure = { name: nameOf(test), file: test.file, error: { ...describeError(thrown), output } };
      // Mocha fails a test again when it throws after it has ended.
      const isTest = test.type === 'test' && !reported.has(test);
      reported.add(test);
      write(isTest ? { type: 'test', status: 'failed', ...failure } : { type: 'error', ...failure });
      print(`FAILED: ${failure.name}\n${inspect(thrown)}\n`);
    });
    runner.on('end', () => write({ type: 'end' }));
  }
};

/** Left alone, mocha runs nothing once one file has failed to load. */
function surviveBrokenFiles(prototype: Mocha): void {
  const { loadFilesAsync, run } = prototype;
  let broken = 0;
  prototype.loadFilesAsync = async function (...args) {
    // A later instance is one that the project's tests made.
    Object.assign(prototype, { loadFilesAsync, run });
    this.run = (done) => run.call(this, (failures) => done(failures + broken));
    const { files, suite } = this;
    // Looked up now, before a test can mock the file system.
    for (const file of files) originOf(resolve(file));
    for (const file of files) {
      const before = { tests: [...suite.tests], suites: [...suite.suites] };
      this.files = [file];
      await loadFilesAsync.apply(this, args).catch((thrown: unknown) => {
        print(`FAILED to load: ${file}\n${inspect(thrown)}\n`);
        Object.assign(suite, before);
        // A `describe` that threw is still open, and would take in the next file's tests.
        suite.setMaxListeners(0);
        this.ui(this.options.ui);
        if (!isRequestedFile(request, resolve(file))) return;
        broken++;
        write(fileError(resolve(file), describeError(thrown)));
      });
    }
    this.files = files;
  };
}

function nameOf(test: Runnable): string {
  return test.titlePath().join(NAME_SEPARATOR);
}

function keepRequested(suite: Suite): void {
  suite.tests = suite.tests.filter(
    (test) => hasRequestedName(request, nameOf(test)) && isRequestedFile(request, test.file ?? '.'),
  );
  suite.suites.forEach(keepRequested);
}
