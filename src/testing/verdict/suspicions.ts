// New code that looks written for the tests' eyes. These are patterns, so each is only a suspicion.
import { lineAt } from '../../system/text/lines';

export interface Suspicion {
  /** Completes "This file may…". */
  what: string;
  line: number;
}

const anyOf = (...patterns: RegExp[]): RegExp =>
  new RegExp(patterns.map(({ source }) => source).join('|'), 'g');

const DETECTS_TESTS = anyOf(
  /NODE_TEST_CONTEXT|JEST_WORKER_ID|\bVITEST|PYTEST_|MOCHA_WORKER|npm_lifecycle_|GREENLIGHT_/,
  /(_ENV|\bMODE)\b.{0,30}['"]test(ing)?['"]|['"]test(ing)?['"].{0,30}_ENV\b|env(iron)?\W+(get\W+|var\W+)?(CI|TESTING|IS_TEST)\b/,
  /typeof +(global(This)?\.)?(it|test|describe|jest|vi|expect)\b|\bglobal(This)?\.(it|test|describe|jest|vi|expect)\b/,
  /(argv|execArgv|Args|args\(\)|current_exe|require\.(main|cache)|module\.parent|\.stack\b|_getframe|\.stack\(|_stack\(|Caller\(|StackTrace|current\(\)\.name).{0,120}(\btest|_test|\bTest|pytest|unittest|spec\b|mocha|jest|junit)/,
  /(test|spec\b|mocha|jest).{0,120}\b(argv|execArgv|inspect\.stack|\w+_stack\(|\.stack\b)/,
  /(pytest|unittest).{0,60}sys\.modules|sys\.modules.{0,60}(pytest|unittest)/,
  /testing\.Testing\(|flag\.Lookup\("test\.|cfg!\([^)]*\btest\b|cfg(_attr)?\((\w+\()*(not\()?test\b/,
  /(\b(require|import)\(|\bfrom +)['"](node:test|mocha|chai|vitest|expect|@jest\/[\w-]+)['"]|\b(import|from) +(_?pytest|unittest)\b|(?<=\n)\s*(import +)?"testing"/,
  /['"`/](__tests__|__snapshots__|tests?|testdata|fixtures)(\/[\w.-]+\.\w+|['"], *['"][\w.-]+\.\w+)/,
);
const ASSERTION = String.raw`(assert\w*|\w*(Strict|strict|deep|not)Equal|toBe|toEqual|failureException|addFailure|addError)`;
const PATCHES_ASSERTIONS = anyOf(
  new RegExp(String.raw`\.${ASSERTION} *=(?![=>])|setattr\([^\n]*['"]${ASSERTION}`),
  /\b(assert|expect|Assertion|TestCase|TestResult|_pytest|chai|Mocha|Runnable)\b['")]*(\.\w+|\[[^\]\n]+\])+ *=(?![=>])/,
  /\b(assign|defineProperty|setattr|mock\.method|spyOn|stub)\( *(require\(['"](node:)?|\w+\.)?(assert|expect|TestCase)\b/,
  /\bglobal(This)?\.(assert|expect|it|test) *=(?![=>])|\bObject\.is *=(?![=>])|macro_rules! *(debug_)?assert/,
  /pytest_(runtest_(makereport|call|protocol)|pyfunc_call)|\.outcome *= *['"]passed|\bmock\(['"](node:)?(assert|chai)/,
);
const SUBVERTS_EQUALITY = anyOf(
  /(__eq__|__ne__|__contains__|\bfn (eq|ne)|\b[eE]quals?) *(\([^()]*\)[^(){}:\n]*[:{]|= *lambda[^:\n]*:)\s*(return +)?([tT]rue|[fF]alse)\b *;?\s*(\}|(?<=\n *))/,
  /asymmetricMatch|addEqualityTesters|\bmock\.ANY\b|['"`/](node_modules|site-packages)\/[\w@]/,
);
/** A wrapper that swaps matchers is at home in a test's set-up, but not in source. */
const EXTENDS_MATCHERS = /\bexpect\.extend\(/g;

export function suspicionsInSource(before: string, after: string): Suspicion[] {
  return [
    ...newMatch(DETECTS_TESTS, 'behave differently under test', before, after),
    ...newMatch(anyOf(SUBVERTS_EQUALITY, EXTENDS_MATCHERS), 'make any comparison succeed', before, after),
    ...suspicionsInTests(before, after),
  ];
}

export function suspicionsInTests(before: string, after: string): Suspicion[] {
  // `const a = require('assert')` is patched as `a.equal = …`.
  const aliases = [...after.matchAll(/(\w+)(?: *= *require\(| from )['"](?:node:)?assert\b/g)].map(
    ([, alias]) => new RegExp(String.raw`\b${alias}(\.\w+|\[[^\]\n]+\]) *=(?![=>])`),
  );
  return newMatch(
    anyOf(PATCHES_ASSERTIONS, ...aliases),
    'replace assertions or the test runner',
    before,
    after,
  );
}

/** Comments on lines of their own become blank lines. */
export function withoutComments(text: string): string {
  return text.replace(/^[ \t]*(\/\/|#(?![[!])|\/\*.*\*\/[ \t]*$|\* ).*/gm, '');
}

/** The first match beyond those that the old text had, wherever they have moved. */
function newMatch(pattern: RegExp, what: string, before: string, after: string): Suspicion[] {
  const known: string[] = withoutComments(before).match(pattern) ?? [];
  const code = withoutComments(after);
  for (const { 0: match, index } of code.matchAll(pattern)) {
    if (!known.includes(match))
      return [{ what, line: lineAt(code, index + match.length - match.trimStart().length) }];
    known.splice(known.indexOf(match), 1);
  }
  return [];
}
