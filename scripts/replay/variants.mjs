// Requests for variants need a real author, so they are written to files, and answered from files in a later run.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { call } from '../../test/stand-in/server.mjs';

/** Timings, addresses, and the names of logs and temporary folders. */
const VARYING = /\d+(\.\d+)? ?(ns|µs|ms|s|seconds?)\b|0x[\da-f]+|(?<=gl-replay-\w+[\\/]state)\S*|pytest-\d+/g;

/** `realKey` names the real fix. A patch that is asked the same as that gets the same answer. */
export function answerFromFiles(request, folder, key, realKey) {
  const count = request.messages.filter(({ role }) => role === 'user').length;
  const fileOf = (name, ending) => join(folder, `${name}-${count}.${ending}`);
  const text = asText(request);
  writeFileSync(fileOf(key, 'request.md'), text);

  const realRequest = fileOf(realKey, 'request.md');
  const isSame =
    existsSync(realRequest) &&
    readFileSync(realRequest, 'utf8').replace(VARYING, '') === text.replace(VARYING, '');
  const reply = (isSame ? [key, realKey] : [key]).map((name) => fileOf(name, 'reply.json')).find(existsSync);
  if (!reply) return 'No variants.';
  try {
    return [call('submit_variants', JSON.parse(readFileSync(reply, 'utf8')))];
  } catch (error) {
    throw new Error(`${reply}: ${error.message}`, { cause: error });
  }
}

function asText({ system = [], tools, messages }) {
  const sections = [
    ['System prompt', textOf(system)],
    ['Tool', JSON.stringify(tools[0], undefined, 2)],
    ...messages.map(({ role, content }) => [`Message from the ${role}`, textOf(content)]),
  ];
  return sections.map(([title, body]) => `# ${title}\n\n${body}\n`).join('\n');
}

function textOf(content) {
  if (typeof content === 'string') return content;
  const parts = content.map((block) => {
    if (block.type === 'tool_use')
      return `Call of ${block.name}:\n${JSON.stringify(block.input, undefined, 2)}`;
    if (block.type === 'tool_result') return `Result of the call:\n${textOf(block.content ?? '')}`;
    return block.text ?? `[${block.type}]`;
  });
  return parts.join('\n\n');
}
