import * as vscode from 'vscode';
import type { Files } from '../system/files';
import { resolveLinks } from '../system/paths';

export function workspaceRoots(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).filter(({ uri }) => uri.scheme === 'file').map(({ uri }) => uri.fsPath);
}

/** Files as the editor itself would read and save them. */
export const editorFiles: Files = {
  encodingSetting: 'the files.encoding setting',

  async decode(bytes: Uint8Array, path: string): Promise<string | undefined> {
    // It rejects binary content.
    return vscode.workspace.decode(bytes, { uri: vscode.Uri.file(path) }).then(undefined, () => undefined);
  },

  async encode(text: string, path: string, original: Uint8Array | undefined): Promise<Uint8Array> {
    const uri = vscode.Uri.file(path);
    if (!original) return vscode.workspace.encode(text, { uri });
    // Only a document knows the encoding that was detected, byte order mark included.
    const { encoding } = await vscode.workspace.openTextDocument(uri);
    return vscode.workspace.encode(text, { encoding });
  },

  async hasUnsavedChanges(real: string): Promise<boolean> {
    const { textDocuments, notebookDocuments } = vscode.workspace;
    const unsaved = [...textDocuments, ...notebookDocuments].filter(({ isDirty, uri }) => isDirty && uri.scheme === 'file');
    return (await Promise.all(unsaved.map(({ uri }) => resolveLinks(uri.fsPath)))).includes(real);
  },
};
