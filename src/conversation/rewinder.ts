// Takes the files, the conversation or both back to before an entry of the log.
import { isNoFile, isOfFile, type Contents } from '../changes/contents';
import { restore } from '../changes/restore';
import { gitWarnings, planRewind, type RewindPlan } from '../changes/rewind-plan';
import type { RewindRequest } from '../protocol/changes';
import type { EntryOf } from '../protocol/entries';
import { count, listSome } from '../protocol/wording';
import type { LogFile } from '../system/log/log-file';
import { resolveLinks, shortName } from '../system/paths';
import type { Host } from './host';
import { rewindNote } from './prompt';

const MAX_NAMED = 8;

/** What restoring the files would do. Files have their short names. */
export interface RewindPreview {
  point: EntryOf<'user' | 'action' | 'call' | 'rewind'>;
  /** Whether nothing has been said since. */
  isLast: boolean;
  restored: string[];
  deleted: string[];
  conflicts: string[];
  warnings: string[];
}

export class Rewinder {
  constructor(
    private readonly host: Host,
    private readonly log: LogFile,
    private readonly contents: Contents,
  ) {}

  async preview(to: number): Promise<RewindPreview> {
    const point = this.pointAt(to);
    const checkpoints = this.checkpointsFrom(to);
    const [plan, nameOf] = [await planRewind(checkpoints, this.contents, true), await this.namer()];
    const inGit = await gitWarnings(checkpoints, this.host.redactor.childEnvironment());
    const files = plan.steps.filter(isOfFile);
    return {
      point,
      isLast: !this.log.entries.some(({ id, type }) => id > to && (type === 'reply' || type === 'tests')),
      restored: files.filter(({ after }) => !isNoFile(after)).map(({ path }) => nameOf(path)),
      deleted: files.filter(({ after }) => isNoFile(after)).map(({ path }) => nameOf(path)),
      conflicts: plan.conflicts.map(nameOf),
      warnings: [...inGit, ...gapsIn(plan, checkpoints, nameOf)],
    };
  }

  /** Whether this conversation has changed any of them. */
  hasChanged(paths: string[]): boolean {
    const wanted = new Set(paths);
    return this.checkpointsFrom(0).some(({ steps }) => steps.some(({ path }) => wanted.has(path)));
  }

  /** No turn may be running. */
  async rewind({ to, files, conversation, overwrites = false }: RewindRequest): Promise<void> {
    const { log, contents } = this;
    const isRedo = this.pointAt(to).type === 'rewind';
    const checkpoints = this.checkpointsFrom(to);
    const [plan, nameOf] = [await planRewind(checkpoints, contents, overwrites), await this.namer()];
    const { done, failures } = await restore(files ? plan.steps : [], contents);
    const restored = done.filter(isOfFile).map(({ path }) => path);
    const keptLines = overwrites ? [] : plan.conflicts;

    const what = [
      conversation && 'the conversation',
      (restored.length > 0 || !conversation) && count(restored.length, 'file'),
    ].filter(Boolean);
    const caveats = [
      keptLines.length > 0 && `Your own changes stay in ${listSome(keptLines.map(nameOf), MAX_NAMED)}.`,
      ...gapsIn(plan, checkpoints, nameOf),
      ...failures
        .slice(0, MAX_NAMED)
        .map(({ path, reason }) => `${nameOf(path)} was not restored. ${reason}`),
      failures.length > MAX_NAMED && `Nor were ${failures.length - MAX_NAMED} more.`,
    ];
    const summary = isRedo ? 'Undid the rewind.' : `Rewound ${what.join(' and ')}.`;
    const message = [summary, ...(files ? caveats : [])].filter(Boolean).join(' ');
    log.append({ type: 'rewind', to: conversation ? to : undefined, message });
    if (done.length > 0)
      log.append({ type: 'checkpoint', by: isRedo ? 'redo' : 'rewind', steps: done, heads: {} });

    const left = files ? failures : plan.steps.filter(isOfFile);
    const unlikeMemory = conversation
      ? [...left.map(({ path }) => path), ...keptLines, ...plan.lost]
      : restored;
    if (unlikeMemory.length > 0)
      log.append({ type: 'note', text: rewindNote(!conversation, [...new Set(unlikeMemory)]) });
  }

  private pointAt(id: number): RewindPreview['point'] {
    const entry = this.log.entries.find((standing) => standing.id === id);
    if (
      entry?.type === 'user' ||
      entry?.type === 'action' ||
      entry?.type === 'call' ||
      entry?.type === 'rewind'
    )
      return entry;
    throw new Error('That point is no longer in the conversation.');
  }

  /** Files have one history, so it takes in what a rewind has since dropped from the conversation. */
  private checkpointsFrom(id: number): EntryOf<'checkpoint'>[] {
    return this.log.all.filter((entry) => entry.type === 'checkpoint').filter((entry) => entry.id >= id);
  }

  private async namer(): Promise<(path: string) => string> {
    const roots = await Promise.all(this.host.roots().map(resolveLinks));
    return (path) => shortName(path, roots);
  }
}

function gapsIn(
  { lost }: RewindPlan,
  checkpoints: EntryOf<'checkpoint'>[],
  nameOf: (path: string) => string,
): string[] {
  const problem = checkpoints.find((checkpoint) => checkpoint.problem)?.problem;
  const names = [...new Set([...lost, ...checkpoints.flatMap(({ uncovered = [] }) => uncovered)])].map(
    nameOf,
  );
  const more = names.length >= MAX_NAMED ? ', among others' : '';
  return [
    ...(names.length > 0
      ? [`Not covered, since no copy is kept: ${names.slice(0, MAX_NAMED).join(', ')}${more}.`]
      : []),
    ...(problem ? [`What commands and tests changed is not covered: ${problem}`] : []),
  ];
}
