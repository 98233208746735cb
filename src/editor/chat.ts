import { Conversation } from '../conversation/conversation';
import type { Host } from '../conversation/host';
import type { Ending } from '../protocol/entries';
import type { ConversationEvent } from '../protocol/events';
import type { HostMessage } from '../protocol/messages';
import type { Mode } from '../protocol/modes';
import { EMPTY_TRANSCRIPT, PAGE_ROWS, reduce, tailOf } from '../protocol/transcript';
import type { FixRequest, Verdict } from '../protocol/verdict';
import { asTitle, titleOf } from '../system/log/archive';
import { choose } from './messages';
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
  /** What the user has typed into a card, for an answer by a key or a command. */
  answerDraft: { callId: string; note: string; command?: string } | undefined;
  chosenMode = settingOrDefault('mode');

  constructor(
    private readonly host: Omit<Host, 'mode' | 'onEvent'>,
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
    if (this.conversation.takeBack(text)) this.addToDraft(text);
  }

  /** With `resend`, that takes the place of the message at `to`. */
  async rewind(to: number, resend?: string): Promise<void> {
    const { conversation } = this;
    const preview = await conversation.rewinder.preview(to);
    const request = await askHowToRewind(preview, resend !== undefined);
    if (!request) return;
    await conversation.rewind(request);
    if (conversation.ending?.status !== 'done') return;
    if (resend !== undefined) await conversation.send(resend);
    else if (request.conversation && preview.point.type === 'user') this.addToDraft(preview.point.text);
  }

  async setMode(mode: Mode): Promise<void> {
    if (mode === 'auto' && !(await choose('Turn on Full auto?', AUTO_WARNING, ['Turn On']))) return;
    this.chosenMode = mode;
    this.conversation.permissions.passingRules.clear();
  }

  addToDraft(text: string): void {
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
