import { inspect, stripVTControlCharacters } from 'node:util';
import { structuredPatch } from 'diff';
import type { TestError } from '../../injected/contract';
import { MAX_CHARS } from './records';
import { originalPlace } from './sources';

const FRAME = /^[ \t]+at (?:async )?(?:[^(\n]* \((.+):(\d+):(\d+)\)|(.+):(\d+):(\d+))(?: \{)?$/gm;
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

/** For an error that a runner has already put into words, with its stack. */
export function describeText(text: string): TestError {
  const plain = stripVTControlCharacters(text);
  const message = plain.replace(/^[ \t]+at .*(:\d+|\)|<anonymous>)( \{)?$\n?|^Node\.js v.*/gm, '').trim();
  return { message: message.slice(0, MAX_CHARS), frames: framesIn(plain) };
}

export function framesIn(stack: string): TestError['frames'] {
  // The place of a syntax error stands above its message, and in no frame.
  const [, broken, brokenLine] = /^(.+):(\d+)\n.*\n *\^/m.exec(stack) ?? [];
  const frames = [...stack.matchAll(FRAME)].map((match) => {
    const [path = '', line, column] = match.slice(match[1] ? 1 : 4);
    return originalPlace(path, Number(line), Number(column));
  });
  return broken ? [originalPlace(broken, Number(brokenLine)), ...frames] : frames;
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
