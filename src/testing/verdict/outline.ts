// A test file as a list of statements, so that an added test can be told from a changed one.
import type { SyntaxNode } from '@lezer/common';
import { childrenOf, essenceOf, parse } from './syntax';

export interface Unit {
  /** A `group` is the head of a describe, a class or a module. `other` runs for its effect, as a hook does. */
  kind: 'import' | 'group' | 'test' | 'definition' | 'other';
  name: string;
  /** The groups around it. */
  scope: string;
  /** Its essence, less its cases. */
  code: string;
  /** The rows of its tables, and its subtests. More can be added without changing those that are there. */
  cases: string[];
  from: number;
  to: number;
}

const IMPORT =
  /^(import\b|from \S+ import\b|(pub )?use |package |(const|let|var)\b[^=]+=\s*(require|await import)\([^()]+\)[.\w]*;?$)/;
/** Statements that do nothing to a test: a docstring, a directive, Python's main guard. */
const IDLE = /^([{}:;]?$|"""(?![^]*>>>)[^]*"""$|['"]use strict|if __name__ ==)/;
const GROUP_CALL = /^(describe|suite|context)\b/;
/** `it(`, `test.each(`, a subtest, or an entry in a snapshot file */
const TEST_CALL = /^(await )?(it|test|specify|t\.test|t\.Run)\b[.\w]*[(`]|^exports\[`/;
const TEST_LOOP = /^(for\b|[^;]*?\.forEach\()[^]*?\b(it|test|describe)(\.\w+)?\(/;
const TITLE = /\(\s*(['"`])(.*?)\1/;
const DEFINITION = /Decl|Definition|Item$|^DecoratedStatement/;
/** `a` in `def a`, in `a = 1`, and in Java's `void a(` */
const DEFINED_NAME =
  /^[ \t]*(?:(?:export |pub(?:\(\w+\))? |async )*(?:function\*?|def|class|fn|func(?: \(.*?\))?|const|let|var|type|struct|enum|interface|mod|static(?! \w+ )|macro_rules!) +(?:mut )?(\w+)|(\w+) *(?::[^=\n]+)?=(?!=)|(?:@\w+ )*[\w<>[\], ]+ (\w+) *[(=;{])/m;
/** Definitions that the runner uses unasked. */
const HOOK_NAME =
  /^((async)?(set_?up|tear_?down)|pytest_|(load_tests|pytestmark|collect_ignore\w*|__test__|init|TestMain|assert(_eq|_ne)?)$)/i;
const HOOK_MARK = /^\s*@.*(autouse *= *True|(?<=@)(Before|After|Rule))/;
/** Methods that replace those of unittest's TestCase. */
const OVERRIDE = /^(run|fail|failureException|assert(Equal|True|False|Is|In|Not|Raises|Almost)\w*)$/;
const LIST = /^(Array|Tuple|Object|Dictionary)Expression$|^(LiteralValue|BracketedTokens|ArrayInitializer)$/;
/** What stands just before a list of cases. */
const TABLE_LEAD = /(\.each\(|parametrize\([^]*|\bfor\b[^\n]*\b(of|in) +&?)\s*$/;

/** Undefined for a language that we cannot parse. */
export async function outlineOf(name: string, text: string): Promise<Unit[] | undefined> {
  const top = await parse(name, text);
  return top && unitsIn(top, text, '');
}

function unitsIn(parent: SyntaxNode, text: string, scope: string): Unit[] {
  return childrenOf(parent).flatMap((node): Unit[] => {
    const { from, to } = node;
    const source = text.slice(from, to).trimEnd();
    if (node.name.includes('Comment') || IDLE.test(source)) return [];
    const title = TITLE.exec(source)?.[2];
    const defined = DEFINED_NAME.exec(source)?.slice(1).find(Boolean);
    const body = bodyOfGroup(node, source);
    if (body) {
      const name = (GROUP_CALL.test(source) ? title : defined) ?? '';
      const code = essenceOf(node, text, (inner) => inner.from === body.from && inner.to === body.to);
      const head: Unit = { kind: 'group', name, scope, code, cases: [], from, to: body.from };
      return [head, ...unitsIn(body, text, `${scope}/${name}`)];
    }

    const kind = kindOf(node, source, defined, scope);
    const cases: string[] = [];
    const code = essenceOf(node, text, (inner) => {
      if (!isCase(inner, text))
        return inner.name === 'ExpressionStatement' && IDLE.test(text.slice(inner.from, inner.to).trim());
      cases.push(essenceOf(inner, text));
      return true;
    });
    const name =
      (kind === 'test' ? title : isDefinition(node) && kind !== 'import' ? defined : undefined) ??
      source.replace(/\n[^]*/, '');
    return [{ kind, name, scope, code, cases, from, to: from + source.length }];
  });
}

function kindOf(node: SyntaxNode, source: string, defined: string | undefined, scope: string): Unit['kind'] {
  if (IMPORT.test(source)) return 'import';
  if (TEST_CALL.test(source) || (!isDefinition(node) && TEST_LOOP.test(source))) return 'test';
  if (!isDefinition(node) || (node.name === 'AssignStatement' && !defined)) return 'other';
  const isHook =
    HOOK_NAME.test(defined ?? '') || HOOK_MARK.test(source) || (scope !== '' && OVERRIDE.test(defined ?? ''));
  return isHook ? 'other' : 'definition';
}

function isDefinition({ name }: SyntaxNode): boolean {
  return DEFINITION.test(name) || name === 'AssignStatement';
}

function bodyOfGroup(node: SyntaxNode, source: string): SyntaxNode | null | undefined {
  const inner = /^(DecoratedStatement|AttributeItem)$/.test(node.name) ? node.lastChild : node;
  if (inner && /^(Class(Definition|Declaration)|ModItem)$/.test(inner.name))
    return childrenOf(inner).find(({ name }) => /Body$|^DeclarationList$/.test(name));
  if (!GROUP_CALL.test(source)) return undefined;
  const callback =
    node.firstChild?.lastChild &&
    childrenOf(node.firstChild.lastChild).findLast(({ name }) => name.includes('Function'));
  return callback?.getChild('Block');
}

function isCase(node: SyntaxNode, text: string): boolean {
  if (node.name.endsWith('Statement')) return TEST_CALL.test(text.slice(node.from, node.from + 40));
  const list = node.parent;
  if (!list || !LIST.test(list.name) || /^[,:[\]{}()]$/.test(node.name)) return false;
  if (TABLE_LEAD.test(text.slice(Math.max(list.from - 100, 0), list.from))) return true;
  // Elsewhere a list is taken for a table only when it is one of rows, and not the expected value.
  const isRow = /[)\]}]/.test(text[node.to - 1] ?? '') && !/^(Object|Dictionary)/.test(list.name);
  let statement: SyntaxNode | null = list;
  while (statement && !/Statement|Decl/.test(statement.name)) statement = statement.parent;
  const lead = text.slice(Math.max(statement?.from ?? 0, list.from - 60), list.from);
  // The fields of a Go row type, such as `want`, say nothing about the list.
  return isRow && !/assert|expect|want|should/i.test(lead.replace(/struct *\{[^]*|[^]*\}$/, ''));
}
