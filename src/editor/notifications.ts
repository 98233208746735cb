import * as vscode from 'vscode';
import { messageOf } from '../protocol/wording';

/** A notification would turn `[text](command:…)` into a link, and a status bar or a list `$(name)` into an icon. */
export function asPlainText(text: string): string {
  return text.replaceAll('](', '] (').replaceAll('$(', '$\u200b(');
}

export function showError(error: unknown): void {
  void vscode.window.showErrorMessage(`Greenlight: ${asPlainText(messageOf(error))}`);
}

/** Shows `title` while `work` runs, with a Cancel button that aborts `stopper`. */
export function withCancel<Result>(
  title: string,
  stopper: AbortController,
  work: () => Promise<Result>,
): Thenable<Result> {
  const options = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
  return vscode.window.withProgress(options, (_progress, token) => {
    token.onCancellationRequested(() => stopper.abort());
    return work();
  });
}

/** Gives undefined for Cancel. */
export async function choose<Choice extends string>(
  question: string,
  detail: string,
  choices: Choice[],
): Promise<Choice | undefined> {
  return vscode.window.showWarningMessage(question, { modal: true, detail }, ...choices);
}
