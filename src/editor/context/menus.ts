// The ways to hand something to the agent from the editor: "Ask about this", a drop, and a quick fix.
import * as vscode from 'vscode';
import { clip } from '../../protocol/wording';
import { describeDiagnostic } from '../language/editor-language';
import type { Panels } from '../panels';
import { lineRangeOf } from './focus';
import { mentionFor, mentionsOf } from './suggestions';

const MAX_MESSAGE_CHARS = 4_000;

export function contextCommands(panels: Panels): Record<string, (...args: unknown[]) => Promise<unknown>> {
  const mention = async (text: string): Promise<void> => {
    const panel = await panels.panelFor(undefined);
    if (text) panel.chat.addMentions(text);
    await panel.reveal();
  };
  return {
    askAboutSelection: () => {
      const { document, selection } = vscode.window.activeTextEditor ?? {};
      // Any other document goes as the editor's selection.
      if (document?.uri.scheme !== 'file' || !selection) return mention('');
      return mention(
        mentionFor({ path: document.uri.fsPath, ...(!selection.isEmpty && lineRangeOf(selection)) }),
      );
    },
    askAboutFiles: (clicked, selected) => {
      const uris = (Array.isArray(selected) ? selected : [clicked]).filter(
        (uri) => uri instanceof vscode.Uri,
      );
      return mention(mentionsOf(uris.filter(({ scheme }) => scheme === 'file').map(({ fsPath }) => fsPath)));
    },
    fixProblem: async (message) => {
      const panel = await panels.panelFor(undefined);
      await panel.reveal();
      return panel.chat.send(String(message));
    },
  };
}

export function provideQuickFixes(): vscode.Disposable {
  const kind = vscode.CodeActionKind.QuickFix;
  const provider: vscode.CodeActionProvider = {
    provideCodeActions(document, _range, context) {
      const diagnostics = context.diagnostics.filter(
        ({ severity }) => severity <= vscode.DiagnosticSeverity.Warning,
      );
      if (diagnostics.length === 0) return [];
      const title = 'Fix with Greenlight';
      const command = {
        title,
        command: 'greenlight.fixProblem',
        arguments: [fixMessage(document, diagnostics)],
      };
      return [Object.assign(new vscode.CodeAction(title, kind), { diagnostics, command })];
    },
  };
  return vscode.languages.registerCodeActionsProvider({ scheme: 'file' }, provider, {
    providedCodeActionKinds: [kind],
  });
}

/** A server's words go in as code, where an `@` is no mention. */
function fixMessage(document: vscode.TextDocument, diagnostics: vscode.Diagnostic[]): string {
  const { line, endLine } = lineRangeOf(
    diagnostics.map(({ range }) => range).reduce((all, range) => all.union(range)),
  );
  const around = { line: Math.max(line - 5, 1), endLine: Math.min(endLine + 5, document.lineCount) };
  const rows = diagnostics.map((each) => `Line ${each.range.start.line + 1}: ${describeDiagnostic(each)}`);
  const quoted = clip(rows.join('\n'), MAX_MESSAGE_CHARS).replace(/`{3,}/g, '``');
  return `Fix this in ${mentionFor({ path: document.uri.fsPath, ...around })}\n\`\`\`\n${quoted}\n\`\`\``;
}
