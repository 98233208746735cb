import { resolve } from 'node:path';
import type { TestEvent } from 'node:test/reporters';
import { fileURLToPath } from 'node:url';
import { hasRequestedName, NAME_SEPARATOR, readRequest, reportWriter, type ReportRecord } from './contract';
import { describeError, framesIn } from './describe-error';

type Outcome = Extract<TestEvent, { type: 'test:pass' | 'test:fail' }>;
type Failure = Extract<TestEvent, { type: 'test:fail' }>['data']['details']['error'] & {
  failureType?: string;
};

const MAX_STDERR_CHARS = 20_000;
/** How Node 20 reports a test that the name filter left out. */
const FILTERED_OUT = 'test name does not match pattern';

export = async function* report(events: AsyncIterable<TestEvent>): AsyncGenerator<string> {
  const request = readRequest();
  const write = reportWriter(request);
  const ancestors: { name: string; hasChildren: boolean }[] = [];
  const stderr = new Map<string, string>();
  let lateError = '';
  write({ type: 'start' });

  for await (const event of events) {
    // A throw after its test has ended comes as a diagnostic, just before its file fails.
    if (event.type === 'test:diagnostic' && /^(Error|Warning): /.test(event.data.message))
      lateError = event.data.message;
    if (event.type === 'test:stderr') {
      const file = resolve(event.data.file);
      const earlier = stderr.get(file) ?? '';
      if (earlier.length < MAX_STDERR_CHARS) stderr.set(file, earlier + event.data.message);
    }
    // The whole run's plan follows its last result. Under --test-force-exit, the events never end.
    if (event.type === 'test:plan' && event.data.nesting === 0 && !event.data.file) write({ type: 'end' });
    if (event.type === 'test:start') {
      ancestors.splice(event.data.nesting);
      for (const ancestor of ancestors) ancestor.hasChildren = true;
      ancestors.push({ name: event.data.name, hasChildren: false });
    }
    if (event.type === 'test:pass' || event.type === 'test:fail') {
      const { nesting, name } = event.data;
      const fullName = [...ancestors.slice(0, nesting).map((ancestor) => ancestor.name), name].join(
        NAME_SEPARATOR,
      );
      const record = recordOf(
        event,
        fullName,
        ancestors[nesting]?.hasChildren ?? false,
        (file) => `${lateError}\n${stderr.get(file) ?? ''}`,
      );
      lateError = '';
      // Node also runs namesakes in other suites, and their passing says nothing about the test asked for.
      if (record && ('error' in record || hasRequestedName(request, fullName))) write(record);
    }
  }
  yield '';
};

function recordOf(
  event: Outcome,
  name: string,
  isParent: boolean,
  printedBy: (file: string) => string,
): ReportRecord | undefined {
  const { nesting, line, skip, todo, details } = event.data;
  const file = event.data.file?.startsWith('file:') ? fileURLToPath(event.data.file) : event.data.file;
  // Node reports a file as a test when it has none, or when it breaks outside of one.
  const isFile = nesting === 0 && resolve(name) === file;
  const isTest = !isFile && !isParent && details.type !== 'suite';

  if (skip === FILTERED_OUT) return undefined;
  if (skip !== undefined || todo !== undefined)
    return isParent ? undefined : { type: 'test', status: 'skipped', name, file };
  if (event.type === 'test:pass') return isTest ? { type: 'test', status: 'passed', name, file } : undefined;

  const failure: Failure = event.data.details.error;
  if (failure.failureType === 'subtestsFailed') return undefined;
  const error =
    typeof failure.cause === 'object'
      ? describeError(failure.cause)
      : { message: failure.message, frames: [] };
  const status = failure.failureType === 'cancelledByParent' ? 'cancelled' : 'failed';
  if (isTest) return { type: 'test', status, name, file, line, error };
  if (!isFile) return { type: 'error', name, file, line, error };
  const printed = printedBy(file).trim() || error.message;
  const message = printed.replace(/^\s+at .*\n|^Node\.js v.*/gm, '').trim();
  return {
    type: 'error',
    name: 'The file failed outside any test',
    file,
    error: { message, frames: framesIn(printed) },
  };
}
