// TypeScript checks only files that have a tab, and does not say when it is done. So its server is asked outright.
import * as vscode from 'vscode';
import type { Problem } from '../../system/language';

interface Response {
  body?: { start: { line: number }; text: string; category: string; code: number }[];
}

export function isTypeScript({ languageId }: vscode.TextDocument): boolean {
  return /^(type|java)script(react)?$/.test(languageId);
}

/** Undefined where the built-in server is off, or has been told to leave the checking to another. */
export async function typeScriptProblems(document: vscode.TextDocument): Promise<Problem[] | undefined> {
  const { uri, languageId } = document;
  const settings = vscode.workspace.getConfiguration(undefined, document);
  const switches = [`${languageId.replace('react', '')}.validate.enable`, 'js/ts.validate.enabled'];
  if (switches.some((name) => settings.get(name) === false)) return undefined;
  const problems: Problem[] = [];
  for (const request of ['semanticDiagnosticsSync', 'syntacticDiagnosticsSync']) {
    const response = await vscode.commands
      .executeCommand<Response | undefined>('typescript.tsserverRequest', request, { file: uri })
      .then(undefined, () => undefined);
    if (!response?.body) return undefined;
    for (const { start, text, category: severity, code } of response.body)
      if (severity === 'error' || severity === 'warning')
        problems.push({ path: uri.fsPath, line: start.line, severity, message: `${text} (ts ${code})` });
  }
  return problems.sort((a, b) => a.line - b.line);
}
