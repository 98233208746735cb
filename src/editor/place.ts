import * as vscode from 'vscode';
import { clip, count } from '../protocol/wording';
import type { Chat } from './chat';
import type { PanelLink } from './panel-link';

export const VIEW = 'greenlight.view';
const MAX_TAB_TITLE_CHARS = 30;

/** Where a conversation shows: the side bar, or an editor tab. */
export class Place {
  /** The side bar has none until it is first shown. */
  link: PanelLink | undefined;

  constructor(
    public chat: Chat,
    readonly tab?: vscode.WebviewPanel,
  ) {}

  get isVisible(): boolean {
    return this.link?.container.visible ?? false;
  }

  get hasFocus(): boolean {
    return this.isVisible && this.link?.hasFocus === true;
  }

  /** Puts the cursor in the message box. */
  async reveal(): Promise<void> {
    if (this.tab) this.tab.reveal();
    else await vscode.commands.executeCommand(`${VIEW}.focus`);
    this.link?.post({ type: 'focus' });
  }

  /** With the calls that wait, so that a hidden panel does not wait unnoticed. */
  label(): void {
    const container = this.link?.container;
    const value = this.chat.transcript.activity.awaiting.length;
    const title = clip(this.chat.title, MAX_TAB_TITLE_CHARS) || 'Greenlight';
    if (this.tab) this.tab.title = value > 0 ? `(${value}) ${title}` : title;
    else if (container && 'show' in container)
      container.badge = { value, tooltip: value > 0 ? `${count(value, 'call')} to review` : '' };
  }
}
