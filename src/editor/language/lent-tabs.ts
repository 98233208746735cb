// Many servers check only files that have a tab. Ours open behind the others, and close unless the user takes them.
import * as vscode from 'vscode';

const TAB_MS = 5_000;

/** By address. */
const lent = new Set<string>();
/** The user had no tab in the group, so one of ours is in front without their doing. */
let isAlone = false;
let closing: NodeJS.Timeout | undefined;

/** Each use puts off the closing. */
export async function lendTab(uri: vscode.Uri): Promise<void> {
  clearTimeout(closing);
  closing = setTimeout(closeAll, TAB_MS);
  if (tabOf(uri.toString())) return;
  if (lent.size === 0) isAlone = vscode.window.tabGroups.activeTabGroup.tabs.length === 0;
  lent.add(uri.toString());
  await vscode.commands.executeCommand('vscode.open', uri, {
    background: true,
    preserveFocus: true,
    preview: false,
  });
}

export function hasTab(uri: vscode.Uri): boolean {
  return tabOf(uri.toString()) !== undefined;
}

/** Whether the editor is there only because we opened it. */
export function isLent({ document }: vscode.TextEditor): boolean {
  return isAlone && lent.has(document.uri.toString());
}

export function leaveToUser({ document }: vscode.TextEditor): void {
  lent.delete(document.uri.toString());
}

function closeAll(): void {
  const tabs = [...lent].flatMap((address) => tabOf(address) ?? []);
  lent.clear();
  void vscode.window.tabGroups.close(
    tabs.filter((tab) => !tab.isDirty && (isAlone || !tab.isActive)),
    true,
  );
}

function tabOf(address: string): vscode.Tab | undefined {
  return vscode.window.tabGroups.all
    .flatMap(({ tabs }) => tabs)
    .find(({ input }) => input instanceof vscode.TabInputText && input.uri.toString() === address);
}
