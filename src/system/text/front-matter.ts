// The YAML at the top of a Markdown file.

const BLOCK = /^\s*---[ \t]*\n(?:([^]*?)\n)??---[ \t]*(?:\n|$)/;
/** A plain value with a colon or brackets in it, which YAML refuses and other agents take. */
const LOOSE_VALUE = /^([\w-]+): +(?![>|"'])(.*\S.*(?:\n +\S.*)*)$/gm;

/** Rejects with why the front matter cannot be read. `plain` has plain line endings. */
export async function splitFrontMatter(
  plain: string,
): Promise<{ fields?: Map<string, string>; body: string }> {
  const [block, yaml = ''] = BLOCK.exec(plain) ?? [];
  if (block === undefined) return { body: plain.trim() };
  const { parseDocument } = await import('yaml');
  const options = { schema: 'failsafe', uniqueKeys: false, prettyErrors: false };
  let document = parseDocument(yaml, options);
  const [error] = document.errors;
  if (error) {
    const quoted = (_line: string, name: string, value: string): string =>
      `${name}: ${JSON.stringify(value)}`;
    document = parseDocument(yaml.replace(LOOSE_VALUE, quoted), options);
    const line = yaml.slice(0, error.pos[0]).split('\n').length + 1;
    if (document.errors.length > 0)
      throw new Error(`Its front matter is not valid YAML, in line ${line}: ${error.message}.`);
  }
  const written: unknown = document.toJS() ?? {};
  // Prose between two rules.
  if (typeof written !== 'object' || Array.isArray(written)) return { body: plain.trim() };
  const entries = Object.entries(written as object).map(
    ([name, value]) =>
      [
        name.toLowerCase(),
        typeof value === 'string'
          ? value.replace(/\s+/g, ' ').trim()
          : JSON.stringify(value).replaceAll('"', ''),
      ] as const,
  );
  return { fields: new Map(entries), body: plain.slice(block.length).trim() };
}
