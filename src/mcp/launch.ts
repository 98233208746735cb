// From a definition to what is started: its variables, inputs and environment.
import { homedir } from 'node:os';
import { basename, resolve, sep } from 'node:path';
import { parseEnv } from 'node:util';
import { joinWords } from '../system/command-line';
import { readBytes } from '../system/files';
import type { Definition, Input, Spec } from './config';

const VARIABLE = /\$\{([^{}]+)\}/g;
const SECRET_NAME = /auth|key|token|secret|passw|cookie|credential/i;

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

export interface Scene {
  roots: readonly string[];
  /** Without the API key. */
  env: NodeJS.ProcessEnv;
  /** By the id of each input. */
  answers: Map<string, string>;
  /** Is given whatever must not show in a log or a result. */
  onSecret: (secret: string) => void;
}

/** Rejects with what the user must mend. */
export async function launchOf(definition: Definition, spec: Spec, scene: Scene): Promise<Command | Address> {
  const { root } = definition.source;
  const fill = (text: string): string =>
    text.replace(VARIABLE, (_whole, name: string) => valueOf(name, definition, scene));
  const path = (text: string): string => fill(text.replace(/^~(?=[\\/]|$)/, '${userHome}'));
  const fillAll = (values: Spec['env']): Record<string, string | undefined> =>
    Object.fromEntries(
      Object.entries(values).map(([name, value]) => [name, value === null ? undefined : fill(value)]),
    );
  const hidden = <Values extends NodeJS.ProcessEnv>(values: Values): Values => {
    for (const [name, value] of Object.entries(values))
      if (value && SECRET_NAME.test(name) && !/(file|path|dir|url)$/i.test(name))
        scene.onSecret(value.replace(/^(Bearer|Basic) /i, ''));
    return values;
  };

  if (spec.url) {
    const [url, headers] = [fill(spec.url), hidden(fillAll(spec.headers)) as Record<string, string>];
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url))
      throw new Error('Its url must be an http or https address.');
    const [unfit] =
      Object.entries(headers).find(
        ([name, value]) => !/^[\w!#$%&'*+.^`|~-]+$/.test(name) || /[^ -~]/.test(value),
      ) ?? [];
    if (unfit !== undefined)
      throw new Error(`Its header ${JSON.stringify(unfit)} must be one line of plain ASCII text.`);
    const { clientId, clientSecret, callbackPort } = spec.oauth;
    const oauth = {
      callbackPort,
      clientId: clientId && fill(clientId),
      ...hidden({ clientSecret: clientSecret && fill(clientSecret) }),
    };
    return { url, headers, isSse: spec.type === 'sse', oauth };
  }
  const fromFile = spec.envFile === undefined ? {} : await environmentIn(resolve(root, path(spec.envFile)));
  return {
    command: path(spec.command ?? ''),
    args: spec.args.map(path),
    cwd: resolve(root, path(spec.cwd ?? '')),
    // The editor sets the first for itself.
    env: { ...scene.env, ELECTRON_RUN_AS_NODE: undefined, ...hidden({ ...fromFile, ...fillAll(spec.env) }) },
  };
}

/** For approval: as it is written, so that it shows which variables it takes and none of their values. */
export function describeLaunch({ command = '', args, url, cwd, env, envFile, headers }: Spec): string[] {
  const pairs = (values: Spec['env'], sign: string): string[] =>
    Object.entries(values).map(([name, value]) => name + sign + (value ?? ''));
  return url
    ? [url, ...pairs(headers, ': ')]
    : [
        joinWords([command, ...args]),
        ...pairs(env, '='),
        envFile && `with the variables of ${envFile}`,
        cwd && `in ${cwd}`,
      ].filter((line) => line !== undefined);
}

export function canBeAsked({ type }: Input): boolean {
  return type === 'promptString' || type === 'pickString';
}

function valueOf(
  name: string,
  { source: { root }, inputs }: Definition,
  { roots, env, answers, onSecret }: Scene,
): string {
  const [, kind = name, argument = ''] = /^(\w+):(.*)$/s.exec(name) ?? [];
  const known = new Map([
    ...['workspaceFolder', 'workspaceRoot', 'cwd', 'CLAUDE_PROJECT_DIR'].map((each) => [each, root] as const),
    ['workspaceFolderBasename', basename(root)],
    ['userHome', homedir()],
    ['pathSeparator', sep],
    ['/', sep],
    ...roots.map((each) => [`workspaceFolder:${basename(each)}`, each] as const),
  ]).get(name);
  if (known !== undefined) return known;
  if (kind === 'input') {
    const answer = answers.get(argument);
    if (answer === undefined)
      throw new Error(
        `It uses \${${name}}, which ${inputs.some(({ id }) => id === argument) ? 'has no value' : 'is not among the inputs'}.`,
      );
    return answer;
  }
  const fallback = argument.startsWith('-') ? argument.slice(1) : undefined;
  const variable = kind === 'env' ? argument : kind;
  if (kind !== 'env' && kind !== name && fallback === undefined)
    throw new Error(`It uses \${${name}}, which Greenlight does not know.`);
  if (/^ANTHROPIC_(API_KEY|AUTH_TOKEN)$/i.test(variable) && !env[variable] && fallback === undefined)
    throw new Error(
      `It uses \${${name}}, and Greenlight gives its API key to no server. Use a variable of another name.`,
    );
  // Windows takes a name in any case.
  const value =
    process.platform === 'win32'
      ? env[Object.keys(env).find((key) => key.toUpperCase() === variable.toUpperCase()) ?? '']
      : env[variable];
  if (value && SECRET_NAME.test(variable)) onSecret(value);
  if (value === undefined && fallback === undefined && kind !== 'env')
    throw new Error(
      `It uses \${${name}}, which is not set. Set it, or write \${${name}:-} to let it be empty.`,
    );
  return value || (fallback ?? '');
}

async function environmentIn(path: string): Promise<NodeJS.ProcessEnv> {
  const bytes = await readBytes(path);
  if (!bytes) throw new Error(`Its envFile ${path} does not exist.`);
  return parseEnv(new TextDecoder().decode(bytes));
}
