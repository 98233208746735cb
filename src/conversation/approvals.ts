import type { Answer } from '../agent/dispatcher';

/** The calls that wait for the user. */
export class Approvals {
  private readonly waiting = new Map<string, (answer: Answer) => void>();

  constructor(private readonly onChange: () => void) {}

  get callIds(): string[] {
    return [...this.waiting.keys()];
  }

  /** Rejects when `signal` aborts. */
  ask(callId: string, signal: AbortSignal): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const settle = (answer?: Answer): void => {
        signal.removeEventListener('abort', abandon);
        this.waiting.delete(callId);
        this.onChange();
        if (answer) resolve(answer);
        else reject(new Error('Stopped before the user answered.'));
      };
      const abandon = (): void => settle();
      signal.addEventListener('abort', abandon);
      this.waiting.set(callId, settle);
      this.onChange();
    });
  }

  /** False when the call no longer waits, as after a double click. */
  answer(callId: string, answer: Answer): boolean {
    const settle = this.waiting.get(callId);
    settle?.(answer);
    return settle !== undefined;
  }
}
