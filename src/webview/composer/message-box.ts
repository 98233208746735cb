// The draft as the page shows it, and the one way to send it.
import type { Chip, Typing } from '../../protocol/draft';
import { focusComposer } from '../controls';
import { post } from '../host';
import type { Suggestions } from './completion';
import { afterFiles } from './transfer';
import { stillRemoved, useChips, type Chips } from './use-chips';

export interface ShownDraft extends Typing {
  inEditor?: Chip;
  pasted: Chip[];
  /** Pasted files that the host does not have yet. */
  reading: Chip[];
  suggestions?: Suggestions;
}

export interface MessageBox {
  text: string;
  suggestions: Suggestions | undefined;
  chips: Chips;
  canSend: boolean;
  type: (text: string) => void;
  /** A button's own words go before what is typed. With `mode`, that is chosen first. */
  send: (lead?: string, mode?: 'approve' | 'edit') => void;
}

export function useMessageBox(draft: ShownDraft, onDraft: (typing: Typing) => void): MessageBox {
  const { text, removed, inEditor, pasted, reading, suggestions } = draft;
  const files = [...pasted, ...reading.filter(({ id }) => !pasted.some((file) => file.id === id))];
  const chips = useChips({ text, removed, inEditor, files }, (ids) => {
    focusComposer();
    onDraft({ text, removed: ids });
  });
  return {
    text,
    suggestions,
    chips,
    canSend: text.trim() !== '' || chips.shown.some((chip) => files.includes(chip)),
    type: (typed) => onDraft({ text: typed, removed: stillRemoved(typed, removed) }),
    send(lead, mode): void {
      const words = lead ? `${lead} ${text}`.trim() : text;
      const ids = chips.shown.map(({ id }) => id);
      focusComposer();
      onDraft({ text: '', removed: removed.filter((id) => id === inEditor?.id) });
      afterFiles(() => post({ type: 'send', text: words, chips: ids, mode }));
    },
  };
}
