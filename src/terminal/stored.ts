// The flags that work on stored conversations.
import { exported, type ExportFormat } from '../protocol/audit';
import { titleOf, type Archive, type Stored } from '../system/log/archive';
import { readLog } from '../system/log/read-log';
import { printLine } from './printers';

export function findStored(archive: Archive, id: string | true): Stored {
  const stored = archive.list().find((other) => id === true || other.id === id);
  if (stored) return stored;
  const which = id === true ? 'to continue' : `${JSON.stringify(id)}. See greenlight --list`;
  throw new Error(`This folder has no conversation ${which}.`);
}

export async function printList(archive: Archive, asJson: boolean): Promise<void> {
  for (const { id, folder, updatedAt } of archive.list()) {
    const [updated, title] = [new Date(updatedAt).toISOString(), await titleOf(folder)];
    printLine(
      process.stdout,
      asJson ? JSON.stringify({ type: 'conversation', id, updated, title }) : `${id}  ${updated}  ${title}`,
    );
  }
}

export function printExport({ id, folder }: Stored, format: ExportFormat): void {
  const text = exported(format, id, readLog(folder).entries);
  if (format === 'jsonl') process.stdout.write(text);
  else printLine(process.stdout, text, '');
}
