// Where a name stands in a file and what it stands for there, so that the model never counts columns.
import { ToolError } from '../../agent/tool';
import type { CodeSymbol, LanguageServers, SourceFile, Span } from '../../system/language-servers';
import { occurrences, splitLines } from '../../system/text/lines';

export interface Meaning {
  /** With what it is declared in, where the server says. */
  name: string;
  place: Position;
  definitions: Span[];
}

/** The likeliest first, and never none. */
export async function meaningsOf(
  language: LanguageServers,
  file: SourceFile,
  symbol: string,
  line: number | undefined,
): Promise<[Meaning, ...Meaning[]]> {
  const outline = await language.outline(file.path);
  const places = placesOf(symbol, file.text, outline, line);
  if (places.length === 0)
    throw new ToolError('Not found', `${symbol} is not in that file. Give a file that uses it, or a folder.`);
  const fitting = new Map<string, Meaning>();
  const others = new Set<string>();
  for (const place of places) {
    // A name in a comment or a string gets no answer, and from some servers nor does a declaration.
    const located = await file.locate('definition', place.line, place.column);
    const definitions = located[0]
      ? located
      : outline.filter((each) => each.nameLine === place.line && isNamed(each, symbol));
    const [first] = definitions;
    const key = `${first?.path}:${first?.nameLine}`;
    if (!first || fitting.has(key)) continue;
    const declared = await declarationAt(language, first, symbol);
    if (declared && !place.isSpelledOut && !isNamed(declared, symbol)) others.add(fullNameOf(declared));
    else fitting.set(key, { name: declared ? fullNameOf(declared) : symbol, place, definitions });
    if (line && fitting.size > 0) break;
  }
  const [best, ...rest] = fitting.values();
  if (best) return [best, ...rest];
  const advice = others.size > 0 ? `It knows ${[...others].join(', ')} there.` : 'Use search instead.';
  throw new ToolError('Not found', `The language server knows no ${symbol} in ${file.path}. ${advice}`);
}

/** Only a file's outline says what a symbol is declared in. */
export async function declarationAt(
  language: LanguageServers,
  { path, line, nameLine }: Span,
  symbol: string,
): Promise<CodeSymbol | undefined> {
  const here = (await language.outline(path).catch(() => [])).filter(
    (each) => (each.nameLine === nameLine || each.line === line) && isNamed(each, lastPartOf(symbol)),
  );
  return here.find((each) => isNamed(each, symbol)) ?? here[0];
}

const MAX_TRIED = 12;
const NAME = /[\p{L}\p{N}_$][\p{L}\p{N}\p{M}_$-]*/gu;
const NAME_CHARACTER = /[\p{L}\p{N}_$]/u;

export interface Position {
  line: number;
  column: number;
  /** With all that `symbol` has before it, which can be a variable. */
  isSpelledOut: boolean;
}

/** `save` of `Cart.save()`, of `Cart::save` and of `(*Cart).save`. */
export function lastPartOf(symbol: string): string {
  return partsOf(symbol).at(-1) ?? '';
}

export function fullNameOf({ name, parents }: CodeSymbol): string {
  return [...parents, name].join('.');
}

/** What comes before a name that is declared in nothing can be its module. */
export function isNamed({ name, parents }: CodeSymbol, symbol: string): boolean {
  const [wanted, owner] = partsOf(symbol).reverse();
  const [own, ...owners] = [...parents, name].flatMap(partsOf).reverse();
  return own === wanted && (owner === undefined || owners.length === 0 || owners.includes(owner));
}

/** The likeliest first: nearest to `line`, or else its declaration, and then where it is spelled out in full. */
export function placesOf(
  symbol: string,
  text: string,
  outline: CodeSymbol[],
  line: number | undefined,
): Position[] {
  const word = lastPartOf(symbol);
  const declarations = outline.filter((each) => isNamed(each, symbol));
  const places: (Position & { rank: number })[] = [];
  for (const [index, row] of splitLines(text).entries()) {
    for (const at of occurrences(row, word)) {
      if (NAME_CHARACTER.test(`${row[at - 1] ?? ''}${row[at + word.length] ?? ''}`)) continue;
      const declaration = declarations.find(({ nameLine }) => nameLine === index + 1);
      const isSpelledOut = row.endsWith(symbol, at + word.length);
      const likelihood = declaration ? 1 - 1 / (declaration.parents.length + 1) : 2 - Number(isSpelledOut);
      places.push({
        line: index + 1,
        column: at + 1,
        isSpelledOut,
        rank: 3 * (line ? Math.abs(index + 1 - line) : 0) + likelihood,
      });
    }
  }
  return places.sort((a, b) => a.rank - b.rank).slice(0, MAX_TRIED);
}

function partsOf(symbol: string): string[] {
  return (
    symbol
      .replace(/(?<=[\p{L}\p{N}_$])[(<].*$/u, '')
      .replaceAll('->', '.')
      .match(NAME) ?? []
  );
}
