import type { JSX } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import type { EntryOf, ToolUse } from '../../protocol/entries';
import type { Answer } from '../../protocol/events';
import type { Offer } from '../../protocol/views';
import { isRepeatClick, postAndRefocus } from '../controls';
import { post, useRemembered } from '../host';
import { TextBox } from '../text-box';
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
    if (isRepeatClick(event)) return;
    postAndRefocus({ type: 'decide', callId, answer: { approved, note, command, takes } });
  };
  const offersReply = preview?.type === 'diff' && laterEdits.length > 0;
  return (
    <div class="approval" role="group" aria-label={question}>
      {edited === undefined ? (
        preview && <PreviewView preview={preview} />
      ) : (
        <TextBox
          key="command"
          class="command-editor"
          label="Command"
          spellcheck={false}
          takesFocus
          value={edited}
          onChange={setEdited}
          onSubmit={(event) => decide(event, true)}
        />
      )}
      <p>
        {question} {preview?.type === 'diff' && preview.remark}
      </p>
      <TextBox
        key="note"
        label="Note for the model"
        placeholder="Note for the model (optional)"
        title="Enter rejects the call with this note"
        value={note}
        onChange={setNote}
        onSubmit={(event) => decide(event, false)}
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
