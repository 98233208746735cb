// What tests ask of the requests that the stand-in got.
import { canonical } from '../stand-in/signatures.mjs';

export const lastText = (request) => request.messages.at(-1).content.at(-1).text ?? '';
export const asksForSummary = (request) => lastText(request).startsWith('[The context is full.');

/** All its text, without the tool results. */
export const wordsIn = ({ messages }) =>
  messages.flatMap(({ content }) => content.flatMap((block) => block.text ?? [])).join('\n');

/** Whether a prompt cache would serve all of `earlier`. */
export function extendsRequest(request, earlier) {
  const flat = ({ model, tools, system, messages }) =>
    [model, tools, system, ...messages.flatMap(({ role, content }) => content.map((block) => [role, block]))]
      .map(canonical)
      .join('\n');
  return flat(request).startsWith(flat(earlier));
}
