// Files that are guarded only in part: manifests, and source with tests inside.
import type { SyntaxNode } from '@lezer/common';
import { languageOf, LANGUAGES } from '../../runners';
import { childrenOf, parseFile } from './outline';

/** Equal for two versions of a manifest that run the tests alike. `scripts` are those that the test command reaches. */
export function testSettingsIn(name: string, text: string, scripts: ReadonlySet<string>): string {
  const language = LANGUAGES.find(({ files }) => files.manifest.test(name));
  try {
    return JSON.stringify(language?.testSettingsIn(name, text, scripts) ?? text);
  } catch {
    // In one that is broken, any change may matter.
    return text;
  }
}

export interface SplitSource {
  /** The texts of its tests. */
  blocks: string[];
  /** Each keeps the file's line numbers, with the other part blank. */
  tests: string;
  source: string;
  /** The file with other texts in place of its tests. */
  withBlocks(blocks: string[]): string;
}

export async function splitSource(name: string, text: string): Promise<SplitSource> {
  const embedded = languageOf(name)?.syntax.embeddedTests;
  const find = (parent: SyntaxNode): SyntaxNode[] =>
    childrenOf(parent).flatMap((node) => {
      if (embedded?.isTest(node, text)) return [node];
      return /^(ModItem|DeclarationList|AttributeItem)$/.test(node.name) ? find(node) : [];
    });
  const file = embedded?.mayBeIn(text) ? await parseFile(name, text) : undefined;
  const nodes = file ? find(file.top) : [];
  const blocks = nodes.map(({ from, to }) => text.slice(from, to));
  const between = [...nodes, undefined].map((node, index) =>
    text.slice(nodes[index - 1]?.to ?? 0, node?.from),
  );
  const weave = (outer: string[], inner: string[]): string =>
    outer.map((part, index) => part + (inner[index] ?? '')).join('');
  const blank = (parts: string[]): string[] => parts.map((part) => part.replace(/[^\n]+/g, ''));
  return {
    blocks,
    tests: weave(blank(between), blocks),
    source: weave(between, blank(blocks)),
    withBlocks: (others) =>
      others.length === blocks.length ? weave(between, others) : [...between, ...others].join('\n'),
  };
}
