import type { JSX } from 'preact';
import type { Pending } from '../protocol/changes';
import type { Setup } from '../protocol/messages';
import { PAGE_ROWS, type Transcript } from '../protocol/transcript';
import { count } from '../protocol/wording';
import { Composer, type Draft } from './composer/composer';
import { post } from './host';
import { CarryOut } from './rows/carry-out';
import { endsWithPlan } from './rows/plan';
import { Rows } from './rows/rows';
import { Scroller } from './scroller';
import { ServerTray } from './servers';
import { Status } from './status';
import { BackgroundCommands, ChangedFiles } from './trays';
import { Usage } from './usage';
import { KeySetup, Welcome } from './welcome';

interface Props {
  conversation: string | undefined;
  transcript: Transcript;
  setup: Setup;
  pending: Pending;
  draft: Draft;
  onDraft: (text: string) => void;
}

/** The button moves out of view or vanishes, so the focus goes to the row that the reader is at. */
function showEarlier(shown: number): void {
  const firstRow = document.querySelector<HTMLElement>('.rows > *');
  firstRow?.setAttribute('tabindex', '-1');
  firstRow?.focus({ preventScroll: true });
  post({ type: 'showRows', count: shown + PAGE_ROWS });
}

export function App({ conversation, transcript, setup, pending, draft, onDraft }: Props): JSX.Element {
  const { rows, earlier, activity } = transcript;
  const hasKey = setup.key === 'set';
  return (
    <>
      <Scroller
        key={conversation}
        earlier={earlier}
        awaiting={activity.awaiting.length}
        followAgainOn={rows.findLast((row) => row.kind === 'user' || row.kind === 'rewind')?.key}
      >
        {rows.length === 0 && !activity.busy && hasKey && <Welcome setup={setup} />}
        {(rows.length > 0 || activity.busy) && <h1 class="unseen">Conversation</h1>}
        {earlier > 0 && (
          <button class="link earlier" onClick={() => showEarlier(rows.length)}>
            Show earlier ({count(earlier, 'row')})
          </button>
        )}
        <Rows transcript={transcript} setup={setup} />
        {setup.mode === 'read' && setup.trusted && !activity.busy && endsWithPlan(rows) && <CarryOut />}
        <Status transcript={transcript} />
        {!hasKey && <KeySetup canImport={setup.key === 'importable'} />}
      </Scroller>
      <Composer setup={setup} busy={activity.busy} draft={draft} onDraft={onDraft} />
      <Usage transcript={transcript} hasPrice={setup.hasPrice} />
      <ServerTray servers={setup.servers} />
      <BackgroundCommands commands={activity.background} />
      <ChangedFiles pending={pending} />
    </>
  );
}
