// What a screen reader hears. It changes when the user is needed or a turn is over, and never with a token or a step.
import type { Row, Transcript } from '../protocol/transcript';
import { STATUS_LABELS } from '../protocol/verdict';
import { clip } from '../protocol/wording';

const MAX_CHARS = 2_000;
/** Left on the page, it would be read, and found, a second time. */
const SHOWN_MS = 5_000;

/** Gives what to call with each transcript. One that has only been opened is no news. */
export function announceIn(region: HTMLElement): (transcript: Transcript, isNews: boolean) => void {
  let [last, timer] = ['', 0];
  return (transcript, isNews) => {
    const words = announcementOf(transcript);
    if (words === last) return;
    last = words;
    region.textContent = isNews ? words : '';
    clearTimeout(timer);
    timer = setTimeout(() => (region.textContent = ''), SHOWN_MS);
  };
}

function announcementOf({ rows, activity: { busy, awaiting } }: Transcript): string {
  const waiting = awaiting[0] && rows.findLast((row) => row.kind === 'call' && row.use.id === awaiting[0]);
  if (waiting && waiting.kind === 'call' && waiting.call) {
    const { title, question } = waiting.call;
    return `Waiting for your approval: ${title.verb} ${title.subject}. ${question}`;
  }
  if (busy) return 'Working.';
  const turn = rows.slice(rows.findLastIndex(({ kind }) => kind === 'user') + 1);
  const closing = turn.slice(turn.findLastIndex(({ kind }) => kind === 'call') + 1);
  return rows.length > 0 ? ['Finished.', ...closing.flatMap(wordsOf)].join(' ') : '';
}

function wordsOf(row: Row): string[] {
  if (row.kind === 'text')
    return [clip(row.text.replace(/^```[^]*?^```/gm, '(code)').replace(/[*`#|]/g, ''), MAX_CHARS)];
  if (row.kind === 'outcome' && row.outcome.type === 'verdict' && !row.isStale)
    return [`Verdict: ${STATUS_LABELS[row.outcome.verdict.status]}.`];
  // An error is an alert of its own.
  return row.kind === 'notice' && row.status !== 'error' && row.message ? [row.message] : [];
}
