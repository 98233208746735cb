import * as vscode from 'vscode';
import { Contents } from '../changes/contents';
import { Review } from '../changes/review';
import { ReviewFile } from '../changes/review-file';
import { Conversation } from '../conversation/conversation';
import type { Ending } from '../protocol/entries';
import type { ConversationEvent } from '../protocol/events';
import type { HostMessage, Setup } from '../protocol/messages';
import type { Mode } from '../protocol/modes';
import { EMPTY_TRANSCRIPT, reduce } from '../protocol/transcript';
import type { FixRequest, Verdict } from '../protocol/verdict';
import { BlobStore } from '../system/blobs';
import type { Redactor } from '../system/redactor';
import { trackUnsaved } from './buffers';
import { editorFiles, workspaceRoots } from './editor-files';
import { onFilesChanged, onUserChange } from './file-watcher';
import { findRipgrep } from './find-ripgrep';
import type { KeyStore } from './key-store';
import { choose, showError } from './messages';
import { askHowToRewind } from './rewind-dialog';
import { labelOf, readSettings, settingOrDefault } from './settings';
import type { TestCommands } from './test-commands';
import type { WorkspaceRules } from './workspace-rules';

const AUTO_WARNING =
  'Greenlight will run any command without asking, with your rights. A command can delete files, push code or reach the network, and rewind covers only files in the workspace. Deny rules still hold.';

/** What the editor keeps for the user, outside the repo. */
export interface Stores {
  keys: KeyStore;
  testCommands: TestCommands;
  rules: WorkspaceRules;
}

/** All that a window's panels show. They hold nothing that closing them would lose. */
export class Session implements vscode.Disposable {
  private readonly messages = new vscode.EventEmitter<HostMessage>();
  private readonly reviewChanges = new vscode.EventEmitter<void>();
  readonly onMessage = this.messages.event;
  readonly onReviewChange = this.reviewChanges.event;
  /** Resolves once it is known whether there is a key. */
  readonly loaded: Promise<void>;
  readonly review: Review;
  conversation: Conversation;
  transcript = EMPTY_TRANSCRIPT;
  draft = '';
  /** What the user has typed into a card, for an answer by a key or a command. */
  answerDraft: { callId: string; note: string; command?: string } | undefined;

