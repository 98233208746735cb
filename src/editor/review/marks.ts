// Marks each hunk in the file itself, with Keep and Undo above it.
import * as vscode from 'vscode';
import type { Comparison } from '../../changes/comparison';
import { clip, count } from '../../protocol/wording';
import { resolveLinks } from '../../system/paths';
import type { Hunk } from '../../system/text/hunks';
import { isBehindDisk } from '../buffers';
import type { Session } from '../session';

const MAX_HOVER_CHARS = 4_000;

export class Marks implements vscode.Disposable, vscode.CodeLensProvider {
  readonly onDidChangeCodeLenses: vscode.Event<void>;
  private readonly added = decorationType('editorOverviewRuler.addedForeground', {
    backgroundColor: new vscode.ThemeColor('diffEditor.insertedLineBackground'),
    // High contrast themes have no backgrounds.
    borderColor: new vscode.ThemeColor('editorGutter.addedBackground'),
    borderWidth: '0 0 0 2px',
  });
  private readonly removed = decorationType('editorOverviewRuler.deletedForeground', {
    borderColor: new vscode.ThemeColor('editorGutter.deletedBackground'),
    borderWidth: '1px 0 0 0',
    after: {
      color: new vscode.ThemeColor('editorCodeLens.foreground'),
      margin: '0 0 0 3ch',
      textDecoration: 'line-through',
    },
  });
  private readonly subscriptions: vscode.Disposable;

  constructor(private readonly session: Session) {
    const redraw = (): void => void this.draw().catch(() => undefined);
    this.onDidChangeCodeLenses = session.onReviewChange;
    this.subscriptions = vscode.Disposable.from(
      this.added,
      this.removed,
      vscode.languages.registerCodeLensProvider({ scheme: 'file' }, this),
      session.onReviewChange(redraw),
      vscode.window.onDidChangeVisibleTextEditors(redraw),
      vscode.window.onDidChangeActiveTextEditor(redraw),
    );
  }

  async provideCodeLenses(document: vscode.TextDocument): Promise<vscode.CodeLens[]> {
    const { path, hunks = [] } = (await this.comparisonOf(document)) ?? {};
    return hunks.flatMap((hunk, index) => {
      const lens = (title: string, command: string, tooltip: string): vscode.CodeLens =>
        new vscode.CodeLens(document.lineAt(lineOf(hunk, document)).range, {
          title,
          tooltip,
          command: `greenlight.${command}`,
          arguments: [path, hunk],
        });
      const removed = `${count(hunk.oldLines.length, 'line')} ${hunk.lines.length > 0 ? 'replaced' : 'removed'}`;
      return [
        lens('Keep', 'keepHunk', 'Keep this change'),
        lens('Undo', 'undoHunk', 'Undo this change'),
        lens(`Next (${index + 1} of ${hunks.length})`, 'nextHunk', 'Go to the next change'),
        ...(hunk.oldLines.length > 0 ? [lens(removed, 'showFileChanges', 'Open the diff')] : []),
      ];
    });
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private async comparisonOf(document: vscode.TextDocument): Promise<Comparison | undefined> {
    const [{ review }, { uri }] = [this.session, document];
    if (uri.scheme !== 'file' || review.files.length === 0 || isBehindDisk(document)) return undefined;
    return review.comparisonOf(await resolveLinks(uri.fsPath));
  }

  private async draw(): Promise<void> {
    let isActiveMarked = false;
    for (const editor of vscode.window.visibleTextEditors) {
      const { document } = editor;
      const hunks = (await this.comparisonOf(document))?.hunks ?? [];
      isActiveMarked ||= editor === vscode.window.activeTextEditor && hunks.length > 0;
      // The sides of a diff editor have no column, and marks of their own.
      const shown = editor.viewColumn === undefined ? [] : hunks;
      editor.setDecorations(
        this.added,
        shown.flatMap(({ start, lines }) =>
          lines.length > 0 ? new vscode.Range(start, 0, start + lines.length - 1, 0) : [],
        ),
      );
      editor.setDecorations(
        this.removed,
        shown.filter(({ oldLines }) => oldLines.length > 0).map((hunk) => removalMark(hunk, document)),
      );
    }
    await vscode.commands.executeCommand('setContext', 'greenlight.hasHunks', isActiveMarked);
  }
}

/** A deletion at the end of a file lies past its last line. */
export function lineOf({ start }: Hunk, document: vscode.TextDocument): number {
  return Math.min(start, document.lineCount - 1);
}

/** No API inserts lines between the real ones, so the first old line trails the new one, and a hover has them all. */
function removalMark(hunk: Hunk, document: vscode.TextDocument): vscode.DecorationOptions {
  const old = hunk.oldLines.join('');
  const firstLine = clip(old.trim().replace(/\s*[\r\n][^]*/, ' …'), 80);
  const quoted = clip(old, MAX_HOVER_CHARS).trimEnd().replace(/^/gm, '    ');
  return {
    range: document.lineAt(lineOf(hunk, document)).range,
    hoverMessage: new vscode.MarkdownString(`Before Greenlight's change:\n\n${quoted}`),
    renderOptions: { after: { contentText: hunk.lines.length > 0 ? firstLine : `↑ ${firstLine}` } },
  };
}

function decorationType(
  ruler: string,
  options: vscode.DecorationRenderOptions,
): vscode.TextEditorDecorationType {
  return vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    borderStyle: 'solid',
    overviewRulerColor: new vscode.ThemeColor(ruler),
    overviewRulerLane: vscode.OverviewRulerLane.Left,
    ...options,
  });
}
