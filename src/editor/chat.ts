import type { RewindPreview } from '../changes/rewind';
import { pastedFile } from '../conversation/attachments';
import { Conversation } from '../conversation/conversation';
import type { Host } from '../conversation/host';
import { MAX_ATTACHMENTS, type Attachment, type Focus } from '../protocol/attachments';
import type { RewindRequest } from '../protocol/changes';
import type { Ending } from '../protocol/entries';
import type { HostMessage, Mode } from '../protocol/messages';
import { EMPTY_TRANSCRIPT, PAGE_ROWS, reduce, tailOf, type ConversationEvent } from '../protocol/transcript';
import type { FixRequest, Verdict } from '../protocol/verdict';
import { asTitle, titleOf } from '../system/log/archive';
import type { FocusTracker } from './context/focus';
import { choose } from './notifications';
import { askHowToRewind } from './rewind-dialog';
import { settingOrDefault } from './settings';

const AUTO_WARNING =
  'Greenlight will run any command without asking, with your rights. A command can delete files, push code or reach the network, and rewind covers only files in the workspace. Deny rules still hold.';

/** An open conversation, with all that a panel shows of it. A panel holds nothing of its own. */
export class Chat {
  readonly conversation: Conversation;
  transcript = EMPTY_TRANSCRIPT;
  /** Empty until the first message. */
  title = '';
  draft = '';
  pasted: Attachment[] = [];
  /** What the user has typed into a card, for an answer by a key or a command. */
  answerDraft: { callId: string; note: string; command?: string } | undefined;
  /** Change it with `changeMode`. */
  chosenMode = settingOrDefault('mode');

  private isRewinding = false;
  /** The selection whose chip the user removed. */
  private removedFocus: string | undefined;
  private pasting: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly host: Omit<Host, 'mode' | 'onEvent'>,
    private readonly tracker: FocusTracker,
    private readonly onMessage: (message: HostMessage) => void,
    storedFolder?: string,
  ) {
    this.conversation = new Conversation(
      {
        ...host,
        trace: (line) => host.trace?.(`${this.conversation.id} ${line}`),
        mode: () => this.mode,
        onEvent: (event) => this.publish(event),
      },
      storedFolder,
    );
  }

  get mode(): Mode {
    return this.host.isTrusted() ? this.chosenMode : 'read';
  }

  get isEmpty(): boolean {
    return this.conversation.entries.length === 0;
  }

  get focus(): Focus | undefined {
    return this.removedFocus === this.tracker.key ? undefined : this.tracker.focus;
  }

  /** With the chips, as the user sees them. */
  async sendDraft(text: string): Promise<void> {
    await this.pasting;
    const attachments = this.pasted;
    this.setPasted([]);
    const words = text.trim() ? text : attachments.map(({ label }) => label).join(', ');
    return this.conversation.send(words, { attachments, focus: this.focus && this.tracker.capture() });
  }

  /** What the user has typed by then goes with it. */
  async carryOutPlan(): Promise<void> {
    const text = `Carry out the plan. ${this.draft}`.trim();
    this.onMessage({ type: 'draft', text: (this.draft = '') });
    return this.sendDraft(text);
  }

  async paste(name: string, base64: string | undefined): Promise<void> {
    if (base64 === undefined)
      throw new Error(`${name} is a folder, or too large to attach. Give its path instead.`);
    const added = this.pasting.then(async () => {
      if (this.pasted.length >= MAX_ATTACHMENTS)
        throw new Error(`A message holds ${MAX_ATTACHMENTS} files. The others were not attached.`);
      const file = await pastedFile(this.host, name, Buffer.from(base64, 'base64'));
      this.setPasted([...this.pasted, file]);
    });
    this.pasting = added.catch(() => undefined);
    return added;
  }

  /** Without an index, that of the editor's file. */
  removeChip(index: number | undefined): void {
    if (index !== undefined) return this.setPasted(this.pasted.toSpliced(index, 1));
    this.removedFocus = this.tracker.key;
    this.publishFocus();
  }

  setPasted(pasted: Attachment[]): void {
    this.pasted = pasted;
    this.onMessage({ type: 'pasted', pasted });
  }

  publishFocus(): void {
    this.onMessage({ type: 'inEditor', focus: this.focus });
  }

  /** Resolves with how the turn ended. */
  async send(text: string): Promise<Ending | undefined> {
    await this.conversation.send(text);
    return this.conversation.ending;
  }

  /** Resolves with the verdict, if it came to one. */
  async fix(request: FixRequest): Promise<Verdict | undefined> {
    const { conversation } = this;
    const earlier = conversation.entries.length;
    await conversation.fix(request);
    return conversation.entries.slice(earlier).findLast((entry) => entry.type === 'verdict')?.verdict;
  }

  takeBack(text: string): void {
    const attachments = this.conversation.takeBack(text);
    if (attachments) this.addToDraft(text, attachments);
  }

  /** With `resend`, that takes the place of the message at `to`. */
  async rewind(to: number, resend?: string): Promise<void> {
    const { conversation } = this;
    // A second click must not open a second dialog.
    if (this.isRewinding) return;
    this.isRewinding = true;
    let preview: RewindPreview;
    let request: RewindRequest | undefined;
    try {
      preview = await conversation.previewRewind(to);
      request = await askHowToRewind(preview, resend !== undefined);
      if (request) await conversation.rewind(request);
    } finally {
      this.isRewinding = false;
    }
    if (!request || conversation.ending?.status !== 'done') return;
    const { text, attachments = [] } = preview.point.type === 'user' ? preview.point : {};
    // Its mentions are read again.
    if (resend !== undefined)
      await conversation.send(resend, { attachments: attachments.filter(({ from }) => from !== 'mention') });
    else if (request.conversation && text !== undefined) this.addToDraft(text, attachments);
  }

  async setMode(mode: Mode): Promise<void> {
    if (mode === 'auto' && !(await choose('Turn on Full auto?', AUTO_WARNING, ['Turn On']))) return;
    this.changeMode(mode);
  }

  /** What was allowed for this conversation ends with the mode that it was allowed in. */
  changeMode(mode: Mode): void {
    this.chosenMode = mode;
    this.conversation.revokeRules();
  }

  appendToDraft(text: string): void {
    this.draft = `${this.draft}${/\S$/.test(this.draft) ? ' ' : ''}${text} `;
    this.onMessage({ type: 'draft', text: this.draft });
  }

  addToDraft(text: string, attachments: Attachment[] = []): void {
    this.setPasted([...attachments.filter(({ from }) => from === 'paste'), ...this.pasted]);
    if (this.draft !== text) this.draft = [text, this.draft].filter(Boolean).join('\n');
    this.onMessage({ type: 'draft', text: this.draft });
  }

  async loadTitle(): Promise<void> {
    this.title = await titleOf(this.conversation.folder);
  }

  private publish(event: ConversationEvent): void {
    this.transcript = reduce(this.transcript, event);
    if (event.type === 'entry' && (event.entry.type === 'user' || event.entry.type === 'action'))
      this.title ||= asTitle(event.entry.text);
    this.onMessage(
      event.type === 'reset' ? { ...event, transcript: tailOf(event.transcript, PAGE_ROWS) } : event,
    );
  }
}
