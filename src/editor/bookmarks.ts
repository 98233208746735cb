// What a reload brings back: the open conversations, and what was typed into them and not yet sent.
import { setTimeout as delay } from 'node:timers/promises';
import type * as vscode from 'vscode';
import { isLocked } from '../system/lock';
import type { Chat } from './chat';
import { showError } from './notifications';
import type { Session } from './session';

const SIDE_BAR = 'sideBar';
/** The extension host from before the reload may still be ending its turn. */
const LOCK_WAIT_MS = 5_000;

interface Unsent {
  draft: string;
  queued: string[];
  /** The id of the log's last entry at the time. */
  after: number;
}

export class Bookmarks {
  /** Two panels can have shown one conversation. */
  private readonly restored = new Map<string, Promise<Chat>>();

  constructor(
    private readonly state: vscode.Memento,
    private readonly session: Session,
  ) {}

  /** The id of its conversation. A tab's is in the state of its page. */
  get sideBar(): string | undefined {
    return this.state.get(SIDE_BAR);
  }

  set sideBar(id: string) {
    void this.state.update(SIDE_BAR, id);
  }

  saveUnsent({ conversation, draft: message, answerDraft, transcript }: Chat): void {
    const { queued, awaiting } = transcript.activity;
    const note = answerDraft && awaiting.includes(answerDraft.callId) && answerDraft.note;
    const draft = [note, message].filter(Boolean).join('\n');
    const after = conversation.entries.at(-1)?.id ?? 0;
    const unsent: Unsent = { draft: this.session.host.redactor.redact(draft), queued, after };
    if (draft || queued.length > 0) void this.state.update(keyFor(conversation.id), unsent);
    else this.forget(conversation.id);
  }

  forget(id: string): void {
    if (this.state.get(keyFor(id))) void this.state.update(keyFor(id), undefined);
  }

  /** Gives a new conversation in place of one that was never stored, or cannot be opened. */
  async restore(id: string | undefined): Promise<Chat> {
    if (id === undefined) return this.session.open();
    const earlier = this.restored.get(id);
    const chat = earlier && (await earlier);
    if (chat && this.session.chats.includes(chat)) return chat;
    const restoring = this.reopen(id);
    this.restored.set(id, restoring);
    return restoring;
  }

  /** Rejects with why the stored conversation cannot be taken up. */
  async resume(folder: string): Promise<Chat> {
    return this.session.find(folder) ?? this.withUnsent(await this.session.resume(folder));
  }

  private async reopen(id: string): Promise<Chat> {
    const { folder } = this.session.host.archive.list().find((stored) => stored.id === id) ?? {};
    if (folder === undefined) return this.withUnsent(this.session.open(), id);
    for (const end = Date.now() + LOCK_WAIT_MS; isLocked(folder) && Date.now() < end;) await delay(100);
    return (await this.resume(folder).catch(showError)) ?? this.session.open();
  }

  private withUnsent(chat: Chat, id = chat.conversation.id): Chat {
    const { draft = '', queued = [], after = 0 } = this.state.get<Unsent>(keyFor(id)) ?? {};
    // A turn that has time to end logs its queued messages.
    const logged = chat.conversation.entries.flatMap((entry) =>
      entry.id > after && entry.type === 'user' ? [entry.text] : [],
    );
    chat.draft = [...queued.filter((text) => !logged.includes(text)), draft].filter(Boolean).join('\n');
    this.forget(id);
    this.saveUnsent(chat);
    return chat;
  }
}

function keyFor(id: string): string {
  return `unsent ${id}`;
}
