// The messages that the model has not been given yet.
import type { Attachment } from '../protocol/attachments';
import type { SentMessage } from '../protocol/draft';
import type { Log } from '../protocol/entries';
import { within } from '../system/async';
import type { Attacher, Extras } from './attachments';
import { toldIn } from './notes';

/** A message that is taken back is no longer waited for. */
const RECHECK_MS = 500;
const AS_BEFORE = '[As attached before.]';
const FOR_THE_FIX = 'Use this for the fix.';

export interface Message extends SentMessage {
  attachments: Attachment[];
  /** Set while its mentions are being read. */
  reading?: Promise<void>;
}

export class Inbox {
  readonly messages: Message[] = [];

  constructor(
    private readonly log: Log,
    readonly attacher: Attacher,
    private readonly closing: AbortSignal,
    private readonly onChange: (texts: string[]) => void,
  ) {}

  get texts(): string[] {
    return this.messages.map(({ text }) => text);
  }

  get paths(): string[] {
    return this.messages.flatMap(({ attachments }) =>
      attachments.flatMap(({ location }) => location?.path ?? []),
    );
  }

  /** Its mentions are read at once, while their lines are those that the user means. */
  read(text: string, extras: Extras): Message {
    const { attachments = [], mentions } = extras;
    const message: Message = { text, attachments: [...attachments], mentions };
    const read = async (): Promise<void> => {
      for await (const attachment of this.attacher.attach(text, extras, this.closing))
        message.attachments.push(attachment);
    };
    message.reading = read()
      .catch(() => undefined)
      .then(() => (message.reading = undefined));
    return message;
  }

  add(message: Message): void {
    this.messages.push(message);
    this.onChange(this.texts);
  }

  /** For the message that asked for a fix, whose words the fix tells itself. False if nothing came with it. */
  addAttachmentsOf({ attachments }: Message): boolean {
    if (attachments.length > 0) this.add({ text: FOR_THE_FIX, attachments });
    return attachments.length > 0;
  }

  /** Gives what came with the message, if there was such a one. */
  takeBack(isMeant: (text: string) => boolean): Attachment[] | undefined {
    const index = this.texts.findIndex(isMeant);
    const [message] = index === -1 ? [] : this.messages.splice(index, 1);
    this.onChange(this.texts);
    return message?.attachments;
  }

  /** Resolves when every mention is read, or on Stop. */
  async settle(signal: AbortSignal, messages = this.messages): Promise<void> {
    while (!signal.aborted) {
      const next = messages.find(({ reading }) => reading !== undefined)?.reading;
      if (!next) return;
      await within(RECHECK_MS, signal, () => next).catch(() => undefined);
    }
  }

  logAll(): void {
    for (let message; (message = this.messages[0]);) {
      const attachments = message.attachments.map((attachment) => this.whatIsNewIn(attachment));
      this.log.append({ type: 'user', text: message.text, attachments: attachments[0] && attachments });
      this.messages.shift();
      this.onChange(this.texts);
    }
  }

  /** What the model still has is not paid for again. */
  private whatIsNewIn(attachment: Attachment): Attachment {
    const { key = '', label, title = label, text, image } = attachment;
    if (image || toldIn(this.log.entries).get(key) !== text) return attachment;
    return { ...attachment, key: undefined, text: `[${title}] ${AS_BEFORE}` };
  }
}
