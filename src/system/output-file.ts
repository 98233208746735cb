import { randomUUID } from 'node:crypto';
import { appendFileSync, closeSync, mkdirSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { entriesOf } from './file-tree';
import { MAX_FILE_BYTES } from './files';
import type { Redactor } from './redactor';
import { withPlainEndings } from './text/line-endings';

/** Leaves room for the tail, so that read_file can always open the file. */
const SAVED_BYTES = MAX_FILE_BYTES - 1024 * 1024;

/** For output that was saved before a secret was known. A command that still runs goes on at its file's new end. */
export function redactOutputIn(folder: string, redactor: Redactor): void {
  for (const { name } of entriesOf(folder)) {
    try {
      const text = readFileSync(join(folder, name), 'utf8');
      const safe = redactor.redact(text);
      if (safe !== text) writeFileSync(join(folder, name), safe);
    } catch {
      // It was deleted, or the disk is full and has kept only its start.
    }
  }
}

/** A command's output: in a file for paging, with only its two ends in memory. */
export class OutputFile {
  readonly path: string;
  private readonly descriptor: number;
  private head = '';
  private tail = '';
  private chars = 0;
  private savedBytes = 0;
  private isComplete = true;
  private isAfterReturn = false;

  /** Of `excerptChars`, a quarter is the output's start and the rest its end. */
  constructor(
    folder: string,
    kind: 'bash' | 'tests' | 'mcp' | 'input',
    private readonly excerptChars: number,
  ) {
    this.path = join(folder, `${kind}-${randomUUID().slice(0, 8)}.log`);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.descriptor = openSync(this.path, 'ax', 0o600);
  }

  write(printed: string): void {
    const plain = stripVTControlCharacters(printed).replaceAll('\0', '');
    // A piece can end between the two halves of a line break.
    const text = withPlainEndings(this.isAfterReturn ? plain.replace(/^\n/, '') : plain);
    if (plain) this.isAfterReturn = plain.endsWith('\r');
    const headRoom = this.excerptChars / 4 - this.head.length;
    this.head += text.slice(0, headRoom);
    this.tail = (this.tail + text.slice(headRoom)).slice(-this.excerptChars * 0.75);
    this.chars += text.length;
    if (!this.isComplete) return;
    this.savedBytes += Buffer.byteLength(text);
    this.isComplete = this.savedBytes <= SAVED_BYTES && this.save(text);
  }

  close(): void {
    if (!this.isComplete)
      this.save(`\n[… output not saved from here on, except for its end …]\n${this.tail}`);
    closeSync(this.descriptor);
  }

  /** Both ends of the output, and where to read what lies between. */
  excerpt(): string {
    const cut = this.chars - this.head.length - this.tail.length;
    const gap = cut > 0 ? `\n[… ${cut} characters cut; read_file ${this.path} …]\n` : '';
    return `${this.head}${gap}${this.tail}`.replace(/^\n+/, '').trimEnd();
  }

  latest(chars: number): string {
    return (this.head + this.tail).slice(-chars);
  }

  private save(text: string): boolean {
    try {
      appendFileSync(this.descriptor, text);
      return true;
    } catch {
      // A full disk must not take the command's result with it: both ends are still in memory.
      return false;
    }
  }
}
