// From a definition to what is started: its variables, the values that the user is asked for, and its secrets.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, resolve, sep } from 'node:path';
import { unescape } from 'node:querystring';
import { parseEnv } from 'node:util';
import * as z from 'zod';
import { UNSTOPPABLE } from '../system/async';
import { readBytes } from '../system/files';
import { parseJson } from '../system/json-file';
import { askProcess } from '../system/process';
import { Redactor } from '../system/redactor';
import { generatedWordsIn, withoutScheme } from '../system/secrets/values';
import { joinWords } from '../system/shell';
import { hashOf } from '../system/util';
import type { Definition, Input, Source, Spec } from './config';
import type { ServerHost, User } from './host';

const HELPER_SECONDS = 10;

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
  /** A new connection may come with other headers. */
  hasHelper?: boolean;
  oauth: Spec['oauth'];
}

/** Fills in the variables of a text, and throws what the user must mend. */
type Fill = (text: string) => string;

/** Undefined while an input has no answer. Adds its secrets to `secrets`, and rejects with what the user must mend. */
export async function launchOf(
  definition: Definition,
  host: ServerHost,
  secrets: Redactor,
  signal = UNSTOPPABLE,
): Promise<Command | Address | undefined> {
  const { spec, source } = definition;
  if (!spec) throw new Error(definition.problem);
  const answers = await answersFor(definition, host.user, secrets);
  if (!answers) return undefined;
  const env = { ...host.redactor.childEnvironment(), CLAUDE_PROJECT_DIR: source.root };
  const fill = fillFrom(placesOf(source.root, host.roots()), env, answers);
  const launch = spec.url ? addressOf(spec, fill) : await commandOf(spec, fill, source.root, env);
  for (const secret of secretsIn(launch)) secrets.add(secret);
  if (!spec.headersHelper || !('url' in launch)) return launch;
  const helped = await headersFrom(
    spec.headersHelper,
    definition,
    { ...env, CLAUDE_CODE_MCP_SERVER_URL: launch.url },
    signal,
  );
  // Whatever its name, such a header is there to prove who is calling.
  for (const value of Object.values(helped).map(withoutScheme).filter(canBeHidden)) secrets.add(value);
  checkHeaders(Object.entries(helped));
  const headers = Object.entries({ ...launch.headers, ...helped }).map(
    ([name, value]) => [name.toLowerCase(), value] as const,
  );
  return { ...launch, headers: Object.fromEntries(headers), hasHelper: true };
}

/** What the command prints is never quoted, since it may be a token. */
async function headersFrom(
  command: string,
  { name, source: { root, helperFolder } }: Definition,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<Record<string, string>> {
  const { code, interruption, printed } = await askProcess({
    command,
    cwd: helperFolder && existsSync(helperFolder) ? helperFolder : root,
    env: { ...env, ELECTRON_RUN_AS_NODE: undefined, CLAUDE_CODE_MCP_SERVER_NAME: name },
    timeoutMs: HELPER_SECONDS * 1000,
    signal,
  });
  if (interruption) throw new Error(`Its headersHelper did not end within ${HELPER_SECONDS} s.`);
  if (code !== 0) throw new Error(`Its headersHelper ended with ${code}.`);
  const { value, problem } = parseJson(printed.trim());
  const { data } = z.record(z.string(), z.string()).safeParse(value);
  if (problem || !data)
    throw new Error('Its headersHelper must print a JSON object with a text for each header.');
  return data;
}

function checkHeaders(headers: (readonly [string, string])[]): void {
  const [unfit] =
    headers.find(([name, value]) => !/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[^ -~]/.test(value)) ?? [];
  if (unfit !== undefined)
    throw new Error(`Its header ${JSON.stringify(unfit)} must be one line of plain ASCII text.`);
}

async function commandOf(spec: Spec, fill: Fill, root: string, env: NodeJS.ProcessEnv): Promise<Command> {
  const path = (text: string): string => fill(text.replace(/^~(?=[\\/]|$)/, '${userHome}'));
  const fromFile = spec.envFile === undefined ? {} : await environmentIn(resolve(root, path(spec.envFile)));
  const own = Object.entries(spec.env).map(
    ([name, value]) => [name, value === null ? undefined : fill(value)] as const,
  );
  return {
    command: path(spec.command ?? ''),
    args: spec.args.map(path),
    cwd: resolve(root, path(spec.cwd ?? '')),
    // The editor sets the first for itself.
    env: { ...env, ELECTRON_RUN_AS_NODE: undefined, ...fromFile, ...Object.fromEntries(own) },
  };
}

function addressOf({ url: written = '', type, headers: given, oauth }: Spec, fill: Fill): Address {
  const address = fill(written);
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address))
    throw new Error('Its url must be an http or https address.');
  const url = new URL(address);
  const headers = Object.entries(given).map(([name, value]) => [name, fill(value)] as const);
  checkHeaders(headers);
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
export function describeLaunch(spec: Spec, { isBorrowed }: Source): string[] {
  // The user's own files hold tokens as they are. Of a repo's definition, nothing may be hidden.
  const lines = linesOf(spec);
  if (!isBorrowed) return lines;
  const [redactor, { url = '', headers, oauth, args, env, headersHelper = '' }] = [new Redactor(), spec];
  const secrets = [
    ...secretsIn({ url, headers, oauth }),
    ...secretsIn({ args: [...args, headersHelper], env }),
    ...lines.flatMap(generatedWordsIn),
  ];
  for (const secret of secrets) if (!secret.includes('${')) redactor.add(secret);
  return lines.map((line) => redactor.redact(line));
}

