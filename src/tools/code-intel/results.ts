// A language server's answers as the model reads them: each path once, and within a budget.
import type { ToolResult } from '../../agent/tool';
import { linesLabel } from '../../protocol/attachments';
import { clip, count } from '../../protocol/wording';
import { currentText } from '../../system/files';
import type { CodeSymbol, Problem, Span } from '../../system/language-servers';
import { splitLines } from '../../system/text/lines';
import { grouped } from '../../system/util';
import { isFreeToRead } from '../../system/workspace';
import type { ReadNeeds } from '../needs';

const MAX_DEFINITIONS = 20;
/** For all of them together. */
const MAX_DEFINITION_LINES = 40;
const MAX_REFERENCES = 100;
const MAX_SYMBOLS = 300;
const MAX_PROBLEMS = 50;
const MAX_LINE_CHARS = 300;
const HOLDS_LOCALS = /^(function|method|constructor)$/;

export async function describeDefinitions(needs: ReadNeeds, spans: Span[]): Promise<ToolResult> {
  const shown = spans.slice(0, MAX_DEFINITIONS);
  const most = Math.floor(MAX_DEFINITION_LINES / shown.length);
  const rows: string[] = [];
  for (const { path, line, endLine } of shown) {
    const lines = (await linesOf(needs, path)).slice(line - 1, Math.min(endLine, line + most - 1));
    rows.push(
      path + linesLabel({ line, endLine }),
      ...lines.map((text, index) => `${line + index}\t${clip(text, MAX_LINE_CHARS)}`),
    );
    if (lines.length > 0 && line + lines.length <= endLine)
      rows.push(`[read_file has the rest from offset ${line + lines.length}.]`);
  }
  if (spans.length > shown.length) rows.push(`[${spans.length} in all. Narrow path.]`);
  const location = shown[0] && { path: shown[0].path, line: shown[0].line };
  return { text: rows.join('\n'), view: { outcome: count(spans.length, 'place'), location } };
}

export async function describeReferences(needs: ReadNeeds, spans: Span[]): Promise<ToolResult> {
  const files = grouped(spans, ({ path }) => path);
  const rows: string[] = [];
  let room = MAX_REFERENCES;
  for (const [path, inFile] of files) {
    if (room <= 0) break;
    const lines = await linesOf(needs, path);
    const numbers = [...new Set(inFile.slice(0, room).map(({ nameLine }) => nameLine))].sort((a, b) => a - b);
    rows.push(
      path,
      ...numbers.map((line) => `${line}:${clip(lines[line - 1]?.trim() ?? '', MAX_LINE_CHARS)}`),
    );
    room -= inFile.length;
  }
  const outcome = count(spans.length, 'reference');
  if (spans.length > MAX_REFERENCES)
    rows.push(`[${outcome} in ${count(files.length, 'file')}. Use search in a folder to see the rest.]`);
  return { text: rows.join('\n'), view: { outcome } };
}

export function describeSymbols(all: CodeSymbol[], isAcrossFiles: boolean): ToolResult {
  const symbols = isAcrossFiles ? all : withoutLocals(all);
  const shown = symbols.slice(0, MAX_SYMBOLS);
  const rowOf = ({ kind, name, parents, ...span }: CodeSymbol): string =>
    `${linesLabel(span).slice(1)} ${kind} ${clip([...parents, name].join('.'), MAX_LINE_CHARS)}`;
  const rows = isAcrossFiles
    ? grouped(shown, ({ path }) => path).flatMap(([path, inFile]) => [path, ...inFile.map(rowOf)])
    : shown.map(rowOf);
  const outcome = count(symbols.length, 'symbol');
  if (symbols.length > shown.length) rows.push(`[${outcome} in all. Narrow them with symbol.]`);
  return { text: rows.join('\n') || 'No symbols. Use search instead.', view: { outcome } };
}

export function describeProblems(problems: Problem[], isOfFolder = false): ToolResult {
  const errors = problems.filter(({ severity }) => severity === 'error');
  const warnings = problems.filter(({ severity }) => severity === 'warning');
  const rows = grouped([...errors, ...warnings].slice(0, MAX_PROBLEMS), ({ path }) => path).flatMap(
    ([path, inFile]) => [
      path,
      ...inFile.map((problem) => `${problem.line}: ${problem.severity}: ${messageIn(problem)}`),
    ],
  );
  const outcome =
    problems.length > 0
      ? `${count(errors.length, 'error')}, ${count(warnings.length, 'warning')}`
      : isOfFolder
        ? 'None in open files'
        : 'No problems';
  if (problems.length === 0) rows.push(`${outcome}.`);
  if (problems.length > MAX_PROBLEMS) rows.push(`[${outcome} in all. Narrow path, or fix these first.]`);
  if (isOfFolder) rows.push('[Servers often check only open files: give a file to be sure.]');
  return { text: rows.join('\n'), view: { outcome } };
}

export function messageIn({ message }: Problem): string {
  return clip(message.replace(/\s+/g, ' '), 2 * MAX_LINE_CHARS);
}

/** They would be most of an outline. `symbols` are in the order of the file. */
function withoutLocals(symbols: CodeSymbol[]): CodeSymbol[] {
  let body: CodeSymbol | undefined;
  return symbols.filter((symbol) => {
    const holdsLocals = HOLDS_LOCALS.test(symbol.kind);
    const isInside = body && symbol.parents.length > body.parents.length && symbol.endLine <= body.endLine;
    if (!isInside) body = holdsLocals ? symbol : undefined;
    return !isInside || holdsLocals || symbol.kind === 'class';
  });
}

/** None of a file that the model would have to ask for. */
async function linesOf({ workspace, files, redactor, searcher }: ReadNeeds, path: string): Promise<string[]> {
  const place = await workspace.locate(path).catch(() => undefined);
  const text =
    place && isFreeToRead(place) && !searcher.isForbidden(path)
      ? await currentText(files, place.real).catch(() => undefined)
      : undefined;
  return text === undefined ? [] : splitLines(redactor.redact(text));
}
