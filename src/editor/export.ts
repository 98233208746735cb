import { homedir } from 'node:os';
import { join } from 'node:path';
import * as vscode from 'vscode';
import { exported, type ExportFormat } from '../protocol/audit';
import type { Entry } from '../protocol/entries';
import type { Stored } from '../system/log/archive';
import { readLog } from '../system/log/read-log';

const FORMATS: (vscode.QuickPickItem & { format: ExportFormat })[] = [
  { format: 'md', label: 'Markdown', description: 'to read' },
  { format: 'jsonl', label: 'JSONL', description: 'the whole log, for programs' },
];

export function exportStored({ id, folder }: Stored): Promise<void> {
  return exportConversation({ id, entries: readLog(folder).entries });
}

export async function exportConversation(from: { id: string; entries: readonly Entry[] }): Promise<void> {
  const { window, workspace, Uri } = vscode;
  if (from.entries.length === 0) return void window.showInformationMessage('There is nothing to export yet.');
  const picked = await window.showQuickPick(FORMATS, { title: 'Export the conversation' });
  if (!picked) return;
  const { format, label } = picked;
  const target = await window.showSaveDialog({
    // Not in the repo, where it could be committed by mistake.
    defaultUri: Uri.file(join(homedir(), `greenlight-${from.id}.${format}`)),
    filters: { [label]: [format] },
  });
  if (!target) return;
  await workspace.fs.writeFile(target, Buffer.from(exported(format, from.id, from.entries)));
  await vscode.commands.executeCommand('vscode.open', target);
}
