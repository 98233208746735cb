// Keep, undo and move between changes. A command takes a file, or uses the cursor.
import { basename } from 'node:path';
import * as vscode from 'vscode';
import type { Review } from '../../changes/review';
import type { PendingFile } from '../../protocol/changes';
import { count, listSome } from '../../protocol/wording';
import { resolveLinks } from '../../system/paths';
import type { Hunk } from '../../system/text/hunks';
import { uriOf } from '../editor-files';
import { asPlainText, choose } from '../notifications';
import { columnAwayFrom } from '../open-location';
import type { Panels } from '../panels';
import type { Session } from '../session';
import { lineOf } from './marks';

type Command = (file?: unknown, hunk?: unknown) => unknown;

export function reviewCommands(review: Review, panels: Panels): Record<string, Command> {
  const onFile =
    (act: (path: string) => unknown): Command =>
    async (file) => {
      const path = await pathOf(file);
      return path && act(path);
    };
  const onHunk =
    (act: (path: string, hunk: Hunk) => unknown): Command =>
    async (file, given) => {
      const path = await pathOf(file);
      const hunk = path && (asHunk(given) ?? (await hunkAtCursor(review, path)));
      return hunk
        ? act(path, hunk)
        : vscode.window.setStatusBarMessage('Greenlight: No change at the cursor', 3_000);
    };
  const commands: Record<string, Command> = {
    showChanges: () =>
      review.files.length > 0
        ? showAllChanges(review.files)
        : void vscode.window.showInformationMessage('Greenlight has no changes to review.'),
    showFileChanges: onFile((path) => {
      const file = review.files.find((other) => other.path === path);
      return file && showFileChanges(file, columnAwayFrom(panels.tabColumn));
    }),
    keepAll: () => review.keep(),
    keepFile: onFile((path) => review.keep(path)),
    keepHunk: onHunk((path, hunk) => review.keep(path, hunk)),
    undoAll: () => undo(review),
    undoFile: onFile((path) => undo(review, path)),
    undoHunk: onHunk((path, hunk) => undo(review, path, hunk)),
    redo: async () => showLeft((await review.redo()) ?? ['There is no undo to take back.']),
    nextHunk: (file, hunk) => goToHunk(review, 1, file, asHunk(hunk)),
    previousHunk: (file) => goToHunk(review, -1, file),
  };
  // The command that activates the extension comes before the stored changes are loaded.
  for (const [name, run] of Object.entries(commands))
    commands[name] = (file, hunk): unknown => review.settled().then(() => run(file, hunk));
  return commands;
}

/** The panel and the lenses give a path, and a menu gives an address. */
async function pathOf(file: unknown): Promise<string | undefined> {
  if (typeof file === 'string') return file;
  const uri = file instanceof vscode.Uri ? file : vscode.window.activeTextEditor?.document.uri;
  return uri && resolveLinks(uri.fsPath);
}

/** A menu passes something else in that place. */
function asHunk(given: unknown): Hunk | undefined {
  return typeof given === 'object' && given && 'oldLines' in given ? (given as Hunk) : undefined;
}

async function hunkAtCursor(review: Review, path: string): Promise<Hunk | undefined> {
  const editor = vscode.window.activeTextEditor;
  if (!editor) return undefined;
  const { line } = editor.selection.active;
  return (await review.comparisonOf(path))?.hunks.find(
    (hunk) =>
      line === lineOf(hunk, editor.document) || (line > hunk.start && line < hunk.start + hunk.lines.length),
  );
}

/** Asks first, except about one file that is open and stays, where Ctrl+Z brings the change back. */
async function undo(review: Review, path?: string, hunk?: Hunk): Promise<void> {
  const { names, deleted, typedIn, duringCommands, left } = await review.previewUndo(path, hunk);
  const [first, firstName] = [...names][0] ?? [];
  if (first === undefined) return showLeft(left);
  const address = (await uriOf(first)).toString();
  const isInSight = vscode.window.visibleTextEditors.some(
    ({ document }) => document.uri.toString() === address,
  );
  const isPlain = names.size === 1 && deleted.length + typedIn.length + left.length === 0;
  if (!isPlain || !(hunk || isInSight) || (path === undefined && duringCommands.length > 0)) {
    const details = [
      deleted.length > 0 && `This deletes ${listSome(deleted, 10)}.`,
      typedIn.length > 0 && `What you typed within those changes goes too, in ${listSome(typedIn, 10)}.`,
      duringCommands.join(' '),
      ...left,
      '“Greenlight: Redo Undone Changes” brings it all back.',
    ];
    const what = names.size > 1 ? count(names.size, 'file') : firstName;
    if (
      !(await choose(`Undo Greenlight's changes to ${what}?`, details.filter(Boolean).join('\n\n'), ['Undo']))
    )
      return;
  }
  showLeft(await review.undo(path, hunk));
}

function showLeft(sentences: string[]): void {
  if (sentences.length > 0)
    void vscode.window.showWarningMessage(`Greenlight: ${asPlainText(sentences.join(' '))}`);
}

/** Goes on into the other changed files, and round to the start. */
async function goToHunk(review: Review, direction: 1 | -1, file: unknown, from?: Hunk): Promise<void> {
  const path = await pathOf(file);
  const line = from?.start ?? vscode.window.activeTextEditor?.selection.active.line ?? 0;
  const paths = review.files.filter(({ change }) => change !== 'deleted').map((other) => other.path);
  if (direction < 0) paths.reverse();
  const at = paths.indexOf(path ?? '');
  const round = [...paths.slice(Math.max(at, 0)), ...paths.slice(0, at + 1)];
  for (const [index, next] of round.entries()) {
    const starts = ((await review.comparisonOf(next))?.hunks ?? []).map(({ start }) => start);
    const ahead = starts.filter((start) => index > 0 || at === -1 || (start - line) * direction > 0);
    const start = ahead.at(direction > 0 ? 0 : -1);
    if (start === undefined) continue;
    await vscode.window.showTextDocument(await uriOf(next), {
      selection: new vscode.Range(start, 0, start, 0),
    });
    return;
  }
}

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

async function showAllChanges(files: PendingFile[]): Promise<void> {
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

async function showFileChanges({ path, change }: PendingFile, viewColumn?: vscode.ViewColumn): Promise<void> {
  const uri = await uriOf(path);
  const before = uri.with({ scheme: SCHEME });
  const after = change === 'deleted' ? before.with({ query: 'nothing' }) : uri;
  await vscode.commands.executeCommand('vscode.diff', before, after, `${basename(path)} (${change})`, {
    viewColumn,
  });
}
