// Changing a file that is open in the editor, without taking the user's typing or their focus.
import { statSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import * as vscode from 'vscode';
import { readBytes, writeBytes, type Unsaved } from '../system/files';
import { resolveLinks } from '../system/paths';
import { hunksBetween, merge } from '../system/text/hunks';

export const PROPOSAL_SCHEME = 'greenlight-proposal';
/** The editor refuses an edit that a keystroke has overtaken. */
const MAX_ATTEMPTS = 20;
/** A save reaches the disk before we hear that it is over. */
const SAVING_MS = 1_000;

/** For each document with unsaved typing: its file's time when that began, and when a save was last started. */
const unsaved = new WeakMap<vscode.TextDocument, { fileTime: number | undefined; savingAt: number }>();

/** A document with unsaved typing never loads the disk again, and saving it can overwrite what is there unasked. */
export function trackUnsaved(): vscode.Disposable {
  // Typing from before activation may have begun at any time since the window opened.
  for (const document of vscode.workspace.textDocuments) {
    const time = document.isDirty && document.uri.scheme === 'file' && fileTimeOf(document);
    if (time) unsaved.set(document, { fileTime: Math.min(time, performance.timeOrigin), savingAt: 0 });
  }
  return vscode.Disposable.from(
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (!document.isDirty || document.uri.scheme !== 'file') unsaved.delete(document);
      else if (!unsaved.has(document)) unsaved.set(document, { fileTime: fileTimeOf(document), savingAt: 0 });
    }),
    vscode.workspace.onWillSaveTextDocument(({ document }) => {
      const state = unsaved.get(document);
      if (state) state.savingAt = Date.now();
    }),
    vscode.workspace.onDidSaveTextDocument((document) => unsaved.delete(document)),
  );
}

export function isBehindDisk(document: vscode.TextDocument): boolean {
  const state = unsaved.get(document);
  return (
    state !== undefined && Date.now() - state.savingAt > SAVING_MS && state.fileTime !== fileTimeOf(document)
  );
}

function fileTimeOf({ uri }: vscode.TextDocument): number | undefined {
  return statSync(uri.fsPath, { throwIfNoEntry: false })?.mtimeMs;
}

export function bufferOf(document: vscode.TextDocument, real: string): Unsaved {
  const text = document.getText();
  return {
    text,
    isBehindDisk: isBehindDisk(document),
    replace: async (wanted) =>
      (await isInFront(document))
        ? editInFront(document, text, wanted)
        : editBehind(document, real, text, wanted),
  };
}

/** The user could start typing before the editor has loaded a write to the disk. False where it must be that anyway. */
export async function writeInFront(real: string, bytes: Uint8Array): Promise<boolean> {
  const document = vscode.window.activeTextEditor?.document;
  if (document?.uri.scheme !== 'file' || (await resolveLinks(document.uri.fsPath)) !== real) return false;
  const [saved, wanted] = [await textIn(document, await readBytes(real)), await textIn(document, bytes)];
  if (saved === undefined || wanted === undefined) return false;
  if (!(await isInFront(document)) || !(await buildsOn(document, saved))) return false;
  await editInFront(document, saved, wanted);
  return true;
}

/** Undefined where the document could not save those bytes, since it has one line ending and one encoding. */
async function textIn(
  { encoding, eol }: vscode.TextDocument,
  bytes?: Uint8Array,
): Promise<string | undefined> {
  const text = bytes && (await vscode.workspace.decode(bytes, { encoding }).then(undefined, () => undefined));
  if (!bytes || text === undefined) return undefined;
  const asSaved = text.replace(/\r\n?|\n/g, eol === vscode.EndOfLine.CRLF ? '\r\n' : '\n');
  return Buffer.compare(await vscode.workspace.encode(asSaved, { encoding }), bytes) === 0 ? text : undefined;
}

/** Whether it holds what is saved, or that and typing. A keystroke shows in its text before it counts as unsaved. */
async function buildsOn(document: vscode.TextDocument, saved: string): Promise<boolean> {
  for (let waits = 0; waits < 25 && !document.isDirty && document.getText() !== saved; waits++)
    await delay(20);
  return document.isDirty ? !isBehindDisk(document) : document.getText() === saved;
}

async function isInFront({ uri }: vscode.TextDocument): Promise<boolean> {
  const shown = (): vscode.Uri | undefined => {
    const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
    if (input instanceof vscode.TabInputTextDiff) return input.modified;
    return input instanceof vscode.TabInputText ? input.uri : undefined;
  };
  // The diff of the edit that was just approved is on its way out.
  for (let waits = 0; waits < 50 && shown()?.scheme === PROPOSAL_SCHEME; waits++) await delay(20);
  return shown()?.toString() === uri.toString();
}

async function editInFront(document: vscode.TextDocument, from: string, wanted: string): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const text = document.getText();
    const merged = merge(from, text, wanted);
    if (merged.hasConflict || attempt > MAX_ATTEMPTS)
      throw new Error(
        `Nothing was written: the user is typing there, in ${document.uri.fsPath}. Read it again.`,
      );
    const edit = new vscode.WorkspaceEdit();
    for (const { oldStart, oldLines, lines } of hunksBetween(text, merged.text)) {
      const range = new vscode.Range(oldStart, 0, oldStart + oldLines.length, 0);
      edit.replace(document.uri, document.validateRange(range), lines.join(''));
    }
    if (await vscode.workspace.applyEdit(edit)) break;
  }
  let isSaved = false;
  const listener = vscode.workspace.onDidSaveTextDocument((saved) => (isSaved ||= saved === document));
  try {
    if (await isInFront(document))
      await vscode.commands.executeCommand('workbench.action.files.saveWithoutFormatting');
  } finally {
    listener.dispose();
  }
  if (!isSaved && document.isDirty)
    throw new Error(
      `The change is in the editor, but ${document.uri.fsPath} could not be saved. The user must save it.`,
    );
}

/**
 * Only the editor in front can be saved without formatting, and bringing this one there would take the keyboard.
 * So it is saved as usual, and then loads the text that it should have, as one step.
 */
async function editBehind(
  document: vscode.TextDocument,
  real: string,
  from: string,
  wanted: string,
): Promise<void> {
  if (document.getText() !== from || !((await document.save()) || !document.isDirty))
    throw new Error(
      `Nothing was written: ${document.uri.fsPath} has unsaved changes, and could not be saved.`,
    );
  await writeBytes(
    real,
    await vscode.workspace.encode(wanted, { encoding: document.encoding }),
    await readBytes(real),
  );
}
