// Building a line for the system's shell: sh, or cmd on Windows.
import { delimiter } from 'node:path';

const isWindows = process.platform === 'win32';

/** One word that stands for `text`. The text travels in `env`, so the shell never reads it as code. */
export function shellWord(env: NodeJS.ProcessEnv, text: string): string {
  let number = 1;
  while (`GREENLIGHT_WORD_${number}` in env) number++;
  const name = `GREENLIGHT_WORD_${number}`;
  // cmd parses after it expands: doubled quotes keep it inside the quoted word, and a line break would end it.
  env[name] = isWindows ? text.replace(/(\\*)("|$)/g, '$1$1$2$2').replace(/[\r\n]/g, ' ') : text;
  return isWindows ? `"%${name}%"` : `"$${name}"`;
}

/** Through one pipe, the two streams arrive in the order that they were written. */
export function withErrorsInOutput(command: string): string {
  return isWindows ? `(${command}) 2>&1` : `exec 2>&1\n${command}`;
}

/** Puts `folder` first in a list such as PATH, whose name Windows spells in any case. */
export function prependPath(env: NodeJS.ProcessEnv, variable: string, folder: string): void {
  const name = Object.keys(env).find((key) => isWindows && key.toUpperCase() === variable) ?? variable;
  env[name] = [folder, env[name]].filter(Boolean).join(delimiter);
}
