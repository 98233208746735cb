import type { AriaAttributes, JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';

interface Props extends AriaAttributes {
  label: string;
  value: string;
  onChange: (text: string) => void;
  onSubmit: (event: UIEvent) => void;
  /** By default, unless the text is blank. */
  canSubmit?: boolean;
  /** Has the first say on a key, and tells whether it took it. */
  onKey?: (key: string) => boolean;
  onCaret?: (box: HTMLTextAreaElement, isTyping: boolean) => void;
  onBlur?: () => void;
  onEscape?: () => void;
  takesFocus?: boolean;
  id?: string;
  class?: string;
  placeholder?: string;
  title?: string;
  spellcheck?: boolean;
}

/** Grows with its text. Shift+Enter starts a new line. */
export function TextBox({
  label,
  onChange,
  onSubmit,
  canSubmit,
  onKey,
  onCaret,
  onEscape,
  takesFocus,
  ...attributes
}: Props): JSX.Element {
  const box = useRef<HTMLTextAreaElement>(null);
  useEffect(() => void (takesFocus && box.current?.focus()), []);
  const onKeyDown = (event: KeyboardEvent): void => {
    // With Alt it is a key of the editor's, and while an input method is composing it belongs to that.
    if (event.shiftKey || event.altKey || event.isComposing) return;
    if (onKey?.(event.key)) return event.preventDefault();
    if (event.key === 'Escape') onEscape?.();
    if (event.key !== 'Enter') return;
    event.preventDefault();
    if (canSubmit ?? attributes.value.trim()) onSubmit(event);
  };
  return (
    <textarea
      {...attributes}
      ref={box}
      aria-label={label}
      rows={1}
      onInput={({ currentTarget }) => {
        onCaret?.(currentTarget, true);
        onChange(currentTarget.value);
      }}
      onKeyUp={({ currentTarget }) => onCaret?.(currentTarget, false)}
      onClick={({ currentTarget }) => onCaret?.(currentTarget, false)}
      onKeyDown={onKeyDown}
    />
  );
}
