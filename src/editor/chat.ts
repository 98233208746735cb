import { randomUUID } from 'node:crypto';
import type { RewindPreview } from '../changes/rewind';
import { pastedFile } from '../conversation/attachments';
import { Conversation } from '../conversation/conversation';
import type { Host } from '../conversation/host';
import { MAX_ATTACHMENTS } from '../protocol/attachments';
import type { RewindRequest } from '../protocol/changes';
import {
  EMPTY_DRAFT,
  joined,
  leftOutOf,
  type Chip,
  type Draft,
  type Pasted,
  type SentMessage,
  type Typing,
} from '../protocol/draft';
import type { Ending } from '../protocol/entries';
import type { Answer } from '../protocol/events';
import { mentionIdsIn } from '../protocol/mentions';
import type { HostMessage, Mode } from '../protocol/messages';
import { EMPTY_TRANSCRIPT, PAGE_ROWS, reduce, tailOf, type ConversationEvent } from '../protocol/transcript';
import type { FixRequest, Verdict } from '../protocol/verdict';
import { HAS_SANDBOX } from '../sandbox/allowances';
import { asTitle, titleOf } from '../system/log/archive';
import { focusAmong, type FocusTracker } from './context/focus';
import { lastTerminalCommand } from './context/terminal';
import { choose, showError } from './notifications';
import { askHowToRewind } from './rewind-dialog';
import { settingOrDefault } from './settings';

const AUTO_WARNING =
  'Greenlight will run any command without asking, with your rights. A command can delete files, push code or reach the network, and rewind covers only files in the workspace. Deny rules still hold.';
const SANDBOX_OFFER =
  'In the sandbox, commands run without asking too, but cannot write outside the workspace, read your credentials or reach the network.';

/** An open conversation, with all that a panel shows of it. A panel holds nothing of its own. */
export class Chat {
  readonly conversation: Conversation;
  transcript = EMPTY_TRANSCRIPT;
  /** Empty until the first message. */
  title = '';
  draft = EMPTY_DRAFT;
  /** What the user has typed into a card, for an answer by a key or a command. */
  answerDraft: { callId: string; note: string; command?: string } | undefined;
  /** Change it with `changeMode`. */
  chosenMode = settingOrDefault('mode');

  private isRewinding = false;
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
        lastTerminalCommand,
        giveBack: (message) =>
          this.addToDraft(draftOf({ ...message, text: host.redactor.redact(message.text) })),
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

  get inEditor(): Chip | undefined {
    return this.tracker.chip;
  }

  /** With the chips of these ids, and no other. */
  async sendWithChips(text: string, chips: string[]): Promise<void> {
    const focus = focusAmong(chips);
    const attachments = await this.pastedAmong(chips);
    const words = text.trim() ? text : attachments.map(({ label }) => label).join(', ');
    const turn = this.conversation.send(words, { attachments, focus, mentions: chips });
    this.dropPasted(chips);
    return turn;
  }

  async paste(id: string, name: string, base64: string | undefined): Promise<void> {
    if (base64 === undefined)
      throw new Error(`${name} is a folder, or too large to attach. Give its path instead.`);
    const added = this.pasting.then(async () => {
      if (this.draft.pasted.length >= MAX_ATTACHMENTS)
        throw new Error(`A message holds ${MAX_ATTACHMENTS} files. The others were not attached.`);
      const file = await pastedFile(this.host, name, Buffer.from(base64, 'base64'));
      if (!this.draft.removed.includes(id)) this.setPasted([...this.draft.pasted, { ...file, id }]);
    });
    this.pasting = added.catch(() => undefined);
    return added;
  }

  /** Waits for those that are still being read. */
  async pastedAmong(chips: string[]): Promise<Pasted[]> {
    await this.pasting;
    return this.draft.pasted.filter(({ id }) => chips.includes(id));
  }

  dropPasted(chips: string[]): void {
    const kept = this.draft.pasted.filter(({ id }) => !chips.includes(id));
    if (kept.length < this.draft.pasted.length) this.setPasted(kept);
  }

