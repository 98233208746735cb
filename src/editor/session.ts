import * as vscode from 'vscode';
import { Conversation } from '../conversation/conversation';
import type { Ending } from '../protocol/entries';
import type { ConversationEvent } from '../protocol/events';
import type { HostMessage, Setup } from '../protocol/messages';
import type { Mode } from '../protocol/modes';
import { EMPTY_TRANSCRIPT, reduce } from '../protocol/transcript';
import type { FixRequest, Verdict } from '../protocol/verdict';
import type { Redactor } from '../system/redactor';
import { editorFiles, workspaceRoots } from './editor-files';
import { onFilesChanged } from './file-watcher';
import { findRipgrep } from './find-ripgrep';
import type { KeyStore } from './key-store';
import { labelOf, readSettings, settingOrDefault } from './settings';
import type { TestCommands } from './test-commands';

/** All that a window's panels show. They hold nothing that closing them would lose. */
export class Session implements vscode.Disposable {
  private readonly messages = new vscode.EventEmitter<HostMessage>();
  readonly onMessage = this.messages.event;
  /** Resolves once it is known whether there is a key. */
  readonly loaded: Promise<void>;
  draft = '';

  private readonly subscriptions: vscode.Disposable;
  private conversation: Conversation;
  private transcript = EMPTY_TRANSCRIPT;
  private chosenMode = settingOrDefault('mode');
  private key: Setup['key'] = 'missing';

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly keys: KeyStore,
    private readonly testCommands: TestCommands,
    private readonly redactor: Redactor,
  ) {
    this.conversation = this.createConversation();
    this.loaded = this.refreshKey();
    this.subscriptions = vscode.Disposable.from(
      this.messages,
      onFilesChanged(() => this.conversation.noticeChanges()),
      keys.onDidChange(() => this.refreshKey()),
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.publishSetup()),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.publishSetup()),
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration('greenlight.mode')) this.chosenMode = settingOrDefault('mode');
        if (change.affectsConfiguration('greenlight')) this.publishSetup();
      }),
    );
  }

  snapshot(): HostMessage {
    return { type: 'snapshot', transcript: this.transcript, setup: this.setup(), draft: this.draft };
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

  runTests(): Promise<void> {
    return this.conversation.runTests();
  }

  verify(): Promise<void> {
    return this.conversation.verify();
  }

  acceptFindings(): void {
    this.conversation.acceptFindings();
  }

  resume(): Promise<void> {
    return this.conversation.resume();
  }

  stop(): Promise<void> {
    return this.conversation.stop();
  }

  decide(callId: string, approved: boolean, note: string): void {
    this.conversation.decide(callId, approved, note);
  }

  setMode(mode: Mode): void {
    this.chosenMode = mode;
    this.publishSetup();
  }

  /** Sends the message that was waiting for a key, if there is one. */
  keyWasSet(): void {
    if (this.conversation.ending?.remedy === 'setKey') void this.resume();
  }

  async startOver(): Promise<void> {
    const stopped = this.stop();
    this.conversation = this.createConversation();
    this.transcript = EMPTY_TRANSCRIPT;
    this.messages.fire(this.snapshot());
    await stopped;
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private createConversation(): Conversation {
    const conversation: Conversation = new Conversation({
      roots: workspaceRoots,
      mode: () => this.setup().mode,
      apiKey: () => this.keys.get(),
      settings: (root) => this.testCommands.addTo(readSettings(root), root),
      askTestCommand: (root, signal) => this.testCommands.ask(root, signal),
      labelOf,
      findRipgrep,
      onEvent: (event) => {
        if (conversation === this.conversation) this.publish(event);
      },
      files: editorFiles,
      redactor: this.redactor,
      canAsk: true,
      stateFolder: vscode.Uri.joinPath(this.context.globalStorageUri, 'conversations').fsPath,
      injectedFolder: this.context.asAbsolutePath('dist/injected'),
    });
    return conversation;
  }

  private publish(event: ConversationEvent): void {
    this.transcript = reduce(this.transcript, event);
    this.messages.fire(event);
  }

  private async refreshKey(): Promise<void> {
    // A locked keychain must not leave the panel blank. Its error is shown when a turn starts.
    this.key = await this.keys.status().catch(() => 'missing' as const);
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
