import { homedir } from 'node:os';
import { join } from 'node:path';
import * as vscode from 'vscode';
import { cleanUpScratchCopies } from '../changes/copy/scratch-copy';
import { Review } from '../changes/review';
import { Timeline } from '../changes/timeline';
import type { Host } from '../conversation/host';
import { priceOf } from '../model/catalog';
import { ModelCatalog } from '../model/endpoint';
import { hideCredentials } from '../model/providers';
import type { HostMessage, Setup } from '../protocol/messages';
import { BlobStore } from '../system/blobs';
import { entriesOf } from '../system/file-tree';
import { Archive, dataFolder, remove, type Stored } from '../system/log/archive';
import { distrustProjects } from '../system/programs';
import { Redactor } from '../system/redactor';
import { Searcher } from '../system/searcher';
import { trackUnsaved } from './buffers';
import { Chat } from './chat';
import { FocusTracker } from './context/focus';
import { WorkspacePaths } from './context/suggestions';
import { editorFiles, excludesOf, findRipgrep, workspaceRoots } from './editor-files';
import { onFilesChanged, onUserChange } from './file-watcher';
import { EditorHooks } from './hooks';
import { KeyStore } from './key-store';
import { editorLanguage } from './language/editor-language';
import { EditorServers } from './mcp/editor-servers';
import { showError } from './notifications';
import { chosenPython } from './python';
import { REVIEW_FILE, reviewPathOf } from './review/stored';
import {
  currentPlace,
  labelOf,
  readSettings,
  settingOrDefault,
  TestCommands,
  WorkspaceRules,
} from './settings';

const MODEL_LISTS = 'modelLists';

/** A window's open conversations, and what they share. */
export class Session implements vscode.Disposable {
  private readonly messages = new vscode.EventEmitter<{ chat: Chat; message: HostMessage }>();
  private readonly reviewChanges = new vscode.EventEmitter<void>();
  readonly onMessage = this.messages.event;
  readonly onReviewChange = this.reviewChanges.event;
  /** Resolves once it is known whether there is a key. */
  readonly loaded: Promise<void>;
  readonly output = vscode.window.createOutputChannel('Greenlight', { log: true });
  readonly keys: KeyStore;
  readonly testCommands: TestCommands;
  readonly rules: WorkspaceRules;
  readonly host: Omit<Host, 'mode' | 'onEvent'> & { servers: EditorServers; hooks: EditorHooks };
  readonly review: Review;
  readonly paths: WorkspacePaths;
  chats: Chat[] = [];

  private readonly focus = new FocusTracker(() => this.chats.forEach((chat) => chat.publishFocus()));
  private readonly subscriptions: vscode.Disposable;
  private key: Setup['key'] = 'missing';