  /** The page that it came from shows it already. */
  noteTyping({ text, removed }: Typing): void {
    this.draft = { ...this.draft, text, removed };
    this.dropPasted(removed);
  }

  publishFocus(): void {
    this.onMessage({ type: 'inEditor', chip: this.inEditor });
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

  /** Into the draft of `heir`, as it was before it was sent. */
  takeBack(shown: string, heir: Chat = this): void {
    const message = this.conversation.queued.find(({ text }) => this.host.redactor.redact(text) === shown);
    this.conversation.takeBack(shown);
    if (message) heir.addToDraft(draftOf({ ...message, text: shown }));
  }

  /** With `resend`, that takes the place of the message at `to`, with the chips of these ids. */
  async rewind(to: number, resend?: string, chips: string[] = []): Promise<void> {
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
    // Its mentions are read again. The other chips go by their place in the message.
    const kept = attachments.filter((_, index) => chips.includes(String(index)));
    if (resend !== undefined) await conversation.send(resend, { attachments: kept, mentions: chips });
    else if (request.conversation && text !== undefined) this.addToDraft(draftOf({ text, attachments }));
  }

  async setMode(wanted: Mode): Promise<void> {
    const mode = wanted === 'auto' ? await confirmFullAuto() : wanted;
    if (mode) this.changeMode(mode);
    if (mode === 'sandbox') this.conversation.problemWithSandbox().then(warnOfSandbox, showError);
  }

  /** For a command that waits. Where the sandbox cannot start, it goes on waiting. */
  async approveInSandbox(callId: string, answer: Answer): Promise<void> {
    const problem = await this.conversation.problemWithSandbox();
    if (problem) throw new Error(problem);
    this.changeMode('sandbox');
    this.conversation.decide(callId, answer);
  }

  /** What was allowed for this conversation ends with the mode that it was allowed in. */
  changeMode(mode: Mode): void {
    this.chosenMode = mode;
    this.conversation.revokeRules();
  }

  /** A chip of these that the user had removed comes back. */
  addMentions(mentions: string): void {
    const [{ text, removed }, ids] = [this.draft, mentionIdsIn(mentions)];
    this.setTyping({
      text: `${text}${/\S$/.test(text) ? ' ' : ''}${mentions} `,
      removed: removed.filter((id) => !ids.includes(id)),
    });
  }

  /** Puts it before what is there. */
  addToDraft(earlier: Partial<Draft>): void {
    const { pasted, ...typing } = joined({ ...EMPTY_DRAFT, ...earlier }, this.draft);
    this.setPasted(pasted);
    this.setTyping(typing);
  }

  loadTitle(): void {
    this.title = titleOf(this.conversation.folder);
  }

  private setTyping(typing: Typing): void {
    this.noteTyping(typing);
    this.onMessage({ type: 'draft', ...typing });
  }

  private setPasted(pasted: Pasted[]): void {
    this.draft = { ...this.draft, pasted };
    this.onMessage({ type: 'pasted', pasted });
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

async function confirmFullAuto(): Promise<Mode | undefined> {
  const [detail, choices] = HAS_SANDBOX
    ? [`${AUTO_WARNING}\n\n${SANDBOX_OFFER}`, ['Use the Sandbox', 'Turn On']]
    : [AUTO_WARNING, ['Turn On']];
  const choice = await choose('Turn on Full auto?', detail, choices);
  return choice === undefined ? undefined : choice === 'Turn On' ? 'auto' : 'sandbox';
}

function warnOfSandbox(problem: string | undefined): void {
  if (problem) showError(`${problem} Until then, each command asks.`);
}

/** The editor's chip is not in it, since that follows the editor. */
export function draftOf(message: SentMessage): Draft {
  const { text, attachments = [] } = message;
  const pasted = attachments.flatMap((file) => (file.from === 'paste' ? { id: randomUUID(), ...file } : []));
  return { text, removed: leftOutOf(message), pasted };
}
