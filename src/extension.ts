import * as vscode from 'vscode';
import { KeyStore } from './editor/key-store';
import { Panels } from './editor/panels';
import { reviewCommands } from './editor/review/commands';
import { provideOriginals } from './editor/review/diffs';
import { Marks } from './editor/review/marks';
import { Session } from './editor/session';
import { TestCommands } from './editor/test-commands';
import { WaitingCall } from './editor/waiting-call';
import { WorkspaceRules } from './editor/workspace-rules';
import { Redactor } from './system/redactor';

let session: Session | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const redactor = new Redactor();
  const keys = new KeyStore(context.secrets, redactor);
  const testCommands = new TestCommands(context.workspaceState);
  const rules = new WorkspaceRules(context.workspaceState);
  const current = (session = new Session(context, { keys, testCommands, rules }, redactor));
  const panels = new Panels(context.extensionUri, current);
  const waiting = new WaitingCall(current, panels);

  const commands: Record<string, (argument?: unknown) => unknown> = {
    async open(prompt) {
      await panels.reveal();
      return typeof prompt === 'string' ? current.send(prompt) : undefined;
    },
    async fixUntilTestsPass(argument) {
      await panels.reveal();
      return current.fix(typeof argument === 'string' ? { instructions: argument } : {});
    },
    runTests: () => Promise.all([current.conversation.runTests(), panels.reveal()]),
    verify: () => Promise.all([current.conversation.verify(), panels.reveal()]),
    setTestCommand: () => testCommands.choose(),
    openInEditor: () => panels.openTab(),
    newConversation: () => Promise.all([current.startOver(), panels.reveal()]),
    stop: () => current.conversation.stop(),
    approve: () => waiting.decide(true),
    reject: () => waiting.decide(false),
    showProposal: () => waiting.showDiff(),
    manageRules: () => rules.manage(current.conversation.permissions.passingRules),
    ...reviewCommands(current.review, panels),
    setApiKey: async () => (await keys.promptForKey()) && current.keyWasSet(),
    importApiKey: async () => (await keys.importFromEnvironment()) && current.keyWasSet(),
    clearApiKey: () => Promise.all([keys.clear(), current.conversation.stop()]),
  };
  context.subscriptions.push(
    current,
    panels,
    waiting,
    new Marks(current),
    provideOriginals(current),
    ...Object.entries(commands).map(([name, run]) =>
      vscode.commands.registerCommand(`greenlight.${name}`, run),
    ),
  );
}

export async function deactivate(): Promise<void> {
  await session?.conversation.close();
}
