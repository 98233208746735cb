import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { structuredPatch } from 'diff';
import type { TestError } from './contract';

/** Only a bound on the report's size. What the model sees is cut later, once any key is blanked. */
const MAX_CHARS = 20_000;
const MAX_PLAIN_COMPARISON_CHARS = 300;

export function describeError(thrown: unknown): TestError {
  const error = Object(thrown) as Record<string, unknown>;
  let message = typeof error.message === 'string' ? error.message.trim() : show(thrown);
  if (typeof error.name === 'string' && error.name !== 'AssertionError')
    message = `${error.name}: ${message}`;
  // Node's own messages hold both values already.
  if (!error.generatedMessage && (error.expected !== undefined || error.actual !== undefined)) {
    message += `\n${compare(error.expected, error.actual)}`;
  }
  if (error.cause instanceof Error) message += `\ncause: ${error.cause.message}`;
  const stack = typeof error.stack === 'string' ? error.stack : '';
  return { message: message.slice(0, MAX_CHARS), frames: framesIn(stack.slice(-MAX_CHARS)) };
}

export function framesIn(stack: string): TestError['frames'] {
  return [
    ...stack.matchAll(/^[ \t]+at (?:async )?(?:[^(\n]* \((.+):(\d+):\d+\)|(.+):(\d+):\d+)(?: \{)?$/gm),
  ].map((match) => ({ path: pathOf(match[1] ?? match[3] ?? ''), line: Number(match[2] ?? match[4]) }));
}

function pathOf(source: string): string {
  try {
    return fileURLToPath(source);
  } catch {
    // CommonJS frames hold a plain path.
    return source;
  }
}

/** In large values the difference is what matters, and a cut could take it away. */
function compare(expected: unknown, actual: unknown): string {
  const plain = `expected: ${show(expected)}\nactual: ${show(actual)}`;
  if (plain.length <= MAX_PLAIN_COMPARISON_CHARS) return plain;
  const options = { depth: 20, compact: false, sorted: true, maxArrayLength: null, maxStringLength: null };
  const linesOf = (value: unknown): string => `${inspect(value, options)}\n`;
  const patch = structuredPatch('', '', linesOf(expected), linesOf(actual), '', '', {
    context: 2,
    timeout: 500,
  });
  if (!patch?.hunks.length) return plain;
  return `- expected, + actual\n${patch.hunks.map(({ lines }) => lines.join('\n')).join('\n…\n')}`;
}

function show(value: unknown): string {
  return inspect(value, { depth: 6, breakLength: Infinity, compact: true, maxStringLength: MAX_CHARS });
}
