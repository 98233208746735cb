import type { JSX } from 'preact';
import type { Attachment, Focus } from '../../protocol/attachments';
import { MODES, type Mode, type Setup } from '../../protocol/messages';
import { focusComposer, IconButton, postAndRefocus, TextBox } from '../controls';
import { post } from '../host';
import { ServersButton } from '../trays';
import { DraftChips } from './chips';
import { useCompletion, type Suggestions } from './completion';
import { afterFiles } from './transfer';

const MODE_LABELS: Record<Mode, string> = {
  read: 'Read only',
  approve: 'Approve each change',
  edit: 'Auto-edit',
  auto: 'Full auto',
};

const MODE_HINTS: Record<Mode, string> = {
  read: 'Reads, searches and looks at git history. Changes nothing.',
  approve: 'Asks before each edit and command, and before the first test run.',
  edit: 'Edits files and runs tests without asking. Asks before a command.',
  auto: 'Runs any command too. Asks only about secrets, editor and git settings, and paths outside the workspace.',
};

export interface Draft {
  text: string;
  focus?: Focus;
  pasted: Attachment[];
  suggestions?: Suggestions;
}

interface Props {
  setup: Setup;
  busy: boolean;
  draft: Draft;
  onDraft: (text: string) => void;
}

export function Composer({ setup, busy, draft, onDraft }: Props): JSX.Element {
  const { text, focus, pasted } = draft;
  const canSend = text.trim() !== '' || pasted.length > 0;
  const send = (): void => {
    focusComposer();
    afterFiles(() => post({ type: 'send', text }));
    onDraft('');
  };
  const completion = useCompletion(text, draft.suggestions, send);
  const stop = (): void => postAndRefocus({ type: 'stop' });
  const model = [setup.model.replace(/^claude-/, ''), setup.effort].filter(Boolean).join(' · ');

  return (
    <footer class="composer">
      {completion.list}
      <DraftChips focus={focus} pasted={pasted} />
      <TextBox
        {...completion.attributes}
        onCaret={completion.onCaret}
        onKey={completion.onKey}
        canSubmit={canSend}
        id="message"
        label="Message"
        placeholder={busy ? 'Add to the task' : 'Ask, or type @ or /'}
        value={text}
        onChange={onDraft}
        onSubmit={send}
        onEscape={busy ? stop : undefined}
      />
      <div class="toolbar">
        <select
          aria-label="Mode"
          title={
            setup.trusted
              ? MODE_HINTS[setup.mode]
              : 'Trust this workspace to let Greenlight edit and run tests.'
          }
          value={setup.mode}
          disabled={!setup.trusted}
          onChange={(event) => post({ type: 'setMode', mode: event.currentTarget.value as Mode })}
        >
          {MODES.map((mode) => (
            <option value={mode} title={MODE_HINTS[mode]}>
              {MODE_LABELS[mode]}
            </option>
          ))}
        </select>
        <button
          class="model"
          aria-label={`Model: ${model}`}
          title={`${setup.model}: choose the model and effort`}
          onClick={() => post({ type: 'act', action: 'pickModel' })}
        >
          {model}
        </button>
        <ServersButton servers={setup.servers} />
        {busy && <IconButton icon="debug-stop" label="Stop" onClick={stop} />}
        <IconButton icon="send" label="Send" onClick={send} disabled={!canSend} />
      </div>
    </footer>
  );
}
