// Takes the files, the conversation or both back to before an entry of the log.
import { basename } from 'node:path';
import type { Checkpoint, FileStep, RewindRequest } from '../protocol/changes';
import type { EntryOf } from '../protocol/entries';
import { count, listSome } from '../protocol/wording';
import { headOf } from '../system/git';
import type { LogFile } from '../system/log/log-file';
import { shortName } from '../system/paths';
import { groupBy } from '../system/util';
import { isFolder, isNoFile, isOfFile, isSame, type Content, type Contents } from './contents';
import type { Timeline } from './timeline';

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

export async function previewRewind(to: number, log: LogFile, timeline: Timeline): Promise<RewindPreview> {
  const { point, checkpoints, plan, nameOf } = await prepare(to, true, log, timeline);
  const inGit = await gitWarnings(checkpoints, timeline.blobs.redactor.childEnvironment());
  const files = plan.steps.filter(isOfFile);
  return {
    point,
    isLast: !log.entries.some(({ id, type }) => id > to && (type === 'reply' || type === 'tests')),
    restored: files.filter(({ after }) => !isNoFile(after)).map(({ path }) => nameOf(path)),
    deleted: files.filter(({ after }) => isNoFile(after)).map(({ path }) => nameOf(path)),
    conflicts: plan.conflicts.map(nameOf),
    warnings: [...inGit, ...gapsIn(plan, checkpoints, nameOf)],
  };
}

/** Gives the files that now differ from what the model remembers. */
export async function rewind(
  { to, files, conversation, overwrites = false }: RewindRequest,
  log: LogFile,
  timeline: Timeline,
): Promise<string[]> {
  const { point, checkpoints, plan, nameOf } = await prepare(to, overwrites, log, timeline);
  const by = point.type === 'rewind' ? 'redo' : 'rewind';
  const { done, failures } = await timeline.restore(files ? plan.steps : [], by);
  const restored = done.filter(isOfFile).map(({ path }) => path);
  const keptLines = overwrites ? [] : plan.conflicts;

  const what = [
    conversation && 'the conversation',
    (restored.length > 0 || !conversation) && count(restored.length, 'file'),
  ].filter(Boolean);
  const caveats = [
    keptLines.length > 0 && `Your own changes stay in ${listSome(keptLines.map(nameOf), MAX_NAMED)}.`,
    ...gapsIn(plan, checkpoints, nameOf),
    ...failures.slice(0, MAX_NAMED).map(({ path, reason }) => `${nameOf(path)} was not restored. ${reason}`),
    failures.length > MAX_NAMED && `Nor were ${failures.length - MAX_NAMED} more.`,
  ];
  const summary = by === 'redo' ? 'Undid the rewind.' : `Rewound ${what.join(' and ')}.`;
  const message = [summary, ...(files ? caveats : [])].filter(Boolean).join(' ');
  log.append({ type: 'rewind', to: conversation ? to : undefined, message });
  if (done.length > 0) log.append({ type: 'checkpoint', by, steps: done, heads: {} });

  const left = files ? failures : plan.steps.filter(isOfFile);
  return conversation
    ? [...new Set([...left.map(({ path }) => path), ...keptLines, ...plan.lost])]
    : restored;
}

async function prepare(
  to: number,
  overwrites: boolean,
  log: LogFile,
  timeline: Timeline,
): Promise<{
  point: RewindPreview['point'];
  checkpoints: Checkpoint[];
  plan: RewindPlan;
  nameOf: (path: string) => string;
}> {
  const point = log.entries.find(({ id }) => id === to);
  if (
    point?.type !== 'user' &&
    point?.type !== 'action' &&
    point?.type !== 'call' &&
    point?.type !== 'rewind'
  )
    throw new Error('That point is no longer in the conversation.');
  // Files have one history, so it takes in what a rewind has since dropped from the conversation.
  const checkpoints = log.all.filter((entry) => entry.type === 'checkpoint').filter(({ id }) => id >= to);
  const roots = await timeline.realRoots();
  const plan = await planRewind(checkpoints, timeline.contents, overwrites);
  return { point, checkpoints, plan, nameOf: (path) => shortName(path, roots) };
}

interface RewindPlan {
  steps: FileStep[];
  /** Where the user has since changed the same lines. */
  conflicts: string[];
  /** Changed by the agent, with no copy to go back to. */
  lost: string[];
}

async function planRewind(
  checkpoints: Checkpoint[],
  contents: Contents,
  overwrites: boolean,
): Promise<RewindPlan> {
  const newestFirst = checkpoints.flatMap(({ steps }) => steps).reverse();
  const plan: RewindPlan = { steps: [], conflicts: [], lost: [] };
  const unsaved = await contents.files.unsaved();
  for (const [path, steps] of groupBy(newestFirst, ({ path }) => path)) {
    const wasRead = steps.every(({ before, after }) =>
      [before, after].every((it) => !it || it.hash || isFolder(it)),
    );
    const now = await contents.current(path, unsaved.get(path));
    const { earlier, hasConflict } = await unwind(steps, now, contents, overwrites);
    if (wasRead && hasConflict) plan.conflicts.push(path);
    if (wasRead && isSame(now, earlier)) continue;
    const [before, after] = [contents.keep(path, now), contents.keep(path, earlier)];
    if (wasRead && contents.isKept(before) && contents.isKept(after))
      plan.steps.push({ path, before, after });
    else plan.lost.push(path);
  }
  return plan;
}

async function unwind(
  steps: FileStep[],
  now: Content | undefined,
  contents: Contents,
  overwrites: boolean,
): Promise<{ earlier?: Content; hasConflict: boolean }> {
  let [earlier, hasConflict] = [now, false];
  for (const step of steps) {
    const undone = await contents.without(step, earlier, overwrites);
    earlier = undone.content;
    hasConflict ||= undone.hasConflict === true;
  }
  return { earlier, hasConflict };
}

/** How git has moved on since the checkpoints began, which a rewind leaves as it is. */
async function gitWarnings(checkpoints: Checkpoint[], env: NodeJS.ProcessEnv): Promise<string[]> {
  const warnings = [];
  for (const [repo, was] of new Map(checkpoints.toReversed().flatMap(({ heads }) => Object.entries(heads)))) {
    const [name, now = was] = [basename(repo), await headOf(repo, env)];
    if (now.branch !== was.branch)
      warnings.push(
        `${name} was on the branch ${was.branch} then. It is on ${now.branch} now, and stays there.`,
      );
    else if (now.commit !== was.commit) warnings.push(`${name} is at another commit now, and stays there.`);
    if (was.stash && now.stash !== was.stash)
      warnings.push(
        `The stash of ${name} has changed since. If it was popped, "git stash apply ${was.stash.slice(0, 12)}" brings its work back after the rewind.`,
      );
  }
  return warnings;
}

function gapsIn({ lost }: RewindPlan, checkpoints: Checkpoint[], nameOf: (path: string) => string): string[] {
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
