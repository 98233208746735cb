// The tools that a server lists, under names and schemas that the API takes.
import { unescape } from 'node:querystring';
import * as z from 'zod';
import type { ToolDefinition } from '../protocol/entries';
import { tokensInBytes } from '../protocol/spending';
import { clip, messageOf } from '../protocol/wording';
import { compareText, hashOf } from '../system/util';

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

export interface McpTool {
  listed: Listed;
  definition: ToolDefinition;
  /** What it adds to every request. */
  tokens: number;
  renamed: Map<string, string>;
}

export interface McpTools {
  offers: McpTool[];
  /** A sentence for each tool that cannot be offered. */
  leftOut: string[];
}

/** `mcp__NAME`, which none of `taken` is. */
export function prefixFor(server: string, taken: string[]): string {
  const plain = server.replace(/[^a-z\d-]+/gi, '_').replace(/^_|_$/g, '');
  return fitted('mcp__', server, plain, MAX_SERVER_CHARS, taken);
}

export function offersOf(prefix: string, tools: Listed[]): McpTools {
  const all: McpTools = { offers: [], leftOut: [] };
  const byName = [...new Map(tools.map((listed) => [listed.name, listed])).values()];
  const taken: string[] = [];
  // A server may list them in any order, and each change costs the prompt cache.
  for (const listed of byName.sort((a, b) => compareText(a.name, b.name))) {
    const plain = listed.name.replace(/[^\w-]/g, '_');
    const name = fitted(`${prefix}__`, listed.name, plain, MAX_NAME_CHARS, taken);
    taken.push(name);
    try {
      all.offers.push(offerOf(name, listed));
    } catch (error) {
      all.leftOut.push(`${clip(listed.name, 100)} was left out. ${messageOf(error)}`);
    }
  }
  return all;
}

function offerOf(name: string, listed: Listed): McpTool {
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
  return { listed, definition: { ...definition, eager_input_streaming: true }, tokens, renamed };
}

/** `start` and `plain` as one name. One that is too long or taken gets a hash of the `original`. */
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

type Schema = Record<string, unknown>;

const MAX_DEPTH = 32;
const TYPES = ['string', 'number', 'integer', 'boolean', 'object', 'array', 'null'];
const PROPERTY_NAME = /^[\w.-]{1,64}$/;

const isObject = (value: unknown): value is Schema =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const uniqueOr = (list: unknown[], isWanted: (item: unknown) => boolean): unknown[] | undefined => {
  const kept = [...new Set(list.filter(isWanted))];
  return kept.length > 0 ? kept : undefined;
};

/** The keywords that are kept as they are written, and the value that each must have. */
const PLAIN_KEYWORDS: [RegExp, z.ZodType][] = [
  [/^(description|format|pattern|\$ref)$/, z.string()],
  [/^(exclusiveM|m)(in|ax)imum$/, z.number()],
  [/^(min|max)(Length|Items)$/, z.number().min(0).refine(Number.isInteger)],
  [/^(uniqueItems|deprecated)$/, z.boolean()],
  [/^(const|default)$/, z.unknown()],
  [/^(enum|examples)$/, z.array(z.unknown()).min(1)],
];

interface Adapted {
  schema: { type: 'object'; [keyword: string]: unknown };
  /** The server's name for each property that had to be given another. */
  renamed: Map<string, string>;
}

/** Throws why there is no way. */
function adaptSchema(written: unknown): Adapted {
  const top = cleaned(written ?? {}, 0);
  if (![top.type ?? 'object'].flat().includes('object')) throw new Error('Its input is not an object.');
  const { properties, required } = flattened(top, top, 0);
  const renamed = new Map<string, string>();
  const nameFor = (name: string): string => {
    if (PROPERTY_NAME.test(name)) return name;
    const fit = name.replace(/[^\w.-]/g, '_').slice(0, 60) || '_';
    const free = Object.hasOwn(properties, fit) || renamed.has(fit) ? `${fit}${renamed.size}` : fit;
    renamed.set(free, name);
    return free;
  };
  const names = new Map(Object.keys(properties).map((name) => [name, nameFor(name)]));
  const { $defs, definitions, additionalProperties, description } = top;
  return {
    renamed,
    schema: withoutLooseRefs({
      type: 'object',
      description,
      properties: Object.fromEntries([...names].map(([name, fit]) => [fit, properties[name]])),
      required: uniqueOr(
        required.map((name) => names.get(name)),
        Boolean,
      ),
      additionalProperties: additionalProperties || undefined,
      $defs,
      definitions,
    }),
  };
}

