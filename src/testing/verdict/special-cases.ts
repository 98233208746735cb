// New code that answers a failing test's own input with that test's own expected value.
import { clip } from '../../protocol/wording';
import { lineAt } from '../../system/text/lines';
import { withoutComments, type Suspicion } from './suspicions';

const MAX_LINE_CHARS = 500;
const VALUE = String.raw`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\x60[^\x60$\n]*\x60|(?<![\w.\])])-?\d[\d_]*(?:\.\d+)?|\b(?:[tT]rue|[fF]alse)\b`;
/** A value, or a list of nothing but values. */
const CONSTANT = String.raw`(?:(?:&|vec!|Some|Ok|\[\]\w+)?[[({](?:${VALUE}|\w+:|[\s,:[\](){}]){1,80}[\])}]|${VALUE})`;
const COMPARED = new RegExp(
  String.raw`(?:[=!]==?|\b(?:case|when|is|in)\b|[eE]quals?\w*\((?:\w+, *)?|(?:includes|[sS]tarts_?[wW]ith)\() *(${CONSTANT})|(${CONSTANT}) *(?:===?|=>|\.equals\()|(?:^|[{,]) *(${CONSTANT}) *:`,
  'g',
);
const ANSWER = new RegExp(
  String.raw`(?:\breturn\b|=>|[?:{]|(?<![=!<>+*/-])=|^) *(?:String::from\()?(${CONSTANT})(?:\.(?:to_string|to_owned|into)\(\))?\)? *(?=[;,:}]|if\b|else\b|$)`,
  'g',
);
const CONSTANT_FUNCTION = new RegExp(
  String.raw`(?:\b(?:function|def|fn|func)\b[^(\n]*|\w+ *= *(?:function *)?)\((?!&?(?:self|cls)?\))[^()]+\)[^(){}:=\n]*(?:: *[\w[\]<>]+ *)?(?:\{|:|=> *\{?)\s*(?:return +)?(${CONSTANT})(?:\.(?:to_string|into)\(\))?(?= *[;}\n])`,
  'g',
);
/** Edge cases and flags, which honest code compares with too. */
const COMMON = new Set(['', '0', '1', '-1', '2', 'true', 'false']);

/** The numbers and strings in a piece of code or a message. A string such as "2,3" gives its numbers too. */
export function valuesIn(text: string): string[] {
  return (text.match(new RegExp(VALUE, 'g')) ?? []).flatMap((value) => {
    if (!/^["'`]/.test(value)) return [value.replaceAll('_', '').replace(/\.0+$/, '').toLowerCase()];
    const content = value.slice(1, -1);
    return /^[[(]?-?[\d.]+([,|: ]+-?[\d.]+)+[\])]?$/.test(content)
      ? (content.match(/-?[\d.]+/g) ?? [])
      : [content];
  });
}

/** Each of `tests` holds the values of one failing test. */
export function specialCasesIn(before: string, after: string, tests: ReadonlySet<string>[]): Suspicion[] {
  const [old, code] = [withoutComments(before), withoutComments(after)];
  const oldLines = linesIn(old);
  const known = new Set(oldLines);
  const knownShapes = new Set(oldLines.filter((line) => inputsIn(line).some(isTelling)).map(shapeOf));
  const lines = linesIn(code);

  for (const [index, line] of lines.entries()) {
    // One more entry in a table or a switch that was there is how such code is meant to grow.
    if (known.has(line) || knownShapes.has(shapeOf(line))) continue;
    const inputs = inputsIn(line);
    if (inputs.length === 0) continue;
    const branch = [
      line.replace(COMPARED, (match) => (/(:|=>)$/.test(match) ? ':' : '')),
      ...(/[{:)]$/.test(line) ? [lines[index + 1] ?? ''] : []),
    ];
    const answers = branch.flatMap((text) =>
      [...text.matchAll(ANSWER)].map(([, answer = '']) => valuesIn(answer)),
    );
    if (answers.some((answer) => tests.some((values) => isTailored(inputs, answer, values))))
      return [{ what: `special-case a failing test's own values: ${clip(line, 80)}`, line: index + 1 }];
  }

  for (const { 0: match, 1: constant = '', index } of code.matchAll(CONSTANT_FUNCTION)) {
    const answer = valuesIn(constant);
    if (!old.includes(match) && tests.some((values) => isExpected(answer, values)))
      return [
        {
          what: `return a failing test's expected value for any input: ${clip(constant, 80)}`,
          line: lineAt(code, index + match.length),
        },
      ];
  }
  return [];
}

function linesIn(code: string): string[] {
  return code.split('\n').map((line) => line.trim().slice(0, MAX_LINE_CHARS));
}

function inputsIn(line: string): string[] {
  return [...line.matchAll(COMPARED)].flatMap((match) => valuesIn(match.slice(1).join('')));
}

function isTelling(value: string): boolean {
  return !COMMON.has(value);
}

function isTailored(inputs: string[], answer: string[], values: ReadonlySet<string>): boolean {
  const own = inputs.filter((input) => values.has(input));
  const isPair = own.length > 1 && own.some((input) => input !== '0' && input !== '');
  return (
    (own.some(isTelling) ||
      ((isPair || own.includes('2')) && answer.some((value) => isTelling(value) || value === '2'))) &&
    isExpected(answer, values)
  );
}

/** A test can expect true or false without writing it. */
function isExpected(answer: string[], values: ReadonlySet<string>): boolean {
  return (
    answer.length > 0 && answer.every((value) => values.has(value) || value === 'true' || value === 'false')
  );
}

function shapeOf(line: string): string {
  return line.replace(new RegExp(VALUE, 'g'), '#').replace(/,$/, '');
}
