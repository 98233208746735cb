import { basename } from 'node:path';
import * as vscode from 'vscode';
import type { Settings } from '../conversation/settings';
import { workspaceRoots } from './editor-files';

/** The test commands that the user typed when asked. They are kept by the editor, so the repo gains no file. */
export class TestCommands {
  constructor(private readonly state: vscode.Memento) {}

  /** The setting wins over an answer. */
  addTo(settings: Settings, root: string | undefined): Settings {
    return { ...settings, testCommand: settings.testCommand || (root === undefined ? '' : this.of(root)) };
  }

  async ask(root: string, signal?: AbortSignal): Promise<void> {
    const cancellation = new vscode.CancellationTokenSource();
    const cancel = (): void => cancellation.cancel();
    signal?.addEventListener('abort', cancel);
    const options = {
      title: `Greenlight: How are the tests in ${basename(root)} run?`,
      prompt: 'A shell command, remembered for this folder. Leave it empty to have Greenlight look for one.',
      placeHolder: 'make test',
      value: this.of(root),
      ignoreFocusOut: true,
    };
    const command = await vscode.window.showInputBox(options, cancellation.token);
    signal?.removeEventListener('abort', cancel);
    if (command !== undefined) await this.state.update(`testCommand ${root}`, command.trim());
  }

  async choose(): Promise<void> {
    const roots = workspaceRoots();
    const root =
      roots.length > 1 ? await vscode.window.showQuickPick(roots, { title: 'Which folder?' }) : roots[0];
    if (root !== undefined) await this.ask(root);
  }

  private of(root: string): string {
    return this.state.get(`testCommand ${root}`, '');
  }
}
