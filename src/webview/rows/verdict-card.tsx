import type { ComponentChildren, JSX } from 'preact';
import type { RowOf } from '../../protocol/transcript';
import {
  describeUnjudged,
  STATUS_LABELS,
  TEST_LIST_LABELS,
  type Finding,
  type Sample,
  type Status,
  type TestListName,
  type Verdict,
} from '../../protocol/verdict';
import type { Location } from '../../protocol/views';
import { ActionButton, FileLink, Icon, MoreButton, postAndRefocus, shortPlace } from '../controls';
import { useRemembered } from '../host';
import { PreviewView } from './preview';

const ITEMS_AT_FIRST = 3;
const ICONS: Record<Status, string> = {
  verified: 'verified-filled',
  partial: 'pass',
  review: 'warning',
  failing: 'error',
  unverified: 'question',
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
  const { status, summary, findings } = outcome.verdict;
  return (
    <section
      class={`card verdict ${isStale ? 'stale' : status}`}
      aria-label={`Verdict: ${STATUS_LABELS[status]}${isStale ? ', stale' : ''}`}
    >
      <h2>
        <Icon name={isStale ? 'history' : ICONS[status]} />
        {isStale ? 'Stale' : STATUS_LABELS[status]}
      </h2>
      {isStale && <p>Files have changed since this verdict, which was: {STATUS_LABELS[status]}.</p>}
      <p>{summary}</p>
      <Details verdict={outcome.verdict} name={key} />
      {isAccepted && <p>You accepted these findings.</p>}
      {canVerify && (isStale || (status !== 'verified' && !isAccepted)) && (
        <div class="buttons">
          <ActionButton action="verify" label="Verify again" secondary />
          {findings.length > 0 && !isAccepted && (
            <button
              class="button secondary"
              title="Later verdicts will not repeat them"
              onClick={() => postAndRefocus({ type: 'acceptFindings' })}
            >
              Accept findings
            </button>
          )}
        </div>
      )}
    </section>
  );
}

function Details({ verdict, name }: { verdict: Verdict; name: string }): JSX.Element {
  const { findings, tests, files, scope, caveats } = verdict;
  const linked = (text: string, location: Location | undefined): ComponentChildren =>
    location ? <FileLink location={location}>{text}</FileLink> : text;
  return (
    <>
      {findings.map((finding) => (
        <FindingView finding={finding} />
      ))}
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
      <p class="quiet">{[`Ran ${scope}.`, ...caveats].join(' ')}</p>
    </>
  );
}

function FindingView({ finding: { message, location, diff } }: { finding: Finding }): JSX.Element {
  return (
    <div class="finding">
      {message} {location && <FileLink location={location}>{shortPlace(location)}</FileLink>}
      {diff && <PreviewView preview={diff} />}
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
