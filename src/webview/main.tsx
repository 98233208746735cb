import { render } from 'preact';
import { NOTHING_PENDING } from '../protocol/changes';
import type { HostMessage, Setup } from '../protocol/messages';
import { EMPTY_TRANSCRIPT, PAGE_ROWS, reduce, tailOf } from '../protocol/transcript';
import { announceIn } from './announcement';
import { App } from './app';
import type { Draft } from './composer/composer';
import { acceptFiles } from './composer/transfer';
import { focusComposer, ignoreDoubleClicks } from './controls';
import { memory, post } from './host';
import { checkMissingAgain, receiveCheck } from './markdown/citation';
import { isFollowing } from './scroller';

const page = document.getElementById('page') as HTMLElement;
const announce = announceIn(document.getElementById('announcer') as HTMLElement);
let transcript = EMPTY_TRANSCRIPT;
let setup: Setup | undefined;
let pending = NOTHING_PENDING;
let draft: Draft = { text: '', pasted: [] };
let isScheduled = false;

function draw(): void {
  isScheduled = false;
  if (setup)
    render(
      <App
        conversation={memory.get('conversation')}
        transcript={transcript}
        setup={setup}
        pending={pending}
        draft={draft}
        onDraft={changeDraft}
      />,
      page,
    );
}

function changeDraft(text: string): void {
  draft = { ...draft, text };
  post({ type: 'draft', text });
  draw();
}

function receive(message: HostMessage): void {
  if (message.type === 'snapshot') {
    // The draft stays with the place, and a later snapshot can lag behind what is being typed.
    draft = { text: setup ? draft.text : message.draft, focus: message.focus, pasted: message.pasted };
    // The place that was being read may be in rows that this page does not have.
    if (!setup && message.transcript.earlier > 0) memory.set('readingAt', undefined);
    ({ transcript, setup, pending } = message);
    if (memory.get('conversation') !== message.conversation) memory.startOn(message.conversation);
    draw();
    if (document.hasFocus()) focusComposer();
  } else if (message.type === 'focus') focusComposer();
  else if (message.type === 'setup') setup = message.setup;
  else if (message.type === 'pending') pending = message.pending;
  else if (message.type === 'draft') draft = { ...draft, text: message.text };
  else if (message.type === 'inEditor') draft = { ...draft, focus: message.focus };
  else if (message.type === 'pasted') draft = { ...draft, pasted: message.pasted };
  else if (message.type === 'suggestions') draft = { ...draft, suggestions: message };
  else if (message.type === 'checked') return receiveCheck(message.key, message.checked);
  else transcript = reduce(transcript, message);
  if (message.type === 'entry' && message.entry.type === 'end') checkMissingAgain();
  if (message.type === 'entry' && transcript.rows.length > 2 * PAGE_ROWS && isFollowing())
    transcript = tailOf(transcript, PAGE_ROWS);

  announce(transcript, message.type === 'activity');
  // A fast stream sends many deltas a frame.
  if (!isScheduled) requestAnimationFrame(draw);
  isScheduled = true;
}

window.addEventListener('message', (event: MessageEvent<HostMessage>) => receive(event.data));
const tellFocus = (): void => post({ type: 'focused', hasFocus: document.hasFocus() });
for (const change of ['focus', 'blur']) window.addEventListener(change, tellFocus);
tellFocus();
acceptFiles();
ignoreDoubleClicks();
post({ type: 'ready' });
