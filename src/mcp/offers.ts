// The tools that a server lists, under names and schemas that the API takes.
import type { ToolDefinition } from '../protocol/entries';
import { tokensInBytes } from '../protocol/spending';
import { clip, messageOf } from '../protocol/wording';
import { hashOf } from '../system/hash';
import { adaptSchema } from './schemas';

/** The API's limit. */
const MAX_NAME_CHARS = 128;
const MAX_SERVER_CHARS = 64;
const MAX_DESCRIPTION_CHARS = 4_000;
const MAX_TOOL_TOKENS = 20_000;

/** As a server sent it, and as it is remembered. */
export interface Listed {
  name: string;
  description?: unknown;
  inputSchema?: unknown;
  annotations?: { readOnlyHint?: unknown } | null;
  execution?: { taskSupport?: unknown } | null;
}

export interface Offer {
  listed: Listed;
  definition: ToolDefinition;
  /** What it adds to every request. */
  tokens: number;
  renamed: Map<string, string>;
}

export interface Offers {
  offers: Offer[];
  /** A sentence for each tool that cannot be offered. */
  leftOut: string[];
}

/** `mcp__NAME`, which none of `taken` is. */
export function prefixFor(server: string, taken: string[]): string {
  return fitted(
    'mcp__',
    server,
    server.replace(/[^a-z\d-]+/gi, '_').replace(/^_|_$/g, ''),
    MAX_SERVER_CHARS,
    taken,
  );
}

export function offersOf(prefix: string, tools: Listed[]): Offers {
  const all: Offers = { offers: [], leftOut: [] };
  const byName = [...new Map(tools.map((listed) => [listed.name, listed])).values()];
  const taken: string[] = [];
  // A server may list them in any order, and each change costs the prompt cache.
  for (const listed of byName.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const name = fitted(
      `${prefix}__`,
      listed.name,
      listed.name.replace(/[^\w-]/g, '_'),
      MAX_NAME_CHARS,
      taken,
    );
    taken.push(name);
    try {
      all.offers.push(offerOf(name, listed));
    } catch (error) {
      all.leftOut.push(`${clip(listed.name, 100)} was left out. ${messageOf(error)}`);
    }
  }
  return all;
}

function offerOf(name: string, listed: Listed): Offer {
  if (listed.execution?.taskSupport === 'required')
    throw new Error('It runs only as a task, which Greenlight does not support.');
  const { schema, renamed } = adaptSchema(listed.inputSchema);
  const description = typeof listed.description === 'string' ? listed.description.trim() : '';
  const definition = {
    name,
    description: clip(description || listed.name, MAX_DESCRIPTION_CHARS),
    input_schema: schema,
  };
  const tokens = tokensInBytes(Buffer.byteLength(JSON.stringify(definition)));
  if (tokens > MAX_TOOL_TOKENS) throw new Error(`Its schema takes more than ${MAX_TOOL_TOKENS} tokens.`);
  return { listed, definition, tokens, renamed };
}

function fitted(start: string, original: string, plain: string, most: number, taken: string[]): string {
  const name = start + plain;
  if (
    /[a-z\d]/i.test(plain) &&
    name.length <= most &&
    !taken.some((other) => other.toLowerCase() === name.toLowerCase())
  )
    return name;
  return `${name.slice(0, most - 7).replace(/(?<=[^_])_$/, '')}-${hashOf(original).slice(0, 6)}`;
}
