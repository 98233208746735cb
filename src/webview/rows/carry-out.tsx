import type { JSX } from 'preact';
import { isRepeatClick, postAndRefocus } from '../controls';

export function CarryOut(): JSX.Element {
  const carryOut = (event: UIEvent, mode: 'approve' | 'edit'): void => {
    if (!isRepeatClick(event)) postAndRefocus({ type: 'carryOut', mode });
  };
  return (
    <div class="buttons">
      <button
        class="button"
        title="Asks before each edit and command"
        onClick={(event) => carryOut(event, 'approve')}
      >
        Carry out the plan
      </button>
      <button
        class="button secondary"
        title="Edits and runs tests without asking"
        onClick={(event) => carryOut(event, 'edit')}
      >
        With Auto-edit
      </button>
    </div>
  );
}