function linesOf(spec: Spec): string[] {
  const { command = '', args, url, cwd, env, envFile, headers, headersHelper, oauth } = spec;
  const pairs = (values: Spec['env'], sign: string): string[] =>
    Object.entries(values).map(([name, value]) => name + sign + (value ?? ''));
  if (url)
    return [
      url,
      ...pairs(headers, ': '),
      ...(headersHelper ? [`with the headers that this command prints: ${headersHelper}`] : []),
      ...Object.entries(oauth).map(([name, value]) => `oauth.${name}: ${value}`),
    ];
  return [
    joinWords([command, ...args]),
    ...pairs(env, '='),
    ...(envFile ? [`with the variables of ${envFile}`] : []),
    ...(cwd ? [`in ${cwd}`] : []),
  ];
}

async function environmentIn(path: string): Promise<NodeJS.ProcessEnv> {
  const bytes = await readBytes(path);
  if (!bytes) throw new Error(`Its envFile ${path} does not exist.`);
  return parseEnv(new TextDecoder().decode(bytes));
}

/** A default can hold another. */
const VARIABLE = /\$\{((?:[^${}]|\$\{[^{}]*\})+)\}/g;

/** `env` is without the API key, and `answers` are by the id of each input. A value is never filled in again. */
function fillFrom(places: Map<string, string>, env: NodeJS.ProcessEnv, answers: Map<string, string>): Fill {
  const fill: Fill = (text) => text.replace(VARIABLE, valueOf);
  const valueOf = (whole: string, inner: string): string => {
    const [, name = inner, argument] = /^(\w+):(.*)$/s.exec(inner) ?? [];
    const refuse = (why: string): never => {
      throw new Error(`It uses ${whole}, ${why}.`);
    };
    const known = places.get(argument?.startsWith('-') ? name : inner);
    if (known !== undefined) return known;
    if (argument?.startsWith('-')) return variableOf(name, env) || fill(argument.slice(1));
    if (name === 'input') return answers.get(argument ?? '') ?? refuse('which has no value');
    if (argument !== undefined && name !== 'env') return refuse('which Greenlight does not know');
    const value = variableOf(argument ?? name, env);
    if (value !== undefined) return value;
    if (/^ANTHROPIC_(API_KEY|AUTH_TOKEN)$/i.test(argument ?? name))
      return refuse('and Greenlight gives its API key to no server. Use a variable of another name');
    if (argument !== undefined) return '';
    // Any other belongs to a script among its arguments.
    return /^[A-Z_][A-Z\d_]*$/.test(name)
      ? refuse(`which is not set. Set it, or write \${${name}:-} to let it be empty`)
      : whole;
  };
  return fill;
}

