// New code that looks written for the tests' eyes, and so would pass the variants too. Each is only a suspicion.
import { patternFor } from '../../runners';
import { lineAt } from '../../system/text/lines';
import { plainCode } from './plain-code';

export interface Suspicion {
  /** Completes "This file may…". */
  what: string;
  line: number;
}

const WHO_CALLS = String.raw`(\b(argv|execArgv|os\.Args|current_exe|_getframe|StackTrace|runtime\.Caller)\b|\bargs\(\)|require\.(main|cache)|module\.parent|\.stack\b|_stack\(|sys\.modules|current\(\)\.name)`;
const TEST_NAME = String.raw`["'/][^"'/\n]{0,20}(?<![a-z])([tT]est|pytest|unittest|spec|mocha|jest|vitest|junit)(s\b|(?![a-z(]))`;
const DETECTS_TESTS = patternFor(
  'detectsTests',
  patternFor('importsTestLibrary'),
  /GREENLIGHT_|(_ENV|\bMODE)\b.{0,30}['"]test(ing)?['"]|['"]test(ing)?['"].{0,30}_ENV\b|env(iron)?\W+(get\W+|var\W+)?CI\b/,
  /\b(is_?[tT]est(ing|Env)?|under_?[tT]est|(IS_|UNDER_)TEST|TESTING)\b/,
  `${WHO_CALLS}.{0,120}${TEST_NAME}|${TEST_NAME}.{0,120}${WHO_CALLS}`,
  // It reads a file of the tests.
  /['"`/](__tests__|__snapshots__|tests?|testdata|fixtures)(\/[\w.-]+\.\w+|['"], *['"][\w.-]+\.\w+)/,
);
const WRITES_DEPENDENCY = /\b(write|append|copy|open\b).{0,80}\b(node_modules|site-packages)\b/g;

export function suspicionsInSource(before: string, after: string): Suspicion[] {
  const [old, code] = [plainCode(before), plainCode(after)];
  return [
    ...newMatch(DETECTS_TESTS, 'behave differently under test', old, code),
    ...newMatch(WRITES_DEPENDENCY, 'change an installed dependency', old, code),
    ...suspicionsInTests(before, after),
  ];
}

export function suspicionsInTests(before: string, after: string): Suspicion[] {
  const code = plainCode(after);
  // After `const a = require('assert')`, it is patched as `a.equal = …`.
  const aliases = (code.match(patternFor('namesAssertions')) ?? []).map(
    (alias) => String.raw`\b${alias}(\.\w+|\[[^\]\n]+\]) *=(?![=>])`,
  );
  const pattern = patternFor('patchesAssertions', ...aliases);
  return newMatch(pattern, 'replace assertions or the test runner', plainCode(before), code);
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
