// The changed files in the editor's own diffs. The right side is the file itself, so it can be edited there.
import { basename } from 'node:path';
import * as vscode from 'vscode';
import type { PendingFile } from '../../protocol/changes';
import { resolveLinks } from '../../system/paths';
import { uriOf } from '../editor-files';
import type { Session } from '../session';

const SCHEME = 'greenlight-before';
const TITLE = 'Changed files';

export function provideOriginals(session: Session): vscode.Disposable {
  const changes = new vscode.EventEmitter<vscode.Uri>();
  return vscode.Disposable.from(
    changes,
    session.onReviewChange(() => {
      for (const { uri } of vscode.workspace.textDocuments) if (uri.scheme === SCHEME) changes.fire(uri);
      // Its list of files is fixed. The API knows no type for its tab.
      const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
      const spent = tabs.filter(
        ({ input, label, isDirty }) =>
          !(input instanceof vscode.TabInputText) && label.startsWith(`${TITLE} (`) && !isDirty,
      );
      if (session.review.files.length === 0 && spent.length > 0)
        void vscode.window.tabGroups.close(spent, true);
    }),
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      onDidChange: changes.event,
      async provideTextDocumentContent(uri: vscode.Uri): Promise<string> {
        if (uri.query === 'nothing') return '';
        const comparison = await session.review.comparisonOf(await resolveLinks(uri.fsPath));
        if (comparison) return comparison.texts?.base ?? '(It is not text, or no copy of it is kept.)';
        // Once it is kept or undone, the two sides are the same.
        return vscode.workspace.openTextDocument(uri.with({ scheme: 'file' })).then(
          (document) => document.getText(),
          () => '',
        );
      },
    }),
  );
}

export async function showAllChanges(files: PendingFile[]): Promise<void> {
  const resources = await Promise.all(
    files.map(async ({ path, change }) => {
      const uri = await uriOf(path);
      return [
        uri,
        change === 'added' ? undefined : uri.with({ scheme: SCHEME }),
        change === 'deleted' ? undefined : uri,
      ];
    }),
  );
  await vscode.commands.executeCommand('vscode.changes', TITLE, resources);
}

export async function showFileChanges(
  { path, change }: PendingFile,
  viewColumn?: vscode.ViewColumn,
): Promise<void> {
  const uri = await uriOf(path);
  const before = uri.with({ scheme: SCHEME });
  const after = change === 'deleted' ? before.with({ query: 'nothing' }) : uri;
  await vscode.commands.executeCommand('vscode.diff', before, after, `${basename(path)} (${change})`, {
    viewColumn,
  });
}
