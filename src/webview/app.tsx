import type { JSX } from 'preact';
import type { Pending } from '../protocol/changes';
import type { Setup } from '../protocol/messages';
import type { Transcript } from '../protocol/transcript';
import { Composer } from './composer';
import { Rows } from './rows/rows';
import { Scroller } from './scroller';
import { Status } from './status';
import { BackgroundCommands, ChangedFiles } from './trays';
import { KeySetup, Welcome } from './welcome';

interface Props {
  transcript: Transcript;
  setup: Setup;
  pending: Pending;
  draft: string;
  onDraft: (text: string) => void;
}

export function App({ transcript, setup, pending, draft, onDraft }: Props): JSX.Element {
  const { rows, activity } = transcript;
  const hasKey = setup.key === 'set';
  return (
    <>
      <Scroller
        awaiting={activity.awaiting.length}
        followAgainOn={rows.findLast((row) => row.kind === 'user' || row.kind === 'rewind')?.key}
      >
        {rows.length === 0 && !activity.busy && hasKey && <Welcome setup={setup} />}
        <Rows transcript={transcript} setup={setup} />
        <Status transcript={transcript} />
        {!hasKey && <KeySetup canImport={setup.key === 'importable'} />}
      </Scroller>
      <Composer setup={setup} busy={activity.busy} draft={draft} onDraft={onDraft} />
      <BackgroundCommands commands={activity.background} />
      <ChangedFiles pending={pending} />
    </>
  );
}
