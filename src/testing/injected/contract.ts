// What Greenlight and the code that it injects into a test run tell each other.
import { appendFileSync } from 'node:fs';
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
  | { type: 'test'; status: 'passed' | 'skipped'; name: string }
  | { type: 'test'; status: 'failed'; name: string; file?: string; line?: number; error: TestError }
  /** A file or hook that broke. It is not a test. */
  | { type: 'error'; name: string; file?: string; line?: number; error: TestError };

export function readRequest(): RunRequest {
  return JSON.parse(process.env[REQUEST_VARIABLE] ?? '') as RunRequest;
}

export function isRequested({ path }: RunRequest, file: string): boolean {
  const fold = (text: string): string => (process.platform === 'linux' ? text : text.toLowerCase());
  return path === undefined || fold(file + sep).startsWith(fold(path + sep));
}

/** Each runner writes a file of its own, a line at a time, so a run that is killed leaves what it had. */
export function reportWriter({ reportFolder }: RunRequest): (record: ReportRecord) => void {
  const file = join(reportFolder, `${Date.now()}-${process.pid}.jsonl`);
  return (record) => appendFileSync(file, `${JSON.stringify(record)}\n`);
}
