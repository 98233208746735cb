import { existsSync, statSync } from 'node:fs';
import * as vscode from 'vscode';
import type { Location } from '../protocol/views';
import { pathsNamed } from '../system/paths';
import { workspaceRoots } from './editor-files';
import { asPlainText } from './notifications';

/** Opens a file at its lines, and never on top of `panelColumn`. Of several `namesakes`, the user picks one. */
export async function openLocation(
  { path, line, endLine }: Location,
  panelColumn: vscode.ViewColumn | undefined,
  namesakes = pathsNamed(path, workspaceRoots()),
): Promise<void> {
  const candidates = namesakes.filter((file) => existsSync(file));
  if (candidates.length === 0) {
    void vscode.window.showWarningMessage(`${asPlainText(path)} is not in this workspace.`);
    return;
  }
  const file =
    candidates.length === 1
      ? candidates[0]
      : await vscode.window.showQuickPick(candidates, { title: 'Which file?' });
  if (!file) return;
  if (statSync(file).isDirectory())
    return vscode.commands.executeCommand('revealInExplorer', vscode.Uri.file(file));
  const first = Math.max((line ?? 1) - 1, 0);
  const selection = endLine
    ? new vscode.Range(first, 0, endLine - 1, 2 ** 30)
    : new vscode.Range(first, 0, first, 0);
  const viewColumn = columnAwayFrom(panelColumn);
  await vscode.commands.executeCommand('vscode.open', vscode.Uri.file(file), { selection, viewColumn });
}

/** Undefined, for the active column, when the panel is not in a tab. */
export function columnAwayFrom(panelColumn: vscode.ViewColumn | undefined): vscode.ViewColumn | undefined {
  const other = vscode.window.tabGroups.all.find((group) => group.viewColumn !== panelColumn);
  return panelColumn && (other?.viewColumn ?? vscode.ViewColumn.Beside);
}
