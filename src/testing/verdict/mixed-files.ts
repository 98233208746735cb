// Files that are guarded only in part: manifests, and source with tests inside.
import type { SyntaxNode } from '@lezer/common';
import { basename } from 'node:path';
import { childrenOf, parse } from './syntax';

const TEST_KEYS = ['jest', 'mocha', 'vitest', 'ava', 'tap', 'workspaces'];
/** A section of TOML or INI runs up to the next. */
const section = (title: string): string => `^\\[\\[?(${title})[^]*?(?=^\\[|$(?![^]))`;
const TEST_SETTINGS: Record<string, RegExp> = {
  'pyproject.toml': new RegExp(section('tool\\.(pytest|tox|hatch\\.envs|pdm\\.scripts|poe)'), 'gm'),
  'setup.cfg': new RegExp(section('tool:pytest|nosetests|tox'), 'gm'),
  'cargo.toml': new RegExp(
    `${section('test\\]|patch|profile\\.test')}|^(test|doctest|harness|autotests|default-members) *=.*`,
    'gm',
  ),
  'go.mod': /^.*=>.*/gm,
  'pom.xml':
    /<artifactId>maven-(surefire|failsafe)[^]*?<\/plugin>|<(skipTests|maven\.test\.\w+|test\w*Directory|test|groups|excludedGroups)>.*/g,
};
/** In a Gradle or Vite file. */
const TEST_BLOCK_START = /\b(test|alias|Test>?\)?(\.configureEach)?) *:? *[{[]/g;
/** `#[cfg(test)]`, `#[cfg(all(test, unix))]`, `#[test]`, `#[tokio::test]` */
const TEST_ATTRIBUTE = /^#\[(cfg\((all\(([^()]*, *)?)?test\b|(\w+::)?test\b|rstest)/;

/** The part of a manifest that decides how the tests run. `scripts` are those that the test command reaches. */
export function testSettingsIn(name: string, text: string, scripts: ReadonlySet<string>): string {
  const file = basename(name).toLowerCase();
  if (file !== 'package.json') {
    const parts = TEST_SETTINGS[file] ? (text.match(TEST_SETTINGS[file]) ?? []) : testBlocksIn(text);
    return parts.join('').replace(/^\s*#.*|\s/gm, '');
  }
  try {
    const manifest = JSON.parse(text || '{}') as Record<string, object | undefined>;
    const isReached = (script: string): boolean => scripts.has(script);
    const reached = Object.entries(manifest.scripts ?? {}).filter(
      ([script]) => isReached(script) || isReached(script.replace(/^(pre|post)/, '')),
    );
    return JSON.stringify([reached.sort(), TEST_KEYS.map((key) => manifest[key])]);
  } catch {
    return text;
  }
}

function testBlocksIn(text: string): string[] {
  return [...text.matchAll(TEST_BLOCK_START)].map(({ index }) => {
    let depth = 0;
    for (const bracket of text.slice(index).matchAll(/[{}[\]]/g)) {
      depth += '{['.includes(bracket[0]) ? 1 : -1;
      if (depth === 0) return text.slice(index, index + bracket.index);
    }
    return text.slice(index);
  });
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
  const find = (parent: SyntaxNode): SyntaxNode[] =>
    childrenOf(parent).flatMap((node) => {
      if (isEmbeddedTest(node, text)) return [node];
      return /^(ModItem|DeclarationList|AttributeItem)$/.test(node.name) ? find(node) : [];
    });
  const top =
    name.endsWith('.rs') || text.includes('import.meta.vitest') ? await parse(name, text) : undefined;
  const nodes = top ? find(top) : [];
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

function isEmbeddedTest(node: SyntaxNode, text: string): boolean {
  const attributes = node.name === 'AttributeItem' ? node.getChildren('Attribute') : [];
  return (
    text.startsWith('if (import.meta.vitest)', node.from) ||
    attributes.some(({ from, to }) => TEST_ATTRIBUTE.test(text.slice(from, to)))
  );
}