  constructor(private readonly context: vscode.ExtensionContext) {
    const { window, workspace } = vscode;
    distrustProjects(workspaceRoots());
    const redactor = new Redactor();
    this.keys = new KeyStore(context.secrets);
    // Not ours to use until they are imported or chosen, but just as secret.
    hideCredentials(settingOrDefault('provider'), redactor);
    this.testCommands = new TestCommands(context.workspaceState);
    this.rules = new WorkspaceRules(context.workspaceState);
    this.host = this.createHost(redactor);
    void cleanUpScratchCopies(this.host.timeline);
    this.paths = new WorkspacePaths(new Searcher(this.host));
    this.review = this.createReview();
    this.review.load().catch(showError);
    this.loaded = this.refreshKey();
    this.subscriptions = vscode.Disposable.from(
      this.messages,
      this.reviewChanges,
      this.output,
      this.focus,
      this.paths,
      this.host.servers,
      this.host.hooks,
      // A stale verdict is looked at again when a turn ends, so that each save does not cost a snapshot for good.
      onFilesChanged(() =>
        this.inEach(
          async ({ conversation }) =>
            conversation.state.cards.at(-1)?.isStale || conversation.noticeChanges(),
        ),
      ),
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
      onUserChange(this.host.timeline),
      this.keys.onDidChange(() => this.refreshKey()),
      workspace.onDidGrantWorkspaceTrust(() => this.publishSetup()),
      workspace.onDidChangeWorkspaceFolders(() => distrustProjects(workspaceRoots())),
      workspace.onDidChangeWorkspaceFolders(() => this.publishSetup()),
      workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration('greenlight.mode'))
          for (const chat of this.chats) chat.changeMode(settingOrDefault('mode'));
        if (change.affectsConfiguration('greenlight.provider')) {
          hideCredentials(settingOrDefault('provider'), redactor);
          void this.refreshKey();
        } else if (change.affectsConfiguration('greenlight')) this.publishSetup();
      }),
    );
  }

  open(storedFolder?: string): Chat {
    let chat: Chat | undefined = undefined;
    chat = new Chat(this.host, this.focus, (message) => chat && this.publish(chat, message), storedFolder);
    this.chats.push(chat);
    return chat;
  }

  /** Throws why the stored conversation cannot be taken up. */
  resume(folder: string): Chat {
    const chat = this.open(folder);
    // The files may have changed since its last verdict.
    chat.conversation.noticeChanges().catch(showError);
    chat.loadTitle();
    return chat;
  }

  find(folder: string): Chat | undefined {
    return this.chats.find(({ conversation }) => conversation.folder === folder);
  }

  close(chat: Chat): Promise<void> {
    this.chats = this.chats.filter((other) => other !== chat);
    return chat.conversation.close();
  }

  /** With the stored copies of files that nothing else needs. */
  async delete({ id, folder }: Pick<Stored, 'id' | 'folder'>): Promise<void> {
    await remove(folder);
    await this.review.settled();
    // The editor gives each workspace a folder, with one in it for each extension.
    const { storageUri, globalStorageUri, extension } = this.context;
    const workspaces = storageUri
      ? join(storageUri.fsPath, '..', '..')
      : join(globalStorageUri.fsPath, '..', '..', 'workspaceStorage');
    const folders = entriesOf(workspaces).map(({ name }) => join(workspaces, name, extension.id));
    await this.host.timeline.forget(
      id,
      [globalStorageUri.fsPath, ...folders].map((each) => join(each, REVIEW_FILE)),
    );
  }

  async inEach(act: (chat: Chat) => Promise<unknown>): Promise<void> {
    await Promise.all(this.chats.map(act));
  }

  /** Sends the messages that were waiting for a key, its workspace or a provider. */
  keyWasSet(): void {
    for (const { conversation } of this.chats)
      if (['setKey', 'setWorkspace'].includes(conversation.ending?.remedy ?? '')) void conversation.resume();
  }

  setupOf({ mode }: Chat): Setup {
    const [model, effort] = [settingOrDefault('model'), settingOrDefault('effort')];
    const { efforts } = this.host.catalog.infoOf(currentPlace(), model);
    return {
      key: this.key,
      mode,
      model,
      effort: effort !== 'default' && efforts.length > 0 ? effort : undefined,
      hasPrice: priceOf(model, settingOrDefault('prices')) !== undefined,
      trusted: vscode.workspace.isTrusted,
      hasFolder: workspaceRoots().length > 0,
      servers: this.host.servers.views,
      hooks: this.host.hooks.requests,
    };
  }

  publishSetup(): void {
    for (const chat of this.chats) {
      this.publish(chat, { type: 'setup', setup: this.setupOf(chat) });
      chat.conversation.noticeSettings();
    }
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private publish(chat: Chat, message: HostMessage): void {
    this.messages.fire({ chat, message });
  }

  private createHost(redactor: Redactor): Session['host'] {
    const { context, keys, testCommands, rules } = this;
    const stateFolder = vscode.Uri.joinPath(context.globalStorageUri, 'conversations').fsPath;
    return {
      roots: workspaceRoots,
      isTrusted: () => vscode.workspace.isTrusted,
      apiKey: () => keys.get(),
      workspaceId: () => keys.workspaceId(),
      settings: (root) => ({
        ...rules.addTo(testCommands.addTo(readSettings(root), root)),
        python: chosenPython(root),
      }),
      askTestCommand: (root, signal) => testCommands.ask(root, signal),
      rememberRules: (allowed) => void rules.add('allow', allowed).catch(showError),
      labelOf,
      findRipgrep,
      excludes: excludesOf,
      language: editorLanguage,
      servers: new EditorServers(context, { redactor, stateFolder, onChange: () => this.publishSetup() }),
      hooks: new EditorHooks(context.globalState, () => this.publishSetup()),
      homeFolder: homedir(),
      editorFolder: join(context.globalStorageUri.fsPath, '..', '..'),
      trace: (line) => this.output.info(line),
      catalog: new ModelCatalog(
        context.globalState.get(MODEL_LISTS),
        (lists) => void context.globalState.update(MODEL_LISTS, lists),
      ),
      files: editorFiles,
      archive: new Archive(stateFolder, workspaceRoots),
      timeline: new Timeline({
        roots: workspaceRoots,
        files: editorFiles,
        blobs: new BlobStore(stateFolder, redactor),
        folder: join(dataFolder(), 'baselines'),
        mayUseGit: () => vscode.workspace.isTrusted,
      }),
      redactor,
      canAsk: true,
      injectedFolder: context.asAbsolutePath('dist/injected'),
    };
  }

  private createReview(): Review {
    let shown = '';
    return new Review({
      timeline: this.host.timeline,
      path: reviewPathOf(this.context),
      isBusy: () => this.chats.some(({ transcript }) => transcript.activity.busy),
      onError: showError,
      onUndo: (undoing) =>
        void this.inEach(({ conversation }) => conversation.noticeUndo(undoing)).catch(showError),
      onChange: () => {
        const { pending } = this.review;
        const [previous, next] = [shown, (shown = pending.total > 0 ? JSON.stringify(pending) : '')];
        if (next !== previous)
          for (const chat of this.chats) this.publish(chat, { type: 'pending', pending });
        if (next || previous) this.reviewChanges.fire();
      },
    });
  }

  private async refreshKey(): Promise<void> {
    // A locked keychain must not leave the panel blank. Its error is shown when a turn starts.
    const status = await this.keys.status().catch(() => 'missing' as const);
    this.key = settingOrDefault('provider') === 'anthropic' ? status : 'set';
    void vscode.commands.executeCommand('setContext', 'greenlight.hasKey', this.key === 'set');
    this.publishSetup();
  }
}