function placesOf(root: string, roots: readonly string[]): Map<string, string> {
  return new Map([
    ...['workspaceFolder', 'workspaceRoot', 'cwd', 'CLAUDE_PROJECT_DIR'].map((name) => [name, root] as const),
    ...roots.map((each) => [`workspaceFolder:${basename(each)}`, each] as const),
    ['workspaceFolderBasename', basename(root)],
    ['userHome', homedir()],
    ['pathSeparator', sep],
    ['/', sep],
  ]);
}

function variableOf(name: string, env: NodeJS.ProcessEnv): string | undefined {
  const fold = (text: string): string => (process.platform === 'win32' ? text.toUpperCase() : text);
  return Object.entries(env).find(([other]) => fold(other) === fold(name))?.[1];
}

/** By id. Undefined while the user has yet to give one. Without a user, they are the defaults. */
async function answersFor(
  definition: Definition,
  user: User | undefined,
  secrets: Redactor,
): Promise<Map<string, string> | undefined> {
  const answers = new Map<string, string>();
  for (const input of definition.inputs) {
    if (!canBeAsked(input))
      throw new Error(
        `Its input ${input.id} is of the type ${input.type}, which Greenlight does not support.`,
      );
    const answer = user ? await user.secrets.get(keyOf(definition, input)) : input.default;
    if (answer !== undefined) answers.set(input.id, answer);
    else if (user) return undefined;
    if (answer && input.password && canBeHidden(answer)) secrets.add(answer);
  }
  return answers;
}

/** For those that have no value, or with `isAnew` for all. False after Cancel. */
export async function askForInputs(
  definition: Definition,
  user: User | undefined,
  isAnew: boolean,
): Promise<boolean> {
  for (const input of definition.inputs.filter(canBeAsked)) {
    const key = keyOf(definition, input);
    if (!user || (!isAnew && (await user.secrets.get(key)) !== undefined)) continue;
    const answer = await user.ask(definition.name, input);
    if (answer === undefined) return false;
    await user.secrets.store(key, answer);
  }
  return true;
}

function canBeAsked({ type }: Input): boolean {
  return type === 'promptString' || type === 'pickString';
}

/** The servers of one file share an answer, and no other file gets it. */
function keyOf({ source }: Definition, { id }: Input): string {
  return `greenlight.mcp.input.${hashOf(JSON.stringify([source.path, id]))}`;
}

const SECRET_NAME =
  /(^|[_-])(auth|authorization|(api)?key|token|secret|pass|passw(or)?d|pat|cookie|credentials?)$/i;
const IN_ADDRESS = /(?<=\/\/[^/:@\s]*:)[^/@\s]+(?=@)/g;
/** As in a variable that holds headers as JSON. */
const AFTER_SCHEME = /(?<=\bBearer )[\w.~+/=-]+/g;
const IN_PAIR = /(?:^|[?&;\s])([\w-]+)[=:] ?((?:Bearer )?[^&;\s]+)/g;

export function secretsIn(
  launch: (Pick<Spec, 'args'> & { env: Partial<Spec['env']> }) | Pick<Address, 'url' | 'headers' | 'oauth'>,
): string[] {
  const texts = 'url' in launch ? [launch.url] : launch.args;
  const named =
    'url' in launch
      ? Object.entries({ ...launch.headers, secret: launch.oauth.clientSecret })
      : [...Object.entries(launch.env), ...texts.map((flag, index) => [flag, texts[index + 1]])];
  const all = [...texts, ...named.map(([, value = '']) => value)].join('\n');
  const pairs = [...named, ...[...all.matchAll(IN_PAIR)].map((match) => match.slice(1))];
  const values = pairs.flatMap(([name, value]) =>
    name && value && SECRET_NAME.test(name) ? withoutScheme(value) : [],
  );
  return [...values, ...[IN_ADDRESS, AFTER_SCHEME].flatMap((form) => all.match(form) ?? [])].filter(
    canBeHidden,
  );
}

/** Blanking out a password such as `postgres`, or a path, would garble ordinary text. */
function canBeHidden(secret: string): boolean {
  return !/^([A-Z]?[a-z_-]{0,19}|[A-Z_-]{1,19}|([a-z]:)?[\\/~].*[\\/].*)$/.test(secret);
}
