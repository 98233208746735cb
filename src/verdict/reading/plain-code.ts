// Code in any language, as text that patterns can search.

/** A longer line is data, and patterns would be slow on it. */
const MAX_LINE_CHARS = 500;
const MAX_JOINED_LINES = 20;
const STRING = String.raw`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\x60[^\x60$\n]*\x60`;
const COMMENT = String.raw`\/\*[^]*?\*\/|(?<![:\\])\/\/.*|(?<=^|\s)#(?= |$).*`;
const DOCSTRING = String.raw`^[ \t]*"""[^]*?"""`;

/** A string, a number, true or false. */
export const VALUE = String.raw`${STRING}|(?<![\w.\])])-?\d[\d_]*(?:\.\d+)?|\b(?:[tT]rue|[fF]alse)\b`;

export interface Statement {
  text: string;
  line: number;
}

/** With no comments and no overlong lines. Lines keep their numbers. */
export function plainCode(text: string): string {
  return text
    .replace(new RegExp(`^(.{${MAX_LINE_CHARS}}).+`, 'gm'), '$1')
    .replace(
      new RegExp(`${DOCSTRING}|(${STRING})|${COMMENT}`, 'gm'),
      (all, string?: string) => string ?? all.replace(/[^\n]+/g, ''),
    );
}

/** The lines of plain code, with those joined that a formatter has wrapped. */
export function statementsIn(code: string): Statement[] {
  const lines = code.split('\n').map((line) => line.trim());
  const statements: Statement[] = [];
  for (let start = 0, end = 1; start < lines.length; start = end++) {
    // A line that opens a call, a list or an object goes on until that closes. One that opens a block does not.
    if (/([([]|(\breturn|[=(,:]) *\{|\}\{|\]\w+\{)$/.test(lines[start] ?? '')) {
      const isClosed = (last: number): boolean =>
        depthOf(lines.slice(start, last).join('').replace(/\{$/, '')) <= 0;
      const length = Array.from({ length: MAX_JOINED_LINES }, (_, index) => index + 2).find((size) =>
        isClosed(start + size),
      );
      // A callback is a block too.
      if (length && !lines.slice(start, start + length - 1).some((line) => /(=>|\)) *\{$|;$/.test(line)))
        end = start + length;
    }
    const text = lines.slice(start, end).join(' ');
    if (text) statements.push({ text, line: start + 1 });
  }
  return statements;
}

function depthOf(code: string): number {
  const signs = code.replace(new RegExp(STRING, 'g'), '');
  return (signs.match(/[([{]/g)?.length ?? 0) - (signs.match(/[)\]}]/g)?.length ?? 0);
}

/** The values in a piece of code or a message. A string such as "2,3" gives its numbers. */
export function valuesIn(text: string): string[] {
  return (text.match(new RegExp(VALUE, 'g')) ?? []).flatMap((value) => {
    if (!/^["'`]/.test(value)) return [value.replaceAll('_', '').replace(/\.0+$/, '').toLowerCase()];
    const content = value.slice(1, -1);
    return /^[[(]?-?[\d.]+([,|: ]+-?[\d.]+)+[\])]?$/.test(content)
      ? (content.match(/-?[\d.]+/g) ?? [])
      : [content];
  });
}
