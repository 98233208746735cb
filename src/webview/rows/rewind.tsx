// The ways back: from a message, from a call, and from a rewind.
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { RowOf } from '../../protocol/transcript';
import { SentChips } from '../composer/chips';
import { focusComposer, Icon, IconButton, postAndRefocus, TextBox } from '../controls';

export function RewindButton({ to, what }: { to: number; what: string }): JSX.Element {
  return (
    <IconButton
      icon="history"
      label={`Rewind to before this ${what}`}
      onClick={() => postAndRefocus({ type: 'rewind', to })}
    />
  );
}

export function UserMessage({ row: { entry } }: { row: RowOf<'user'> }): JSX.Element {
  const [isEditing, setEditing] = useState(false);
  if (isEditing) return <MessageEditor entry={entry} onCancel={() => setEditing(false)} />;
  return (
    <div class="user">
      {entry.text}
      {entry.type === 'user' && entry.attachments && <SentChips attachments={entry.attachments} />}
      <div class="row-actions">
        {entry.type === 'user' && (
          <IconButton icon="edit" label="Edit this message" onClick={() => setEditing(true)} />
        )}
        <RewindButton to={entry.id} what="message" />
      </div>
    </div>
  );
}

/** It stays until the rewind takes its row away, so cancelling the question about files loses no typing. */
function MessageEditor({
  entry,
  onCancel,
}: {
  entry: RowOf<'user'>['entry'];
  onCancel: () => void;
}): JSX.Element {
  const [text, setText] = useState(entry.text);
  const resend = (): void => postAndRefocus({ type: 'rewind', to: entry.id, resend: text });
  const cancel = (): void => {
    focusComposer();
    onCancel();
  };
  return (
    <div class="user editing">
      <TextBox
        label="New wording"
        takesFocus
        value={text}
        onChange={setText}
        onSubmit={resend}
        onEscape={cancel}
      />
      <div class="buttons">
        <button class="button" disabled={!text.trim()} onClick={resend}>
          Rewind and resend
        </button>
        <button class="button secondary" onClick={cancel}>
          Cancel
        </button>
      </div>
    </div>
  );
}

/** Undoing it later also takes back what has been said since, so that is named as what it is. */
export function Rewound({ row: { entry }, isLast }: { row: RowOf<'rewind'>; isLast: boolean }): JSX.Element {
  const undo = (): void => postAndRefocus({ type: 'rewind', to: entry.id });
  return (
    <div class="notice rewound">
      <Icon name="history" />
      <div>
        {entry.message}{' '}
        {isLast && (
          <button class="link" onClick={undo}>
            Undo
          </button>
        )}
      </div>
      {!isLast && (
        <div class="row-actions">
          <RewindButton to={entry.id} what="rewind" />
        </div>
      )}
    </div>
  );
}