  private readonly subscriptions: vscode.Disposable;
  private readonly blobs: BlobStore;
  private chosenMode = settingOrDefault('mode');
  private key: Setup['key'] = 'missing';

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly stores: Stores,
    private readonly redactor: Redactor,
  ) {
    const { window, workspace } = vscode;
    this.blobs = new BlobStore(
      vscode.Uri.joinPath(context.globalStorageUri, 'conversations').fsPath,
      redactor,
    );
    this.conversation = this.createConversation();
    this.review = this.createReview();
    this.review.load().catch(showError);
    this.loaded = this.refreshKey();
    this.subscriptions = vscode.Disposable.from(
      this.messages,
      this.reviewChanges,
      onFilesChanged(() => this.conversation.noticeChanges()),
      // A repo above the root is not watched, so a commit there shows only by the last two.
      onFilesChanged(
        () => this.review.refresh(),
        [
          workspace.onDidChangeTextDocument,
          window.onDidChangeWindowState,
          window.onDidEndTerminalShellExecution,
        ],
      ),
      trackUnsaved(),
      onUserChange((path) => this.conversation.toolbox.recorder.noteUserChange(path)),
      stores.keys.onDidChange(() => this.refreshKey()),
      workspace.onDidGrantWorkspaceTrust(() => this.publishSetup()),
      workspace.onDidChangeWorkspaceFolders(() => this.publishSetup()),
      workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration('greenlight.mode')) this.chosenMode = settingOrDefault('mode');
        if (change.affectsConfiguration('greenlight')) this.publishSetup();
      }),
    );
  }

  snapshot(): HostMessage {
    const { transcript, draft, review } = this;
    return { type: 'snapshot', transcript, setup: this.setup(), pending: review.pending, draft };
  }

  /** Resolves with how the turn ended. */
  async send(text: string): Promise<Ending | undefined> {
    const { conversation } = this;
    await conversation.send(text);
    return conversation.ending;
  }

  /** Resolves with the verdict, if it came to one. */
  async fix(request: FixRequest): Promise<Verdict | undefined> {
    const { conversation } = this;
    const earlier = conversation.entries.length;
    await conversation.fix(request);
    return conversation.entries.slice(earlier).findLast((entry) => entry.type === 'verdict')?.verdict;
  }

  takeBack(text: string): void {
    if (this.conversation.takeBack(text) === 'message') this.addToDraft(text);
  }

  /** With `resend`, that takes the place of the message at `to`. */
  async rewind(to: number, resend?: string): Promise<void> {
    const { conversation } = this;
    const preview = await conversation.rewinder.preview(to);
    const request = await askHowToRewind(preview, resend !== undefined);
    if (!request) return;
    await conversation.rewind(request);
    if (conversation.ending?.status !== 'done') return;
    if (resend !== undefined) await conversation.send(resend);
    else if (request.conversation && preview.point.type === 'user') this.addToDraft(preview.point.text);
  }

  async setMode(mode: Mode): Promise<void> {
    if (mode !== 'auto' || (await choose('Turn on Full auto?', AUTO_WARNING, ['Turn On']))) {
      this.chosenMode = mode;
      this.conversation.permissions.passingRules.clear();
    }
    this.publishSetup();
  }

  /** Sends the message that was waiting for a key, if there is one. */
  keyWasSet(): void {
    if (this.conversation.ending?.remedy === 'setKey') void this.conversation.resume();
  }

  async startOver(): Promise<void> {
    const closed = this.conversation.close();
    this.conversation = this.createConversation();
    this.transcript = EMPTY_TRANSCRIPT;
    this.messages.fire(this.snapshot());
    await closed;
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private createConversation(): Conversation {
    const { keys, testCommands, rules } = this.stores;
    const conversation: Conversation = new Conversation({
      roots: workspaceRoots,
      mode: () => this.setup().mode,
      isTrusted: () => vscode.workspace.isTrusted,
      apiKey: () => keys.get(),
      settings: (root) => rules.addTo(testCommands.addTo(readSettings(root), root)),
      askTestCommand: (root, signal) => testCommands.ask(root, signal),
      rememberRules: (allowed) => void rules.add('allow', allowed).catch(showError),
      labelOf,
      findRipgrep,
      onEvent: (event) => {
        if (event.type === 'entry' && event.entry.type === 'checkpoint')
          this.review.add(event.entry).catch(showError);
        if (conversation === this.conversation) this.publish(event);
      },
      files: editorFiles,
      blobs: this.blobs,
      redactor: this.redactor,
      canAsk: true,
      injectedFolder: this.context.asAbsolutePath('dist/injected'),
    });
    return conversation;
  }

  private createReview(): Review {
    const { storageUri, globalStorageUri } = this.context;
    let shown = '';
    return new Review({
      contents: new Contents(editorFiles, this.blobs),
      redactor: this.redactor,
      file: new ReviewFile(vscode.Uri.joinPath(storageUri ?? globalStorageUri, 'review.json').fsPath),
      roots: workspaceRoots,
      isBusy: () => this.transcript.activity.busy,
      mayUseGit: () => vscode.workspace.isTrusted,
      onUndo: (undoing) => void this.conversation.noticeUndo(undoing).catch(showError),
      onChange: () => {
        const { pending } = this.review;
        const [previous, next] = [shown, (shown = pending.total > 0 ? JSON.stringify(pending) : '')];
        if (next !== previous) this.messages.fire({ type: 'pending', pending });
        if (next || previous) this.reviewChanges.fire();
      },
    });
  }

  private publish(event: ConversationEvent): void {
    this.transcript = reduce(this.transcript, event);
    this.messages.fire(event);
  }

  private addToDraft(text: string): void {
    if (this.draft !== text) this.draft = [text, this.draft].filter(Boolean).join('\n');
    this.messages.fire({ type: 'draft', text: this.draft });
  }

  private async refreshKey(): Promise<void> {
    // A locked keychain must not leave the panel blank. Its error is shown when a turn starts.
    this.key = await this.stores.keys.status().catch(() => 'missing' as const);
    this.publishSetup();
  }

  private publishSetup(): void {
    this.messages.fire({ type: 'setup', setup: this.setup() });
  }

  private setup(): Setup {
    const trusted = vscode.workspace.isTrusted;
    const mode = trusted ? this.chosenMode : 'read';
    return {
      key: this.key,
      mode,
      model: settingOrDefault('model'),
      trusted,
      hasFolder: workspaceRoots().length > 0,
    };
  }
}
