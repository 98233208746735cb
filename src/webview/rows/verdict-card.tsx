import type { ComponentChildren, JSX } from 'preact';
import type { RowOf } from '../../protocol/transcript';
import {
  describeUnjudged,
  STATUS_LABELS,
  TEST_LIST_LABELS,
  verdictAsMarkdown,
  type Experiment,
  type Finding,
  type Remark,
  type Sample,
  type Status,
  type TestListName,
  type Verdict,
} from '../../protocol/verdict';
import type { Location } from '../../protocol/views';
import {
  ActionButton,
  CopyButton,
  FileLink,
  Fold,
  Icon,
  MoreButton,
  postAndRefocus,
  shortPlace,
} from '../controls';
import { useRemembered } from '../host';
import { CodeBlock } from '../markdown/code-block';
import { PreviewView } from './preview';

const ITEMS_AT_FIRST = 3;
const ICONS: Record<Status, string> = {
  verified: 'verified-filled',
  partial: 'pass',
  review: 'warning',
  failing: 'error',
  unverified: 'question',
};
const OUTCOMES: Record<Experiment['outcome'], [icon: string, label: string]> = {
  held: ['check', 'Held'],
  failed: ['close', 'Failed'],
  unknown: ['dash', 'Not shown'],
};

/** How a turn that changed files ends. Only the newest can be checked again. */
export function OutcomeCard({ row, canVerify }: { row: RowOf<'outcome'>; canVerify: boolean }): JSX.Element {
  const { outcome, isStale, isAccepted, key } = row;
  if (outcome.type === 'unjudged') {
    return (
      <div class="notice">
        <Icon name="beaker" />
        <div>
          {describeUnjudged(isStale ? { changedFiles: outcome.changedFiles } : outcome)}
          {canVerify && (
            <div class="buttons">
              <ActionButton action="verify" label="Verify" secondary />
            </div>
          )}
        </div>
      </div>
    );
  }
  const { status, summary, findings, variants } = outcome.verdict;
  const isInDoubt = isStale || (status !== 'verified' && !isAccepted);
  const mayChallenge = !isStale && status === 'verified' && outcome.requirement !== undefined && !variants;
  const button = (
    type: 'acceptFindings' | 'challenge' | 'addVariants',
    label: string,
    title: string,
  ): JSX.Element => (
    <button class="button secondary" title={title} onClick={() => postAndRefocus({ type })}>
      {label}
    </button>
  );
  return (
    <section
      class={`card verdict ${isStale ? 'stale' : status}`}
      aria-label={`Verdict: ${STATUS_LABELS[status]}${isStale ? ', stale' : ''}`}
    >
      <h2>
        <Icon name={isStale ? 'history' : ICONS[status]} />
        {isStale ? 'Stale' : STATUS_LABELS[status]}
      </h2>
      {!isStale && <CopyButton text={verdictAsMarkdown(outcome.verdict)} label="Copy as Markdown" />}
      {isStale && <p>Files have changed since this verdict, which was: {STATUS_LABELS[status]}.</p>}
      <p>{summary}</p>
      <Details verdict={outcome.verdict} name={key} />
      {isAccepted && <p>You accepted these findings.</p>}
      {canVerify && (isInDoubt || mayChallenge || variants) && (
        <div class="buttons">
          {isInDoubt && <ActionButton action="verify" label="Verify again" secondary />}
          {isInDoubt &&
            findings.length > 0 &&
            !isAccepted &&
            button('acceptFindings', 'Accept findings', 'Later verdicts will not repeat them')}
          {mayChallenge &&
            button(
              'challenge',
              'Try other inputs',
              'A model that has not seen the change writes more tests for it',
            )}
          {variants &&
            !isStale &&
            button('addVariants', 'Add variants to project', 'Without the test that must fail')}
        </div>
      )}
    </section>
  );
}

function Details({ verdict, name }: { verdict: Verdict; name: string }): JSX.Element {
  const { findings, tests, files, scope, caveats, experiments, notes = [], variants } = verdict;
  const smallPrint = [...(experiments ? [] : [`Ran ${scope}.`]), ...caveats];
  const linked = (text: string, location: Location | undefined): ComponentChildren =>
    location ? <FileLink location={location}>{text}</FileLink> : text;
  return (
    <>
      {experiments && (
        <ul class="experiments" aria-label="Experiments">
          {experiments.map(({ outcome, text }) => (
            <li class={outcome}>
              <Icon name={OUTCOMES[outcome][0]} />
              <span class="unseen">{OUTCOMES[outcome][1]}: </span>
              <span>{text}</span>
            </li>
          ))}
        </ul>
      )}
      {findings.map((finding) => (
        <FindingView finding={finding} />
      ))}
      {variants && (
        <Fold
          name={`${name} variants`}
          summary="Read the variants"
          body={() =>
            variants.files.map((file) => (
              <CodeBlock code={file.content} language={file.name.split('.').at(-1)} label={file.name} />
            ))
          }
        />
      )}
      {(Object.keys(TEST_LIST_LABELS) as TestListName[]).map((list) => (
        <List
          name={`${name} ${list}`}
          label={TEST_LIST_LABELS[list]}
          items={tests[list]}
          draw={(test) => linked(test.name, test.location)}
        />
      ))}
      <List
        name={`${name} files`}
        label="Files changed"
        items={files}
        draw={({ path, name: file, change }) => (
          <>
            {linked(file, change === 'deleted' ? undefined : { path })}{' '}
            {change !== 'changed' && <span class="quiet">{change}</span>}
          </>
        )}
      />
      <List
        name={`${name} notes`}
        label="Notes"
        items={{ total: notes.length, first: notes }}
        draw={({ message, location }: Remark) => (
          <>
            {message} {location && linked(shortPlace(location), location)}
          </>
        )}
      />
      {smallPrint.length > 0 && <p class="quiet">{smallPrint.join(' ')}</p>}
    </>
  );
}

function FindingView({
  finding: { message, location, diff, test, detail, reply },
}: {
  finding: Finding;
}): JSX.Element {
  return (
    <div class="finding">
      {message} {location && <FileLink location={location}>{shortPlace(location)}</FileLink>}
      {diff && <PreviewView preview={diff} />}
      {test && <pre>{test}</pre>}
      {detail && <pre>{detail}</pre>}
      {reply && <p class="reply">The model says: {reply}</p>}
    </div>
  );
}

function List<Item>(props: {
  name: string;
  label: string;
  items: Sample<Item>;
  draw: (item: Item) => ComponentChildren;
}): JSX.Element | null {
  const { total, first } = props.items;
  const [showsAll, setShowsAll] = useRemembered(`all ${props.name}`, false);
  const shown = showsAll ? first : first.slice(0, ITEMS_AT_FIRST);
  if (total === 0) return null;
  return (
    <>
      <h3>
        {props.label} <span class="quiet">{total}</span>
      </h3>
      <ul>
        {shown.map((item) => (
          <li>{props.draw(item)}</li>
        ))}
        {showsAll && shown.length < total && <li class="quiet">and {total - shown.length} more</li>}
      </ul>
      {total > ITEMS_AT_FIRST && <MoreButton isOpen={showsAll} onToggle={setShowsAll} />}
    </>
  );
}
