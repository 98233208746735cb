import * as vscode from 'vscode';
import type { HostMessage } from '../protocol/messages';
import { Bookmarks } from './bookmarks';
import type { Chat } from './chat';
import { showError } from './messages';
import { PanelLink } from './panel-link';
import { Place, VIEW } from './place';
import type { Session } from './session';

const TAB = 'greenlight.tab';

/** Which conversation shows where. One that shows nowhere is closed. */
export class Panels implements vscode.Disposable {
  private readonly changes = new vscode.EventEmitter<void>();
  /** Fires when a place is shown, hidden, used or given another conversation. */
  readonly onDidChange = this.changes.event;
  /** The one that was used last comes first. */
  private places: Place[] = [];
  readonly bookmarks: Bookmarks;
  private readonly subscriptions: vscode.Disposable;
  private side: Promise<Place> | undefined;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly session: Session,
  ) {
    this.bookmarks = new Bookmarks(context.workspaceState, session);
    this.subscriptions = vscode.Disposable.from(
      this.changes,
      vscode.window.registerWebviewViewProvider(
        VIEW,
        { resolveWebviewView: (view) => this.adoptView(view) },
        { webviewOptions: { retainContextWhenHidden: true } },
      ),
      vscode.window.registerWebviewPanelSerializer(TAB, {
        deserializeWebviewPanel: async (tab, state?: { conversation?: string }) =>
          void this.adoptTab(tab, await this.bookmarks.restore(state?.conversation)),
      }),
      session.onMessage(({ chat, message }) => this.relay(chat, message)),
    );
  }

  /** The one that was used last comes first. */
  get inSight(): Place[] {
    return this.places.filter(({ isVisible }) => isVisible);
  }

  /** Where a tab is, while it is in sight. */
  get tabColumn(): vscode.ViewColumn | undefined {
    return this.places.find(({ tab }) => tab?.visible)?.tab?.viewColumn;
  }

  placesOf(chat: Chat | undefined): Place[] {
    return this.places.filter((place) => place.chat === chat);
  }

  /** Its conversation is read from the disk only when it is first wanted. */
  sideBar(): Promise<Place> {
    return (this.side ??= this.bookmarks.restore(this.bookmarks.sideBar).then((chat) => {
      const place = new Place(chat);
      this.places.push(place);
      this.bookmarks.sideBar = chat.conversation.id;
      return place;
    }));
  }

  /** The place that a command is meant for. A button of a tab's title passes its address. */
  async placeFor(argument: unknown): Promise<Place> {
    if (argument instanceof Place) return argument;
    const clicked = argument instanceof vscode.Uri ? this.places.find(({ tab }) => tab?.active) : undefined;
    return clicked ?? this.inSight[0] ?? this.sideBar();
  }

  openTab(chat: Chat): Place {
    const open = this.placesOf(chat).find(({ tab }) => tab);
    open?.tab?.reveal();
    if (open) return open;
    const { Active, Beside } = vscode.ViewColumn;
    const column =
      this.tabColumn ?? (vscode.window.tabGroups.activeTabGroup.tabs.length > 0 ? Beside : Active);
    const options = { retainContextWhenHidden: true, enableFindWidget: true };
    return this.adoptTab(vscode.window.createWebviewPanel(TAB, 'Greenlight', column, options), chat);
  }

  /** Like `show`, but the mode and all that was not sent stay with the place. */
  replace(chat: Chat, place: Place): Promise<void> {
    const last = place.chat;
    const { busy, queued } = last.transcript.activity;
    if (!busy) for (const text of queued.toReversed()) last.takeBack(text);
    [chat.chosenMode, chat.draft, chat.pasted] = [last.chosenMode, last.draft, last.pasted];
    if (this.placesOf(last).length === 1) this.bookmarks.forget(last.conversation.id);
    return this.show(chat, place);
  }

  /** Resolves once the last conversation is closed. */
  async show(chat: Chat, place: Place): Promise<void> {
    const last = place.chat;
    // One that was never stored cannot be gone back to for its draft.
    if (last.isEmpty && chat.pasted !== last.pasted) chat.addToDraft(last.draft, last.pasted);
    place.chat = chat;
    if (!place.tab) this.bookmarks.sideBar = chat.conversation.id;
    this.bookmarks.saveUnsent(chat);
    place.link?.postSnapshot();
    if (chat.draft !== last.draft) place.link?.post({ type: 'draft', text: chat.draft });
    place.label();
    this.changes.fire();
    await this.release(last);
  }

  /** Reads a conversation again that has gone on elsewhere. */
  async reopen(last: Chat): Promise<void> {
    const chat = await this.session.resume(last.conversation.folder);
    await Promise.all(this.placesOf(last).map((place) => this.replace(chat, place)));
  }

  dispose(): void {
    this.subscriptions.dispose();
    // Tabs that close with the window keep their bookmarks.
    this.places = [];
  }

  private relay(chat: Chat, message: HostMessage, from?: Place): void {
    const places = this.placesOf(chat);
    for (const place of places) if (place !== from) place.link?.post(message);
    if (places.length === 0 || (message.type !== 'activity' && message.type !== 'draft')) return;
    this.bookmarks.saveUnsent(chat);
    for (const place of places) place.label();
  }

  private async release(chat: Chat): Promise<void> {
    if (this.placesOf(chat).length > 0) return;
    if (chat.isEmpty) this.bookmarks.forget(chat.conversation.id);
    await this.session.close(chat);
  }

  private async adoptView(view: vscode.WebviewView): Promise<void> {
    const place = await this.sideBar();
    view.onDidChangeVisibility(() => this.changes.fire());
    this.link(place, view);
  }

  private adoptTab(tab: vscode.WebviewPanel, chat: Chat): Place {
    const place = new Place(chat, tab);
    this.places.unshift(place);
    tab.iconPath = vscode.Uri.joinPath(this.context.extensionUri, 'media', 'greenlight.svg');
    tab.onDidChangeViewState(() => (tab.active ? this.use(place) : this.changes.fire()));
    tab.onDidDispose(() => {
      if (!this.places.includes(place)) return;
      this.places = this.places.filter((other) => other !== place);
      this.release(place.chat).catch(showError);
    });
    this.link(place, tab);
    return place;
  }

  private link(place: Place, container: vscode.WebviewView | vscode.WebviewPanel): void {
    const link = (place.link = new PanelLink(container, this.context.extensionUri, this.session, place, {
      onDraft: (text) => this.relay(place.chat, { type: 'draft', text }, place),
      onNote: () => this.bookmarks.saveUnsent(place.chat),
      onFocus: () => this.use(place),
    }));
    container.onDidDispose(() => {
      if (place.link === link) place.link = undefined;
      this.changes.fire();
    });
    place.label();
    this.changes.fire();
  }

  private use(place: Place): void {
    this.places.sort((a, b) => Number(b === place) - Number(a === place));
    this.changes.fire();
  }
}
