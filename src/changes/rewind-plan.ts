// What taking back a run of checkpoints would do to the files as they are now.
import { basename } from 'node:path';
import type { Checkpoint, FileStep } from '../protocol/changes';
import { headOf } from '../system/git';
import { groupBy } from '../system/util';
import { isFolder, isSame, type Content, type Contents } from './contents';

export interface RewindPlan {
  steps: FileStep[];
  /** Where the user has since changed the same lines. */
  conflicts: string[];
  /** Changed by the agent, with no copy to go back to. */
  lost: string[];
}

export async function planRewind(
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
export async function gitWarnings(checkpoints: Checkpoint[], env: NodeJS.ProcessEnv): Promise<string[]> {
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
