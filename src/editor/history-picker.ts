// The list of a workspace's conversations: to search, resume, rename, export and delete.
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as vscode from 'vscode';
import type { Entry } from '../protocol/entries';
import { clip } from '../protocol/wording';
import { pacer, UNSTOPPABLE } from '../system/async';
import { rename, wordsOf, type Stored, type Titled } from '../system/log/archive';
import { exported, type ExportFormat } from '../system/log/export';
import { readLog } from '../system/log/log-file';
import { asPlainText, choose, showError } from './notifications';
import type { Panel, Panels } from './panels';
import type { Session } from './session';

const EXCERPT_CHARS = 40;

const BUTTONS = {
  tab: { iconPath: new vscode.ThemeIcon('go-to-file'), tooltip: 'Open in a Tab' },
  rename: { iconPath: new vscode.ThemeIcon('edit'), tooltip: 'Rename' },
  export: { iconPath: new vscode.ThemeIcon('export'), tooltip: 'Export' },
  delete: { iconPath: new vscode.ThemeIcon('trash'), tooltip: 'Delete' },
};

interface Listed extends Titled {
  /** Read when the user first searches. */
  words?: string;
  lowerCaseWords?: string;
}

interface Item extends vscode.QuickPickItem {
  listed: Listed;
}

export class HistoryPicker {
  constructor(
    private readonly session: Session,
    private readonly panels: Panels,
  ) {}

  async show(panel: Panel, query = ''): Promise<void> {
    const all: Listed[] = await this.session.host.archive.listWithTitles();
    if (all.length === 0)
      return void vscode.window.showInformationMessage('This workspace has no conversations yet.');

    const { listed, button, value } = await this.pick(all, query);
    if (!listed) return;
    if (button === BUTTONS.export) return exportStored(listed, this.session);
    if (button === BUTTONS.rename) await this.rename(listed);
    else if (button === BUTTONS.delete) await this.delete(listed);
    else return this.resume(listed, button === BUTTONS.tab ? undefined : panel);
    if (this.session.host.archive.list().length > 0) await this.show(panel, value);
  }

  private pick(all: Listed[], query: string): Promise<{ listed?: Listed; button?: unknown; value: string }> {
    const picker = vscode.window.createQuickPick<Item>();
    const dates = new Intl.DateTimeFormat(vscode.env.language, { dateStyle: 'medium', timeStyle: 'short' });
    let reading: Promise<void> | undefined;
    const readAll = async (): Promise<void> => {
      picker.busy = true;
      const pause = pacer(UNSTOPPABLE);
      for (const listed of all) {
        await pause();
        listed.words = await wordsOf(listed.folder).catch(() => '');
        listed.lowerCaseWords = listed.words.toLowerCase();
      }
      picker.busy = false;
      filter();
    };
    const filter = (): void => {
      if (picker.value) reading ??= readAll();
      picker.items = all.flatMap((listed) => this.itemFor(listed, picker.value, dates) ?? []);
    };
    Object.assign(picker, {
      title: 'Conversations',
      placeholder: 'Search the titles, messages, files and commands',
      value: query,
      matchOnDetail: true,
    });
    filter();
    picker.show();
    return new Promise((resolve) => {
      const end = (item?: Item, button?: unknown): void => {
        resolve({ listed: item?.listed, button, value: picker.value });
        picker.dispose();
      };
      picker.onDidChangeValue(filter);
      picker.onDidAccept(() => picker.selectedItems[0] && end(picker.selectedItems[0]));
      picker.onDidTriggerItemButton(({ item, button }) => end(item, button));
      picker.onDidHide(() => end());
    });
  }

  /** Undefined unless it has every word of the query. */
  private itemFor(listed: Listed, query: string, dates: Intl.DateTimeFormat): Item | undefined {
    const { title, words = '', lowerCaseWords = '', folder, updatedAt } = listed;
    const offsets = query
      .toLowerCase()
      .split(/\s+/)
      .filter((word) => !title.toLowerCase().includes(word))
      .map((word) => lowerCaseWords.indexOf(word));
    if (offsets.includes(-1)) return undefined;
    const [at] = offsets;
    const excerpt = at !== undefined && words.slice(Math.max(at - EXCERPT_CHARS, 0), at + 2 * EXCERPT_CHARS);
    const chat = this.session.find(folder);
    const when = dates.format(updatedAt);
    return {
      listed,
      label: asPlainText(title),
      description: chat ? `${when} · ${chat.transcript.activity.busy ? 'running' : 'open'}` : when,
      detail: excerpt ? asPlainText(`…${excerpt.replace(/\s+/g, ' ')}…`) : undefined,
      buttons: Object.values(BUTTONS),
      alwaysShow: true,
    };
  }

  /** Without a panel, or where that would stop a turn, it opens in a tab. */
  private async resume({ folder }: Listed, panel: Panel | undefined): Promise<void> {
    const { panels } = this;
    const chat = panels.bookmarks.resume(folder);
    const [shown] = panels.showing(chat);
    if (shown && panel) return shown.reveal();
    const { busy, background = [] } = panel?.chat.transcript.activity ?? {};
    if (!panel || busy || background.length > 0) return panels.openTab(chat).reveal();
    await Promise.all([panels.show(chat, panel), panel.reveal()]);
  }

  private async rename({ folder, title }: Listed): Promise<void> {
    const name = await vscode.window.showInputBox({ title: 'Rename the conversation', value: title });
    if (name === undefined) return;
    await rename(folder, this.session.host.redactor.redact(name));
    const chat = this.session.find(folder);
    chat?.loadTitle();
    for (const panel of this.panels.showing(chat)) panel.label();
  }

  private async delete({ id, folder, title }: Listed): Promise<void> {
    const { session, panels } = this;
    const detail = 'Its record cannot be brought back. The files that it changed stay as they are.';
    if (!(await choose(`Delete “${clip(title, 60)}”?`, detail, ['Delete']))) return;
    for (const panel of panels.showing(session.find(folder))) await panels.replace(session.open(), panel);
    await session.delete({ id, folder }).then(() => panels.bookmarks.forget(id), showError);
  }
}

const FORMATS: (vscode.QuickPickItem & { format: ExportFormat })[] = [
  { format: 'md', label: 'Markdown', description: 'to read' },
  { format: 'jsonl', label: 'JSONL', description: 'the whole log, for programs' },
];

function exportStored({ id, folder }: Stored, session: Session): Promise<void> {
  return exportConversation({ id, entries: readLog(folder).entries }, session);
}

export async function exportConversation(
  from: { id: string; entries: readonly Entry[] },
  { host }: Session,
): Promise<void> {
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
  await host.redactor.learn(host);
  await workspace.fs.writeFile(target, Buffer.from(exported(format, from.id, from.entries, host.redactor)));
  await vscode.commands.executeCommand('vscode.open', target);
}
