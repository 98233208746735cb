import type { JSX } from 'preact';
import { pathIn } from '../../protocol/entries';
import type { CallRow } from '../../protocol/transcript';
import type { FailedTest } from '../../protocol/views';
import { FileLink, Fold, Icon } from '../controls';
import { CodeBlock } from '../markdown/code-block';
import { Approval } from './approval';
import { PreviewView } from './preview';

/** One quiet line that opens to the call's exact input and output. It is loud only while it awaits approval. */
export function Call({ row, isAwaiting }: { row: CallRow; isAwaiting: boolean }): JSX.Element {
  const { use, call, decision, result } = row;
  const preview = call?.preview;
  const showsPreview = isAwaiting || (preview?.type === 'diff' && !result?.isError);
  const body = (): JSX.Element => (
    <>
      {preview && !showsPreview && <PreviewView preview={preview} />}
      {result?.view.tests?.failures.map((failure) => (
        <Failure failure={failure} />
      ))}
      <CodeBlock label={`Input to ${use.name}`} language="json" code={JSON.stringify(use.input, null, 2)} />
      {result && <CodeBlock label={result.isError ? 'Error' : 'Output'} code={result.text} />}
    </>
  );
  return (
    <div class={isAwaiting ? 'step call awaiting' : 'step call'}>
      <div class="call-line">
        <Fold name={row.key} summary={<Summary row={row} />} body={body} />
        {result?.view.location && (
          <FileLink location={result.view.location}>
            <Icon name="go-to-file" />
            <span class="unseen">Open the file</span>
          </FileLink>
        )}
      </div>
      {preview && showsPreview && <PreviewView preview={preview} />}
      {isAwaiting && <Approval callId={use.id} question={call?.question ?? ''} />}
      {decision?.note && <blockquote class="note">{decision.note}</blockquote>}
    </div>
  );
}

function Summary({ row: { use, call, decision, result } }: { row: CallRow }): JSX.Element {
  const { icon, verb, subject } = call?.title ?? { icon: 'tools', verb: use.name, subject: pathIn(use) };
  const nameAt = Math.max(subject.lastIndexOf('/'), subject.lastIndexOf('\\'), 0);
  const isRunning = decision?.allowed === true && !result;
  return (
    <>
      <Icon name={isRunning ? 'loading' : icon} spin={isRunning} />
      <span class="verb">{verb}</span>
      <span class="subject" title={subject}>
        <span class="folders">{subject.slice(0, nameAt)}</span>
        <span>{subject.slice(nameAt)}</span>
      </span>
      {result && <span class={`outcome ${result.view.tone ?? ''}`}>{result.view.outcome}</span>}
      {result?.ms !== undefined && <span class="time">{duration(result.ms)}</span>}
    </>
  );
}

function Failure({ failure: { name, message, location } }: { failure: FailedTest }): JSX.Element {
  return (
    <div class="failure">
      <Icon name="error" />
      <div>
        {location ? <FileLink location={location}>{name}</FileLink> : name}
        <pre>{message}</pre>
      </div>
    </div>
  );
}

function duration(ms: number): string {
  if (ms < 1_000) return `${ms} ms`;
  return ms < 100_000 ? `${(ms / 1_000).toFixed(1)} s` : `${Math.round(ms / 60_000)} min`;
}
