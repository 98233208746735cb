// Reads the output of one Rust test binary. On stable Rust, there is only the text meant for people.
import { resolve } from 'node:path';
import type { ReportRecord, TestError, TestRecord } from '../../injected/contract';

const STATUSES = { ok: 'passed', FAILED: 'failed', ignored: 'skipped' } as const;
const STARTED = /test (\S+|.+? \(line \d+\))(?: - [a-z ]+)? \.\.\. (.*)/;
const PANIC = /^thread '.*' (?:\(\d+\) )?panicked at (.+):(\d+):\d+:\n/gm;
const STACK = /^(stack backtrace:\n( +.*\n)*|note: .*RUST_BACKTRACE.*\n)/gm;

/** One "running N tests", up to its "test result". */
interface Batch {
  size: number;
  results: Map<string, TestRecord>;
  /** Runs that a test has started on the same output. */
  nested: number;
  /** With one thread, a test's name comes before it runs, and its result after. */
  current?: string;
  /** What follows "failures:". It holds what the tests printed, so nothing in it is a result. */
  details?: string;
}

export type RustTest = Omit<TestRecord, 'type' | 'status'>;

export class Libtest {
  private batch: Batch | undefined;

  constructor(
    private readonly root: string,
    private readonly subjectOf: (test: string) => RustTest,
    private readonly report: (record: ReportRecord) => void,
  ) {}

  take(line: string): void {
    const { batch } = this;
    const size = /^running (\d+) tests?$/.exec(line)?.[1];
    const isSummary = /^test result: (ok|FAILED)\. \d+ passed/.test(line);
    if (!batch) {
      if (size === undefined) return;
      this.batch = { size: Number(size), results: new Map(), nested: 0 };
      this.report({ type: 'start' });
    } else if (batch.details !== undefined) {
      const listed = isSummary && /\nfailures:\n((?: {4}.+\n)+)\n$/.exec(batch.details)?.[1];
      const names = listed ? listed.trim().split('\n    ') : [];
      if (listed && names.every((name) => batch.results.has(name))) this.close(names);
      else batch.details += `${line}\n`;
    } else if (size !== undefined) batch.nested++;
    else if (isSummary && batch.nested > 0) batch.nested--;
    else if (batch.nested > 0 || batch.results.size < batch.size) this.takeResult(batch, line);
    else if (line === 'failures:') batch.details = '';
    else if (isSummary) this.close([]);
    else this.takeResult(batch, line);
  }

  /** `failed` is the binary's own list. Without it, the binary ended early. */
  close(failed?: string[]): void {
    if (!this.batch) return;
    const { size, results, details = '' } = this.batch;
    this.batch = undefined;
    const outputs = details.replace(/\nfailures:\n( {4}.+\n)+\n$/, '').split(/^---- (.+) stdout ----\n/m);
    let amount = 0;
    for (const [test, record] of results) {
      const hasFailed = failed ? failed.includes(test) : record.status === 'failed';
      // More results than tests: those that no source declares were only printed.
      if (!hasFailed && record.line === undefined && results.size > size) continue;
      amount++;
      const output = outputs.includes(test) ? outputs[outputs.indexOf(test) + 1] : undefined;
      if (hasFailed)
        this.report({ ...record, status: 'failed', error: this.errorFrom(output ?? '', record) });
      else if (isHeldBack(record))
        this.report({ ...record, status: record.status === 'skipped' ? 'skipped' : 'passed' });
    }
    if (failed && amount >= size) this.report({ type: 'end' });
  }

  private takeResult(batch: Batch, line: string): void {
    const [, started, rest = line] = STARTED.exec(line) ?? [];
    const test = started ?? batch.current;
    const word =
      /^(ok|FAILED|ignored)(?=$|, )/.exec(rest)?.[0] ??
      (started ? undefined : /(ok|FAILED)$/.exec(rest)?.[0]);
    if (test === undefined) return;
    // A line that looks like a whole result may come from the test that is running.
    if (!word) batch.current = test;
    else if (test === batch.current) batch.current = undefined;
    if (!word || batch.results.has(test)) return;
    const record: TestRecord = {
      type: 'test',
      ...this.subjectOf(test),
      status: STATUSES[word as keyof typeof STATUSES],
    };
    batch.results.set(test, record);
    if (!isHeldBack(record)) this.report(record);
  }

  private errorFrom(details: string, { folder = '', file, isDoctest }: RustTest): TestError {
    const places = [...details.matchAll(PANIC)].map((match) => ({ match, base: this.root }));
    // A backtrace starts from the crate, and a panic from the workspace.
    const stack = [...details.matchAll(/^ +at (.+):(\d+):\d+$/gm)].map((match) => ({ match, base: folder }));
    const frames = [...places, ...stack].map(({ match: [, path = '', line], base }) => ({
      path: resolve(base, path),
      line: Number(line),
    }));
    const text = details.replace(STACK, '');
    const start = Math.max(text.search(PANIC), 0);
    const message = text.slice(start).replace(PANIC, '').trim() || 'It failed, and gave no details.';
    if (!isDoctest) return { message, frames, output: text.slice(0, start) };
    // Rustdoc names the source file, but counts lines in the program that it made of the example.
    const output = text.slice(0, start).replace(/^(Test executable failed.*|stdout:|stderr:)$/gm, '');
    return { message, frames: frames.filter(({ path }) => path !== file), output };
  }
}

/** A failure waits for its details, and a test that no source declares for the count. */
function isHeldBack({ status, line }: TestRecord): boolean {
  return status === 'failed' || line === undefined;
}
