// What a reload brings back: the open conversations, and what was typed into them and not yet sent.
import { basename, dirname, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type * as vscode from 'vscode';
import { joined } from '../protocol/draft';
import { isLocked } from '../system/lock';
import { draftOf, type Chat } from './chat';
import { showError } from './notifications';
import { loadPasted, storePasted } from './pasted-files';
import type { Session } from './session';

const SIDE_BAR = 'sideBar';
/** The extension host from before the reload may still be ending its turn. */
const LOCK_WAIT_MS = 5_000;

interface Unsent {
  draft: string;
  queued: string[];
  /** The ids of the chips that were removed, and of the pasted files, of the draft and the queued messages. */
  removed?: string[];
  pasted?: string[];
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

  saveUnsent({ conversation, draft, answerDraft, transcript }: Chat): void {
    const { id, folder, entries, queued } = conversation;
    const { redactor } = this.session.host;
    const note = answerDraft && transcript.activity.awaiting.includes(answerDraft.callId) && answerDraft.note;
    const { text, removed, pasted } = [...queued.map(draftOf), draft].reduce(joined);
    const unsent = {
      draft: redactor.redact([note, draft.text].filter(Boolean).join('\n')),
      queued: queued.map((message) => redactor.redact(message.text)),
      removed,
      pasted: pasted.map((file) => file.id),
      after: entries.at(-1)?.id ?? 0,
    } satisfies Unsent;
    const stored = this.state.get<Unsent>(keyFor(id))?.pasted ?? [];
    if (note || text || removed.length + pasted.length > 0) void this.state.update(keyFor(id), unsent);
    else this.forget(id);
    if (!isDeepStrictEqual(stored, unsent.pasted)) storePasted(folder, pasted);
  }

  /** For a conversation that was never stored. Deleting any other takes its pasted files with it. */
  discard(folder: string): void {
    this.forget(basename(folder));
    storePasted(folder, []);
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

  /** Throws why the stored conversation cannot be taken up. */
  resume(folder: string): Chat {
    return this.session.find(folder) ?? this.withUnsent(this.session.resume(folder));
  }

  private async reopen(id: string): Promise<Chat> {
    const { folder } = this.session.host.archive.list().find((stored) => stored.id === id) ?? {};
    if (folder === undefined) {
      const chat = this.session.open();
      return this.withUnsent(chat, join(dirname(chat.conversation.folder), basename(id)));
    }
    for (const end = Date.now() + LOCK_WAIT_MS; isLocked(folder) && Date.now() < end;) await delay(100);
    try {
      return this.resume(folder);
    } catch (error) {
      showError(error);
      return this.session.open();
    }
  }

  /** `folder` is that of the conversation that it was typed into. */
  private withUnsent(chat: Chat, folder = chat.conversation.folder): Chat {
    const unsent = this.state.get<Unsent>(keyFor(basename(folder)));
    const { draft = '', queued = [], removed = [], pasted = [], after = 0 } = unsent ?? {};
    // A turn that has time to end logs its queued messages.
    const logged = chat.conversation.entries
      .filter((entry) => entry.type === 'user')
      .filter(({ id }) => id > after);
    const texts = queued.filter((text) => !logged.some((entry) => entry.text === text));
    const sent = logged.flatMap(({ attachments = [] }) => attachments.map(({ id }) => id));
    chat.draft = {
      text: [...texts, draft].filter(Boolean).join('\n'),
      removed,
      pasted: loadPasted(
        folder,
        pasted.filter((id) => !sent.includes(id)),
      ),
    };
    this.saveUnsent(chat);
    if (folder !== chat.conversation.folder) this.discard(folder);
    return chat;
  }
}

function keyFor(id: string): string {
  return `unsent ${id}`;
}
