// The small pieces that several parts of the panel use.
import type { AriaAttributes, ComponentChildren, JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { PanelAction, PanelMessage } from '../protocol/messages';
import type { Location } from '../protocol/views';
import { post, useRemembered } from './host';

export function Icon({ name, spin }: { name: string; spin?: boolean }): JSX.Element {
  return <span class={`codicon codicon-${name}${spin ? ' spin' : ''}`} aria-hidden="true" />;
}

interface IconButtonProps {
  icon: string;
  label: string;
  onClick: (event: UIEvent) => void;
  disabled?: boolean;
}

export function IconButton({ icon, label, onClick, disabled }: IconButtonProps): JSX.Element {
  return (
    <button class="icon-button" aria-label={label} title={label} onClick={onClick} disabled={disabled}>
      <Icon name={icon} />
    </button>
  );
}

export function ActionButton(props: {
  action: PanelAction;
  label: string;
  secondary?: boolean;
}): JSX.Element {
  return (
    <button
      class={props.secondary ? 'button secondary' : 'button'}
      onClick={() => postAndRefocus({ type: 'act', action: props.action })}
    >
      {props.label}
    </button>
  );
}

export function CopyButton({ text, label = 'Copy' }: { text: string; label?: string }): JSX.Element {
  const [copied, setCopied] = useState(false);
  const copy = (): void => {
    post({ type: 'copy', text });
    setCopied(true);
    setTimeout(() => setCopied(false), 1_500);
  };
  return <IconButton icon={copied ? 'check' : 'copy'} label={copied ? 'Copied' : label} onClick={copy} />;
}

export function FileLink({
  location,
  children,
}: {
  location: Location;
  children: ComponentChildren;
}): JSX.Element {
  const open = (event: Event): void => {
    event.preventDefault();
    event.stopPropagation();
    post({ type: 'open', location });
  };
  return (
    <a href="#" title={`Open ${location.path}${location.line ? `:${location.line}` : ''}`} onClick={open}>
      {children}
    </a>
  );
}

/** `cart.js:9` */
export function shortPlace({ path, line }: Location): string {
  return path.replace(/.*[\\/]/, '') + (line ? `:${line}` : '');
}

/** It stays when pressed, and so keeps the focus. */
export function MoreButton({
  isOpen,
  onToggle,
}: {
  isOpen: boolean;
  onToggle: (isOpen: boolean) => void;
}): JSX.Element {
  return (
    <button class="link" aria-expanded={isOpen} onClick={() => onToggle(!isOpen)}>
      {isOpen ? 'Show less' : 'Show more'}
    </button>
  );
}

interface FoldProps {
  name: string;
  summary: ComponentChildren;
  /** Called only while open, so that a long conversation stays light. */
  body: () => ComponentChildren;
}

export function Fold({ name, summary, body }: FoldProps): JSX.Element {
  const [open, setOpen] = useRemembered(`open ${name}`, false);
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {open && <div class="fold">{body()}</div>}
    </details>
  );
}

export function focusComposer(): void {
  document.getElementById('message')?.focus();
}

/** For a button that is about to vanish, and would take the focus with it. */
export function postAndRefocus(message: PanelMessage): void {
  focusComposer();
  post(message);
}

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

/** The second half of a double click would act again, or land on whichever button has taken the first one's place. */
export function ignoreDoubleClicks(): void {
  const ignore = (event: MouseEvent): void => {
    const button = event.target instanceof Element && event.target.closest('button:not([aria-expanded])');
    if (button && event.detail > 1) event.stopPropagation();
  };
  window.addEventListener('click', ignore, true);
}
