import { existsSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import * as vscode from 'vscode';
import type { Location } from '../protocol/views';
import { workspaceRoots } from './editor-files';
import { asPlainText } from './messages';

/** Opens a cited file at its lines, and never on top of `panelColumn`. */
export async function openLocation(
  { path, line, endLine }: Location,
  panelColumn?: vscode.ViewColumn,
): Promise<void> {
  const candidates = await filesFor(path);
  if (candidates.length === 0) {
    void vscode.window.showWarningMessage(`${asPlainText(path)} is not in this workspace.`);
    return;
  }
  const file =
    candidates.length === 1
      ? candidates[0]
      : await vscode.window.showQuickPick(candidates, { title: 'Which file?' });
  if (!file) return;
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

/** A model cites from a root, from a root's name, or by the end of a path alone. */
async function filesFor(cited: string): Promise<string[]> {
  const path = cited.replaceAll('\\', '/');
  const roots = workspaceRoots();
  const named = roots.filter((root) => path.startsWith(`${basename(root)}/`)).map((root) => dirname(root));
  const exact = new Set(
    [...roots, ...named].map((base) => resolve(base, path)).filter((file) => existsSync(file)),
  );
  if (exact.size > 0) return [...exact];
  const namesakes = await vscode.workspace.findFiles(
    `**/${basename(path).replace(/[^\w.-]/g, '?')}`,
    '**/node_modules/**',
    500,
  );
  return namesakes.filter((uri) => uri.path.endsWith(`/${path}`)).map((uri) => uri.fsPath);
}
