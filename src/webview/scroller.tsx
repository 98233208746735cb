import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { count } from '../protocol/wording';
import { IconButton } from './controls';
import { memory } from './host';

const NEAR_END_PX = 8;

interface Props {
  /** When this changes, as it does with each message sent, the view goes back to the end. */
  followAgainOn: string | undefined;
  /** How many calls wait for the user, at the end. */
  awaiting: number;
  /** How many rows are left out at the top. */
  earlier: number;
  children: ComponentChildren;
}

export function isFollowing(): boolean {
  return memory.get('readingAt') === undefined;
}

/** Follows new content, until the reader scrolls up or opens a row. */
export function Scroller({ followAgainOn, awaiting, earlier, children }: Props): JSX.Element {
  const viewport = useRef<HTMLElement>(null);
  /** Undefined while following. */
  const readingAt = useRef(memory.get<number>('readingAt'));
  const lastTop = useRef(0);
  const lastHeight = useRef(0);
  const lastTrigger = useRef(followAgainOn);
  const lastEarlier = useRef(earlier);
  const [isAtEnd, setAtEnd] = useState(true);

  const readAt = (top: number | undefined): void => {
    if (readingAt.current !== top) memory.set('readingAt', top);
    readingAt.current = top;
  };
  /** Tells the reader's scrolling from ours, which only ever goes to the end. */
  const settle = (): void => {
    const element = viewport.current;
    if (!element || element.clientHeight === 0) return;
    const reachedEnd = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_END_PX;
    const moved = element.scrollTop - lastTop.current;
    const hasClosedRow = element.scrollHeight < lastHeight.current;
    lastHeight.current = element.scrollHeight;
    if (reachedEnd && (moved > 0 || hasClosedRow || element.scrollTop === 0)) readAt(undefined);
    else if ((moved < 0 && !reachedEnd) || readingAt.current !== undefined) readAt(element.scrollTop);
    if (readingAt.current === undefined) element.scrollTop = element.scrollHeight;
    lastTop.current = element.scrollTop;
    setAtEnd(reachedEnd || readingAt.current === undefined);
  };
  const follow = (): void => {
    readAt(undefined);
    lastTop.current = 0;
    settle();
  };
  const holdOnOpening = ({ target }: Event): void => {
    const fold = (target as Element).closest('summary')?.parentElement as HTMLDetailsElement | undefined;
    if (fold && !fold.open) readAt(viewport.current?.scrollTop);
  };

  useLayoutEffect(() => {
    const element = viewport.current;
    if (!element) return undefined;
    element.scrollTop = readingAt.current ?? 0;
    const observer = new ResizeObserver(settle);
    for (const observed of [element, ...Array.from(element.children)]) observer.observe(observed);
    return (): void => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    const element = viewport.current;
    if (element && earlier < lastEarlier.current && readingAt.current !== undefined) {
      // Earlier rows have come in above the reader, who stays on the same line.
      element.scrollTop = lastTop.current + element.scrollHeight - lastHeight.current;
      settle();
    } else if (lastTrigger.current !== followAgainOn) follow();
    [lastTrigger.current, lastEarlier.current] = [followAgainOn, earlier];
  }, [followAgainOn, earlier]);

  return (
    <div class="scroller">
      <main ref={viewport} data-at-end={isAtEnd} onScroll={settle} onClick={holdOnOpening}>
        <div class="column">{children}</div>
      </main>
      {!isAtEnd && awaiting > 0 && (
        <button class="button" onClick={follow}>
          {count(awaiting, 'call')} to review
        </button>
      )}
      {!isAtEnd && awaiting === 0 && <IconButton icon="arrow-down" label="Go to the end" onClick={follow} />}
    </div>
  );
}