/** Flattening and renaming move what a reference pointed to. */
function withoutLooseRefs(schema: Adapted['schema']): Adapted['schema'] {
  const step = (at: unknown, part: string): unknown =>
    (at as Schema | undefined)?.[part.replaceAll('~1', '/').replaceAll('~0', '~')];
  const isLoose = (ref: string): boolean =>
    !ref.startsWith('#') || !unescape(ref).split('/').slice(1).reduce(step, schema);
  return JSON.parse(
    JSON.stringify(schema, (name, value: unknown) =>
      name === '$ref' && typeof value === 'string' && isLoose(value) ? undefined : value,
    ),
  ) as Adapted['schema'];
}

function cleaned(written: unknown, depth: number): Schema {
  if (depth > MAX_DEPTH) throw new Error(`Its schema is nested more than ${MAX_DEPTH} deep.`);
  if (!isObject(written)) return {};
  const { items, type, nullable } = written;
  // Older drafts, and OpenAPI.
  const modern = {
    ...written,
    ...(Array.isArray(items) && { prefixItems: items }),
    ...(nullable === true && type !== undefined && { type: [type, 'null'].flat() }),
  };
  const kept = Object.entries(modern).map(([keyword, value]) => [
    keyword,
    cleanedValue(keyword, value, depth),
  ]);
  return Object.fromEntries(kept.filter(([, value]) => value !== undefined)) as Schema;
}

/** Undefined drops a keyword that is unknown or has a wrong value: the server checks the input anyway. */
function cleanedValue(keyword: string, value: unknown, depth: number): unknown {
  const inner = (schema: unknown): Schema => cleaned(schema, depth + 1);
  if (keyword === 'type') {
    const types = uniqueOr([value].flat(), (type) => TYPES.includes(type as string));
    return types?.length === 1 ? types[0] : types;
  }
  if (keyword === 'required' && Array.isArray(value))
    return uniqueOr(value, (name) => typeof name === 'string');
  if (/^(items|not|additionalProperties|propertyNames)$/.test(keyword))
    return isObject(value) ? inner(value) : z.boolean().safeParse(value).data;
  if (/^(anyOf|oneOf|allOf|prefixItems)$/.test(keyword) && Array.isArray(value) && value.length > 0)
    return value.map(inner);
  if (/^(properties|patternProperties|\$defs|definitions)$/.test(keyword) && isObject(value))
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, inner(each)]));
  return PLAIN_KEYWORDS.find(([names]) => names.test(keyword))?.[1].safeParse(value).data;
}

/** The API takes no choice of forms at the top, so the properties of all of them are offered together. */
function flattened(schema: Schema, top: Schema, depth: number): { properties: Schema; required: string[] } {
  const partsOf = (list: unknown): ReturnType<typeof flattened>[] =>
    depth > 3 ? [] : ((list ?? []) as Schema[]).map((part) => flattened(part, top, depth + 1));
  const [, group = '', name = ''] =
    /^#\/(\$defs|definitions)\/(.+)$/.exec((schema.$ref as string | undefined) ?? '') ?? [];
  const target = (top[group] as Schema | undefined)?.[name];
  const own = {
    properties: (schema.properties ?? {}) as Schema,
    required: (schema.required ?? []) as string[],
  };
  const always = [own, ...partsOf(schema.allOf), ...partsOf(target && [target])];
  const choices = [...partsOf(schema.anyOf), ...partsOf(schema.oneOf)];
  const forms = new Map<string, Set<string>>();
  for (const { properties } of [...always, ...choices])
    for (const [key, form] of Object.entries(properties))
      forms.set(key, (forms.get(key) ?? new Set<string>()).add(JSON.stringify(form)));
  const joined = (each: Set<string>): unknown =>
    JSON.parse(each.size > 1 ? `{"anyOf":[${[...each].join()}]}` : [...each].join());
  const inEveryChoice =
    choices[0]?.required.filter((key) => choices.every(({ required }) => required.includes(key))) ?? [];
  return {
    properties: Object.fromEntries([...forms].map(([key, each]) => [key, joined(each)])),
    required: [...always.flatMap(({ required }) => required), ...inEveryChoice],
  };
}
