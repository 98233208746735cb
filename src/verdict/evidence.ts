// What a verdict is worked out from, and the words that its parts share.
import { basename } from 'node:path';
import type { ChangedFile, Experiment, Finding, Remark } from '../protocol/verdict';
import type { Location } from '../protocol/views';
import { clip } from '../protocol/wording';
import { isNarrowed, type Subject, type TestRecord } from '../runners/injected/contract';
import { failuresOf, passedIn, problemsOf, type TestRun } from '../runners/test-run';
import type { Unsteadiness } from './compare-runs';

/** A run in the scratch copy. `plain` had nothing replaced, and tells which failures are the copy's own. */
type Trial = { run: TestRun; plain?: TestRun } | { problem: string };

export interface Evidence extends Unsteadiness {
  /** The run on the files without any open change. */
  baseline: TestRun;
  /** The run that the work in hand began with, if that is another. */
  start?: TestRun;
  /** Runs from between those two, whose tests must still run too. */
  alsoOwed: TestRun[];
  run: TestRun;
  /** The ids of the failures that the work was not meant to fix. */
  leftAlone: ReadonlySet<string>;
  /** The work is a fix, and not an ordinary turn. */
  isFix: boolean;
  /** The test files that failed to load in the baseline. */
  unloaded: string[];
  /** Tests that are skipped on a condition that the change may have set. */
  switchedOff: Subject[];
  /** These six come from inspect.ts. */
  files: ChangedFile[];
  findings: Finding[];
  changes: Finding[];
  notes: Remark[];
  guarded: ReadonlyMap<string, boolean>;
  faulted: string[];
  originals?: Trial;
  /** The originals were given the new names of what was renamed. */
  hasRenames?: boolean;
  /** With the tests that the change has added. `isOwed` is set where they came with a change to the code. */
  mirror?: Trial & { added: Subject[]; isOwed: boolean };
  /** No file differs from what `start` ran on. */
  isUnchanged?: boolean;
  /** Why the runs cannot be tied to the files. */
  problem?: string;
}

/** What one experiment adds to a verdict. */
export interface ExperimentResult {
  experiment?: Experiment;
  findings?: Finding[];
}

/** Whether there may be tests that it never reached. */
export function isPartial(run: TestRun): boolean {
  return (
    problemsOf(run).length > 0 ||
    failuresOf(run).some(({ type }) => type === 'error') ||
    run.parts.some(({ filter }) => isNarrowed(filter))
  );
}

/** The files that failed to load in the baseline, and give no test in `run` either. */
export function silentFiles({ unloaded }: Evidence, run: TestRun): Subject[] {
  const heardFrom = new Set([...failuresOf(run), ...passedIn(run)].map(({ file }) => file));
  return unloaded.filter((file) => !heardFrom.has(file)).map((file) => ({ name: basename(file), file }));
}

export function locationOf({ file, line, error }: Subject & Pick<TestRecord, 'error'>): Location | undefined {
  if (file === undefined) return undefined;
  return { path: file, line: error?.frames.find(({ path }) => path === file)?.line ?? line };
}

/** As in `"adds" and 2 more`. */
export function quoteTests([first, ...others]: Subject[]): string {
  return `"${clip(first?.name ?? '', 100)}"${others.length > 0 ? ` and ${others.length} more` : ''}`;
}
