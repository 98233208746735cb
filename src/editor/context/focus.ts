// The file and the selection that the user is looking at.
import { basename } from 'node:path';
import * as vscode from 'vscode';
import type { Focus } from '../../protocol/attachments';
import { shortName } from '../../system/paths';
import { workspaceRoots } from '../editor-files';
import { isLent, leaveToUser } from '../language/lent-tabs';

/** More than is ever sent, so that the model is told of the cut. */
const MAX_SELECTED_CHARS = 100_000;
const SCHEMES = ['file', 'untitled', 'vscode-notebook-cell'];

export class FocusTracker implements vscode.Disposable {
  private readonly subscriptions: vscode.Disposable;
  private editor: vscode.TextEditor | undefined;
  /** Tells one selection from the next, without its text. */
  key = '';

  constructor(onChange: () => void) {
    const { window } = vscode;
    const update = (): void => {
      // A panel in a tab is the active editor while the user types in it.
      this.editor = [window.activeTextEditor, this.editor].find(
        (editor) =>
          editor &&
          !isLent(editor) &&
          window.visibleTextEditors.includes(editor) &&
          SCHEMES.includes(editor.document.uri.scheme),
      );
      const { document, selection } = this.editor ?? {};
      const key = JSON.stringify([document?.uri.toString(), selection?.isEmpty || selection]);
      if (key === this.key) return;
      this.key = key;
      onChange();
    };
    const { Keyboard, Mouse } = vscode.TextEditorSelectionChangeKind;
    this.subscriptions = vscode.Disposable.from(
      window.onDidChangeActiveTextEditor(update),
      window.onDidChangeVisibleTextEditors(update),
      window.onDidChangeTextEditorSelection(({ textEditor, kind }) => {
        if (kind === Keyboard || kind === Mouse) leaveToUser(textEditor);
        update();
      }),
    );
    update();
  }

  get focus(): Focus | undefined {
    if (!this.editor) return undefined;
    const { document, selection } = this.editor;
    const path = document.isUntitled ? undefined : document.uri.fsPath;
    const label = path === undefined ? basename(document.fileName) : shortName(path, workspaceRoots());
    if (selection.isEmpty) return path === undefined ? undefined : { label, path };
    return {
      label,
      path,
      isSelection: true,
      ...(document.uri.scheme === 'vscode-notebook-cell' ? {} : lineRangeOf(selection)),
    };
  }

  /** With the selected text. */
  capture(): Focus | undefined {
    const { focus, editor } = this;
    if (!focus || !editor) return undefined;
    const { document, selection } = editor;
    const end = document.positionAt(document.offsetAt(selection.start) + MAX_SELECTED_CHARS);
    return {
      ...focus,
      selected: document.getText(selection.intersection(new vscode.Range(selection.start, end))),
    };
  }

  dispose(): void {
    this.subscriptions.dispose();
  }
}

/** A selection of whole lines ends at the start of the next. */
export function lineRangeOf({ start, end }: vscode.Range): { line: number; endLine: number } {
  return { line: start.line + 1, endLine: end.line + Number(end.character > 0 || end.line === start.line) };
}
