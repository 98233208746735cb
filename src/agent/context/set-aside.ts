// When the API rejects something in the history, every later request would fail too, so it is set aside.
import type { Entry, Log, Rewrite } from '../../protocol/entries';
import { isNamedBy, serverOf } from '../../protocol/mcp';
import { messageOf } from '../../protocol/wording';
import { contentsOf, historyToSend, intactEntries, serverToolsOf, type History } from '../history';
import { culpritOf, type Culprit, type Model } from '../model';

/** Each goes further than the last. */
const MAX_ATTEMPTS = 3;
const IMAGE_STUB = '[The API rejected this image, so it was left out. Do not read it again.]';
const RESULT_STUB = '[The API rejected this result, so it was left out.]';

/** Gives `model` the log's history, less what was set aside. */
export function withSetAside(model: Model, log: Log): Model {
  return async (first, signal) => {
    for (let [attempt, history] = [0, first]; ; history = historyToSend(log)) {
      try {
        return await model(history, signal);
      } catch (error) {
        const culprit = culpritOf(error);
        const rewrite =
          culprit?.kind === 'tool'
            ? withoutTool(history.tools[culprit.index]?.name, log.entries)
            : culprit &&
              ++attempt <= MAX_ATTEMPTS &&
              without(culprit, history, log.entries, attempt === MAX_ATTEMPTS);
        if (!rewrite) throw error;
        const message = `${messageOf(error)} The conversation goes on without ${rewrite.message}.`;
        log.append({ type: 'context', ...rewrite, message });
      }
    }
  };
}

/** A server with a second such tool is likely to have more, and goes as a whole. */
function withoutTool(name: string | undefined, entries: readonly Entry[]): Rewrite | undefined {
  const tools = serverToolsOf(entries);
  if (name === undefined || !tools.some((tool) => tool.name === name)) return undefined;
  const isSecond = entries.some(
    (entry) => entry.type === 'context' && isNamedBy(serverOf(name), entry.refused ?? ''),
  );
  const refused = isSecond ? serverOf(name) : name;
  return { message: refused, refused, serverTools: tools.filter((tool) => !isNamedBy(refused, tool.name)) };
}

function without(
  culprit: Culprit,
  { messages }: History,
  entries: readonly Entry[],
  isLastAttempt: boolean,
): Rewrite | undefined {
  if (!('paths' in culprit)) return undefined;
  if (culprit.kind === 'thinking') {
    const hasThinking = messages.some(({ content }) => content.some(({ type }) => type.endsWith('thinking')));
    return hasThinking ? { message: 'that thinking' } : undefined;
  }
  const blocks = culprit.paths.flatMap((path) => {
    const [message = -1, index = -1] = path.match(/\d+/g)?.map(Number) ?? [];
    return messages[message]?.content[index] ?? [];
  });
  const suspects = intactEntries(entries).filter((entry) =>
    culprit.kind === 'image' ? contentsOf(entry).some(({ image }) => image) : entry.type === 'result',
  );
  const named = suspects.filter((entry) => blocks.some((block) => isFrom(entry, block))).map(({ id }) => id);
  if (culprit.kind === 'message')
    return named.length > 0
      ? { message: 'that result', replaced: { ids: named, text: RESULT_STUB } }
      : undefined;
  if (named.length > 0 && !isLastAttempt)
    return { message: 'it', replaced: { ids: named, text: IMAGE_STUB } };
  const ids = suspects.map(({ id }) => id);
  return ids.length > 0 ? { message: 'the earlier images', replaced: { ids, text: IMAGE_STUB } } : undefined;
}

function isFrom(entry: Entry, block: History['messages'][number]['content'][number]): boolean {
  if (block.type === 'tool_result') return entry.type === 'result' && entry.callId === block.tool_use_id;
  const data = block.type === 'image' && 'data' in block.source && block.source.data;
  return contentsOf(entry).some(({ image }) => image?.base64 === data);
}
