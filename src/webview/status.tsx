import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Retry } from '../protocol/events';
import { isUpcoming } from '../protocol/rows';
import type { Transcript } from '../protocol/transcript';
import { count, describeTally } from '../protocol/wording';
import { Icon, IconButton, postAndRefocus } from './controls';

/** What is going on right now, below the last row. */
export function Status({ transcript }: { transcript: Transcript }): JSX.Element {
  const { busy, awaiting, queued, retry, testing, isSummarising } = transcript.activity;
  // A call in progress has a spinner of its own.
  const isCalling = transcript.rows.some((row) => row.kind === 'call' && row.call && !row.result);
  const upcoming = awaiting.length > 0 ? transcript.rows.filter(isUpcoming).length : 0;
  const work = isSummarising ? 'Summarising…' : testing?.title ? `Testing ${testing.title}…` : 'Working…';
  return (
    <>
      {upcoming > 0 && <p class="notice">{count(upcoming, 'more call')} after this</p>}
      <div role="status">{retry && <Retrying key={retry.at} retry={retry} />}</div>
      {busy && !retry && !isCalling && awaiting.length === 0 && (
        <p class="notice">
          <Icon name="loading" spin /> {work}
        </p>
      )}
      {testing && <p class="progress">{describeTally(testing.tally)}</p>}
      {queued.map((text) => (
        <div class="user queued">
          {text}
          <IconButton
            icon="close"
            label="Take back"
            onClick={() => postAndRefocus({ type: 'takeBack', text })}
          />
          <small>
            {awaiting.length > 0 ? 'Goes out after you approve or reject' : 'Queued for the next step'}
          </small>
        </div>
      ))}
    </>
  );
}

function Retrying({ retry }: { retry: Retry }): JSX.Element {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 500);
    return (): void => clearInterval(timer);
  }, []);
  return (
    <p class="notice">
      <Icon name="loading" spin />
      <span>
        {retry.reason}{' '}
        <span aria-hidden="true">Trying again in {Math.max(Math.ceil((retry.at - now) / 1000), 1)} s.</span>
      </span>
    </p>
  );
}
