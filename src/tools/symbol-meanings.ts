// What a name in a file stands for. A file can use several things of one name.
import { ToolError } from '../agent/tool';
import type { CodeSymbol, Language, SourceFile, Span } from '../system/language';
import { fullNameOf, isNamed, lastPartOf, placesOf, type Position } from './symbol-places';

export interface Meaning {
  /** With what it is declared in, where the server says. */
  name: string;
  place: Position;
  definitions: Span[];
}

/** The likeliest first, and never none. */
export async function meaningsOf(
  language: Language,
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
  language: Language,
  { path, line, nameLine }: Span,
  symbol: string,
): Promise<CodeSymbol | undefined> {
  const here = (await language.outline(path).catch(() => [])).filter(
    (each) => (each.nameLine === nameLine || each.line === line) && isNamed(each, lastPartOf(symbol)),
  );
  return here.find((each) => isNamed(each, symbol)) ?? here[0];
}
