// Where conversations show: the side bar, and editor tabs.
import { isDeepStrictEqual } from 'node:util';
import * as vscode from 'vscode';
import type { HostMessage } from '../protocol/messages';
import { clip, count } from '../protocol/wording';
import { Bookmarks } from './bookmarks';
import type { Chat } from './chat';
import { showError } from './notifications';
import { PanelLink } from './panel-link';
import type { Session } from './session';

const VIEW = 'greenlight.view';
const MAX_TAB_TITLE_CHARS = 30;

/** Where a conversation shows: the side bar, or an editor tab. */
export class Panel {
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

const TAB = 'greenlight.tab';

/** Which conversation shows where. One that shows nowhere is closed. */
export class Panels implements vscode.Disposable {
  private readonly changes = new vscode.EventEmitter<void>();
  /** Fires when a panel is shown, hidden, used or given another conversation. */
  readonly onDidChange = this.changes.event;
  /** The one that was used last comes first. */
  private panels: Panel[] = [];
  readonly bookmarks: Bookmarks;
  private readonly subscriptions: vscode.Disposable;
  private side: Promise<Panel> | undefined;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly session: Session,
  ) {
    this.bookmarks = new Bookmarks(context.workspaceState, session);
    this.subscriptions = vscode.Disposable.from(
      this.changes,
      session.onMessage(({ chat, message }) => this.relay(chat, message)),
    );
  }

  /** The one that was used last comes first. */
  get inSight(): Panel[] {
    return this.panels.filter(({ isVisible }) => isVisible);
  }

  /** Where a tab is, while it is in sight. */
  get tabColumn(): vscode.ViewColumn | undefined {
    return this.panels.find(({ tab }) => tab?.visible)?.tab?.viewColumn;
  }

  showing(chat: Chat | undefined): Panel[] {
    return this.panels.filter((panel) => panel.chat === chat);
  }

  /** Its conversation is read from the disk only when it is first wanted. */
  sideBar(): Promise<Panel> {
    return (this.side ??= this.bookmarks.restore(this.bookmarks.sideBar).then((chat) => {
      const panel = new Panel(chat);
      this.panels.push(panel);
      this.bookmarks.sideBar = chat.conversation.id;
      return panel;
    }));
  }

  /** The panel that a command is meant for. A button of a tab's title passes its address. */
  async panelFor(argument: unknown): Promise<Panel> {
    if (argument instanceof Panel) return argument;
    const clicked = argument instanceof vscode.Uri ? this.panels.find(({ tab }) => tab?.active) : undefined;
    return clicked ?? this.inSight[0] ?? this.sideBar();
  }

  async adoptView(view: vscode.WebviewView): Promise<void> {
    const panel = await this.sideBar();
    view.onDidChangeVisibility(() => this.changes.fire());
    this.link(panel, view);
  }

  /** For a tab that a reload has brought back. */
  async restoreTab(tab: vscode.WebviewPanel, conversationId: string | undefined): Promise<void> {
    this.adoptTab(tab, await this.bookmarks.restore(conversationId));
  }

  openTab(chat: Chat): Panel {
    const open = this.showing(chat).find(({ tab }) => tab);
    open?.tab?.reveal();
    if (open) return open;
    const { Active, Beside } = vscode.ViewColumn;
    const column =
      this.tabColumn ?? (vscode.window.tabGroups.activeTabGroup.tabs.length > 0 ? Beside : Active);
    const options = { retainContextWhenHidden: true, enableFindWidget: true };
    return this.adoptTab(vscode.window.createWebviewPanel(TAB, 'Greenlight', column, options), chat);
  }

  /** Like `show`, but the mode, messages that could not be sent and a removed editor's chip stay with the panel. */
  replace(chat: Chat, panel: Panel): Promise<void> {
    const last = panel.chat;
    const { busy, queued } = last.transcript.activity;
    if (!busy) for (const text of queued.toReversed()) last.takeBack(text, chat);
    chat.changeMode(last.chosenMode);
    chat.addToDraft({ removed: last.draft.removed.filter((id) => id === last.inEditor?.id) });
    return this.show(chat, panel);
  }

  /** Resolves once the last conversation is closed. */
  async show(chat: Chat, panel: Panel): Promise<void> {
    const last = panel.chat;
    // One that was never stored cannot be gone back to for its draft.
    if (last.isEmpty && this.showing(last).length === 1) chat.addToDraft(last.draft);
    panel.chat = chat;
    if (!panel.tab) this.bookmarks.sideBar = chat.conversation.id;
    this.bookmarks.saveUnsent(chat);
    panel.link?.postSnapshot();
    const { text, removed } = chat.draft;
    if (text !== last.draft.text || !isDeepStrictEqual(removed, last.draft.removed))
      panel.link?.post({ type: 'draft', text, removed });
    panel.label();
    this.changes.fire();
    await this.release(last);
  }

  /** Reads a conversation again that has gone on elsewhere. */
  async reopen(last: Chat): Promise<void> {
    const chat = this.session.resume(last.conversation.folder);
    chat.addToDraft(last.draft);
    await Promise.all(this.showing(last).map((panel) => this.replace(chat, panel)));
  }

  dispose(): void {
    this.subscriptions.dispose();
    // Tabs that close with the window keep their bookmarks.
    this.panels = [];
  }

  private relay(chat: Chat, message: HostMessage, from?: Panel): void {
    const panels = this.showing(chat);
    for (const panel of panels) if (panel !== from) panel.link?.post(message);
    if (panels.length === 0 || !['activity', 'draft', 'pasted'].includes(message.type)) return;
    this.bookmarks.saveUnsent(chat);
    for (const panel of panels) panel.label();
  }

  private async release(chat: Chat): Promise<void> {
    if (this.showing(chat).length > 0) return;
    if (chat.isEmpty) this.bookmarks.discard(chat.conversation.folder);
    await this.session.close(chat);
  }

  private adoptTab(tab: vscode.WebviewPanel, chat: Chat): Panel {
    const panel = new Panel(chat, tab);
    this.panels.unshift(panel);
    tab.iconPath = vscode.Uri.joinPath(this.context.extensionUri, 'media', 'greenlight.svg');
    tab.onDidChangeViewState(() => (tab.active ? this.use(panel) : this.changes.fire()));
    tab.onDidDispose(() => {
      if (!this.panels.includes(panel)) return;
      this.panels = this.panels.filter((other) => other !== panel);
      this.release(panel.chat).catch(showError);
    });
    this.link(panel, tab);
    return panel;
  }

  private link(panel: Panel, container: vscode.WebviewView | vscode.WebviewPanel): void {
    const link = (panel.link = new PanelLink(container, this.context.extensionUri, this.session, panel, {
      onDraft: (typing) => this.relay(panel.chat, { ...typing, type: 'draft' }, panel),
      onNote: () => this.bookmarks.saveUnsent(panel.chat),
      onFocus: () => this.use(panel),
    }));
    container.onDidDispose(() => {
      if (panel.link === link) panel.link = undefined;
      this.changes.fire();
    });
    panel.label();
    this.changes.fire();
  }

  private use(panel: Panel): void {
    this.panels.sort((a, b) => Number(b === panel) - Number(a === panel));
    this.changes.fire();
  }
}
