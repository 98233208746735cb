// Rust crates and workspaces. Their tests report through injected/cargo.ts.
import { dirname, join } from 'node:path';
import { readText } from '../../system/files';
import type { Language, Role } from '../language';
import { tomlValuesAt } from '../manifests';
import type { Launch, SuiteCommand } from '../runner';
import { intercept } from '../shims';

const TEST_SETTINGS =
  /^(test|patch|profile\.test)$|^[\w.-]+\.(test|doctest|harness|autotests|default-members)$/;
/** `#[cfg(test)]`, `#[cfg(all(test, unix))]`, `#[test]`, `#[tokio::test]` */
const TEST_ATTRIBUTE = /^#\[(cfg\((all\(([^()]*, *)?)?test\b|(\w+::)?test\b|rstest)/;
/** `#[cfg(test)] mod support;` */
const TEST_MODULE = /#\[cfg\(test\)\]\s*(?:pub\S* )?mod (\w+);/g;

export const rust: Language = {
  detect,
  attach,
  files: {
    code: /\.rs$/i,
    test: /(^|\/)tests\.rs$/i,
    configuration: /(^|\/)\.cargo\/config(\.toml)?$/i,
    manifest: /(^|\/)cargo\.toml$/i,
  },
  projectFiles: ['Cargo.toml'],
  testSettingsIn: (_name, text) => tomlValuesAt(TEST_SETTINGS, text),
  filesNamedBy: (path, read) =>
    [...(path.endsWith('.rs') ? read().matchAll(TEST_MODULE) : [])].flatMap(([, module]) =>
      [dirname(path), path.replace(/\.rs$/, '')].flatMap((folder): [string, Role][] => [
        [join(folder, `${module}.rs`), 'test'],
        [join(folder, `${module}`, 'mod.rs'), 'test'],
      ]),
    ),
  syntax: {
    parserFor: (name) =>
      /\.rs$/i.test(name) ? import('@lezer/rust').then(({ parser }) => parser) : undefined,
    imports: /^(pub )?use /,
    definition:
      /^[ \t]*(?:#\[.*?\] )*(?:pub(?:\(\w+\))? |async )*(?:fn|const|let|type|struct|enum|mod|static|macro_rules!) +(?:mut )?(\w+)/m,
    assertion: /(^|::)\w*assert\w*!?$/,
    failure: /^(panic|unreachable)!/,
    isHook: (name) => /^assert(_eq|_ne)?$/.test(name),
    listNodes: /^((Array|Tuple)Expression|BracketedTokens)$/,
    tableLead: /\bfor\b[^\n]*\bin +&?\s*$/,
    embeddedTests: {
      mayBeIn: () => true,
      isTest: (node, text) =>
        node.name === 'AttributeItem' &&
        node.getChildren('Attribute').some(({ from, to }) => TEST_ATTRIBUTE.test(text.slice(from, to))),
    },
    hasDoctests: true,
  },
  signs: {
    holdsTests: [/#\[test/],
    detectsTests: [/cfg!\([^)]*\btest\b|cfg\((\w+\()*test\b|cfg\(not\(debug_assertions/],
    patchesAssertions: [/macro_rules! *(debug_)?assert(_eq|_ne)?\b/],
  },
};

async function detect(folder: string): Promise<SuiteCommand[]> {
  const manifest = await readText(join(folder, 'Cargo.toml'));
  if (!manifest) return [];
  // Left to itself, a workspace whose root is a crate too tests only that crate.
  const isWhole = /^\s*\[workspace[\].]/m.test(manifest) && !/^\s*default-members\b/m.test(manifest);
  return [{ command: isWhole ? 'cargo test --workspace' : 'cargo test', cwd: folder }];
}

async function attach(launch: Launch): Promise<void> {
  // Cargo goes by file times, so in a shared build folder the copy and the project would run each other's code.
  const target = join(launch.suite.cwd, 'target');
  if (launch.isCopy) Object.assign(launch.env, { CARGO_TARGET_DIR: target, CARGO_BUILD_BUILD_DIR: target });
  await intercept('cargo', launch);
}
