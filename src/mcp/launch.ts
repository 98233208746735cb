// From a definition to what is started.
import { resolve } from 'node:path';
import { unescape } from 'node:querystring';
import { parseEnv } from 'node:util';
import { joinWords } from '../system/command-line';
import { readBytes } from '../system/files';
import type { Definition, Spec } from './config';
import { filled, type Scene } from './variables';

export interface Command {
  command: string;
  args: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
}

export interface Address {
  url: string;
  headers: Record<string, string>;
  isSse: boolean;
  oauth: Spec['oauth'];
}

/** Rejects with what the user must mend. */
export async function launchOf(definition: Definition, spec: Spec, scene: Scene): Promise<Command | Address> {
  const { root } = definition.source;
  const fill = (text: string): string => filled(text, definition, scene);
  const path = (text: string): string => fill(text.replace(/^~(?=[\\/]|$)/, '${userHome}'));
  if (spec.url) return addressOf(spec, fill);
  const fromFile = spec.envFile === undefined ? {} : await environmentIn(resolve(root, path(spec.envFile)));
  const own = Object.entries(spec.env).map(
    ([name, value]) => [name, value === null ? undefined : fill(value)] as const,
  );
  return {
    command: path(spec.command ?? ''),
    args: spec.args.map(path),
    cwd: resolve(root, path(spec.cwd ?? '')),
    // The editor sets the first for itself.
    env: { ...scene.env, ELECTRON_RUN_AS_NODE: undefined, ...fromFile, ...Object.fromEntries(own) },
  };
}

function addressOf(
  { url: written = '', type, headers: given, oauth }: Spec,
  fill: (text: string) => string,
): Address {
  const address = fill(written);
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address))
    throw new Error('Its url must be an http or https address.');
  const url = new URL(address);
  const headers = Object.entries(given).map(([name, value]) => [name, fill(value)] as const);
  const [unfit] =
    headers.find(([name, value]) => !/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[^ -~]/.test(value)) ?? [];
  if (unfit !== undefined)
    throw new Error(`Its header ${JSON.stringify(unfit)} must be one line of plain ASCII text.`);
  // `fetch` refuses them in an address, and quotes it when it does.
  if (url.username || url.password)
    headers.unshift([
      'Authorization',
      `Basic ${Buffer.from(unescape(`${url.username}:${url.password}`)).toString('base64')}`,
    ]);
  url.username = url.password = '';
  const [clientId, clientSecret] = [oauth.clientId, oauth.clientSecret].map((text) => text && fill(text));
  return {
    url: url.href,
    headers: Object.fromEntries(headers),
    isSse: type === 'sse',
    oauth: { ...oauth, clientId, clientSecret },
  };
}

/** For approval: as it is written, so that it shows which variables it takes and none of their values. */
export function describeLaunch({
  command = '',
  args,
  url,
  cwd,
  env,
  envFile,
  headers,
  oauth,
}: Spec): string[] {
  const pairs = (values: Spec['env'], sign: string): string[] =>
    Object.entries(values).map(([name, value]) => name + sign + (value ?? ''));
  return url
    ? [
        url,
        ...pairs(headers, ': '),
        ...Object.entries(oauth).map(([name, value]) => `oauth.${name}: ${value}`),
      ]
    : [
        joinWords([command, ...args]),
        ...pairs(env, '='),
        envFile && `with the variables of ${envFile}`,
        cwd && `in ${cwd}`,
      ].filter((line) => line !== undefined);
}

async function environmentIn(path: string): Promise<NodeJS.ProcessEnv> {
  const bytes = await readBytes(path);
  if (!bytes) throw new Error(`Its envFile ${path} does not exist.`);
  return parseEnv(new TextDecoder().decode(bytes));
}
