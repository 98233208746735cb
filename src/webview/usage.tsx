// What a turn and the whole conversation have cost, and how full the context is.
import type { JSX } from 'preact';
import { describeCost, describeTokens, shortNumber, type Spending } from '../protocol/spending';
import type { Transcript } from '../protocol/transcript';
import { count } from '../protocol/wording';
import { IconButton, postAndRefocus } from './controls';

function inFull({ requests, input, cacheWrite, cacheRead, output }: Spending): string {
  const tokens = Object.entries({
    'read from the cache': cacheRead,
    'written to it': cacheWrite,
    uncached: input,
    out: output,
  });
  const parts = tokens.map(([what, amount]) => `${amount.toLocaleString('en-US')} ${what}`);
  return `${count(requests, 'request')}. Tokens: ${parts.join(', ')}. Dollars are an estimate.`;
}

export function TurnCost({ spent }: { spent: Spending }): JSX.Element {
  return (
    <p class="cost" title={inFull(spent)}>
      {describeTokens(spent)} · {describeCost(spent)}
    </p>
  );
}

export function Usage({
  transcript,
  hasPrice,
}: {
  transcript: Transcript;
  hasPrice: boolean;
}): JSX.Element | null {
  const { meter, spent, activity } = transcript;
  if (!meter || spent.requests === 0) return null;
  const [used, budget] = [shortNumber(meter.tokens), shortNumber(meter.budget)];
  return (
    <section class="usage" aria-label="Usage">
      <span class="context" title={`The context holds ${used} tokens, and is summarised at ${budget}.`}>
        <progress aria-label="Context" value={meter.tokens} max={meter.budget} />
        {used} of {budget}
      </span>
      <IconButton
        icon="fold"
        label="Summarise now"
        disabled={activity.busy}
        onClick={() => postAndRefocus({ type: 'act', action: 'compact' })}
      />
      <span class="total" title={`This conversation: ${describeTokens(spent)}. ${inFull(spent)}`}>
        {describeCost(spent)}
        {spent.unpriced === 0 && ' in all'}
      </span>
      {!hasPrice && (
        <button
          class="link"
          title="Without a price, the cost limit cannot stop a turn."
          onClick={() => postAndRefocus({ type: 'act', action: 'setPrice' })}
        >
          Set price
        </button>
      )}
    </section>
  );
}
