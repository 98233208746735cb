// A test file as a list of statements, so that an added test can be told from a changed one.
import type { SyntaxNode } from '@lezer/common';
import { LANGUAGES, patternFor } from '../../runners';
import type { Syntax } from '../../runners/language';

export interface Unit {
  /** A `group` is the head of a describe, a class or a module. `other` runs for its effect, as a hook does. */
  kind: 'import' | 'group' | 'test' | 'definition' | 'other';
  name: string;
  /** The groups around it. */
  scope: string;
  /** Its essence. */
  code: string;
  /** It is a test, or holds some, in whatever way its language writes them. */
  hasTests: boolean;
  from: number;
  to: number;
  node: SyntaxNode;
  file: ParsedFile;
}

const PUNCTUATION = /^[{}:;]?$/;
const TITLE = /\(\s*(['"`])(.*?)\1/;
/** Lezer's grammars give these nodes much the same names in every language. */
const DEFINITION_NODE = /Decl|Definition|Item$|^(Decorated|Assign)Statement/;
const HOLDS_TESTS = patternFor('holdsTests');
const GROUP_NODE = /^(Class(Definition|Declaration)|ModItem)$/;

/** Undefined for a language that we cannot parse. */
export async function outlineOf(name: string, text: string): Promise<Unit[] | undefined> {
  const file = await parseFile(name, text);
  return file && unitsIn(file.top, file, '');
}

function unitsIn(parent: SyntaxNode, file: ParsedFile, scope: string): Unit[] {
  const { text, syntax } = file;
  const isIdle = (source: string): boolean => PUNCTUATION.test(source) || syntax.idle?.test(source) === true;
  return childrenOf(parent).flatMap((node): Unit[] => {
    const { from, to } = node;
    const source = text.slice(from, to).trimEnd();
    if (node.name.includes('Comment') || isIdle(source)) return [];
    const place = { scope, from, node, file };
    const title = TITLE.exec(source)?.[2];
    const defined = syntax.definition.exec(source)?.slice(1).find(Boolean);
    const isGroupCall = syntax.groupCall?.test(source) === true;
    const body = isGroupCall ? callbackOf(node) : bodyOfGroup(node);
    if (body) {
      const name = (isGroupCall ? title : defined) ?? '';
      const code = essenceOf(node, file, (inner) => inner.from === body.from && inner.to === body.to);
      const head: Unit = { ...place, kind: 'group', name, code, hasTests: false, to: body.from };
      return [head, ...unitsIn(body, file, `${scope}/${name}`)];
    }

    const kind = kindOf(node, source, defined, scope, syntax);
    const code = essenceOf(
      node,
      file,
      (inner) => inner.name === 'ExpressionStatement' && isIdle(text.slice(inner.from, inner.to).trim()),
    );
    const hasTests = kind === 'test' || holdsTests(source);
    const isTitled = kind === 'test' || (kind === 'other' && hasTests && !isDefinition(node));
    const ownName = isDefinition(node) && kind !== 'import' ? defined : undefined;
    const name = (isTitled ? title : ownName) ?? source.replace(/\n[^]*/, '');
    return [{ ...place, kind, name, code, hasTests, to: from + source.length }];
  });
}

function kindOf(
  node: SyntaxNode,
  source: string,
  defined: string | undefined,
  scope: string,
  syntax: Syntax,
): Unit['kind'] {
  if (syntax.imports.test(source)) return 'import';
  if (syntax.testCall?.test(source) || (!isDefinition(node) && syntax.testLoop?.test(source))) return 'test';
  if (!isDefinition(node) || (node.name === 'AssignStatement' && !defined)) return 'other';
  return syntax.isHook(defined ?? '', source, scope !== '') ? 'other' : 'definition';
}

export function holdsTests(code: string): boolean {
  return code.search(HOLDS_TESTS) !== -1;
}

function isDefinition({ name }: SyntaxNode): boolean {
  return DEFINITION_NODE.test(name);
}

function bodyOfGroup(node: SyntaxNode): SyntaxNode | undefined {
  const inner = /^(DecoratedStatement|AttributeItem)$/.test(node.name) ? node.lastChild : node;
  if (!inner || !GROUP_NODE.test(inner.name)) return undefined;
  return childrenOf(inner).find(({ name }) => /Body$|^DeclarationList$/.test(name));
}

function callbackOf(node: SyntaxNode): SyntaxNode | null | undefined {
  const callback =
    node.firstChild?.lastChild &&
    childrenOf(node.firstChild.lastChild).findLast(({ name }) => name.includes('Function'));
  return callback?.getChild('Block');
}

/** The head of a loop or of a table of tests, and what a method goes through. */
const ITERATION =
  /\b(?:for|while)\b.{0,200}|(?:\.each|parametrize)\((?:[^()]|\([^()]{0,100}\)){0,200}|(?<![\w.])[\w.()]{1,80}\.(?:forEach|map|iter)\(/g;
const MAX_PARSED_CHARS = 1_000_000;
/** Marking where these begin and end lets commas and parentheses, which formatters add, be left out. */
const STRUCTURE = /^(Body|Arg|Tuple|Binary|Unary|Conditional|Await|Parenthesized(?=Tokens))/;

export interface ParsedFile {
  top: SyntaxNode;
  text: string;
  syntax: Syntax;
  /** The names in the heads of its loops. */
  iterated: ReadonlySet<string>;
}

/** Undefined for a language that we cannot parse, and for a file too large to. */
export async function parseFile(name: string, text: string): Promise<ParsedFile | undefined> {
  for (const { syntax } of text.length <= MAX_PARSED_CHARS ? LANGUAGES : []) {
    const parser = await syntax.parserFor(name);
    if (parser)
      return {
        top: parser.parse(syntax.simplified?.(text) ?? text).topNode,
        text,
        syntax,
        iterated: new Set(text.match(ITERATION)?.join(' ').match(/\w+/g)),
      };
  }
  return undefined;
}

/** Whether two versions differ only in what cannot change a result. False where that cannot be told. */
export async function isSameCode(name: string, old: string, now: string): Promise<boolean> {
  const [was, is] = [await outlineOf(name, old), await outlineOf(name, now)];
  const codeOf = (units: Unit[]): string => units.flatMap(({ code }) => code || []).join('\n');
  return was !== undefined && is !== undefined && codeOf(was) === codeOf(is);
}

export function childrenOf(node: SyntaxNode): SyntaxNode[] {
  const children: SyntaxNode[] = [];
  for (let child = node.firstChild; child; child = child.nextSibling) children.push(child);
  return children;
}

/** The same for any layout, comments, quotes, semicolons and types. Nodes that `leavesOut` takes add nothing. */
export function essenceOf(
  top: SyntaxNode,
  { text, syntax }: ParsedFile,
  leavesOut?: (node: SyntaxNode) => boolean,
): string {
  const words: string[] = [];
  let position = top.from;
  const takeUpTo = (end: number): void => {
    words.push(...(text.slice(position, end).match(/[^\s,;()\\]+/g) ?? []));
    position = end;
  };
  top.cursor().iterate(
    ({ name, from, to, node }) => {
      takeUpTo(from);
      const isLeftOut =
        name.includes('Comment') || syntax.isType?.(node) || (from > top.from && leavesOut?.(node));
      if (!isLeftOut && !/String|RegExp|^Number$/.test(name)) {
        if (isMarked(node, syntax)) words.push('‹');
        return true;
      }
      if (!isLeftOut) words.push(spellingOf(node, text.slice(from, to)));
      position = to;
      return false;
    },
    ({ node, to }) => {
      takeUpTo(to);
      if (isMarked(node, syntax)) words.push('›');
    },
  );
  const output = syntax.checkedComment?.exec(text.slice(top.from, top.to))?.[1];
  return [...words, ...(output?.split(/\s+/) ?? [])].join(' ');
}

/** `new Date` is `new Date()`, and `a as B` is `a`. */
function isMarked({ name, from, to, parent, lastChild }: SyntaxNode, { isType }: Syntax): boolean {
  if (!STRUCTURE.test(name) || (lastChild && isType?.(lastChild))) return false;
  return !(to - from === 2 && parent?.name === 'NewExpression');
}

/** `1.50` is `1.5`, and the key in `{ 'a': 1 }` is `a`. */
function spellingOf({ name, from, parent }: SyntaxNode, literal: string): string {
  if (name === 'Number') return literal.toLowerCase().replace(/(?<=\.\d+?)0+$/, '');
  const isKey = parent?.name === 'Property' && parent.from === from;
  return isKey && /^.\w+.$/.test(literal)
    ? literal.slice(1, -1)
    : literal.replace(/^[ru](?=["'])/, '').replace(/\\?["']/g, '"');
}
