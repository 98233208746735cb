// The problems that servers publish by themselves. None says when it is done, so this waits a little.
import { setTimeout as delay } from 'node:timers/promises';
import * as vscode from 'vscode';
import type { Problem } from '../../system/language';
import { within } from '../../system/within';
import { hasTab, lendTab } from './lent-tabs';

const WAIT_MS = 1_200;
/** A server often clears a file's problems just before it gives the new ones. */
const SETTLE_MS = 300;

const checkedVersions = new WeakMap<vscode.TextDocument, number>();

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
  if (checkedVersions.get(document) === version && hasTab(uri)) await lendTab(uri);
  else {
    let listener: vscode.Disposable | undefined;
    const changed = new Promise((resolve) => {
      listener = vscode.languages.onDidChangeDiagnostics(
        ({ uris }) => uris.some((other) => other.toString() === uri.toString()) && resolve(true),
      );
    });
    try {
      await lendTab(uri);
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
