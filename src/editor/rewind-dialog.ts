// Asks what to rewind, where there is a choice or a warning.
import type { RewindPreview } from '../changes/rewind';
import type { RewindRequest } from '../protocol/changes';
import { clip, listSome } from '../protocol/wording';
import { choose } from './notifications';

const MAX_NAMED = 10;
const SCOPES = {
  'Files and Conversation': { files: true, conversation: true },
  'Only Files': { files: true, conversation: false },
  'Only Conversation': { files: false, conversation: true },
};

/** Undefined for Cancel. */
export async function askHowToRewind(
  preview: RewindPreview,
  isResend: boolean,
): Promise<RewindRequest | undefined> {
  const choice = await askScope(preview, isResend);
  if (!choice) return undefined;
  const request = { to: preview.point.id, ...SCOPES[choice] };
  if (!request.files || preview.conflicts.length === 0) return request;
  const answer = await choose(
    'You or another conversation may have changed the same lines. Rewind those too?',
    `In ${listSome(preview.conflicts, MAX_NAMED)}. Your changes elsewhere stay, and the rewind can be undone.`,
    ['Keep My Changes', 'Overwrite Them'],
  );
  return answer && { ...request, overwrites: answer === 'Overwrite Them' };
}

async function askScope(
  { point, restored, deleted, warnings, duringCommands, isLast }: RewindPreview,
  isResend: boolean,
): Promise<keyof typeof SCOPES | undefined> {
  const effects = [
    ...(restored.length > 0 ? [`Restores ${listSome(restored, MAX_NAMED)}.`] : []),
    ...(deleted.length > 0 ? [`Deletes ${listSome(deleted, MAX_NAMED)}.`] : []),
  ];
  if (warnings.length === 0 && (effects.length === 0 || (point.type === 'rewind' && isLast)))
    return 'Files and Conversation';
  const name =
    point.type === 'call' ? `${point.title.verb} ${point.title.subject}` : 'text' in point && point.text;
  return choose(
    name ? `Rewind to before “${clip(name.replace(/\s+/g, ' '), 60)}”?` : 'Go back to before that rewind?',
    [...warnings, ...effects, duringCommands.join(' '), 'This can be undone.'].filter(Boolean).join('\n\n'),
    isResend
      ? ['Files and Conversation', 'Only Conversation']
      : ['Files and Conversation', 'Only Files', 'Only Conversation'],
  );
}
