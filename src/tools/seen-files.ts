import { hashOf } from '../system/blobs';

/** Which version of each file the model last saw, so that it never overwrites a newer one blindly. */
export class SeenFiles {
  private readonly hashes = new Map<string, string>();

  record(real: string, bytes: Uint8Array): void {
    this.hashes.set(real, hashOf(bytes));
  }

  forget(): void {
    this.hashes.clear();
  }

  compare(real: string, bytes: Uint8Array): 'unseen' | 'same' | 'changed' {
    const hash = this.hashes.get(real);
    if (hash === undefined) return 'unseen';
    return hash === hashOf(bytes) ? 'same' : 'changed';
  }
}
