import type * as z from 'zod';
import { INVALID_JSON } from './model';
import type { Tool } from './tool';

/** Throws an error that tells the model what to correct. */
export function parseInput(tool: Tool, input: unknown): unknown {
  const fields = Object.entries(input as Record<string, unknown>);
  if (fields.some(([name]) => name === INVALID_JSON)) {
    throw new Error(`The input was not a valid JSON object. Call ${tool.name} again.`);
  }
  if (!tool.schema) return input;
  // Models write null for an option that they mean to leave out.
  const given = Object.fromEntries(fields.filter(([, value]) => value !== null));
  const parsed = tool.schema.safeParse(given);
  if (parsed.success) return parsed.data;
  const describe = ({ path, message }: z.core.$ZodIssue): string => {
    const name = path.join('.');
    if (!name) return message;
    return name in given ? `${name}: ${message.replace('Invalid input: ', '')}` : `${name} is required`;
  };
  throw new Error(
    `Invalid input for ${tool.name}: ${parsed.error.issues.map(describe).join('; ')}. Correct it and call again.`,
  );
}
