import { appendFileSync, closeSync, fsyncSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { standingEntries, type Entry, type Log, type NewEntry } from '../protocol/entries';
import { messageOf } from '../protocol/wording';
import type { Redactor } from './redactor';

/**
 * A conversation's JSONL file. Writes are synchronous, so an entry outlives a killed process
 * before anything acts on it.
 */
export class LogFile implements Log {
  readonly all: Entry[] = [];
  entries: Entry[] = [];
  private descriptor: number | undefined;
  private mayBeTorn = false;

  constructor(
    private readonly path: string,
    private readonly redactor: Redactor,
    private readonly onAppend: (entry: Entry) => void,
  ) {}

  append<Added extends NewEntry>(added: Added): Added & Entry {
    // Every string passes through here on its way to the model, the panel and the disk.
    // The API rejects half an emoji, which any cut can leave behind.
    const line = JSON.stringify(
      { id: this.all.length + 1, at: new Date().toISOString(), ...added },
      (_name, value: unknown) =>
        typeof value === 'string' ? this.redactor.redact(value).toWellFormed() : value,
    );
    this.write(line);
    const entry = JSON.parse(line) as Added & Entry;
    this.all.push(entry);
    if (entry.type === 'rewind') this.entries = standingEntries(this.all);
    else this.entries.push(entry);
    this.onAppend(entry);
    return entry;
  }

  /** Syncs to the disk. A later append opens the file again. */
  close(): void {
    const { descriptor } = this;
    if (descriptor === undefined) return;
    this.descriptor = undefined;
    try {
      fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
  }

  private write(line: string): void {
    try {
      if (this.descriptor === undefined) {
        mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
        this.descriptor = openSync(this.path, 'a', 0o600);
      }
      const separator = this.mayBeTorn ? '\n' : '';
      this.mayBeTorn = true;
      appendFileSync(this.descriptor, `${separator}${line}\n`);
      this.mayBeTorn = false;
    } catch (cause) {
      throw new Error(`The conversation could not be saved to ${this.path}: ${messageOf(cause)}`, { cause });
    }
  }
}
