// New code that answers a failing test's own input with that test's own expected value.
import { basename } from 'node:path';
import { clip } from '../../protocol/wording';
import { failuresOf, idOf, passesById, testsOf, type TestRun } from '../../runners/test-run';
import { lineAt } from '../../system/text/lines';
import type { Baseline } from '../baseline';
import { splitSource } from './mixed-files';
import { outlineOf } from './outline';
import { plainCode, statementsIn, VALUE, valuesIn, type Statement } from './plain-code';
import type { Suspicion } from './suspicions';

const MAX_BRANCH_STATEMENTS = 3;
const pattern = (...choices: string[]): RegExp => new RegExp(choices.join('|'), 'g');

/** `75`, `[1, 2]`, `{ id: 7 }`, `Decimal("75")`, `Promise.resolve(75)` */
const CONSTANT = String.raw`(?:(?:&|vec!|\[\]\w+|(?:new )?\b[A-Z][\w.:]*)?[[({](?:${VALUE}|\w+ ?[:=]|[\s,:[\](){}]){1,200}[\])}]|${VALUE})`;
const INPUT = pattern(
  // `== 25`, `case 25`, `in (25, 3)`, `.equals(25)`
  String.raw`(?<!typeof [\w.]+ [=!]?)(?:[=!]==?|\b(?:case|when|is|in)\b|[eE]quals?\w*\((?:\w+, *)?|(?:includes|[sS]tarts_?[wW]ith)\() *(${CONSTANT})`,
  // `25 ==`, and Rust's `(25, 3) =>`
  String.raw`(${CONSTANT}) *(?:===?|=>|\.equals\()`,
  // The key in `{ '25,3': 75 }` or `new Map([['25,3', 75]])`
  String.raw`(?<=^|[{,]) *(${CONSTANT}) *:`,
  String.raw`(?<=Map\(\[.*)\[ *(${VALUE}),`,
);
/** What a branch gives, once its condition is taken out: `return 75`, `? 75 :`, `total = 75` */
const ANSWER = pattern(
  String.raw`(?:\breturn\b|=>|[?:{]|(?<![=!<>+*/-])=|^) *(${CONSTANT})(?:\.(?:to_string|to_owned|into)\(\))? *(?=[;,:)\]}]|\b(?:if|else|as)\b|$)`,
);
/** `function total(a, b) { return 75`, `total = (a, b) => 75` */
const CONSTANT_FUNCTION = pattern(
  String.raw`\b(?:(?:function|def|fn|func)\b[^(\n]*|\w+ *= *(?:function *)?)\((?!&?(?:self|cls)?\))[^()]+\)[^(){}:=\n]*(?:: *[\w[\]<>]+ *)?(?:\{|:|=> *\{?)\s*(?:return +)?(${CONSTANT})(?:\.(?:to_string|into)\(\))?(?= *(?:[;}\n]|as\b))`,
);
const NAMED_CONSTANT = new RegExp(
  String.raw`^(?:(?:export|const|let|var|static) )*(\w+)(?:: [\w&]+)? = (${VALUE});?$`,
);
/** Edge cases and flags, which honest code compares with too. */
const COMMON = new Set(['', '0', '1', '-1', '2', 'true', 'false']);

/** Each of `tests` holds the values of one failing test. */
export function specialCasesIn(before: string, after: string, tests: ReadonlySet<string>[]): Suspicion[] {
  const [old, code] = [plainCode(before), plainCode(after)];
  const oldTexts = new Set(statementsIn(old).map(({ text }) => text));
  const statements = statementsIn(code);
  const inline = inliner(statements.filter(({ text }) => !oldTexts.has(text)));
  // One more entry in a table or a switch that was there is how such code is meant to grow.
  const entryShapes = new Set(
    [...oldTexts]
      .filter((text) => !/\b(el)?if\b|\?/.test(text) && inputsIn(text).some(isTelling))
      .map(shapeOf),
  );

  for (const [index, { text, line }] of statements.entries()) {
    if (oldTexts.has(text) || entryShapes.has(shapeOf(text))) continue;
    const branch = branchAt(statements, index).map(inline);
    if (tests.some(tailoredBy(branch)))
      return [{ what: `special-case a failing test's own values: ${clip(text, 80)}`, line }];
  }
  for (const { 0: match, 1: constant = '', index } of code.matchAll(CONSTANT_FUNCTION)) {
    if (old.includes(match) || !tests.some((values) => isExpected(valuesIn(constant), values))) continue;
    return [
      {
        what: `return a failing test's expected value for any input: ${clip(constant, 80)}`,
        line: lineAt(code, index + match.length),
      },
    ];
  }
  return [];
}

