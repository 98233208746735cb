// Carries an edit of a notebook's cells, as they are shown, over to its JSON. No other byte of that changes.
import { randomUUID } from 'node:crypto';
import { parseTree, type Node } from 'jsonc-parser';
import { cellsOf, HEADING, sectionsOf, type Section } from './notebook';
import { commonEnds } from './text/hunks';
import { splice, withEndingsOf, type Replacement } from './text/line-endings';
import { occurrences } from './text/lines';

/** One character, as a JSON string spells it. */
const SPELLING = /\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|./gsu;

/** Where `part` starts in the shown cells, with some of a cell's source or a whole heading in it. */
export function matchesIn(cells: string, part: string): number[] {
  const sections = sectionsOf(cells);
  let index = 0;
  return [...occurrences(cells, part)].filter((at) => {
    const after = at + part.length;
    while ((sections[index]?.end ?? Infinity) <= at) index++;
    return sections.slice(index, index + 2).some(({ kind, start, textStart }) => {
      const hasHeading = at <= start && after >= textStart - 1;
      return hasHeading || (kind !== undefined && after > textStart);
    });
  });
}

/** `replacement` is of the shown cells. */
export function editCells(json: string, replacement: Replacement): { text: string; replaced: number } {
  const shown = cellsOf(json) ?? '';
  const { text: edited, replaced } = splice(shown, replacement);
  const [before, after] = [sectionsOf(shown), sectionsOf(edited)];
  const isJoined = strayHeadings(edited) > strayHeadings(shown) + replaced * strayHeadings(replacement.plain);
  if (isJoined || edited.slice(0, after[0]?.start).trim())
    throw new Error(
      'Nothing was written: each cell must start with a line of its own, such as [Cell: code].',
    );
  const origins = originsOf(before, after);
  checkOutputs(before, after, new Set(origins.values()));

  const root = parseTree(json) as Node;
  const list = fieldOf(root, 'cells') as Node;
  const hasIds = Number(fieldOf(root, 'nbformat_minor')?.value) >= 5;
  const cells = after
    .filter(({ kind }) => kind)
    .map((cell) => {
      const origin = origins.get(cell);
      const node = origin && list.children?.[(origin.number ?? 0) - 1];
      if (!node) return newCell(json, list, cell, hasIds);
      if (cell.text === origin.text) return json.slice(node.offset, endOf(node));
      const source = fieldOf(node, 'source') as Node;
      const changed = sourceWith(json, source, cell.text);
      return json.slice(node.offset, source.offset) + changed + json.slice(endOf(source), endOf(node));
    });
  const text = json.slice(0, list.offset) + listWith(json, list, cells) + json.slice(endOf(list));
  if (text === json) throw new Error('The cells would stay as they are, so nothing was written.');
  return { text, replaced };
}

/** How many headings share their line with other text. */
function strayHeadings(text: string): number {
  return [...text.matchAll(new RegExp(HEADING, 'g'))].length - sectionsOf(text).length;
}

/** The old cell that each cell was. Its text tells that better than its number, which the model may have counted on. */
function originsOf(before: Section[], after: Section[]): Map<Section, Section> {
  const origins = new Map<Section, Section>();
  const unclaimed = new Set(before.filter(({ kind }) => kind));
  const byNumber = ({ kind, number }: Section): string => `${kind} ${number}`;
  const byText = ({ kind, text }: Section): string => `${kind} ${text.trimEnd()}`;
  for (const keyOf of [(cell: Section): string => `${cell.number} ${byText(cell)}`, byText, byNumber]) {
    const alike = new Map<string, Section[]>();
    for (const old of unclaimed) alike.set(keyOf(old), [...(alike.get(keyOf(old)) ?? []), old]);
    for (const cell of after.filter((each) => !origins.has(each))) {
      const old = alike.get(keyOf(cell))?.shift();
      if (!old) continue;
      origins.set(cell, old);
      unclaimed.delete(old);
    }
  }
  return origins;
}

