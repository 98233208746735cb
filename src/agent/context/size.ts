// How many tokens a history takes.
import type { Entry } from '../../protocol/entries';
import { BYTES_PER_TOKEN, promptTokensOf, tokensInBytes } from '../../protocol/spending';
import { historyOf } from '../history';

const IMAGE = ' '.repeat(2_000 * BYTES_PER_TOKEN);

export function estimate(value: object | string): number {
  const text = JSON.stringify(value, (name, part: unknown) => {
    const isImage =
      (name === 'source' || name === 'image') &&
      part instanceof Object &&
      ('data' in part || 'base64' in part);
    return isImage ? IMAGE : part;
  });
  return tokensInBytes(Buffer.byteLength(text));
}

/** Of what the entry adds to a request, thinking aside. */
export function tokensIn(entry: Entry): number {
  if (entry.type === 'user' && entry.attachments)
    return estimate([entry.text, ...entry.attachments.map(({ text, image }) => ({ text, image }))]);
  if (entry.type === 'user' || entry.type === 'note') return estimate({ type: 'text', text: entry.text });
  if (entry.type === 'result')
    return estimate({ tool_result: entry.callId, text: entry.text, image: entry.image });
  if (entry.type !== 'reply' || !entry.kept) return 0;
  return estimate(entry.content.filter(({ type }) => !type.endsWith('thinking')));
}

export function sumOfTokens(entries: readonly Entry[]): number {
  return entries.reduce((sum, entry) => sum + tokensIn(entry), 0);
}

/** The API's own count at the last reply, and an estimate of what has come since. */
export function sizeOf(entries: readonly Entry[]): number {
  const index = entries.findLastIndex(
    (entry) => entry.type === 'context' || (entry.type === 'reply' && entry.kept),
  );
  const last = entries[index];
  // Some gateways count nothing.
  if (last?.type !== 'reply' || promptTokensOf(last.usage) === 0) return estimate(historyOf(entries));
  return promptTokensOf(last.usage) + last.usage.output + sumOfTokens(entries.slice(index + 1));
}
