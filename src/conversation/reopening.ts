// What a stored conversation left unfinished, and what has changed since.
import { missingResults } from '../agent/history';
import { onDisk } from '../changes/contents';
import { callsIn, type Ending, type Entry, type EntryOf } from '../protocol/entries';
import { count } from '../protocol/wording';
import { headOf, repoOf } from '../system/git';
import type { LogFile } from '../system/log/log-file';
import type { Dialogue } from './dialogue';
import type { Host } from './host';
import { reopeningNote } from './prompt';
import type { Reporter } from './reporter';
import type { Toolbox } from './toolbox';
import { endingFor } from './turns';

/** Typed in place of pressing Continue, which in a fix does more than send a message. */
export const GO_ON = /^\W*(please )?(continue|go on|keep going|resume|retry)\W*$/i;

export const INTERRUPTED: Ending = {
  status: 'stopped',
  message: 'This turn was interrupted.',
  remedy: 'continue',
};

interface LeftOff {
  /** Undefined when the last turn was cut short, and has no end. */
  ending: Ending | undefined;
  /** What the user had asked of Greenlight itself, if that is not done. */
  action: EntryOf<'action'> | undefined;
  /** Whether the model had the last word. */
  isAnswered: boolean;
}

/** Reads the log, and ends a turn that was cut short. Gives what Continue would take up. */
export function reopen(
  log: LogFile,
  toolbox: Toolbox,
  dialogue: Dialogue,
  reporter: Reporter,
): { ending: Ending; action: LeftOff['action'] } {
  const lost = log.load();
  const { ending, action, isAnswered } = whereLeftOff(log.entries);
  if (log.all.length > 0) dialogue.restore(isAnswered);
  toolbox.referee.restore(log.all);
  for (const entry of log.all)
    if (entry.type === 'checkpoint' && entry.isEdit)
      toolbox.recorder.edited.add(entry.steps.at(-1)?.path ?? '');
  reporter.reset();
  if (lost > 0)
    reporter.ending({
      status: 'done',
      message: `${count(lost, 'damaged line')} of the log could not be read.`,
    });
  try {
    for (const result of missingResults(log.entries)) log.append(result);
    if (!ending) log.append({ type: 'end', ...INTERRUPTED });
    log.close();
  } catch (error) {
    // It can still be read, and the next turn tries again.
    log.release();
    reporter.ending(endingFor(error));
  }
  return { ending: ending ?? INTERRUPTED, action };
}

function whereLeftOff(entries: readonly Entry[]): LeftOff {
  const left: LeftOff = { ending: { status: 'done' }, action: undefined, isAnswered: true };
  for (const entry of entries) {
    if (entry.type === 'action') left.action = entry;
    if (entry.type === 'user') {
      if (left.ending && !GO_ON.test(entry.text)) left.action = undefined;
      left.isAnswered = false;
    }
    if (entry.type === 'reply' && !entry.isSummary)
      left.isAnswered = entry.kept && entry.stopReason === 'end_turn' && callsIn(entry.content).length === 0;
    if (['user', 'action', 'reply', 'tests'].includes(entry.type)) left.ending = undefined;
    if (entry.type === 'end')
      left.ending = { status: entry.status, message: entry.message, remedy: entry.remedy };
    if (entry.type === 'rewind' && entry.to !== undefined) left.ending = { status: 'done' };
    if (left.ending?.status === 'done') Object.assign(left, { action: undefined, isAnswered: true });
  }
  return left;
}

/** `seen` has the hash of each file that the model has read. */
export async function newsSinceClosing(
  host: Host,
  entries: readonly Entry[],
  seen: Map<string, string>,
): Promise<string> {
  const repos = host.isTrusted() ? [...new Set(host.roots().flatMap((root) => repoOf(root) ?? []))] : [];
  const branches: string[] = [];
  for (const repo of repos) {
    const head = await headOf(repo, host.redactor.childEnvironment());
    if (head) branches.push(repos.length > 1 ? `${head.branch} in ${repo}` : head.branch);
  }
  const changed = [...seen].flatMap(([path, hash]) => {
    const now = onDisk(path);
    return now?.hash === hash ? [] : [now ? path : `${path} (gone)`];
  });
  const hadBackground = entries.some(
    (entry) => entry.type === 'call' && entry.preview?.type === 'shell' && entry.preview.isBackground,
  );
  // Reads run side by side, so the order of the log changes from run to run.
  return reopeningNote(branches, changed.sort(), hadBackground);
}
