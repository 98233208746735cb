import * as vscode from 'vscode';
import { KeyStore } from './editor/key-store';
import { Panels } from './editor/panels';
import { Session } from './editor/session';
import { TestCommands } from './editor/test-commands';
import { Redactor } from './system/redactor';

let session: Session | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const redactor = new Redactor();
  const keys = new KeyStore(context.secrets, redactor);
  const testCommands = new TestCommands(context.workspaceState);
  const current = (session = new Session(context, keys, testCommands, redactor));
  const panels = new Panels(context.extensionUri, current);

  const commands: Record<string, (argument?: unknown) => unknown> = {
    async open(prompt) {
      await panels.reveal();
      return typeof prompt === 'string' ? current.send(prompt) : undefined;
    },
    async fixUntilTestsPass(argument) {
      await panels.reveal();
      return current.fix(typeof argument === 'string' ? { instructions: argument } : {});
    },
    runTests: () => Promise.all([current.runTests(), panels.reveal()]),
    verify: () => Promise.all([current.verify(), panels.reveal()]),
    setTestCommand: () => testCommands.choose(),
    openInEditor: () => panels.openTab(),
    newConversation: () => Promise.all([current.startOver(), panels.reveal()]),
    stop: () => current.stop(),
    setApiKey: async () => (await keys.promptForKey()) && current.keyWasSet(),
    importApiKey: async () => (await keys.importFromEnvironment()) && current.keyWasSet(),
    clearApiKey: () => Promise.all([keys.clear(), current.stop()]),
  };
  context.subscriptions.push(
    current,
    panels,
    ...Object.entries(commands).map(([name, run]) =>
      vscode.commands.registerCommand(`greenlight.${name}`, run),
    ),
  );
}

export async function deactivate(): Promise<void> {
  await session?.stop();
}
