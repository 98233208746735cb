// Picking settings out of a manifest, in a form that its layout and comments do not change.
import { parse as parseToml } from 'smol-toml';
import { compareText } from '../system/util';

/** The values whose dotted keys match. Throws when the text is not TOML. */
export function tomlValuesAt(keys: RegExp, text: string): [key: string, value: unknown][] {
  const visit = (value: unknown, key: string): [string, unknown][] => {
    if (keys.test(key)) return [[key, value]];
    const children = typeof value === 'object' && value !== null ? Object.entries(value) : [];
    return children.flatMap(([name, child]) => visit(child, key ? `${key}.${name}` : name));
  };
  return visit(parseToml(text), '').sort(([a], [b]) => compareText(a, b));
}

/** The bracketed blocks that begin where `start` matches, in a manifest that is code. */
export function blocksAfter(start: RegExp, text: string): string {
  const blocks = [...text.matchAll(start)].map(({ index }) => {
    let depth = 0;
    for (const bracket of text.slice(index).matchAll(/[{}[\]]/g)) {
      depth += '{['.includes(bracket[0]) ? 1 : -1;
      if (depth === 0) return text.slice(index, index + bracket.index);
    }
    return text.slice(index);
  });
  return withoutLayout(blocks);
}

export function withoutLayout(parts: string[] | null): string {
  return (parts ?? []).join('').replace(/^\s*#.*|\s/gm, '');
}
