import { inspect } from 'node:util';
import type { TestError } from './contract';

/** Only a bound on the report's size. What the model sees is cut later, once any key is blanked. */
const MAX_CHARS = 20_000;

export function describeError(thrown: unknown): TestError {
  const error = Object(thrown) as Record<string, unknown>;
  let message = typeof error.message === 'string' ? error.message.trim() : show(thrown);
  if (typeof error.name === 'string' && error.name !== 'AssertionError')
    message = `${error.name}: ${message}`;
  // Node's own messages hold both values already.
  if (!error.generatedMessage && (error.expected !== undefined || error.actual !== undefined)) {
    message += `\nexpected: ${show(error.expected)}\nactual: ${show(error.actual)}`;
  }
  if (error.cause instanceof Error) message += `\ncause: ${error.cause.message}`;
  const stack = typeof error.stack === 'string' ? error.stack : '';
  return { message: message.slice(0, MAX_CHARS), stack: stack.slice(-MAX_CHARS) };
}

function show(value: unknown): string {
  return inspect(value, { depth: 6, breakLength: Infinity, compact: true, maxStringLength: MAX_CHARS });
}
