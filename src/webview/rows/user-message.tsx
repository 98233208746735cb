// A message of the user's, and editing it to send it again.
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { leftOutOf } from '../../protocol/draft';
import type { EntryOf } from '../../protocol/entries';
import type { RowOf } from '../../protocol/transcript';
import { DraftChips, SentChips } from '../composer/chips';
import { stillRemoved, useChips } from '../composer/use-chips';
import { focusComposer, IconButton, postAndRefocus, TextBox } from '../controls';
import { RewindButton } from './rewind';

export function UserMessage({ row: { entry } }: { row: RowOf<'user'> }): JSX.Element {
  const [isEditing, setEditing] = useState(false);
  if (isEditing && entry.type === 'user')
    return <MessageEditor entry={entry} onCancel={() => setEditing(false)} />;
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
function MessageEditor({ entry, onCancel }: { entry: EntryOf<'user'>; onCancel: () => void }): JSX.Element {
  const [{ text, removed }, setTyping] = useState(() => ({ text: entry.text, removed: leftOutOf(entry) }));
  const files = (entry.attachments ?? []).flatMap((attachment, index) =>
    attachment.from === 'mention' ? [] : { ...attachment, id: String(index) },
  );
  const chips = useChips({ text, removed, files }, (ids) => setTyping({ text, removed: ids }));
  const resend = (): void =>
    postAndRefocus({ type: 'rewind', to: entry.id, resend: text, chips: chips.shown.map(({ id }) => id) });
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
        onChange={(typed) => setTyping({ text: typed, removed: stillRemoved(typed, removed) })}
        onSubmit={resend}
        onEscape={cancel}
      />
      <DraftChips chips={chips} />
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
