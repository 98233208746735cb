import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import type { EntryOf, ToolUse } from '../../protocol/entries';
import type { Answer } from '../../protocol/events';
import type { Offer } from '../../protocol/views';
import { isPlainKey, postAndRefocus } from '../controls';
import { post, useRemembered } from '../host';
import { LaterEdits } from './later-edits';
import { PreviewView } from './preview';

const KEYS = navigator.userAgent.includes('Mac') ? 'Cmd+Option' : 'Ctrl+Alt';

interface Props {
  call: EntryOf<'call'>;
  /** Those of the same reply, after this call. */
  laterEdits: ToolUse[];
}

export function Approval({ call, laterEdits }: Props): JSX.Element {
  const { callId, question, preview, offer } = call;
  const [note, setNote] = useRemembered(`note ${callId}`, '');
  const [edited, setEdited] = useRemembered<string | undefined>(`command ${callId}`, undefined);
  const command = preview?.type === 'shell' && edited !== preview.command ? edited : undefined;
  useLayoutEffect(() => post({ type: 'answerDraft', callId, note, command }), [callId, note, command]);
  const decide = (event: UIEvent, approved: boolean, takes?: Answer['takes']): void => {
    // The second half of a double click would land on the next call's button.
    if (event.detail > 1) return;
    postAndRefocus({ type: 'decide', callId, answer: { approved, note, command, takes } });
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (!isPlainKey(event, 'Enter')) return;
    event.preventDefault();
    if (note.trim()) decide(event, false);
  };
  const offersReply = preview?.type === 'diff' && laterEdits.length > 0;
  return (
    <div class="approval" role="group" aria-label={question}>
      {edited === undefined ? (
        preview && <PreviewView preview={preview} />
      ) : (
        <CommandEditor text={edited} onChange={setEdited} onSubmit={(event) => decide(event, true)} />
      )}
      <p>
        {question} {preview?.type === 'diff' && preview.remark}
      </p>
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
        <button
          class="button"
          title={`${KEYS}+Enter`}
          disabled={command?.trim() === ''}
          onClick={(event) => decide(event, true)}
        >
          Approve
        </button>
        <button
          class="button secondary"
          title={`${KEYS}+Shift+Enter`}
          onClick={(event) => decide(event, false)}
        >
          Reject
        </button>
        {preview?.type === 'shell' && (
          <button class="link" onClick={() => setEdited(edited === undefined ? preview.command : undefined)}>
            {edited === undefined ? 'Edit command' : 'Cancel edit'}
          </button>
        )}
        {preview?.type === 'diff' && (
          <button class="link" onClick={() => post({ type: 'showProposal' })}>
            Open diff
          </button>
        )}
      </div>
      {offersReply && <LaterEdits name={callId} edits={laterEdits} />}
      {offersReply && (
        <button class="link offer" onClick={(event) => decide(event, true, 'reply')}>
          Allow all {laterEdits.length + 1} edits of this reply
        </button>
      )}
      {offer && edited === undefined && (
        <button class="link offer" onClick={(event) => decide(event, true, 'offer')}>
          <OfferText offer={offer} />
        </button>
      )}
    </div>
  );
}

export function OfferText({ offer: { rules, lasts } }: { offer: Offer }): JSX.Element {
  if (lasts === 'conversation') return <>Allow edits for this conversation</>;
  return (
    <>
      Always allow {rules[0]?.startsWith('read:') && 'reading '}
      {rules.map((rule, index) => (
        <>
          {index > 0 && ', '}
          <code>{rule.replace(/^\w+:/, '')}</code>
        </>
      ))}{' '}
      in this workspace
    </>
  );
}

function CommandEditor(props: {
  text: string;
  onChange: (text: string) => void;
  onSubmit: (event: UIEvent) => void;
}): JSX.Element {
  const box = useRef<HTMLTextAreaElement>(null);
  useEffect(() => box.current?.focus(), []);
  const onKeyDown = (event: KeyboardEvent): void => {
    if (!isPlainKey(event, 'Enter')) return;
    event.preventDefault();
    if (props.text.trim()) props.onSubmit(event);
  };
  return (
    <textarea
      ref={box}
      class="command-editor"
      aria-label="Command"
      spellcheck={false}
      rows={1}
      value={props.text}
      onInput={(event) => props.onChange(event.currentTarget.value)}
      onKeyDown={onKeyDown}
    />
  );
}
