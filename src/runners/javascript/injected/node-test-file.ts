// Runs in the process that `node --test` starts for each test file.
import { createHook, executionAsyncResource } from 'node:async_hooks';
import { readRequest, reportWriter, STAGE_VARIABLE } from '../../injected/contract';
import { onPrint } from './records';
import { isRequestedFile, originOf } from './sources';

const MAX_PRINTED_CHARS = 20_000;

/** Node's own class, which is not public. Should it change, failures only lose their output. */
interface Test {
  error?: { printed?: string } | null;
  postRun?: (...args: unknown[]) => unknown;
}

export function enterTestFile(script: string): void {
  delete process.env[STAGE_VARIABLE];
  const request = readRequest();
  if (!isRequestedFile(request, script)) process.exit(0);
  addOutputToFailures();

  // Node takes a file that exits with 0 for a pass, and drops the tests that had not finished.
  let ranOut = false;
  process.once('beforeExit', () => (ranOut = true));
  process.once('exit', (code) => {
    // Under --test-force-exit, Node itself exits when the file is done.
    const isForced = /process\.exit .*\n.*node:internal\/test_runner/.test(new Error().stack ?? '');
    if (code === 0 && !ranOut && !isForced)
      reportWriter(request)({ type: 'exit', file: originOf(script).file });
  });
}

/** Node's events tell which file printed, but not which test. */
function addOutputToFailures(): void {
  const outputs = new WeakMap<object, { text: string }>();
  createHook({
    init(_id, type, _trigger, resource: Test) {
      const output = type === 'Test' ? { text: '' } : outputs.get(executionAsyncResource());
      if (!output) return;
      outputs.set(resource, output);
      const postRun = type === 'Test' && resource.postRun;
      if (!postRun) return;
      resource.postRun = (...args) => {
        if (resource.error && output.text) resource.error.printed = output.text;
        return postRun.apply(resource, args);
      };
    },
  }).enable();
  onPrint((text) => {
    const output = outputs.get(executionAsyncResource());
    if (output) output.text = (output.text + text).slice(-MAX_PRINTED_CHARS);
  });
}
