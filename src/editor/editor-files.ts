// The workspace as the editor sees it: its roots, encodings, unsaved files and ripgrep.
import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import * as vscode from 'vscode';
import which from 'which';
import type { Files, Unsaved } from '../system/files';
import { contains, resolveLinks } from '../system/paths';
import { bufferOf, writeInFront } from './buffers';

const MARKED_ENCODINGS = { 'utf-8': 'utf8bom', 'utf-16le': 'utf16le', 'utf-16be': 'utf16be' };
const NOTEBOOK: Unsaved = {
  text: undefined,
  replace: () => Promise.reject(new Error('It has unsaved changes.')),
};

export function workspaceRoots(): string[] {
  return (vscode.workspace.workspaceFolders ?? [])
    .filter(({ uri }) => uri.scheme === 'file')
    .map(({ uri }) => uri.fsPath);
}

/** Where a root is a link, the editor knows its files by the root's own name. */
export async function uriOf(real: string): Promise<vscode.Uri> {
  for (const root of workspaceRoots()) {
    const realRoot = await resolveLinks(root);
    if (contains(realRoot, real)) return vscode.Uri.file(join(root, relative(realRoot, real)));
  }
  return vscode.Uri.file(real);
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
    const marked = getBOMEncoding(original);
    if (marked) return vscode.workspace.encode(text, { encoding: MARKED_ENCODINGS[marked] });
    // Only a document knows what was guessed. Otherwise it is no guide: it outlives a change of the setting.
    const isGuessed = vscode.workspace.getConfiguration('files', uri).get<boolean>('autoGuessEncoding');
    const bytes = await (isGuessed
      ? vscode.workspace.encode(text, { encoding: (await vscode.workspace.openTextDocument(uri)).encoding })
      : vscode.workspace.encode(text, { uri }));
    // The setting utf8bom marks new files. One that has no mark stays so.
    return getBOMEncoding(bytes) === 'utf-8' ? bytes.subarray(3) : bytes;
  },

  writeInEditor: writeInFront,

  async unsaved(): Promise<Map<string, Unsaved>> {
    const { textDocuments, notebookDocuments } = vscode.workspace;
    const unsaved = new Map<string, Unsaved>();
    for (const document of [...textDocuments, ...notebookDocuments]) {
      if (!document.isDirty || document.uri.scheme !== 'file') continue;
      const real = await resolveLinks(document.uri.fsPath);
      unsaved.set(real, 'getText' in document ? bufferOf(document, real) : NOTEBOOK);
    }
    return unsaved;
  },
};

/** What the editor's own search leaves out. An entry with a `when` clause is not honoured. */
export function excludesOf(root: string): string[] {
  const settings = vscode.workspace.getConfiguration(undefined, vscode.Uri.file(root));
  const globs = { ...settings.get<object>('files.exclude'), ...settings.get<object>('search.exclude') };
  return Object.entries(globs).flatMap(([glob, isOn]) =>
    isOn === true ? glob.replace(/^\.?\/|\/$/g, '') : [],
  );
}

/** The editor's own copy. Where it lies is not a public API, and changed in VS Code 1.122. */
export async function findRipgrep(): Promise<string> {
  const name = process.platform === 'win32' ? 'rg.exe' : 'rg';
  const folders = [`ripgrep-universal/bin/${process.platform}-${process.arch}`, 'ripgrep/bin'];
  const bundled = ['node_modules.asar.unpacked', 'node_modules']
    .flatMap((modules) => folders.map((folder) => join(vscode.env.appRoot, modules, '@vscode', folder, name)))
    .find((candidate) => existsSync(candidate));
  const program = bundled ?? (await which('rg', { nothrow: true }));
  if (program) return program;
  throw new Error(
    'ripgrep was not found in the editor or on PATH. Ask the user to install it, and use read_file until then.',
  );
}
