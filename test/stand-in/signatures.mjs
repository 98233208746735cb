// A thinking signature binds its block to the system prompt, the tools and everything before it.
import { createHash } from 'node:crypto';

const isThinking = (block) => block.type.endsWith('thinking');
const digest = (...parts) => createHash('sha256').update(parts.join('\0')).digest('hex').slice(0, 24);

/** Key order and cache markers are not changes. */
export function canonical(value) {
  return JSON.stringify(value, (key, part) => {
    if (key === 'cache_control') return undefined;
    const isObject = part !== null && typeof part === 'object' && !Array.isArray(part);
    return isObject ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))) : part;
  });
}

/** Calls `onThinking` at each thinking block with what it is bound to. That returns the block's signature. */
function walk({ system, tools }, messages, onThinking) {
  if (!messages.some(({ content }) => content.some(isThinking))) return;
  let prefix = digest(canonical({ system, tools }));
  let previous = '';
  messages.forEach(({ role, content }, m) =>
    content.forEach((block, b) => {
      if (isThinking(block))
        previous = digest(onThinking(block, { prefix, previous }, `messages.${m}.content.${b}`));
      // The API can produce blank text but takes none back, so that cannot be bound.
      else if (block.text?.trim() !== '') prefix = digest(prefix, role, canonical(block));
    }),
  );
}

const signatureOf = (block) => block.signature ?? block.data;

export function sign(request, reply) {
  const content = reply.map((block) => ({ ...block }));
  walk(request, [...request.messages, { role: 'assistant', content }], (block, { prefix, previous }) => {
    if (content.includes(block)) {
      block[block.type === 'thinking' ? 'signature' : 'data'] = [
        digest(block.thinking),
        prefix,
        previous,
      ].join('.');
    }
    return signatureOf(block);
  });
  return content;
}

export function signatureProblems(request) {
  const problems = [];
  walk(request, request.messages, (block, { prefix, previous }, path) => {
    const [signedText, signedPrefix, signedPrevious] = signatureOf(block).split('.');
    if (signedPrevious === undefined) problems.push(`${path}: Invalid \`signature\` in \`thinking\` block`);
    else if (signedText !== digest(block.thinking))
      problems.push(`${path}: \`thinking\` blocks cannot be modified`);
    // Thinking may be left out from the start, so the first block that is sent may have had any before it.
    else if (signedPrefix !== prefix || (previous && signedPrevious !== previous)) {
      problems.push(`${path}: The block is bound to a different conversation`);
    }
    return signatureOf(block);
  });
  return problems;
}
