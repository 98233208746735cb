// Changing and saving a document that has unsaved typing.
import * as vscode from 'vscode';
import type { Unsaved } from '../system/files';
import { hunksBetween } from '../system/text/hunks';

const SAVE_ACTIONS = [
  'editor.formatOnSave',
  'editor.codeActionsOnSave',
  'files.trimTrailingWhitespace',
  'files.trimFinalNewlines',
  'files.insertFinalNewline',
];

export function bufferOf(document: vscode.TextDocument): Unsaved {
  const [text, { version, uri }] = [document.getText(), document];
  return {
    text,
    async replace(wanted: string): Promise<void> {
      const edit = new vscode.WorkspaceEdit();
      for (const { oldStart, oldLines, lines } of hunksBetween(text, wanted))
        edit.replace(
          uri,
          document.validateRange(new vscode.Range(oldStart, 0, oldStart + oldLines.length, 0)),
          lines.join(''),
        );
      if (document.version !== version || !(await vscode.workspace.applyEdit(edit)))
        throw new Error(`Nothing was written: the user is typing in ${uri.fsPath}. Try again.`);
      if (!(await saveAsItIs(document))) {
        throw new Error(
          `The change is in the editor, but ${uri.fsPath} could not be saved, perhaps because it has also changed on the disk. The user must save it.`,
        );
      }
    },
  };
}

/** VS Code skips what runs on saving only for the editor in front, so the document goes there for a moment if it must. */
async function saveAsItIs(document: vscode.TextDocument): Promise<boolean> {
  const { window, workspace, commands } = vscode;
  const inFront = (): vscode.Tab | undefined => window.tabGroups.activeTabGroup.activeTab;
  const holdsIt = (tab?: vscode.Tab): boolean =>
    tab?.input instanceof vscode.TabInputText && tab.input.uri.toString() === document.uri.toString();
  const previous = inFront();
  if (!holdsIt(previous) && !hasSaveActions(document)) return (await document.save()) || !document.isDirty;

  const hadTab = window.tabGroups.activeTabGroup.tabs.some(holdsIt);
  const quietly = { viewColumn: window.tabGroups.activeTabGroup.viewColumn, preserveFocus: true };
  let isSaved = false;
  const listener = workspace.onDidSaveTextDocument((saved) => (isSaved ||= saved === document));
  try {
    await window.showTextDocument(document, quietly);
    if (holdsIt(inFront())) await commands.executeCommand('workbench.action.files.saveWithoutFormatting');
  } finally {
    listener.dispose();
  }
  const front = inFront();
  if (!hadTab && front && holdsIt(front) && !document.isDirty) await window.tabGroups.close(front, true);
  else if (!holdsIt(previous) && previous?.input instanceof vscode.TabInputText)
    await window.showTextDocument(previous.input.uri, { ...quietly, preview: previous.isPreview });
  return isSaved || !document.isDirty;
}

function hasSaveActions(document: vscode.TextDocument): boolean {
  const settings = vscode.workspace.getConfiguration(undefined, document);
  return SAVE_ACTIONS.map((name) => settings.get(name)).some(
    (value) => value === true || Object.keys(value ?? {}).length > 0,
  );
}
