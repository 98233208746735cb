import type { JSX } from 'preact';
import type { CallTitle, ResultView } from '../../protocol/views';
import { Icon } from '../controls';

interface Props extends CallTitle {
  /** Whether the start of `subject` gives way first, where it does not fit. */
  isPath?: boolean;
  isRunning?: boolean;
  view?: ResultView;
  ms?: number;
}

/** The one line of a tool call or a test run. */
export function StepSummary({ icon, verb, subject, isPath = true, isRunning, view, ms }: Props): JSX.Element {
  const nameAt = isPath ? Math.max(subject.lastIndexOf('/'), subject.lastIndexOf('\\'), 0) : 0;
  return (
    <>
      <Icon name={isRunning ? 'loading' : icon} spin={isRunning} />
      <span class="verb">{verb}</span>
      <span class="subject" title={subject}>
        <span class="folders">{subject.slice(0, nameAt)}</span>
        <span>{subject.slice(nameAt)}</span>
      </span>
      {view && <span class={`outcome ${view.tone ?? ''}`}>{view.outcome}</span>}
      {ms !== undefined && <span class="time">{duration(ms)}</span>}
    </>
  );
}

function duration(ms: number): string {
  if (ms < 1_000) return `${ms} ms`;
  return ms < 100_000 ? `${(ms / 1_000).toFixed(1)} s` : `${Math.round(ms / 60_000)} min`;
}