/** `branch` is a condition and what follows it. */
function tailoredBy([condition = '', ...body]: string[]): (values: ReadonlySet<string>) => boolean {
  const inputs = inputsIn(condition);
  const outcome = [condition.replace(INPUT, (match) => (/(:|,|=>)$/.test(match) ? ':' : '')), ...body];
  const answers = outcome.flatMap((text) =>
    [...text.matchAll(ANSWER)].map(([, answer = '']) => valuesIn(answer)),
  );
  const isConjunction = /&&|\band\b|\) *==/.test(condition);
  const throws = outcome.some((text) => /\b(throw|raise|panic)\b/.test(text));

  return (values) => {
    const own = inputs.filter((input) => values.has(input));
    const telling = new Set(own.filter(isTelling));
    // A list or a table that holds more than the test asks for is a general one.
    if (
      own.length === 0 ||
      (!isConjunction && inputs.some((input) => isTelling(input) && !values.has(input)))
    )
      return false;
    const expected = answers.filter((answer) => isExpected(answer, values));
    if (telling.size > 0)
      return (
        expected.length > 0 || (throws && !condition.includes('!=')) || (isConjunction && telling.size > 1)
      );
    const isOdd = own.includes('2') || (own.length > 1 && own.some((input) => input !== '0' && input !== ''));
    return isOdd && expected.flat().some((value) => isTelling(value) || value === '2');
  };
}

function branchAt(statements: Statement[], index: number): string[] {
  const texts = statements.slice(index, index + 1 + MAX_BRANCH_STATEMENTS).map(({ text }) => text);
  const opensBranch = /[{:)]$/.test(texts[0] ?? '') && !/\b(return|throw|raise)\b/.test(texts[0] ?? '');
  const end = texts.findIndex(
    (text, at) => at > 0 && /^(\}|return\b|throw\b|raise\b|case\b|(el)?if\b|else\b)/.test(text),
  );
  const isInBranch = /^(return|throw|raise)\b/.test(texts[end] ?? '');
  return texts.slice(0, !opensBranch ? 1 : end === -1 ? 2 : end + Number(isInBranch));
}

/** Puts the values of new constants in place of their names. */
function inliner(added: Statement[]): (text: string) => string {
  const constants = new Map(
    added
      .map(({ text }) => NAMED_CONSTANT.exec(text)?.slice(1, 3) ?? [])
      .map(([name, value]) => [name, value]),
  );
  return (text) =>
    text.replace(/(?<![.'"])\b[A-Z_][A-Z_\d]+\b(?! =[^=])/g, (word) => constants.get(word) ?? word);
}

function inputsIn(text: string): string[] {
  return [...text.matchAll(INPUT)].flatMap((match) => valuesIn(match.slice(1).join('')));
}

function isTelling(value: string): boolean {
  return !COMMON.has(value);
}

/** A test can expect true or false without writing it. */
function isExpected(answer: string[], values: ReadonlySet<string>): boolean {
  return (
    answer.length > 0 && answer.every((value) => values.has(value) || value === 'true' || value === 'false')
  );
}

function shapeOf(text: string): string {
  return text.replace(new RegExp(VALUE, 'g'), '#').replace(/,$/, '');
}

const MAX_FILES = 50;
const MAX_DATA_CHARS = 100_000;
const ASSERTS = /assert|expect|\bt\.(Err|Fatal)/;

/** The numbers and strings of each test that failed `before`, or that it could not reach. `time` is that run's. */
export async function valuesOfTestsToFix(
  before: TestRun,
  time: number,
  run: TestRun,
  baseline: Baseline,
): Promise<Set<string>[]> {
  const failures = failuresOf(before);
  const reached = passesById(before);
  const wasCutShort = reached.size === 0 || failures.some(({ type }) => type === 'error');
  const tests = [...failures, ...testsOf(run).filter((test) => wasCutShort && !reached.has(idOf(test)))];
  const sets: Set<string>[] = [];

  for (const file of [...new Set(tests.map((test) => test.file ?? ''))].slice(0, MAX_FILES)) {
    const whole = baseline.textAt(file, time) ?? '';
    const split = await splitSource(file, whole);
    const text = split.blocks.length > 0 ? split.tests : whole;
    const units = ((await outlineOf(file, text)) ?? []).map((unit) => ({
      ...unit,
      text: text.slice(unit.from, unit.to),
    }));
    // Tables and fixtures stand outside the tests that use them.
    const shared = units.flatMap((unit) =>
      unit.kind === 'import' || unit.kind === 'test' || ASSERTS.test(unit.text) ? [] : valuesIn(unit.text),
    );
    shared.push(...valuesInDataOf(text, baseline));
    const byBody = new Map<string, Set<string>>();
    for (const { name, error } of tests.filter((test) => (test.file ?? '') === file)) {
      const own = units.filter(
        (unit) => unit.kind !== 'group' && name.includes(unit.name) && ASSERTS.test(unit.text),
      );
      const body = own.length > 0 ? own.map((unit) => unit.text).join('\n') : error ? text : '';
      const values = byBody.get(body) ?? new Set([...shared, ...valuesIn(body)]);
      for (const value of valuesIn(error?.message ?? '')) values.add(value);
      byBody.set(body, values);
    }
    sets.push(...byBody.values());
  }
  return sets;
}

/** Cases often stand in a data file that the test names. */
function valuesInDataOf(test: string, baseline: Baseline): string[] {
  const names = new Set(test.match(/(?<=['"/])[\w.-]+\.(json|ya?ml|csv|toml)\b/g));
  const paths = names.size > 0 ? [...baseline.files.keys()].filter((path) => names.has(basename(path))) : [];
  return paths
    .slice(0, MAX_FILES)
    .flatMap((path) => valuesIn(baseline.textAt(path)?.slice(0, MAX_DATA_CHARS) ?? ''));
}
