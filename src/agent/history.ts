// The request's history, as a pure function of the log.
import type Anthropic from '@anthropic-ai/sdk';
import { callsIn, type Entry, type EntryOf, type NewEntry, type ToolDefinition } from '../protocol/entries';

type Block = Anthropic.ContentBlockParam;

export interface History {
  system: string;
  tools: ToolDefinition[];
  messages: { role: 'user' | 'assistant'; content: Block[] }[];
}

export function historyOf(entries: readonly Entry[]): History {
  const history: History = { system: '', tools: [], messages: [] };
  const results = new Map<string, EntryOf<'result'>>();
  let lastRewrite = 0;
  let lastImageRewrite: EntryOf<'context'> | undefined;
  for (const entry of entries) {
    if (entry.type === 'result') results.set(entry.callId, entry);
    if (entry.type === 'context') lastRewrite = entry.id;
    if (entry.type === 'context' && entry.imagesReplacedBy) lastImageRewrite = entry;
  }

  const add = (role: 'user' | 'assistant', blocks: Block[]): void => {
    const last = history.messages.at(-1);
    if (last?.role === role) last.content.push(...blocks);
    else if (blocks.length > 0) history.messages.push({ role, content: [...blocks] });
  };

  for (const entry of entries) {
    if (entry.type === 'start') Object.assign(history, { system: entry.system, tools: entry.tools });
    if (entry.type === 'user' || entry.type === 'note') add('user', [{ type: 'text', text: entry.text }]);
    if (entry.type !== 'reply' || !entry.kept) continue;
    add(
      'assistant',
      entry.id > lastRewrite
        ? entry.content
        : entry.content.filter((block) => !block.type.endsWith('thinking')),
    );
    // Results are logged as they finish, and sent in the order of their calls.
    const answers = callsIn(entry.content).flatMap((call) => results.get(call.id) ?? []);
    add(
      'user',
      answers.map((result) => resultBlock(result, lastImageRewrite)),
    );
  }
  return history;
}

function resultBlock(result: EntryOf<'result'>, imageRewrite: EntryOf<'context'> | undefined): Block {
  const { callId, text, image, isError } = result;
  const block = { type: 'tool_result', tool_use_id: callId } as const;
  if (isError) return { ...block, content: text, is_error: true };
  if (!image) return { ...block, content: text };
  if (imageRewrite && imageRewrite.id > result.id)
    return { ...block, content: imageRewrite.imagesReplacedBy };
  const source = { type: 'base64', media_type: image.mediaType, data: image.base64 } as const;
  return {
    ...block,
    content: [
      { type: 'text', text },
      { type: 'image', source },
    ],
  };
}

/** Error results for the calls that a turn left open. The API accepts no request until they are logged. */
export function missingResults(entries: readonly Entry[]): NewEntry[] {
  const index = entries.findLastIndex((entry) => entry.type === 'reply' && entry.kept);
  const [reply, ...later] = entries.slice(Math.max(index, 0));
  if (reply?.type !== 'reply') return [];
  return callsIn(reply.content)
    .filter(({ id }) => !later.some((entry) => entry.type === 'result' && entry.callId === id))
    .map(({ id }) => {
      const started = later.some(
        (entry) => entry.type === 'decision' && entry.callId === id && entry.allowed,
      );
      return {
        type: 'result',
        callId: id,
        isError: true,
        text: started
          ? 'Interrupted after it started, so it may have taken effect. Check before repeating it.'
          : 'Not run: the turn was stopped before this call started.',
        view: { outcome: started ? 'Interrupted' : 'Not run' },
      };
    });
}
