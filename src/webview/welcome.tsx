// What the panel shows before there is a conversation, or a key.
import type { JSX } from 'preact';
import type { PanelMessage, Setup } from '../protocol/messages';
import { ActionButton, Icon, postAndRefocus } from './controls';

const QUESTION = 'Explain how this project is laid out';
const STARTERS: { icon: string; text: string; message: PanelMessage }[] = [
  { icon: 'verified', text: 'Fix Until Tests Pass', message: { type: 'fix', request: {} } },
  { icon: 'beaker', text: 'Run the tests', message: { type: 'act', action: 'runTests' } },
  { icon: 'book', text: QUESTION, message: { type: 'send', text: QUESTION } },
];

export function Welcome({ setup }: { setup: Setup }): JSX.Element {
  if (!setup.hasFolder) {
    return (
      <section class="welcome">
        <h1>Open a folder</h1>
        <p>Greenlight works on the code in this window's workspace.</p>
        <ActionButton action="openFolder" label="Open Folder" />
      </section>
    );
  }
  return (
    <section class="welcome">
      <h1>Greenlight</h1>
      <p>Ask about this repo, or have a failing test fixed. Every tool call shows here for you to review.</p>
      {!setup.trusted && <p>This workspace is in Restricted Mode, so Greenlight only reads.</p>}
      {STARTERS.filter(({ message }) => message.type === 'send' || setup.mode !== 'read').map(
        ({ icon, text, message }) => (
          <button class="starter" onClick={() => postAndRefocus(message)}>
            <Icon name={icon} /> {text}
          </button>
        ),
      )}
    </section>
  );
}

export function KeySetup({ canImport }: { canImport: boolean }): JSX.Element {
  return (
    <section class="welcome">
      <h1>Greenlight needs an API key</h1>
      <p>
        Create one in the <a href="https://platform.claude.com/settings/keys">Claude Console</a>, under API
        keys. A Claude subscription (Pro or Max) is not an API key: the API is billed separately, by use.
      </p>
      <ActionButton action="setKey" label="Enter API key" />
      {canImport && <ActionButton action="importKey" label="Import ANTHROPIC_API_KEY" secondary />}
      <p class="footnote">
        <Icon name="lock" /> The key is kept in VS Code's secret storage.
      </p>
    </section>
  );
}
