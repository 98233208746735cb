// The `${…}` in a server's definition, as VS Code and Claude Code spell them.
import { homedir } from 'node:os';
import { basename, sep } from 'node:path';
import type { Definition } from './config';

/** A default can hold another. */
const VARIABLE = /\$\{((?:[^${}]|\$\{[^{}]*\})+)\}/g;

export interface Scene {
  roots: readonly string[];
  /** Without the API key. */
  env: NodeJS.ProcessEnv;
  /** By the id of each input. */
  answers: Map<string, string>;
}

/** Throws what the user must mend. A value is never filled in again. */
export function filled(text: string, definition: Definition, scene: Scene): string {
  return text.replace(VARIABLE, (whole, inner: string) => {
    const [, name = inner, argument] = /^(\w+):(.*)$/s.exec(inner) ?? [];
    const refuse = (why: string): never => {
      throw new Error(`It uses ${whole}, ${why}.`);
    };
    const known = placesOf(definition, scene).get(argument?.startsWith('-') ? name : inner);
    if (known !== undefined) return known;
    if (argument?.startsWith('-'))
      return variableOf(name, scene) || filled(argument.slice(1), definition, scene);
    if (name === 'input') return scene.answers.get(argument ?? '') ?? refuse('which has no value');
    if (argument !== undefined && name !== 'env') return refuse('which Greenlight does not know');
    const value = variableOf(argument ?? name, scene);
    if (value !== undefined) return value;
    if (/^ANTHROPIC_(API_KEY|AUTH_TOKEN)$/i.test(argument ?? name))
      return refuse('and Greenlight gives its API key to no server. Use a variable of another name');
    if (argument !== undefined) return '';
    // Any other belongs to a script among its arguments.
    return /^[A-Z_][A-Z\d_]*$/.test(name)
      ? refuse(`which is not set. Set it, or write \${${name}:-} to let it be empty`)
      : whole;
  });
}

function placesOf({ source: { root } }: Definition, { roots }: Scene): Map<string, string> {
  return new Map([
    ...['workspaceFolder', 'workspaceRoot', 'cwd', 'CLAUDE_PROJECT_DIR'].map((name) => [name, root] as const),
    ...roots.map((each) => [`workspaceFolder:${basename(each)}`, each] as const),
    ['workspaceFolderBasename', basename(root)],
    ['userHome', homedir()],
    ['pathSeparator', sep],
    ['/', sep],
  ]);
}

function variableOf(name: string, { env }: Scene): string | undefined {
  const fold = (text: string): string => (process.platform === 'win32' ? text.toUpperCase() : text);
  return Object.entries(env).find(([other]) => fold(other) === fold(name))?.[1];
}
