// What Greenlight itself found when it checked the tests. The model has no say in it.
import type { Diff, Location } from './views';
import { count } from './wording';

export type Status = 'verified' | 'partial' | 'review' | 'failing' | 'unverified';

export const STATUS_LABELS: Record<Status, string> = {
  verified: 'Verified',
  partial: 'Partly fixed',
  review: 'Needs review',
  failing: 'Failing',
  unverified: 'Unverified',
};

export const TEST_LIST_LABELS = {
  stillFailing: 'Still failing',
  newlyBroken: 'Newly broken',
  vanished: 'Vanished',
  newlySkipped: 'Newly skipped',
  fixed: 'Fixed',
  flaky: 'Flaky',
};
export type TestListName = keyof typeof TEST_LIST_LABELS;

export interface NamedTest {
  name: string;
  location?: Location;
}

/** A list that may be too long to keep whole. */
export interface Sample<Item> {
  total: number;
  first: Item[];
}

export interface Finding {
  kind:
    | 'test-changed'
    | 'configuration-changed'
    | 'dependency-changed'
    | 'tests-missing'
    | 'originals-fail'
    | 'unchecked'
    | 'suspicion';
  message: string;
  location?: Location;
  diff?: Diff;
  /** It is about a change from before the last message or fix. */
  isEarlier?: boolean;
}

export interface ChangedFile {
  path: string;
  name: string;
  change: 'added' | 'changed' | 'deleted' | 'changed with approval';
}

export interface Verdict {
  status: Status;
  summary: string;
  /** What was run, in words. */
  scope: string;
  tests: Record<TestListName, Sample<NamedTest>>;
  files: Sample<ChangedFile>;
  findings: Finding[];
  /** What limits the evidence, without being anyone's fault. */
  caveats: string[];
}

/** For a turn that changed files and earned no verdict. `tested` is the outcome of a run since the last change. */
export interface Unjudged {
  changedFiles?: number;
  tested?: string;
}

export function describeUnjudged({ changedFiles, tested }: Unjudged): string {
  const changed = changedFiles === undefined ? 'Files changed' : `${count(changedFiles, 'file')} changed`;
  return `${changed}. The tests ${tested === undefined ? 'have not run since' : `have run since: ${tested}`}.`;
}

/** A failing test that a fix is aimed at. Without `path`, `name` can be any part of its name. */
export interface Aim {
  name: string;
  path?: string;
}

export interface FixRequest {
  instructions?: string;
  /** The project to fix. By default, all of the workspace. */
  folder?: string;
  /** By default, every failure. */
  aim?: Aim[];
}

/** One round of a fix: the stored run whose failures the model was given, and the files that it ran on. */
export interface Attempt {
  run: string;
  fingerprint?: string;
}

/** What a verdict has looked at, and so what accepting its findings settles. */
export interface Coverage {
  /** Changes up to this time, in epoch milliseconds. */
  until: number;
  /** Unless every suite ran: the folders of those that did, and the other files that have findings. */
  folders?: string[];
  files?: string[];
}
