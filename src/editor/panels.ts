import * as vscode from 'vscode';
import { count } from '../protocol/wording';
import { PanelLink } from './panel-link';
import type { Session } from './session';

const VIEW = 'greenlight.view';
const TAB = 'greenlight.tab';

/** The two places where the panel can show: the side bar and an editor tab. */
export class Panels implements vscode.Disposable {
  private readonly visibility = new vscode.EventEmitter<void>();
  readonly onDidChangeVisibility = this.visibility.event;
  private readonly links = new Set<PanelLink>();
  private readonly subscriptions: vscode.Disposable;
  private view: vscode.WebviewView | undefined;
  private tab: vscode.WebviewPanel | undefined;
  private awaiting = 0;

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly session: Session,
  ) {
    this.subscriptions = vscode.Disposable.from(
      this.visibility,
      vscode.window.registerWebviewViewProvider(
        VIEW,
        { resolveWebviewView: (view) => this.adoptView(view) },
        { webviewOptions: { retainContextWhenHidden: true } },
      ),
      vscode.window.registerWebviewPanelSerializer(TAB, {
        deserializeWebviewPanel: (tab) => Promise.resolve(this.adoptTab(tab)),
      }),
      session.onMessage((message) => {
        for (const link of this.links) link.post(message);
        if (message.type === 'activity') this.showAwaiting(message.activity.awaiting.length);
        if (message.type === 'snapshot') this.showAwaiting(0);
      }),
    );
  }

  get isVisible(): boolean {
    return Boolean(this.view?.visible || this.tab?.visible);
  }

  get hasFocus(): boolean {
    return [...this.links].some(({ hasFocus, container }) => hasFocus && container.visible);
  }

  /** Where the tab is, while it is in sight. */
  get tabColumn(): vscode.ViewColumn | undefined {
    return this.tab?.visible ? this.tab.viewColumn : undefined;
  }

  /** Puts the cursor in the message box: of the tab if that is in sight, or else of the side bar. */
  async reveal(): Promise<void> {
    const tab = this.tab?.visible ? this.tab : undefined;
    if (tab) tab.reveal();
    else await vscode.commands.executeCommand(`${VIEW}.focus`);
    for (const link of this.links) if (link.container === (tab ?? this.view)) link.post({ type: 'focus' });
  }

  openTab(): void {
    if (this.tab) return this.tab.reveal();
    const column =
      vscode.window.tabGroups.activeTabGroup.tabs.length > 0
        ? vscode.ViewColumn.Beside
        : vscode.ViewColumn.Active;
    this.adoptTab(
      vscode.window.createWebviewPanel(TAB, 'Greenlight', column, {
        retainContextWhenHidden: true,
        enableFindWidget: true,
      }),
    );
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private adoptView(view: vscode.WebviewView): void {
    this.view = view;
    view.onDidChangeVisibility(() => this.visibility.fire());
    this.link(view);
  }

  private adoptTab(tab: vscode.WebviewPanel): void {
    // A restored tab wakes only when it is shown, which can be after a new one was opened.
    this.tab?.dispose();
    this.tab = tab;
    tab.onDidChangeViewState(() => this.visibility.fire());
    tab.iconPath = vscode.Uri.joinPath(this.extensionUri, 'media', 'greenlight.svg');
    this.link(tab);
  }

  private link(container: vscode.WebviewView | vscode.WebviewPanel): void {
    const link = new PanelLink(container, this.extensionUri, this.session, (draft) => {
      for (const other of this.links) if (other !== link) other.post({ type: 'draft', text: draft });
    });
    this.links.add(link);
    this.showAwaiting(this.awaiting);
    this.visibility.fire();
    container.onDidDispose(() => {
      this.links.delete(link);
      if (this.view === container) this.view = undefined;
      if (this.tab === container) this.tab = undefined;
      this.visibility.fire();
    });
  }

  /** So that a hidden panel does not wait unnoticed. */
  private showAwaiting(value: number): void {
    this.awaiting = value;
    if (this.view) this.view.badge = { value, tooltip: value > 0 ? `${count(value, 'call')} to review` : '' };
    if (this.tab) this.tab.title = value > 0 ? `Greenlight (${value})` : 'Greenlight';
  }
}
