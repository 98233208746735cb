import type { JSX } from 'preact';
import { pathIn } from '../../protocol/entries';
import type { CallRow } from '../../protocol/transcript';
import { FileLink, Fold, Icon } from '../controls';
import { CodeBlock } from '../markdown/code-block';
import { Approval } from './approval';
import { PreviewView } from './preview';
import { StepSummary } from './step-summary';
import { TestCardView } from './test-card';

interface Props {
  row: CallRow;
  isAwaiting: boolean;
  /** Of all test runs. */
  isNewest: boolean;
  canFix: boolean;
}

/** One quiet line that opens to the call's exact input and output. It is loud only while it awaits approval. */
export function Call({ row, isAwaiting, isNewest, canFix }: Props): JSX.Element {
  const { use, call, decision, result } = row;
  const preview = call?.preview;
  const showsPreview = isAwaiting || (preview?.type === 'diff' && !result?.isError);
  const card = result?.view.tests && <TestCardView card={result.view.tests} name={row.key} canFix={canFix} />;
  const showsCard = isNewest && result?.view.tone === 'bad';
  const title = call?.title ?? { icon: 'tools', verb: use.name, subject: pathIn(use) };
  const summary = (
    <StepSummary {...title} isRunning={decision?.allowed && !result} view={result?.view} ms={result?.ms} />
  );
  const body = (): JSX.Element => (
    <>
      {preview && !showsPreview && <PreviewView preview={preview} />}
      {!showsCard && card}
      <CodeBlock label={`Input to ${use.name}`} language="json" code={JSON.stringify(use.input, null, 2)} />
      {result && <CodeBlock label={result.isError ? 'Error' : 'Output'} code={result.text} />}
    </>
  );
  return (
    <div class={isAwaiting ? 'step call awaiting' : 'step call'}>
      <div class="call-line">
        <Fold name={row.key} summary={summary} body={body} />
        {result?.view.location && (
          <FileLink location={result.view.location}>
            <Icon name="go-to-file" />
            <span class="unseen">Open the file</span>
          </FileLink>
        )}
      </div>
      {preview && showsPreview && <PreviewView preview={preview} />}
      {showsCard && card}
      {isAwaiting && <Approval callId={use.id} question={call?.question ?? ''} />}
      {decision?.note && <blockquote class="note">{decision.note}</blockquote>}
    </div>
  );
}
