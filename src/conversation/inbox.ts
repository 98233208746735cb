// The messages that the model has not been given yet.
import type { Attachment, Focus } from '../protocol/attachments';
import type { Log } from '../protocol/entries';
import { within } from '../system/async';
import type { Attacher } from './attachments';
import { toldIn } from './notes';

/** A message that is taken back is no longer waited for. */
const RECHECK_MS = 500;
const AS_BEFORE = '[As attached before.]';

/** What comes with a message besides its mentions. */
export interface Extras {
  focus?: Focus;
  attachments?: Attachment[];
}

interface Message {
  text: string;
  attachments: Attachment[];
  /** Set while its mentions are being read. */
  reading?: Promise<void>;
}

export class Inbox {
  readonly messages: Message[] = [];

  constructor(
    private readonly log: Log,
    private readonly attacher: Attacher,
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
  add(text: string, { focus, attachments = [] }: Extras): void {
    const message: Message = { text, attachments: [...attachments] };
    const read = async (): Promise<void> => {
      for await (const attachment of this.attacher.attach(text, focus, this.closing))
        message.attachments.push(attachment);
    };
    message.reading = read()
      .catch(() => undefined)
      .then(() => (message.reading = undefined));
    this.messages.push(message);
    this.onChange(this.texts);
  }

  /** Gives what came with the message, if there was such a one. */
  takeBack(isMeant: (text: string) => boolean): Attachment[] | undefined {
    const index = this.texts.findIndex(isMeant);
    const [message] = index === -1 ? [] : this.messages.splice(index, 1);
    this.onChange(this.texts);
    return message?.attachments;
  }

  /** Resolves when every mention is read, or on Stop. */
  async settle(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const next = this.messages.find(({ reading }) => reading !== undefined)?.reading;
      if (!next) return;
      await within(RECHECK_MS, signal, () => next).catch(() => undefined);
    }
  }

  logAll(): void {
    for (let message; (message = this.messages[0]);) {
      const attachments = message.attachments.flatMap((attachment) => this.whatIsNewIn(attachment));
      this.log.append({ type: 'user', text: message.text, attachments: attachments[0] && attachments });
      this.messages.shift();
      this.onChange(this.texts);
    }
  }

  /** What the model still has is not paid for again. */
  private whatIsNewIn(attachment: Attachment): Attachment[] {
    const { from, key = '', label, title = label, text, image } = attachment;
    if (image || toldIn(this.log.entries).get(key) !== text) return [attachment];
    return from === 'editor' ? [] : [{ ...attachment, key: undefined, text: `[${title}] ${AS_BEFORE}` }];
  }
}
