// The ways back: from a message, from a call, and from a rewind.
import type { JSX } from 'preact';
import type { RowOf } from '../../protocol/transcript';
import { Icon, IconButton, postAndRefocus } from '../controls';

export function RewindButton({ to, what }: { to: number; what: string }): JSX.Element {
  return (
    <IconButton
      icon="history"
      label={`Rewind to before this ${what}`}
      onClick={() => postAndRefocus({ type: 'rewind', to })}
    />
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
