// Code in any language, as text that patterns can search.

/** A longer line is data, and patterns would be slow on it. */
const MAX_LINE_CHARS = 500;
const STRING = String.raw`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\x60[^\x60$\n]*\x60`;
const COMMENT = String.raw`\/\*[^]*?\*\/|(?<![:\\])\/\/.*|(?<=^|\s)#(?= |$).*`;
const DOCSTRING = String.raw`^[ \t]*"""[^]*?"""`;

/** With no comments and no overlong lines. Lines keep their numbers. */
export function plainCode(text: string): string {
  return text
    .replace(new RegExp(`^(.{${MAX_LINE_CHARS}}).+`, 'gm'), '$1')
    .replace(
      new RegExp(`${DOCSTRING}|(${STRING})|${COMMENT}`, 'gm'),
      (all, string?: string) => string ?? all.replace(/[^\n]+/g, ''),
    );
}

/** Its strings, words and signs, in order. */
export function tokensIn(text: string): string[] {
  return plainCode(text).match(new RegExp(String.raw`${STRING}|[\w$]+|\S`, 'g')) ?? [];
}
