// The list that opens on `@` and `/`. The focus stays in the message box, which hands its keys over.
import type { AriaAttributes, JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Suggestion } from '../../protocol/mentions';
import { Icon } from '../controls';
import { post } from '../host';
import { completed, mentionAt, type Typed } from './typing';

export interface Suggestions {
  query: string;
  suggestions: Suggestion[];
}

interface Completion {
  list: JSX.Element | undefined;
  attributes: AriaAttributes & { onBlur: () => void };
  /** Call it whenever the text or the caret has changed. */
  onCaret: (box: HTMLTextAreaElement, isTyping: boolean) => void;
  /** Tells whether it took the key. */
  onKey: (key: string) => boolean;
}

const LIST = 'suggestions';

export function useCompletion(
  draft: string,
  latest: Suggestions | undefined,
  onSubmit: () => void,
): Completion {
  /** Where the user is typing. Moving the caret onto an old mention opens nothing. */
  const [caret, setCaret] = useState<number>();
  const [closedAt, setClosedAt] = useState<number>();
  const [chosen, setChosen] = useState<string>();
  /** A key that was pressed before the answer to what was typed had come. */
  const [early, setEarly] = useState<{ key: string; typed: Typed }>();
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

  /** False when there is nothing to complete, and the key is left to do what it does otherwise. */
  const accept = (item: Suggestion | undefined, { start, end }: Typed, key: string): boolean => {
    if (!item || !box.current || (key === 'Enter' && item.mention === draft.slice(start, end))) return false;
    const goesOn = key === 'Tab' && !early && /\/"?$/.test(item.mention);
    const { text, replaces } = completed(item.mention, draft.slice(end), goesOn);
    replaceRange(box.current, start, end + replaces, text);
    if (!goesOn) setCaret(undefined);
    return true;
  };
  const onKey = (key: string): boolean => {
    if (!typed || !box.current) return false;
    const accepts = key === 'Enter' || key === 'Tab';
    if (accepts && isCurrent) return accept(items[active], typed, key);
    if (accepts) {
      // What is typed next must not join the query.
      replaceRange(box.current, typed.end, typed.end, ' ');
      setCaret(undefined);
      setEarly({ key, typed });
    } else if (key === 'Escape' && (items.length > 0 || !isCurrent)) setClosedAt(typed.start);
    else if (items.length > 0 && (key === 'ArrowDown' || key === 'ArrowUp'))
      setChosen(items.at((active + (key === 'ArrowUp' ? -1 : 1)) % items.length)?.mention);
    else return false;
    return true;
  };

  useLayoutEffect(() => {
    setChosen(undefined);
    if (typed && !early) post({ type: 'suggest', query: typed.query });
    else if (!found) setClosedAt(undefined);
  }, [typed?.query, found?.start, early]);
  useLayoutEffect(() => {
    if (!early) return;
    const isStillThere = mentionAt(draft, early.typed.end)?.query === early.typed.query;
    if (isStillThere && latest?.query !== early.typed.query) return;
    setEarly(undefined);
    if (isStillThere && !accept(latest?.suggestions[0], early.typed, early.key) && early.key === 'Enter')
      onSubmit();
  }, [early, latest, draft]);
  useLayoutEffect(
    () => document.getElementById(`${LIST}-${active}`)?.scrollIntoView({ block: 'nearest' }),
    [active],
  );

  const isOpen = items.length > 0;
  return {
    onKey,
    onCaret(element: HTMLTextAreaElement, isTyping: boolean): void {
      box.current = element;
      const { selectionStart: at } = element;
      setCaret((before) => (isTyping || at === before ? at : undefined));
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
        aria-label={typed?.query.startsWith('/') ? 'Commands' : 'Mentions'}
        onMouseDown={(event) => event.preventDefault()}
      >
        {items.map((item, index) => (
          <li
            id={`${LIST}-${index}`}
            role="option"
            aria-selected={index === active}
            title={`${item.mention} ${item.detail}`}
            onClick={() => typed && accept(item, typed, '')}
          >
            <Icon name={item.icon} />
            <span>{item.label}</span> <span class="detail">{item.detail}</span>
          </li>
        ))}
      </ul>
    ) : undefined,
  };
}

/** As typing would, so that Undo takes it back. A caret beyond the range keeps its place. */
function replaceRange(box: HTMLTextAreaElement, start: number, end: number, text: string): void {
  const beyond = Math.max(box.selectionEnd - end, 0);
  box.focus();
  box.setSelectionRange(start, end);
  document.execCommand('insertText', false, text);
  box.setSelectionRange(start + text.length + beyond, start + text.length + beyond);
}
