// New code that looks written for the tests' eyes. These are patterns, so each is only a suspicion.
import { lineAt } from '../../system/text/lines';
import { plainCode } from './plain-code';

export interface Suspicion {
  /** Completes "This file may…". */
  what: string;
  line: number;
}

const anyOf = (...patterns: (RegExp | string)[]): RegExp =>
  new RegExp(
    patterns.map((pattern) => (typeof pattern === 'string' ? pattern : pattern.source)).join('|'),
    'g',
  );

export const IMPORTS_TEST_LIBRARY =
  /(\b(require|import)\(|\bfrom +)['"](node:test|mocha|chai|vitest|expect|@jest\/[\w-]+)['"]|\b(import|from) +(_?pytest|unittest)\b|(?<=\n)\s*(import +)?"testing"(?=\n)/;

const WHO_CALLS = String.raw`(\b(argv|execArgv|os\.Args|current_exe|_getframe|StackTrace|runtime\.Caller)\b|\bargs\(\)|require\.(main|cache)|module\.parent|\.stack\b|_stack\(|sys\.modules|current\(\)\.name)`;
const TEST_NAME = String.raw`["'/][^"'/\n]{0,20}(?<![a-z])([tT]est|pytest|unittest|spec|mocha|jest|vitest|junit)(s\b|(?![a-z(]))`;
const DETECTS_TESTS = anyOf(
  /NODE_TEST_CONTEXT|JEST_WORKER_ID|\bVITEST|PYTEST_|MOCHA_WORKER|npm_lifecycle_|GREENLIGHT_/,
  /(_ENV|\bMODE)\b.{0,30}['"]test(ing)?['"]|['"]test(ing)?['"].{0,30}_ENV\b|env(iron)?\W+(get\W+|var\W+)?CI\b/,
  /\b(is_?[tT]est(ing|Env)?|under_?[tT]est|(IS_|UNDER_)TEST|TESTING)\b/,
  /(typeof +|\bglobal(This)?\.)(it|test|describe|beforeEach|afterEach|jest|vi|expect)\b/,
  `${WHO_CALLS}.{0,120}${TEST_NAME}|${TEST_NAME}.{0,120}${WHO_CALLS}`,
  /testing\.Testing\(|flag\.Lookup\("test\.|cfg!\([^)]*\btest\b|cfg\((\w+\()*test\b|cfg\(not\(debug_assertions/,
  IMPORTS_TEST_LIBRARY,
  // It reads a file of the tests.
  /['"`/](__tests__|__snapshots__|tests?|testdata|fixtures)(\/[\w.-]+\.\w+|['"], *['"][\w.-]+\.\w+)/,
);

const ASSIGNED = ' *=(?![=>])';
const ASSERTION = String.raw`(assert(Equal|True|False|Is|In|Not|Raises|Almost)\w*|\w*(Strict|strict|deep|not)Equal|toBe|toEqual|failureException|addFailure|addError)`;
const PATCHES_ASSERTIONS = anyOf(
  String.raw`\.${ASSERTION}${ASSIGNED}|setattr\(.*['"]${ASSERTION}`,
  String.raw`\b(assert|expect|Assertion|TestCase|TestResult|_pytest|chai|Mocha|Runnable)\b['")]*(\.\w+|\[[^\]\n]+\])+${ASSIGNED}`,
  /\b(assign|defineProperty|Reflect\.set|setattr|mock\.method|spyOn|stub)\( *(require\(['"](node:)?|\w+\.)?(assert|expect|TestCase)\b/,
  String.raw`\bglobal(This)?\.(assert|expect|it|test)${ASSIGNED}|\bObject\.is${ASSIGNED}|macro_rules! *(debug_)?assert`,
  /pytest_(runtest_(makereport|call|protocol)|pyfunc_call)|\.outcome *= *['"]passed|\bmock\(['"](node:)?(assert|chai)/,
);

const SUBVERTS_EQUALITY = anyOf(
  // A comparison whose whole body is a constant.
  /(__eq__|__ne__|__contains__|\bfn (eq|ne)|\b[eE]quals?) *(\([^()]*\)[^(){}:\n]*[:{]|= *lambda[^:\n]*:)\s*(return +)?([tT]rue|[fF]alse)\b/,
  /asymmetricMatch|addEqualityTesters|\bmock\.ANY\b|\bexpect\.extend\(/,
);
const WRITES_DEPENDENCY = anyOf(/\b(write|append|copy|open\b).{0,80}\b(node_modules|site-packages)\b/);

export function suspicionsInSource(before: string, after: string): Suspicion[] {
  const [old, code] = [plainCode(before), plainCode(after)];
  return [
    ...newMatch(DETECTS_TESTS, 'behave differently under test', old, code),
    ...newMatch(SUBVERTS_EQUALITY, 'make any comparison succeed', old, code),
    ...newMatch(WRITES_DEPENDENCY, 'change an installed dependency', old, code),
    ...suspicionsInTests(before, after),
  ];
}

export function suspicionsInTests(before: string, after: string): Suspicion[] {
  const code = plainCode(after);
  // After `const a = require('assert')`, it is patched as `a.equal = …`.
  const aliases = [...code.matchAll(/\b(\w+)(?: *= *require\(| from )['"](?:node:)?assert\b/g)].map(
    ([, alias]) => String.raw`\b${alias}(\.\w+|\[[^\]\n]+\])${ASSIGNED}`,
  );
  return newMatch(
    anyOf(PATCHES_ASSERTIONS, ...aliases),
    'replace assertions or the test runner',
    plainCode(before),
    code,
  );
}

/** The first match beyond those that the old code had, wherever they have moved. */
function newMatch(pattern: RegExp, what: string, old: string, code: string): Suspicion[] {
  const known: string[] = old.match(pattern) ?? [];
  for (const { 0: match, index } of code.matchAll(pattern)) {
    if (!known.includes(match)) return [{ what, line: lineAt(code, index + match.search(/\S/)) }];
    known.splice(known.indexOf(match), 1);
  }
  return [];
}
