// The list that opens on `@`. The focus stays in the message box, which hands its keys over.
import type { AriaAttributes, JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { mentionAt, type Suggestion } from '../../protocol/mentions';
import { Icon } from '../controls';
import { post } from '../host';

export interface Suggestions {
  query: string;
  suggestions: Suggestion[];
}

interface Completion {
  list: JSX.Element | undefined;
  attributes: AriaAttributes & { onBlur: () => void };
  /** Call it whenever the text or the caret has changed. */
  onCaret: (box: HTMLTextAreaElement) => void;
  /** Tells whether it took the key. */
  onKey: (key: string) => boolean;
}

const LIST = 'suggestions';

export function useCompletion(
  draft: string,
  latest: Suggestions | undefined,
  onDraft: (text: string) => void,
  onSubmit: () => void,
): Completion {
  const [caret, setCaret] = useState<number>();
  const [closedAt, setClosedAt] = useState<number>();
  const [chosen, setChosen] = useState<string>();
  /** Pressed before the answer to what was typed had come. */
  const [earlyKey, setEarlyKey] = useState<string>();
  const box = useRef<HTMLTextAreaElement>(null);
  const found = caret === undefined ? undefined : mentionAt(draft, caret);
  const typed = found?.start === closedAt ? undefined : found;
  const isCurrent = latest?.query === typed?.query;
  // The last list stays while the next is on its way, so that it does not flicker.
  const isRelated =
    typed && latest && (typed.query.startsWith(latest.query) || latest.query.startsWith(typed.query));
  const items = isRelated ? latest.suggestions : [];
  const active = Math.max(
    items.findIndex(({ mention }) => mention === chosen),
    0,
  );

  const accept = ({ mention }: Suggestion, goesOn: boolean): void => {
    if (!typed) return;
    const before = draft.slice(0, typed.start) + mention + (goesOn ? '' : ' ');
    onDraft(
      before + draft.slice(caret).replace(/^[^\s]* ?/, (rest) => (/^[\w./"-]* ?$/.test(rest) ? '' : rest)),
    );
    setCaret(before.length);
    box.current?.setSelectionRange(before.length, before.length);
  };
  const onKey = (key: string): boolean => {
    const item = items[active];
    const accepts = key === 'Enter' || key === 'Tab';
    if (!typed) return false;
    if (accepts && !isCurrent) setEarlyKey(key);
    else if (key === 'Escape' && (item || !isCurrent)) setClosedAt(typed.start);
    else if (!item || (key === 'Enter' && item.mention === draft.slice(typed.start, caret))) return false;
    else if (accepts) accept(item, key === 'Tab' && item.mention.endsWith('/'));
    else if (key === 'ArrowDown' || key === 'ArrowUp')
      setChosen(items.at((active + (key === 'ArrowUp' ? -1 : 1)) % items.length)?.mention);
    else return false;
    return true;
  };

  useLayoutEffect(() => {
    setChosen(undefined);
    if (typed) post({ type: 'suggest', query: typed.query });
    else if (!found) setClosedAt(undefined);
  }, [typed?.query, found?.start]);
  useLayoutEffect(() => {
    if (!earlyKey || (typed && !isCurrent)) return;
    setEarlyKey(undefined);
    if (typed && !onKey(earlyKey) && earlyKey === 'Enter') onSubmit();
  }, [earlyKey, isCurrent, typed?.query]);
  useLayoutEffect(
    () => document.getElementById(`${LIST}-${active}`)?.scrollIntoView({ block: 'nearest' }),
    [active],
  );

  const isOpen = items.length > 0;
  return {
    onKey,
    onCaret(element: HTMLTextAreaElement): void {
      box.current = element;
      if (element.value !== draft) setEarlyKey(undefined);
      setCaret(element.selectionStart === element.selectionEnd ? element.selectionStart : undefined);
    },
    attributes: {
      'aria-autocomplete': 'list',
      'aria-controls': isOpen ? LIST : undefined,
      'aria-activedescendant': isOpen ? `${LIST}-${active}` : undefined,
      onBlur: () => setCaret(undefined),
    },
    list: isOpen ? (
      <ul
        id={LIST}
        class="suggestions"
        role="listbox"
        aria-label="Mentions"
        onMouseDown={(event) => event.preventDefault()}
      >
        {items.map((item, index) => (
          <li
            id={`${LIST}-${index}`}
            role="option"
            aria-selected={index === active}
            title={item.mention}
            onClick={() => accept(item, false)}
          >
            <Icon name={item.icon} />
            <span>{item.label}</span> <span class="detail">{item.detail}</span>
          </li>
        ))}
      </ul>
    ) : undefined,
  };
}
