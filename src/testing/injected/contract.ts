// What Greenlight and the code that it injects into a test run tell each other.
import fs from 'node:fs';
import { join, sep } from 'node:path';

/** Holds a `RunRequest` as JSON. Filters travel here, so no shell ever sees them. */
export const REQUEST_VARIABLE = 'GREENLIGHT_TEST_REQUEST';
/** Says what the preload looks for next. Unset, it does nothing, so tests can start runners of their own. */
export const STAGE_VARIABLE = 'GREENLIGHT_TEST_STAGE';
export type Stage = 'runner' | 'files';

export const NAME_SEPARATOR = ' > ';

export interface RunRequest {
  reportFolder: string;
  /** A test file or folder, with links resolved. */
  path?: string;
  name?: string;
}

export interface TestError {
  message: string;
  stack: string;
}

export type ReportRecord =
  | { type: 'start' }
  | { type: 'end' }
  /** A test file ended its own process. */
  | { type: 'exit'; file: string }
  /** `.only` kept other tests from running. */
  | { type: 'only' }
  | { type: 'test'; status: 'passed' | 'skipped'; name: string }
  /** A cancelled test was cut short by a failure elsewhere. */
  | {
      type: 'test';
      status: 'failed' | 'cancelled';
      name: string;
      file?: string;
      line?: number;
      error: TestError;
    }
  /** A file or hook that broke. It is not a test. */
  | { type: 'error'; name: string; file?: string; line?: number; error: TestError };

export function readRequest(): RunRequest {
  return JSON.parse(process.env[REQUEST_VARIABLE] ?? '') as RunRequest;
}

export function isRequested({ path }: RunRequest, file: string): boolean {
  const fold = (text: string): string => (process.platform === 'linux' ? text : text.toLowerCase());
  return path === undefined || fold(file + sep).startsWith(fold(path + sep));
}

/** Takes a name as we report it, or as the runners do, with spaces between its parts. */
export function hasRequestedName({ name = '' }: RunRequest, fullName: string): boolean {
  return fullName.includes(name) || fullName.split(NAME_SEPARATOR).join(' ').includes(name);
}

/** Each runner writes a file of its own, a line at a time, so a run that is killed leaves what it had. */
export function reportWriter({ reportFolder }: RunRequest): (record: ReportRecord) => void {
  // Taken now, before a test can stub it.
  const { writeSync } = fs;
  const descriptor = fs.openSync(join(reportFolder, `${Date.now()}-${process.pid}.jsonl`), 'a');
  let unwritten = '';
  return (record) => {
    unwritten += `${JSON.stringify(record)}\n`;
    try {
      writeSync(descriptor, unwritten);
      unwritten = '';
    } catch {
      // A test has mocked the whole file system. A later record takes this one along.
    }
  };
}
