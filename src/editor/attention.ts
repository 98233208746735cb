// Tells the user when a conversation that they cannot see is done, or waits for them.
import * as vscode from 'vscode';
import { turnOf } from '../protocol/entries';
import { IDLE, type Activity } from '../protocol/events';
import { STATUS_LABELS } from '../protocol/verdict';
import { clip, withHiddenShown } from '../protocol/wording';
import type { Chat } from './chat';
import { asPlainText, showError } from './notifications';
import type { Panels } from './panels';
import type { Session } from './session';

export function callForAttention(session: Session, panels: Panels): vscode.Disposable {
  const latest = new WeakMap<Chat, Activity>();
  const open = async ({ conversation: { folder } }: Chat): Promise<void> => {
    // It may have been closed since. A tab of its own then stops no other.
    const chat = panels.bookmarks.resume(folder);
    await (panels.showing(chat)[0] ?? panels.openTab(chat)).reveal();
  };
  return session.onMessage(({ chat, message }) => {
    if (message.type !== 'activity') return;
    const news = newsOf(chat, latest.get(chat) ?? IDLE, message.activity);
    latest.set(chat, message.activity);
    const showing = panels.showing(chat);
    const isInSight = vscode.window.state.focused && showing.some(({ isVisible }) => isVisible);
    if (!news || isInSight || showing.length === 0) return;
    const settings = vscode.workspace.getConfiguration('greenlight');
    // The page plays it, since this process may be on another machine.
    if (settings.get('sound') === true) showing.find(({ link }) => link)?.link?.post({ type: 'chime' });
    if (settings.get('notify') === false) return;
    const text = asPlainText(withHiddenShown(`“${clip(chat.title, 40)}” ${news.replace(/\s+/g, ' ')}`));
    vscode.window
      .showInformationMessage(`Greenlight: ${text}`, 'Open')
      .then((chosen) => chosen && open(chat))
      .then(undefined, showError);
  });
}

function newsOf({ conversation, transcript }: Chat, before: Activity, now: Activity): string | undefined {
  const [callId] = now.awaiting;
  if (callId !== undefined && before.awaiting.length === 0) {
    const row = transcript.rows.findLast((it) => it.kind === 'call' && it.use.id === callId);
    const title = row?.kind === 'call' && row.call?.title;
    return title ? `waits for approval: ${title.verb} ${clip(title.subject, 80)}` : 'waits for approval.';
  }
  const { ending, entries } = conversation;
  // The user knows what they have stopped.
  if (!before.busy || now.busy || !ending || ending.status === 'stopped') return undefined;
  if (ending.status !== 'done') return `is not finished. ${clip(ending.message ?? '', 200)}`;
  const end = entries.findLastIndex(({ type }) => type === 'end');
  const judged = turnOf(entries.slice(0, end)).findLast((entry) => entry.type === 'verdict');
  return judged ? `is done: ${STATUS_LABELS[judged.verdict.status]}.` : 'is done.';
}
