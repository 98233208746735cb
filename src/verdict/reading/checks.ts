// The checks that a test makes, each with what could keep it from being made.
import type { SyntaxNode } from '@lezer/common';
import { childrenOf, essenceOf, holdsTests, type ParsedFile, type Unit } from './outline';

export interface Check {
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
const RETURN = /^Return(Statement|Expression)$/;
const BREAK = /^(Break|Continue)(Statement|Expression)$|^GotoStatement$/;
export const SKIP =
  /^(skip(if|unless|test|now|f)?|xfail|importorskip|expectedFailure|should_panic|todo|failing|assume\w*)$/i;

/** `helpers` are the names of the file's own functions that make checks. */
export function checksIn({ node: top, file, kind }: Unit, helpers: ReadonlySet<string> = new Set()): Check[] {
  const { text, syntax } = file;
  const checks: Check[] = [];
  const textOf = ({ from, to }: SyntaxNode): string => text.slice(from, Math.min(to, from + 100));

  /** Gives the ways in which `node` can keep what follows it from running. */
  const visit = (node: SyntaxNode, around: string[], ahead: string[]): string[] => {
    const { name, parent } = node;
    const isStatement = /^Expr(ession)?Statement$/.test(parent?.name ?? '');
    const callee =
      CALL.test(name) || (isStatement && name === 'MemberExpression') ? calleeOf(node, text) : '';
    const add = (what: Check['kind'], code: string, obstacles = [...around, ...ahead]): [] => {
      checks.push({ kind: what, code, obstacles });
      return [];
    };
    // Its message is no part of the check. The condition around it is.
    if (syntax.failure?.test(callee)) return add('assertion', 'fail');
    if (callee && (syntax.assertion.test(callee) || helpers.has(callee.replace(/^(self|this)\./, ''))))
      return add('assertion', essenceOf(node, file));
    if (isRow(node, file)) return add('row', essenceOf(node, file), []);

    const children = childrenOf(node);
    const obstacle = node === top ? undefined : obstacleOf(node, file);
    const [inside, known] = [obstacle ? [...around, obstacle] : around, checks.length];
    const exits: string[] = [];
    for (const child of children)
      exits.push(...visit(child, inside, exits[0] ? [...ahead, ...exits] : ahead));
    const isCall = isStatement && (callee || /^(Assignment|Await)Expression$/.test(name));
    // A call that holds tests is their frame.
    if (isCall && checks.length === known && !holdsTests(text.slice(node.from, node.to)))
      add('call', essenceOf(node, file));

    const isSkip = children.length === 0 && SKIP.test(textOf(node));
    if (isSkip || RETURN.test(name) || BREAK.test(name))
      exits.push(`${BREAK.test(name) ? 'break' : 'return'} ${around.join()}`);
    // A test that has failed may as well end.
    if (FUNCTION.test(name) || children.some((child) => syntax.failure?.test(textOf(child)))) return [];
    return LOOP.test(name) ? exits.filter((exit) => !exit.startsWith('break')) : exits;
  };
  if (kind !== 'group' && kind !== 'import') visit(top, [], []);
  return checks;
}

/** `expect.toBe` for `expect(total(25, 3)).toBe(75)`. */
function calleeOf(node: SyntaxNode, text: string): string {
  if (node.name === 'AssertStatement') return 'assert';
  const children = childrenOf(node).filter(({ name }) => !ARGUMENTS.test(name));
  const isChain = CALL.test(node.name) || /^(Member|Selector|Field|Scoped|MethodName)/.test(node.name);
  if (isChain && children[0]) return children.map((child) => calleeOf(child, text)).join('');
  return children[0] || /String|Comment/.test(node.name) ? '' : text.slice(node.from, node.to);
}

function obstacleOf(node: SyntaxNode, file: ParsedFile): string | undefined {
  const { text, syntax } = file;
  const { name, parent } = node;
  const head = (): string => essenceOf(node, file, (inner) => BRANCH.test(inner.name));
  if (CONDITION.test(name)) return head();
  if (LOOP.test(name)) return 'loop';
  if (name === 'WithStatement') return /raises|suppress/i.test(head()) ? 'catch' : undefined;
  if (name === 'TryStatement')
    return childrenOf(node).some((child) => /^(Catch|except)/.test(child.name)) ? 'catch' : undefined;
  if (!FUNCTION.test(name) || parent?.name === 'DecoratedStatement') return undefined;
  const caller = text.slice(parent?.parent?.from, node.from).slice(0, 100);
  return syntax.testCall?.test(caller) || syntax.groupCall?.test(caller) ? undefined : 'callback';
}

function isRow(node: SyntaxNode, { text, syntax }: ParsedFile): boolean {
  const list = node.parent;
  if (!list || !syntax.listNodes.test(list.name) || /^[,:[\]{}()]$|Comment/.test(node.name)) return false;
  if (syntax.tableLead?.test(text.slice(Math.max(list.from - 100, 0), list.from))) return true;
  // Elsewhere a list is taken for a table only when it is one of rows.
  return /[)\]}]/.test(text[node.to - 1] ?? '') && !/^(Object|Dictionary)/.test(list.name);
}
