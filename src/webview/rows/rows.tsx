import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Remedy } from '../../protocol/entries';
import {
  isUpcoming,
  type NoticeRow,
  type ProseRow,
  type Row,
  type Transcript,
} from '../../protocol/transcript';
import { ActionButton, Fold, Icon } from '../controls';
import { Markdown } from '../markdown/markdown';
import { Call } from './call';

const REMEDY_LABELS: Record<Remedy, string> = {
  continue: 'Continue',
  retry: 'Retry',
  setKey: 'Replace API key',
  settings: 'Open settings',
  newConversation: 'New conversation',
};
const NOTICE_ICONS: Record<NoticeRow['status'], string> = {
  done: 'info',
  stopped: 'debug-stop',
  limit: 'debug-pause',
  error: 'error',
};

export function Rows({ transcript, hasKey }: { transcript: Transcript; hasKey: boolean }): JSX.Element {
  const { rows, streaming, activity } = transcript;
  const needsUser = (row: Row): boolean =>
    row.kind === 'call'
      ? activity.awaiting.includes(row.use.id)
      : row === rows.at(-1) && !activity.busy && hasKey;
  return (
    <section class="rows" aria-label="Conversation">
      {[...rows.filter((row) => !isUpcoming(row)), ...streaming].map((row) => (
        <RowView key={row.key} row={row} needsUser={needsUser(row)} />
      ))}
    </section>
  );
}

function RowView({ row, needsUser }: { row: Row; needsUser: boolean }): JSX.Element {
  // Preact skips an element that it has drawn before, so a delta redraws one row.
  return useMemo(() => {
    switch (row.kind) {
      case 'user':
        return <div class="user">{row.text}</div>;
      case 'text':
        return <Markdown text={row.text} />;
      case 'thinking':
        return <Thinking row={row} />;
      case 'call':
        return <Call row={row} isAwaiting={needsUser} />;
      case 'notice':
        return <Notice row={row} offersRemedy={needsUser} />;
    }
  }, [row, needsUser]);
}

/** The model narrates its work here, so the first line shows even when folded. */
function Thinking({ row }: { row: ProseRow }): JSX.Element {
  const firstLine = /\S.{0,200}/.exec(row.text)?.[0].replace(/\*\*|`|^#+ /g, '');
  const summary = (
    <>
      <Icon name="lightbulb" />
      <span class="unseen">Thinking: </span>
      <span class="subject">{firstLine}</span>
    </>
  );
  return (
    <div class="step thinking">
      <Fold name={row.key} summary={summary} body={() => <Markdown text={row.text} />} />
    </div>
  );
}

function Notice({ row, offersRemedy }: { row: NoticeRow; offersRemedy: boolean }): JSX.Element {
  const { status, message, remedy } = row;
  return (
    <div class={`notice ${status}`} role={status === 'error' ? 'alert' : undefined}>
      <Icon name={NOTICE_ICONS[status]} />
      <div>
        {message}
        {offersRemedy && remedy && (
          <div class="buttons">
            <ActionButton action={remedy} label={REMEDY_LABELS[remedy]} secondary={status === 'stopped'} />
            {(remedy === 'settings' || remedy === 'setKey') && (
              <ActionButton action="retry" label="Retry" secondary />
            )}
          </div>
        )}
      </div>
    </div>
  );
}
