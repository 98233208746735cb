// What Greenlight and the code that it injects into a test run tell each other.
import fs from 'node:fs';
import { join, sep } from 'node:path';

/** Holds a `RunRequest` as JSON. Filters travel here, so no shell ever sees them. */
export const REQUEST_VARIABLE = 'GREENLIGHT_TEST_REQUEST';
/** Says what injected code looks for next. Unset, it does nothing, so tests can start runners of their own. */
export const STAGE_VARIABLE = 'GREENLIGHT_TEST_STAGE';
export type Stage = 'runner' | 'files';
/** Holds the folder that the command ran in. No package is looked for above it. */
export const SUITE_FOLDER_VARIABLE = 'GREENLIGHT_TEST_FOLDER';

/** Set where a run may write the snapshots that are missing. */
export const NEW_SNAPSHOTS_VARIABLE = 'GREENLIGHT_NEW_SNAPSHOTS';

export const NAME_SEPARATOR = ' > ';

/** Which tests to run. With neither part, all of them. */
export interface Filter {
  /** Test files or folders, with links resolved. */
  paths: string[];
  /** Literal text, to be found in a test's name. */
  name?: string;
  /** Where the command names its own files, these `paths` run all the same. */
  isForced?: boolean;
}

export interface RunRequest extends Filter {
  reportFolder: string;
}

export interface TestError {
  /** With the expected and the actual value, and no stack. */
  message: string;
  /** Absolute paths, innermost first. Those outside the project are dropped later. */
  frames: { path: string; line?: number }[];
  /** What this test printed. */
  output?: string;
}

/** `folder`, `file` and `name` identify a test from one run to the next, so they hold no time or line number. */
export interface Subject {
  name: string;
  /** Absolute, and the same whether the test passes or fails. */
  file?: string;
  line?: number;
  /** The package that holds it. By default, the folder that the command ran in. */
  folder?: string;
}

export interface TestRecord extends Subject {
  type: 'test';
  /** A todo or an expected failure is skipped. A cancelled test was cut short by a failure elsewhere. */
  status: 'passed' | 'skipped' | 'failed' | 'cancelled';
  /** Set when it failed or was cancelled. */
  error?: TestError;
  /** An example in documentation, so its file is source and not a test file. */
  isDoctest?: boolean;
}

/** A build, an import or a hook that broke. It is not a test. */
export interface ErrorRecord extends Subject {
  type: 'error';
  error: TestError;
}

export type ReportRecord =
  | TestRecord
  | ErrorRecord
  /** A runner that starts and never ends was cut short. */
  | { type: 'start' }
  | { type: 'end' }
  /** A test file ended its own process. */
  | { type: 'exit'; file: string }
  /** A report that the command was to write is missing or unreadable. */
  | { type: 'noReport'; reason: string }
  /** Snapshots that were missing have been written. */
  | { type: 'snapshots'; amount: number }
  /** `.only` kept other tests from running. */
  | { type: 'only' }
  /** The runner takes no path, so it ran what its command names. */
  | { type: 'unnarrowed' };

/** The first line of a `*.tap` file in the report folder. The rest is what the runner printed. */
export interface TapOrigin {
  folder: string;
  runner?: 'tape' | 'ava' | 'tap';
}

/** Starts a line in a `*.tap` file that names one of tape's tests. In its output, any comment looks like one. */
export const TAPE_TEST = '#greenlight-test ';

export function readRequest(): RunRequest {
  return JSON.parse(process.env[REQUEST_VARIABLE] ?? '') as RunRequest;
}

export function isNarrowed({ paths, name }: Filter): boolean {
  return paths.length > 0 || name !== undefined;
}

export function isRequested({ paths }: Filter, file: string): boolean {
  const fold = (text: string): string => (process.platform === 'linux' ? text : text.toLowerCase());
  return paths.length === 0 || paths.some((path) => fold(file + sep).startsWith(fold(path + sep)));
}

/** Takes a name as we report it, or as the runners do, with spaces between its parts. */
export function hasRequestedName({ name = '' }: Filter, fullName: string): boolean {
  return fullName.includes(name) || fullName.split(NAME_SEPARATOR).join(' ').includes(name);
}

/** One with no file goes by its name alone. */
export function isRequestedTest(filter: Filter, { name, file }: Subject): boolean {
  return hasRequestedName(filter, name) && (!file || isRequested(filter, file));
}

/** Matches at least the tests of that name, in any dialect of regular expressions. */
export function loosePattern(name: string): string {
  return (name.split(NAME_SEPARATOR).at(-1) ?? '').replace(/\W+/g, '.*') || '.*';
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
