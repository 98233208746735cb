import type { Asking } from '../agent/dispatcher';
import type { Permissions } from '../agent/permissions';
import { callsIn, type Log } from '../protocol/entries';
import type { Answer } from '../protocol/events';
import type { Proposal } from '../protocol/views';
import type { Host } from './host';

/** The calls that wait for the user, and what an answer allows besides. */
export class Approvals {
  private readonly waiting = new Map<string, Asking & { settle: (answer: Answer) => void }>();

  constructor(
    private readonly host: Host,
    private readonly log: Log,
    private readonly permissions: Permissions,
    private readonly onChange: () => void,
  ) {}

  get callIds(): string[] {
    return [...this.waiting.keys()];
  }

  proposalOf(callId: string): Proposal | undefined {
    return this.waiting.get(callId)?.prepared.proposal;
  }

  /** Rejects when `signal` aborts. */
  ask(asking: Asking, signal: AbortSignal): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const settle = (answer?: Answer): void => {
        signal.removeEventListener('abort', abandon);
        this.waiting.delete(asking.call.id);
        this.onChange();
        if (answer) resolve(answer);
        else reject(new Error('Stopped before the user answered.'));
      };
      const abandon = (): void => settle();
      signal.addEventListener('abort', abandon);
      this.waiting.set(asking.call.id, { ...asking, settle });
      this.onChange();
    });
  }

  /** False when the call no longer waits, as after a double click. */
  answer(callId: string, answer: Answer): boolean {
    const asking = this.waiting.get(callId);
    asking?.settle(answer);
    if (asking && answer.approved && answer.takes === 'offer') this.takeOffer(asking);
    if (asking && answer.approved && answer.takes === 'reply') this.approveReply();
    return asking !== undefined;
  }

  private takeOffer({ question: { offer } }: Asking): void {
    if (offer?.lasts === 'workspace') this.host.rememberRules?.(offer.rules);
    else for (const rule of offer?.rules ?? []) this.permissions.passingRules.add(rule);
    // Reads wait side by side, and one answer can be meant for several.
    for (const { question, settle } of [...this.waiting.values()])
      if (offer && question.offer?.rules.join() === offer.rules.join()) settle({ approved: true });
  }

  private approveReply(): void {
    const reply = this.log.entries.findLast((entry) => entry.type === 'reply');
    for (const call of callsIn(reply?.content ?? [])) this.permissions.approvedEdits.add(call);
  }
}
