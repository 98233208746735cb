import { render } from 'preact';
import { NOTHING_PENDING } from '../protocol/changes';
import type { HostMessage, Setup } from '../protocol/messages';
import { EMPTY_TRANSCRIPT, reduce } from '../protocol/transcript';
import { App } from './app';
import { focusComposer } from './controls';
import { memory, post } from './host';

let transcript = EMPTY_TRANSCRIPT;
let setup: Setup | undefined;
let pending = NOTHING_PENDING;
let draft = '';
let isScheduled = false;

function draw(): void {
  isScheduled = false;
  if (setup)
    render(
      <App transcript={transcript} setup={setup} pending={pending} draft={draft} onDraft={changeDraft} />,
      document.body,
    );
}

function changeDraft(text: string): void {
  draft = text;
  post({ type: 'draft', text });
  draw();
}

function receive(message: HostMessage): void {
  if (message.type === 'snapshot') {
    // A later snapshot can lag behind what is being typed.
    if (!setup) draft = message.draft;
    ({ transcript, setup, pending } = message);
    if (transcript.rows.length === 0) memory.clear();
    draw();
    if (document.hasFocus()) focusComposer();
  } else if (message.type === 'focus') focusComposer();
  else if (message.type === 'setup') setup = message.setup;
  else if (message.type === 'pending') pending = message.pending;
  else if (message.type === 'draft') draft = message.text;
  else transcript = reduce(transcript, message);

  // A fast stream sends many deltas a frame.
  if (!isScheduled) requestAnimationFrame(draw);
  isScheduled = true;
}

window.addEventListener('message', (event: MessageEvent<HostMessage>) => receive(event.data));
const tellFocus = (): void => post({ type: 'focused', hasFocus: document.hasFocus() });
for (const change of ['focus', 'blur']) window.addEventListener(change, tellFocus);
tellFocus();
post({ type: 'ready' });
