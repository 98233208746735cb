import { randomUUID } from 'node:crypto';
import * as vscode from 'vscode';
import { panelMessage, type HostMessage, type PanelAction, type PanelMessage } from '../protocol/messages';
import { showError } from './messages';
import { openLocation } from './open-location';
import type { Session } from './session';

/** All that a panel can have the editor do. */
const COMMANDS: Record<Exclude<PanelAction, 'continue' | 'retry'>, [command: string, ...args: string[]]> = {
  setKey: ['greenlight.setApiKey'],
  importKey: ['greenlight.importApiKey'],
  newConversation: ['greenlight.newConversation'],
  settings: ['workbench.action.openSettings', '@ext:greenlight.greenlight-agent'],
  runTests: ['greenlight.runTests'],
  verify: ['greenlight.verify'],
  openFolder: ['workbench.action.files.openFolder'],
};
const REVIEW_COMMANDS = {
  show: { all: 'greenlight.showChanges', file: 'greenlight.showFileChanges' },
  keep: { all: 'greenlight.keepAll', file: 'greenlight.keepFile' },
  undo: { all: 'greenlight.undoAll', file: 'greenlight.undoFile' },
};

/** One webview's page, and its channel to the session: a snapshot first, then events. */
export class PanelLink {
  hasFocus = false;
  private isReady = false;

  constructor(
    readonly container: vscode.WebviewView | vscode.WebviewPanel,
    extensionUri: vscode.Uri,
    private readonly session: Session,
    private readonly onDraft: (draft: string) => void,
  ) {
    const { webview } = container;
    const assets = vscode.Uri.joinPath(extensionUri, 'dist', 'webview');
    webview.options = { enableScripts: true, localResourceRoots: [assets] };
    webview.html = pageFor(webview, assets);
    webview.onDidReceiveMessage(async (message: unknown) => {
      try {
        await this.receive(panelMessage.parse(message));
      } catch (error) {
        showError(error);
      }
    });
    container.onDidDispose(() => (this.isReady = false));
  }

  post(message: HostMessage): void {
    if (this.isReady) void this.container.webview.postMessage(message);
  }

  private async receive(message: PanelMessage): Promise<unknown> {
    const { session, container } = this;
    const { conversation } = session;
    switch (message.type) {
      case 'ready':
        await session.loaded;
        this.isReady = true;
        return this.post(session.snapshot());
      case 'draft':
        session.draft = message.text;
        return this.onDraft(message.text);
      case 'send':
        return session.send(message.text);
      case 'fix':
        return session.fix(message.request);
      case 'acceptFindings':
        return conversation.acceptFindings();
      case 'stop':
        return conversation.stop();
      case 'decide':
        return conversation.decide(message.callId, message.answer);
      case 'answerDraft':
        return (session.answerDraft = message);
      case 'focused':
        return (this.hasFocus = message.hasFocus);
      case 'showProposal':
        return vscode.commands.executeCommand('greenlight.showProposal');
      case 'takeBack':
        return session.takeBack(message.text);
      case 'stopBackground':
        return conversation.toolbox.background.stop(message.pid);
      case 'rewind':
        return session.rewind(message.to, message.resend);
      case 'review':
        return vscode.commands.executeCommand(
          REVIEW_COMMANDS[message.action][message.path ? 'file' : 'all'],
          message.path,
        );
      case 'setMode':
        return session.setMode(message.mode);
      case 'open':
        return openLocation(message.location, 'viewColumn' in container ? container.viewColumn : undefined);
      case 'copy':
        return vscode.env.clipboard.writeText(message.text);
      case 'act':
        if (message.action === 'continue' || message.action === 'retry') return conversation.resume();
        return vscode.commands.executeCommand(...COMMANDS[message.action]);
    }
  }
}

function pageFor(webview: vscode.Webview, assets: vscode.Uri): string {
  const nonce = randomUUID();
  const asset = (name: string): string => webview.asWebviewUri(vscode.Uri.joinPath(assets, name)).toString();
  const source = webview.cspSource;
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${source}; font-src ${source}; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>Greenlight</title>
    <link rel="stylesheet" href="${asset('style.css')}">
  </head>
  <body><script nonce="${nonce}" src="${asset('main.js')}"></script></body>
</html>`;
}
