// The least that an agent can be: it sends the history, reads the file that is asked for, and repeats.
import { readFileSync } from 'node:fs';

const request = {
  model: 'any',
  max_tokens: 1_000,
  stream: true,
  tools: [{ name: 'read_file', input_schema: { type: 'object' } }],
  messages: [{ role: 'user', content: process.argv.at(-1) }],
};

async function nextBlock() {
  const url = `${process.env.ANTHROPIC_BASE_URL}/v1/messages`;
  const stream = await (await fetch(url, { method: 'POST', body: JSON.stringify(request) })).text();
  const [, { content_block: block }, { delta }] = stream
    .match(/(?<=^data: ).*/gm)
    .map((json) => JSON.parse(json));
  return { ...block, input: JSON.parse(delta.partial_json ?? '{}') };
}

for (let block; (block = await nextBlock()).type === 'tool_use';) {
  const content = readFileSync(block.input.path, 'utf8');
  request.messages.push(
    { role: 'assistant', content: [block] },
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: block.id, content }] },
  );
}
