// What the panel shows, as a pure function of a conversation's events.
import type { Ending, Entry, EntryOf, ToolUse } from './entries';
import { IDLE, type Activity, type ConversationEvent, type Delta } from './events';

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

export type Row = UserRow | RewindRow | ProseRow | CallRow | NoticeRow | TestsRow | OutcomeRow;

export interface Transcript {
  rows: Row[];
  /** The reply that is arriving. Its rows have the keys that they keep once it is logged, so none is redrawn. */
  streaming: ProseRow[];
  replies: number;
  activity: Activity;
}

export const EMPTY_TRANSCRIPT: Transcript = { rows: [], streaming: [], replies: 0, activity: IDLE };

/** A call that waits behind another of its reply, and has nothing to show yet. */
export function isUpcoming(row: Row): boolean {
  return row.kind === 'call' && !row.call && !row.result;
}

export function transcriptOf(entries: readonly Entry[]): Transcript {
  return entries.reduce(
    (transcript, entry) => reduce(transcript, { type: 'entry', entry }),
    EMPTY_TRANSCRIPT,
  );
}

export function reduce(transcript: Transcript, event: ConversationEvent): Transcript {
  switch (event.type) {
    case 'reset':
      return { ...event.transcript, activity: transcript.activity };
    case 'delta':
      return { ...transcript, streaming: withDelta(transcript, event.delta) };
    case 'activity': {
      const abandoned = event.activity.retry !== undefined || !event.activity.busy;
      return { ...transcript, activity: event.activity, streaming: abandoned ? [] : transcript.streaming };
    }
    case 'entry': {
      const rows = withEntry(transcript, event.entry);
      if (event.entry.type !== 'reply') return { ...transcript, rows };
      return { ...transcript, rows, streaming: [], replies: transcript.replies + 1 };
    }
  }
}

function blockKey(transcript: Transcript, block: number): string {
  return `reply ${transcript.replies}.${block}`;
}

function withDelta(transcript: Transcript, { block, kind, text }: Delta): ProseRow[] {
  const key = blockKey(transcript, block);
  const last = transcript.streaming.at(-1);
  if (last?.key !== key) return [...transcript.streaming, { kind, key, text }];
  return transcript.streaming.with(-1, { ...last, text: last.text + text });
}

function withEntry(transcript: Transcript, entry: Entry): Row[] {
  const { rows } = transcript;
  const key = `entry ${entry.id}`;
  switch (entry.type) {
    case 'start':
    case 'note':
      return rows;
    case 'user':
    case 'action':
      return [...rows, { kind: 'user', key, entry }];
    case 'rewind':
      return [...rows, { kind: 'rewind', key, entry }];
    case 'checkpoint': {
      // After a rewind, the count of files that the tests have not seen is no longer true.
      if (entry.by === 'rewind') return withoutUnjudged(rows);
      // A call that can change files runs alone.
      const last = rows.findLast((row) => !isUpcoming(row));
      const isRunning = entry.by === 'agent' && last?.kind === 'call' && !last.result;
      return isRunning ? updateCall(rows, last.use.id, { hasCheckpoint: true }) : rows;
    }
    case 'tests':
      return [...rows, { kind: 'tests', key, run: entry }];
    case 'verdict':
    case 'unjudged':
      // Only the newest word on whether the tests have run is still true.
      return [...withoutUnjudged(rows), { kind: 'outcome', key, outcome: entry, isStale: false }];
    case 'accepted': {
      const last = rows.findLast((row) => row.kind === 'outcome');
      return rows.map((row) => (row === last ? { ...last, isAccepted: true } : row));
    }
    case 'stale':
      return rows.map((row) => (row.kind === 'outcome' && !row.isStale ? { ...row, isStale: true } : row));
    case 'reply':
      return [...rows, ...replyRows(transcript, entry)];
    case 'call':
      return updateCall(rows, entry.callId, { call: entry });
    case 'decision':
      return updateCall(rows, entry.callId, { decision: entry });
    case 'result':
      return updateCall(rows, entry.callId, { result: { ...entry, image: undefined } });
    case 'context':
      return [...rows, { kind: 'notice', key, status: 'done', message: entry.message }];
    case 'end': {
      const { status, message, remedy } = entry;
      return message ? [...rows, { kind: 'notice', key, status, message, remedy }] : rows;
    }
  }
}

function withoutUnjudged(rows: Row[]): Row[] {
  return rows.filter((row) => row.kind !== 'outcome' || row.outcome.type === 'verdict');
}

function replyRows(transcript: Transcript, reply: EntryOf<'reply'>): Row[] {
  if (reply.stopReason === 'refusal') return [];
  const rows = reply.content.flatMap((block, index): Row[] => {
    const key = blockKey(transcript, index);
    if (block.type === 'text') return [{ kind: 'text', key, text: block.text }];
    if (block.type === 'thinking' && block.thinking.trim())
      return [{ kind: 'thinking', key, text: block.thinking }];
    if (block.type === 'tool_use' && reply.kept) return [{ kind: 'call', key, use: block }];
    return [];
  });
  if (reply.stopReason !== 'max_tokens') return rows;
  const message = 'The reply was cut off at the output limit.';
  return [...rows, { kind: 'notice', key: `entry ${reply.id}`, status: 'done', message }];
}

function updateCall(rows: Row[], callId: string, change: Partial<CallRow>): Row[] {
  const index = rows.findLastIndex((row) => row.kind === 'call' && row.use.id === callId);
  const row = rows[index];
  return row?.kind === 'call' ? rows.with(index, { ...row, ...change }) : rows;
}