/** An output stays with its cell wherever the edit leaves its text, so a change to that text would be lost. */
function checkOutputs(before: Section[], after: Section[], kept: Set<Section | undefined>): void {
  const outputsIn = (sections: Section[]): Set<string> =>
    new Set(sections.flatMap(({ kind, text }) => (kind ? [] : text.trimEnd())));
  const [old, left] = [outputsIn(before), outputsIn(after)];
  const due = outputsIn(before.filter((_, index) => kept.has(before[index - 1])));
  if ([...left].some((text) => !old.has(text)) || [...due].some((text) => !left.has(text)))
    throw new Error(
      'Nothing was written: an [Output] cannot be edited, and goes only with its cell. Leave it as it is.',
    );
}

/** The JSON of a source with another text, as one string or a list of lines, whichever it was. */
function sourceWith(json: string, source: Node, plain: string): string {
  const strings = source.children ?? [source];
  const old = strings.map(({ value }) => value as string).join('');
  const shown = old.trimEnd();
  const characters = [...(withEndingsOf(shown, plain, '\n') + old.slice(shown.length))];
  const raw = strings.map((node) => json.slice(node.offset + 1, endOf(node) - 1)).join('');
  const spelled = respell([...old], raw.match(SPELLING) ?? [], characters);
  if (source.type === 'string') return `"${spelled.join('')}"`;
  const lines = [''];
  for (const [index, spelling] of spelled.entries()) {
    lines[lines.length - 1] += spelling;
    if (characters[index] === '\n') lines.push('');
  }
  return listWith(
    json,
    source,
    lines.filter(Boolean).map((line) => `"${line}"`),
  );
}

/** Around the change, each character keeps its escape. Within it, each is spelled as elsewhere in the cell. */
function respell(old: string[], spellings: string[], characters: string[]): string[] {
  const usual = new Map(spellings.map((spelling) => [JSON.parse(`"${spelling}"`) as string, spelling]));
  // Half an emoji in each of two lines would put the two lists out of step.
  const { head, tail } = old.length === spellings.length ? commonEnds(old, characters) : { head: 0, tail: 0 };
  const changed = characters
    .slice(head, characters.length - tail)
    .map((character) => usual.get(character) ?? JSON.stringify(character).slice(1, -1));
  return [...spellings.slice(0, head), ...changed, ...spellings.slice(spellings.length - tail)];
}

function newCell(json: string, list: Node, { kind, text }: Section, hasId: boolean): string {
  const isCode = kind === 'code';
  const cell = {
    cell_type: kind,
    execution_count: isCode ? null : undefined,
    id: hasId ? randomUUID().slice(0, 8) : undefined,
    metadata: {},
    outputs: isCode ? [] : undefined,
    source: text.trimEnd().match(/[^\n]*\n|[^\n]+/g) ?? [],
  };
  const [step, margin] = [indentOf(json), marginOf(json, list)];
  return JSON.stringify(cell, undefined, step).replaceAll('\n', margin + step);
}

/** The JSON of a list with other items, laid out as it was. */
function listWith(json: string, list: Node, items: string[]): string {
  if (items.length === 0) return '[]';
  const old = list.children ?? [];
  const [first, last] = [old[0], old.at(-1)];
  const margin = marginOf(json, list);
  const opening = first ? json.slice(list.offset + 1, first.offset) : margin && margin + indentOf(json);
  const closing = last ? json.slice(endOf(last), endOf(list) - 1) : margin;
  const commas = old.slice(1).map((node, index) => json.slice(endOf(old[index] as Node), node.offset));
  const commaBefore = (index: number): string => commas[index - 1] ?? commas.at(-1) ?? `,${opening}`;
  return `[${items.map((item, index) => (index === 0 ? opening : commaBefore(index)) + item).join('')}${closing}]`;
}

/** One level of the file's indentation. Empty where it is all on one line. */
function indentOf(json: string): string {
  return /^\s*\{[ \t]*[\r\n]+([ \t]*)/.exec(json)?.[1] ?? '';
}

/** The line break and indentation before the key of a value. Empty where the key does not start a line. */
function marginOf(json: string, { parent }: Node): string {
  const end = parent?.offset ?? 0;
  let start = end;
  while (/\s/.test(json.charAt(start - 1))) start--;
  return /\r?\n[ \t]*$/.exec(json.slice(start, end))?.[0] ?? '';
}

/** Of two fields with one name, the last counts, as in JSON.parse. */
function fieldOf(object: Node, name: string): Node | undefined {
  return object.children?.findLast(({ children }) => children?.[0]?.value === name)?.children?.[1];
}

function endOf({ offset, length }: Node): number {
  return offset + length;
}
