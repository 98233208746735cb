import type { JSX } from 'preact';
import { subjectIn, type ToolUse } from '../../protocol/entries';
import type { Diff, DiffLine } from '../../protocol/views';
import { count } from '../../protocol/wording';
import { Fold, Icon } from '../controls';
import { PreviewView } from './preview';

const MAX_SKETCHED_LINES = 500;

/** What approving a reply's edits together would approve. */
export function LaterEdits({ name, edits }: { name: string; edits: ToolUse[] }): JSX.Element {
  const summary = (
    <>
      <Icon name="chevron-right" />
      <span class="quiet">{count(edits.length, 'more edit')} in this reply</span>
    </>
  );
  const body = (): JSX.Element[] =>
    edits.map((edit) => (
      <>
        <div class="quiet">
          {subjectIn(edit)}
          {(edit.input as { replace_all?: unknown }).replace_all === true && ', at every match'}
          {edit.name === 'write_file' && ', as a whole'}
        </div>
        <PreviewView preview={sketchOf(edit)} />
      </>
    ));
  return (
    <div class="later-edits">
      <Fold name={`later ${name}`} summary={summary} body={body} />
    </div>
  );
}

/** An edit has no place in its file until those before it are made, so it is shown as the model gave it. */
function sketchOf({ input }: ToolUse): Diff {
  const { old_text: before, new_text: after, content } = input as Record<string, unknown>;
  const linesOf = (kind: DiffLine['kind'], text: unknown): DiffLine[] =>
    typeof text === 'string' && text
      ? text
          .replace(/\n$/, '')
          .split('\n')
          .map((line) => ({ kind, number: 0, text: line }))
      : [];
  const [removed, added] = [linesOf('removed', before), linesOf('added', after ?? content)];
  const lines = [...removed, ...added];
  return {
    type: 'diff',
    hunks: [lines.slice(0, MAX_SKETCHED_LINES)],
    added: added.length,
    removed: removed.length,
    hiddenLines: Math.max(lines.length - MAX_SKETCHED_LINES, 0),
  };
}
