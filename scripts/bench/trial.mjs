// Plays scripted calls to one agent. Unlike the tests' stand-in, this API checks nothing and answers at once.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { MADE_UP_KEY } from '../../test/stand-in/server.mjs';
import { writeFiles } from '../../test/support/scratch.mjs';
import { findNode22 } from '../../test/support/toolchains.mjs';
import { MODEL } from './agents.mjs';

export const PROMPT = 'Do the task.';

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[Math.floor((numbers.length - 1) / 2)];

/** It is removed when the bench ends. */
export function folderWith(files = {}) {
  const folder = realpathSync.native(mkdtempSync(join(tmpdir(), 'gl-bench-')));
  process.setMaxListeners(0).once('exit', () => rmSync(folder, { recursive: true, force: true }));
  writeFiles(folder, files);
  return folder;
}

/**
 * Gives the time to the first request, the `gaps` from each reply to the next request, the peak memory at each
 * request, their total `bytes`, the first request, and what each call gave. A `home` is kept for the next trial.
 */
export async function play(agent, cwd, calls, { peers, home = folderWith() } = {}) {
  const trial = { gaps: [], peaks: [], bytes: 0 };
  let [repliedAt, first, last, child] = [];
  const api = createServer(async (request, response) => {
    const body = await buffer(request);
    const at = performance.now();
    if (!request.url.startsWith('/v1/messages')) return response.writeHead(404).end();
    trial.bytes += body.length;
    // Some agents also ask for a title, a count or variants. Their bytes count too.
    const isStep =
      body.includes('"input_schema"') &&
      !body.includes('submit_variants') &&
      !request.url.includes('count_tokens');
    const step = isStep ? trial.peaks.push(peakOf(child.pid)) - 1 : Infinity;
    if (isStep) [first, last] = [first ?? body, body];
    if (isStep) trial.gaps.push(at - repliedAt);
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(replyWith(calls[step], step));
    if (isStep) repliedAt = performance.now();
  });
  await once(api.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${api.address().port}`;
  writeFiles(home, agent.home?.(url) ?? {});
  const PATH = [dirname(findNode22()), ...(agent.path ?? []), '/usr/local/bin', '/usr/bin', '/bin'].join(
    delimiter,
  );
  const env = {
    PATH,
    HOME: home,
    TMPDIR: home,
    ANTHROPIC_API_KEY: MADE_UP_KEY,
    ANTHROPIC_BASE_URL: url,
    ...agent.env,
  };
  const [program, ...args] = agent.command(peers);
  repliedAt = performance.now();
  child = spawn(program, [...args, PROMPT], { cwd, env, stdio: ['ignore', 'ignore', 'pipe'] });
  const [printed] = await Promise.all([text(child.stderr), once(child, 'exit')]);
  api.close().closeAllConnections();
  if (trial.peaks.length !== calls.length + 1)
    throw new Error(
      `${program} made ${trial.peaks.length} of ${calls.length + 1} requests:\n${printed.slice(-2_000)}`,
    );

  const blocks = JSON.parse(last).messages.flatMap(({ content }) => content);
  const results = blocks
    .filter(({ type }) => type === 'tool_result')
    .map(({ content }) => JSON.stringify(content));
  const [startMs, ...gaps] = trial.gaps;
  return { ...trial, startMs, gaps, results, first: JSON.parse(first), lastBytes: last.length };
}

/** In MiB. */
function peakOf(pid) {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
}

function replyWith([name, input] = [], step) {
  const usage = { input_tokens: 10, output_tokens: 10 };
  const events = {
    message_start: {
      message: { id: `msg_${step}`, type: 'message', role: 'assistant', model: MODEL, content: [], usage },
    },
    content_block_start: {
      index: 0,
      content_block: name
        ? { type: 'tool_use', id: `toolu_${step}`, name, input: {} }
        : { type: 'text', text: '' },
    },
    content_block_delta: {
      index: 0,
      delta: name
        ? { type: 'input_json_delta', partial_json: JSON.stringify(input) }
        : { type: 'text_delta', text: 'Done.' },
    },
    content_block_stop: { index: 0 },
    message_delta: { delta: { stop_reason: name ? 'tool_use' : 'end_turn' }, usage },
    message_stop: {},
  };
  return Object.entries(events)
    .map(([type, event]) => `event: ${type}\ndata: ${JSON.stringify({ type, ...event })}\n\n`)
    .join('');
}
