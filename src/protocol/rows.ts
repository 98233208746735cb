// The kinds of row in the panel.
import type { Ending, EntryOf, InstructionsFile, SkillsListing, ToolUse } from './entries';
import type { Spending } from './spending';

export interface ProseRow {
  kind: 'text' | 'thinking';
  key: string;
  text: string;
}

export interface UserRow {
  kind: 'user';
  key: string;
  entry: EntryOf<'user' | 'action'>;
}

export interface RewindRow {
  kind: 'rewind';
  key: string;
  entry: EntryOf<'rewind'>;
}

export interface CallRow {
  kind: 'call';
  key: string;
  use: ToolUse;
  call?: EntryOf<'call'>;
  decision?: EntryOf<'decision'>;
  result?: EntryOf<'result'>;
  /** Whether it changed any file, and so is a point to rewind to. */
  hasCheckpoint?: boolean;
  /** The calls of the sub-agent that it started. */
  nested?: CallRow[];
}

export interface NoticeRow extends Ending {
  kind: 'notice';
  key: string;
}

export interface TestsRow {
  kind: 'tests';
  key: string;
  run: EntryOf<'tests'>;
}

/** What a turn that changed files ends with. */
export interface OutcomeRow {
  kind: 'outcome';
  key: string;
  outcome: EntryOf<'verdict' | 'unjudged'>;
  isStale: boolean;
  isAccepted?: boolean;
}

export interface SummaryRow {
  kind: 'summary';
  key: string;
  message: string;
  text: string;
}

export interface InstructionsRow extends InstructionsFile {
  kind: 'instructions';
  key: string;
}

export interface SkillsRow extends SkillsListing {
  kind: 'skills';
  key: string;
}

/** What a turn cost. */
interface SpendingRow {
  kind: 'spending';
  key: string;
  spent: Spending;
}

export type Row =
  | UserRow
  | RewindRow
  | ProseRow
  | CallRow
  | NoticeRow
  | TestsRow
  | OutcomeRow
  | SummaryRow
  | InstructionsRow
  | SkillsRow
  | SpendingRow;

/** A call that waits behind another of its reply, and has nothing to show yet. */
export function isUpcoming(row: Row): boolean {
  return row.kind === 'call' && !row.call && !row.result;
}
