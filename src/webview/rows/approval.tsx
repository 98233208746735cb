import type { JSX } from 'preact';
import { isPlainKey, postAndRefocus } from '../controls';
import { useRemembered } from '../host';

export function Approval({ callId, question }: { callId: string; question: string }): JSX.Element {
  const [note, setNote] = useRemembered(`note ${callId}`, '');
  const decide = (approved: boolean, event: UIEvent): void => {
    // The second half of a double click would land on the next call's button.
    if (event.detail > 1) return;
    postAndRefocus({ type: 'decide', callId, approved, note });
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (!isPlainKey(event, 'Enter')) return;
    event.preventDefault();
    if (note.trim()) decide(false, event);
  };
  return (
    <div class="approval" role="group" aria-label={question}>
      <p>{question}</p>
      <textarea
        aria-label="Note for the model"
        placeholder="Note for the model (optional)"
        title="Enter rejects the call with this note"
        rows={1}
        value={note}
        onInput={(event) => setNote(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <div class="buttons">
        <button class="button" onClick={(event) => decide(true, event)}>
          Approve
        </button>
        <button class="button secondary" onClick={(event) => decide(false, event)}>
          Reject
        </button>
      </div>
    </div>
  );
}
