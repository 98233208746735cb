import * as vscode from 'vscode';
import { problemWithKey } from '../conversation/settings';
import type { Setup } from '../protocol/messages';
import type { Redactor } from '../system/redactor';

const SECRET = 'greenlight.apiKey';

/** The API key, which lives in SecretStorage and nowhere else. */
export class KeyStore {
  readonly onDidChange: vscode.Event<unknown>;

  constructor(
    private readonly secrets: vscode.SecretStorage,
    redactor: Redactor,
  ) {
    this.onDidChange = secrets.onDidChange;
    // Not ours to use until it is imported, but just as secret.
    redactor.add(ambientKey());
  }

  async get(): Promise<string | undefined> {
    return this.secrets.get(SECRET);
  }

  async status(): Promise<Setup['key']> {
    if (await this.get()) return 'set';
    return ambientKey() ? 'importable' : 'missing';
  }

  /** Resolves with whether a key was stored. */
  async promptForKey(): Promise<boolean> {
    const key = await vscode.window.showInputBox({
      title: 'Anthropic API key',
      prompt: "Create one in the Claude Console. It is kept in VS Code's secret storage.",
      placeHolder: 'sk-ant-…',
      password: true,
      ignoreFocusOut: true,
      validateInput: (value) => problemWithKey(value.trim()),
    });
    if (key) await this.secrets.store(SECRET, key.trim());
    return Boolean(key);
  }

  /** Resolves with whether a key was stored. */
  async importFromEnvironment(): Promise<boolean> {
    const key = ambientKey();
    const problem = key ? problemWithKey(key) : 'It was not set when the editor started.';
    if (problem) void vscode.window.showErrorMessage(`ANTHROPIC_API_KEY cannot be imported. ${problem}`);
    else await this.secrets.store(SECRET, key);
    return !problem;
  }

  async clear(): Promise<void> {
    await this.secrets.delete(SECRET);
    void vscode.window.showInformationMessage('Greenlight has no API key now.');
  }
}

function ambientKey(): string {
  return process.env.ANTHROPIC_API_KEY?.trim() ?? '';
}
