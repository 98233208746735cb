// What each model accepts and costs.
import type { Usage } from '../protocol/entries';

export const EFFORTS = ['default', 'low', 'medium', 'high', 'xhigh', 'max'] as const;
export type Effort = (typeof EFFORTS)[number];

/** Dollars per million tokens. A five-minute cache write costs 1.25 times the input. */
type Price = [input: number, output: number, cacheRead: number];

const PRICES: Record<string, Price> = {
  'opus-5-6': [4, 20, 0.2],
  'sonnet-5-6': [2, 10, 0.1],
  'fable-5-2': [8, 40, 0.2],
  'opus-5-5': [4, 20, 0.2],
  'sonnet-5-5': [2, 10, 0.1],
  'haiku-5-5': [0.1, 0.5, 0.01],
  'opus-5': [5, 25, 0.5],
  'haiku-4-5': [1, 5, 0.1],
};

/** `opus-5-6` from `claude-opus-5-6`, also with a gateway's prefix or a date after it. */
function familyOf(model: string): string {
  return /claude-([a-z]+(?:-\d{1,2}(?!\d))+)/.exec(model)?.[1] ?? '';
}

export function capabilitiesOf(model: string): { adaptiveThinking: boolean; maxOutputTokens: number } {
  const family = familyOf(model);
  return {
    adaptiveThinking: !family.endsWith('-4-5'),
    // Asking for all that the model can write costs nothing, and a reply that is cut off is paid for twice.
    maxOutputTokens: /^[a-z]+-5/.test(family) ? 128_000 : 64_000,
  };
}

export function priceOf(model: string, usage: Usage): number | null {
  const family = familyOf(model);
  const price = PRICES[family];
  if (!price) return null;
  const [input, output, cacheRead] = price;
  const isLongPrompt = usage.input + usage.cacheWrite + usage.cacheRead > 100_000;
  const surcharge = family === 'haiku-5-5' && isLongPrompt ? 5 : 1;
  const micro =
    (usage.input + usage.cacheWrite * 1.25) * input + usage.output * output + usage.cacheRead * cacheRead;
  return (micro * surcharge) / 1e6;
}
