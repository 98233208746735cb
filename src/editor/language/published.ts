// The problems that servers publish by themselves. None says when it is done, so this waits a little.
import { setTimeout as delay } from 'node:timers/promises';
import * as vscode from 'vscode';
import type { Problem } from '../../system/language';
import { within } from '../../system/within';

const WAIT_MS = 1_200;
/** A server often clears a file's problems just before it gives the new ones. */
const SETTLE_MS = 300;
const TAB_MS = 5_000;

const checkedVersions = new WeakMap<vscode.TextDocument, number>();
/** By document: when the tab that we opened for it closes. */
const closings = new WeakMap<vscode.TextDocument, NodeJS.Timeout>();

export function knownProblems(): Problem[] {
  return vscode.languages
    .getDiagnostics()
    .flatMap(([uri, diagnostics]) => (uri.scheme === 'file' ? problemsOf(uri, diagnostics) : []));
}

export async function publishedProblems(
  document: vscode.TextDocument,
  signal: AbortSignal,
): Promise<Problem[]> {
  const { uri, version } = document;
  closings.get(document)?.refresh();
  if (checkedVersions.get(document) !== version || !tabOf(uri)) {
    let listener: vscode.Disposable | undefined;
    const changed = new Promise((resolve) => {
      listener = vscode.languages.onDidChangeDiagnostics(
        ({ uris }) => uris.some((other) => other.toString() === uri.toString()) && resolve(true),
      );
    });
    try {
      await lendTab(document);
      if (await within(WAIT_MS, signal, () => changed)) await delay(SETTLE_MS);
    } finally {
      listener?.dispose();
    }
    checkedVersions.set(document, version);
  }
  return problemsOf(uri, vscode.languages.getDiagnostics(uri));
}

export function describeDiagnostic({ message, source, code }: vscode.Diagnostic): string {
  const origin = [source, typeof code === 'object' ? code.value : code].filter(Boolean).join(' ');
  return origin ? `${message} (${origin})` : message;
}

function problemsOf({ fsPath: path }: vscode.Uri, diagnostics: vscode.Diagnostic[]): Problem[] {
  return diagnostics
    .filter(({ severity }) => severity <= vscode.DiagnosticSeverity.Warning)
    .map((each) => ({
      path,
      line: each.range.start.line + 1,
      severity: each.severity === vscode.DiagnosticSeverity.Error ? 'error' : 'warning',
      message: describeDiagnostic(each),
    }));
}

/** Many servers check only files that have a tab. Ours opens behind the others, and closes unless the user takes it. */
async function lendTab(document: vscode.TextDocument): Promise<void> {
  const { uri } = document;
  if (tabOf(uri)) return;
  await vscode.commands.executeCommand('vscode.open', uri, {
    background: true,
    preserveFocus: true,
    preview: false,
  });
  const isAlone = tabOf(uri)?.isActive;
  const close = (): void => {
    closings.delete(document);
    const tab = tabOf(uri);
    if (tab && !tab.isDirty && (isAlone || !tab.isActive)) void vscode.window.tabGroups.close(tab, true);
  };
  clearTimeout(closings.get(document));
  closings.set(document, setTimeout(close, TAB_MS));
}

function tabOf(uri: vscode.Uri): vscode.Tab | undefined {
  return vscode.window.tabGroups.all
    .flatMap(({ tabs }) => tabs)
    .find(({ input }) => input instanceof vscode.TabInputText && input.uri.toString() === uri.toString());
}
