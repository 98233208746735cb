import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';

interface Props {
  label: string;
  value: string;
  onChange: (text: string) => void;
  /** On Enter, unless the text is blank. */
  onSubmit: (event: UIEvent) => void;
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
  onEscape,
  takesFocus,
  ...attributes
}: Props): JSX.Element {
  const box = useRef<HTMLTextAreaElement>(null);
  useEffect(() => void (takesFocus && box.current?.focus()), []);
  const onKeyDown = (event: KeyboardEvent): void => {
    // With Alt it is a key of the editor's, and while an input method is composing it belongs to that.
    if (event.shiftKey || event.altKey || event.isComposing) return;
    if (event.key === 'Escape') onEscape?.();
    if (event.key !== 'Enter') return;
    event.preventDefault();
    if (attributes.value.trim()) onSubmit(event);
  };
  return (
    <textarea
      {...attributes}
      ref={box}
      aria-label={label}
      rows={1}
      onInput={(event) => onChange(event.currentTarget.value)}
      onKeyDown={onKeyDown}
    />
  );
}
