// Parsed code, reduced to what formatting does not change.
import type { Parser, SyntaxNode } from '@lezer/common';

const MAX_PARSED_CHARS = 1_000_000;
/** Parsers load on first use, to keep them out of the start. */
const PARSERS: [RegExp, () => Promise<Parser>][] = [
  [/\.[cm]?ts$/i, async () => (await import('@lezer/javascript')).parser.configure({ dialect: 'ts' })],
  [
    /\.([cm]?js|[jt]sx|snap)$/i,
    async () => (await import('@lezer/javascript')).parser.configure({ dialect: 'ts jsx' }),
  ],
  [/\.py$/i, async () => (await import('@lezer/python')).parser],
  [/\.go$/i, async () => (await import('@lezer/go')).parser],
  [/\.rs$/i, async () => (await import('@lezer/rust')).parser],
  [/\.java$/i, async () => (await import('@lezer/java')).parser],
];
/** Marking where these begin and end lets commas and parentheses, which formatters add, be left out. */
const STRUCTURE = /^(Body|Arg|Tuple|Binary|Unary|Conditional|Await|Parenthesized(?=Tokens))/;

/** Undefined for a language that we cannot parse, and for a file too large to. */
export async function parse(name: string, text: string): Promise<SyntaxNode | undefined> {
  const load = PARSERS.find(([pattern]) => pattern.test(name))?.[1];
  return load && text.length <= MAX_PARSED_CHARS ? (await load()).parse(text).topNode : undefined;
}

export function childrenOf(node: SyntaxNode): SyntaxNode[] {
  const children: SyntaxNode[] = [];
  for (let child = node.firstChild; child; child = child.nextSibling) children.push(child);
  return children;
}

/** The same for any layout, comments, quotes and semicolons. Nodes that `leavesOut` takes add nothing. */
export function essenceOf(top: SyntaxNode, text: string, leavesOut?: (node: SyntaxNode) => boolean): string {
  const words: string[] = [];
  let position = top.from;
  const takeUpTo = (end: number): void => {
    words.push(...(text.slice(position, end).match(/[^\s,;()]+/g) ?? []));
    position = end;
  };
  top.cursor().iterate(
    ({ name, from, to, node }) => {
      takeUpTo(from);
      const isLeftOut = name.includes('Comment') || (from > top.from && leavesOut?.(node));
      if (!isLeftOut && !/String|RegExp|^Number$/.test(name)) {
        if (isMarked(node)) words.push('‹');
        return true;
      }
      if (!isLeftOut) words.push(spellingOf(node, text.slice(from, to)));
      position = to;
      return false;
    },
    ({ node, to }) => {
      takeUpTo(to);
      if (isMarked(node)) words.push('›');
    },
  );
  // The expected output of a Go example is a comment.
  const output = /^func Example[^]*?(\/\/ *(unordered )?output:[^]*)/i.exec(
    text.slice(top.from, top.to),
  )?.[1];
  return [...words, ...(output?.split(/\s+/) ?? [])].join(' ');
}

/** `new Date` is `new Date()`. */
function isMarked({ name, from, to, parent }: SyntaxNode): boolean {
  return STRUCTURE.test(name) && !(to - from === 2 && parent?.name === 'NewExpression');
}

/** `1.50` is `1.5`, and the key in `{ 'a': 1 }` is `a`. */
function spellingOf({ name, from, parent }: SyntaxNode, literal: string): string {
  if (name === 'Number') return literal.toLowerCase().replace(/(?<=\.\d+?)0+$/, '');
  const isKey = parent?.name === 'Property' && parent.from === from;
  return isKey && /^.\w+.$/.test(literal) ? literal.slice(1, -1) : literal.replace(/\\?["']/g, '"');
}
