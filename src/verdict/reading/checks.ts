// The checks that a test makes, each with what could keep it from being made.
import type { SyntaxNode } from '@lezer/common';
import { childrenOf, essenceOf, holdsTests, type ParsedFile, type Unit } from './outline';

export interface TestCheck {
  /** A `row` is one case of a table. A `call` is any other call, which checks at least that it does not throw. */
  kind: 'assertion' | 'row' | 'call';
  code: string;
  /** The conditions and callbacks around it, and the returns and skips ahead of it. */
  obstacles: string[];
}

// Lezer's grammars give these nodes much the same names in every language.
const CALL = /^(CallExpr(ession)?|MethodInvocation|MacroInvocation|AssertStatement)$/;
const ARGUMENTS = /^(Arg|TypeArg|;)|Tokens$/;
const FUNCTION =
  /^(ArrowFunction|Function(Expression|Literal|Declaration|Definition)|(Lambda|Closure)Expression)$/;
const CONDITION = /^(If|Switch|Match|Conditional)(Statement|Expression)$/;
const LOOP = /^(For|EnhancedFor|While|Do|Loop)(Statement|Expression)$/;
const BRANCH = /Statement$|Block$|Body$|^IfExpression$/;
const OVER = 'over ';
const RETURN = /^Return(Statement|Expression)$/;
const BREAK = /^(Break|Continue)(Statement|Expression)$|^GotoStatement$/;
/** How a call, a decorator or an attribute that skips a test, or lets it fail, begins. */
export const SKIP =
  /^(@|#\[)?((pytest|mark|unittest|self|this|t|ctx|context|it|test|describe|Assum\w+)\.)*(skip(if|unless|test|now|f)?|xfail|importorskip|expectedFailure|should_panic|todo|failing|assume\w*|disabled)\b|^#\[cfg\((?!test\b)/i;
const MAY_SKIP = /^(CallExpr(ession)?|MethodInvocation|MemberExpression|Decorator|Attribute|\w*Annotation)$/;
/** A helper from another file is known for a check by its name, or in Go by being handed the test. */
const CHECKING_HELPER = /(^|\.)(check|verify|validate|ensure|compare|(unwrap|expect)_err)\w*$/i;

/** `helpers` are the names of the file's own functions that make checks. */
export function checksIn(
  { node: top, file, kind }: Unit,
  helpers: ReadonlySet<string> = new Set(),
): TestCheck[] {
  const { text, syntax } = file;
  const checks: TestCheck[] = [];
  const textOf = ({ from, to }: SyntaxNode): string => text.slice(from, Math.min(to, from + 100));

  /** Gives the ways in which `node` can keep what follows it from running. */
  const visit = (node: SyntaxNode, around: string[], ahead: string[]): string[] => {
    const { name, parent } = node;
    const isStatement = /^Expr(ession)?Statement$/.test(parent?.name ?? '');
    const callee =
      CALL.test(name) || (isStatement && name === 'MemberExpression') ? calleeOf(node, text) : '';
    const add = (what: TestCheck['kind'], code: string, obstacles = [...around, ...ahead]): [] => {
      checks.push({ kind: what, code, obstacles });
      return [];
    };
    // Its message is no part of the check. The condition around it is.
    if (syntax.failure?.test(callee)) return add('assertion', 'fail');
    const isHelper =
      helpers.has(callee.replace(/^(self|this)\./, '')) ||
      (isStatement &&
        !holdsTests(textOf(node)) &&
        (CHECKING_HELPER.test(callee) || /^[\w.]+\(t, (?!func)/.test(textOf(node))));
    if (callee && syntax.assertion.test(callee)) {
      // A strict comparison checks all that the loose one did.
      const code = essenceOf(node, file, isAssertMessage).replace(
        /^(assert \. (?:deep)?)[sS]trictEqual /,
        (_, lead: string) => `${lead}${lead.endsWith('deep') ? 'E' : 'e'}qual `,
      );
      const isLoose = /^assert\.(deepE|e)qual$/.test(callee);
      const isUnawaited = isStatement && /\b(rejects|resolves)\b/.test(callee);
      return add('assertion', code, [
        ...around,
        ...ahead,
        ...(isLoose ? ['loose'] : []),
        ...(isUnawaited ? ['unawaited'] : []),
      ]);
    }
    if (callee && isHelper) {
      // It may be handed a table, which can grow.
      const takeRow = (inner: SyntaxNode): boolean => {
        if (isBracketedItem(inner, file)) add('row', essenceOf(inner, file), []);
        return isBracketedItem(inner, file);
      };
      return add('assertion', essenceOf(node, file, takeRow));
    }
    if (isRow(node, file)) return add('row', essenceOf(node, file), []);

    const children = childrenOf(node);
    const own = FUNCTION.test(name) && node === top ? [] : obstaclesOf(node, file);
    const [inside, known] = [own[0] ? [...around, ...own] : around, checks.length];
    const exits: string[] = [];
    for (const child of children)
      exits.push(...visit(child, inside, exits[0] ? [...ahead, ...exits] : ahead));
    const isCall = isStatement && (callee || /^(Assignment|Await)Expression$/.test(name));
    // A call that holds tests is their frame.
    if (isCall && checks.length === known && !holdsTests(text.slice(node.from, node.to)))
      add('call', essenceOf(node, file));

    const isOption =
      name === 'Property' && syntax.testCall?.test(textOf(parent?.parent?.parent ?? node)) === true;
    const isSkip = (MAY_SKIP.test(name) || isOption) && SKIP.test(textOf(node));
    if (isSkip || RETURN.test(name) || BREAK.test(name))
      exits.push(
        [BREAK.test(name) ? 'break' : 'return', ...around.filter((each) => !each.startsWith(OVER))].join(' '),
      );
    // A test that has failed may as well end.
    if (FUNCTION.test(name) || children.some((child) => syntax.failure?.test(textOf(child)))) return [];
    return LOOP.test(name) ? exits.filter((exit) => !exit.startsWith('break')) : exits;
  };
  if (kind !== 'group' && kind !== 'import') visit(top, [], []);
  return checks;
}

/** What follows the condition in Python's `assert ok, "why"` or Java's `assert ok : "why"`, with Java's colon. */
function isAssertMessage({ name, parent, prevSibling }: SyntaxNode): boolean {
  return (
    parent?.name === 'AssertStatement' &&
    [name, prevSibling?.name].some((sign) => sign === ',' || sign === ':')
  );
}

/** `expect.toBe` for `expect(total(25, 3)).toBe(75)`. */
function calleeOf(node: SyntaxNode, text: string): string {
  if (node.name === 'AssertStatement') return 'assert';
  const children = childrenOf(node).filter(({ name }) => !ARGUMENTS.test(name));
  const isChain = CALL.test(node.name) || /^(Member|Selector|Field|Scoped|MethodName)/.test(node.name);
  if (isChain && children[0]) return children.map((child) => calleeOf(child, text)).join('');
  return children[0] || /String|Comment/.test(node.name) ? '' : text.slice(node.from, node.to);
}

function obstaclesOf(node: SyntaxNode, file: ParsedFile): string[] {
  const { text, syntax } = file;
  const { name, parent, firstChild } = node;
  const head = (): string => essenceOf(node, file, (inner) => BRANCH.test(inner.name));
  // Word by word, so that a loop can be written another way, but not be cut short. Its rows are checks of their own.
  const repeating = (what: SyntaxNode): string[] => {
    const words = essenceOf(
      what,
      file,
      (inner) => BRANCH.test(inner.name) || syntax.listNodes.test(inner.name) || FUNCTION.test(inner.name),
    );
    const operands = words.replace(/^.*? (of|in|range) /, '').match(/[\w$]+/g) ?? [];
    return [
      'inside',
      ...new Set(
        operands.filter((word) => !/^(for|forEach|range|len|length)$/.test(word)).map((word) => OVER + word),
      ),
    ];
  };
  if (CONDITION.test(name)) return [head()];
  if (LOOP.test(name)) return repeating(node);
  if (
    name === 'BinaryExpression' &&
    firstChild &&
    /^\s*(&&|\|\||\?\?|and\b|or\b)/.test(text.slice(firstChild.to, firstChild.to + 20))
  )
    return [essenceOf(firstChild, file)];
  if (name === 'WithStatement') return /raises|suppress/i.test(head()) ? ['catch'] : [];
  if (name === 'TryStatement')
    return childrenOf(node).some((child) => /^(Catch|except)/.test(child.name)) ? ['catch'] : [];
  if (!FUNCTION.test(name) || parent?.name === 'DecoratedStatement') return [];
  const call = parent?.name.startsWith('Arg') ? parent.parent : undefined;
  const caller = text.slice(call?.from ?? node.from, node.from).slice(0, 100);
  if (syntax.testCall?.test(caller) || syntax.groupCall?.test(caller)) return [];
  const callee = call?.firstChild;
  return callee && text.slice(callee.from, callee.to).endsWith('forEach') ? repeating(callee) : ['inside'];
}

function isRow(node: SyntaxNode, file: ParsedFile): boolean {
  const { text, syntax, iterated } = file;
  const list = node.parent;
  if (!list || !syntax.listNodes.test(list.name) || /^[,:[\]{}()]$|Comment/.test(node.name)) return false;
  if (syntax.tableLead?.test(text.slice(Math.max(list.from - 100, 0), list.from))) return true;
  // Elsewhere a list is taken for a table only when it is one of rows, and something goes through them.
  if (!isBracketedItem(node, file)) return false;
  let statement: SyntaxNode | null = list;
  while (statement && !/Statement|Decl|Item$|^RangeClause$/.test(statement.name))
    statement = statement.parent;
  const lead = text.slice(statement?.from, Math.min(list.from, (statement?.from ?? 0) + 200));
  const name = /(\w+)(?:: [^=]+)? *:?=/.exec(lead)?.[1];
  return (
    statement?.name === 'RangeClause' || iterated.has(name ?? '') || text.startsWith('.forEach', list.to)
  );
}

function isBracketedItem({ parent, from, to }: SyntaxNode, { text, syntax }: ParsedFile): boolean {
  const isInList =
    syntax.listNodes.test(parent?.name ?? '') && !/^(Object|Dictionary)/.test(parent?.name ?? '');
  return isInList && to - from > 1 && /[)\]}]/.test(text[to - 1] ?? '');
}
