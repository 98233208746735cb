import * as vscode from 'vscode';

const QUIET_MS = 300;

/** Calls `listener` a moment after files in the workspace change, and never twice at once. */
export function onFilesChanged(listener: () => Promise<void>): vscode.Disposable {
  const watcher = vscode.workspace.createFileSystemWatcher('**');
  let timer: NodeJS.Timeout | undefined;
  let listening = Promise.resolve();
  const schedule = ({ path }: vscode.Uri): void => {
    if (path.includes('/.git/')) return;
    timer ??= setTimeout(() => {
      listening = listening
        .then(() => {
          timer = undefined;
          return listener();
        })
        // It only marks a card. A log that cannot be written is reported by the next turn.
        .catch(() => undefined);
    }, QUIET_MS);
  };
  return vscode.Disposable.from(
    watcher,
    watcher.onDidCreate(schedule),
    watcher.onDidChange(schedule),
    watcher.onDidDelete(schedule),
    {
      dispose: () => clearTimeout(timer),
    },
  );
}
