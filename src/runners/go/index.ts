// Go modules and workspaces. Their tests report through injected/go.ts.
import { join, resolve } from 'node:path';
import { readText } from '../../system/files';
import { contains, has, resolveLinks } from '../../system/paths';
import type { Language } from '../language';
import { withoutLayout } from '../manifests';
import type { SuiteCommand } from '../runner';
import { intercept } from '../shims';

export const go: Language = {
  detect,
  attach: (launch) => intercept('go', launch),
  files: {
    code: /\.go$/i,
    test: /_test\.go$/i,
    configuration: /(^|\/)go\.work$/i,
    manifest: /(^|\/)go\.mod$/i,
  },
  projectFiles: ['go.mod'],
  testSettingsIn: (_name, text) => withoutLayout(text.match(/^.*=>.*/gm)),
  syntax: {
    parserFor: (name) => (/\.go$/i.test(name) ? import('@lezer/go').then(({ parser }) => parser) : undefined),
    imports: /^(import|package)\b/,
    // A method's name takes in its receiver's type.
    definition: /^func \((?:\w+ )?\*?(.*?\) \w+)|^(?:func|const|var|type) +(\w+)|^[ \t]*(\w+) *=(?!=)/m,
    testCall: /^t\.Run\(/,
    assertion: /^(assert\w*|require|is)\b/,
    failure: /^t\.(Error|Fatal|Fail)/,
    isHook: (name) => name === 'init' || name === 'TestMain',
    listNodes: /^LiteralValue$/,
    checkedComment: /^func Example[^]*?(\/\/ *(unordered )?output:[^]*)/i,
  },
  signs: {
    holdsTests: [/\bfunc Test/],
    importsTestLibrary: [/(?<=\n)\s*(import +)?"testing"(?=\n)/],
    detectsTests: [/testing\.Testing\(|flag\.Lookup\("test\./],
  },
};

/** `./...` stops at the edge of a module, so each module of a workspace is a suite. */
async function detect(folder: string, root: string): Promise<SuiteCommand[]> {
  const used = usedFolders(await readText(join(folder, 'go.work')));
  const paths = used.length > 0 ? used : ['.'];
  const modules = await Promise.all(paths.map((path) => resolveLinks(resolve(folder, path))));
  return modules
    .filter((cwd) => contains(root, cwd) && has(cwd, 'go.mod'))
    .map((cwd) => ({ command: 'go test ./...', cwd }));
}

function usedFolders(workFile: string): string[] {
  return [...workFile.replace(/\/\/.*/g, '').matchAll(/^\s*use\b\s*(?:\(([^)]*)\)|(.+))/gm)]
    .flatMap(([, block, single]) => (block ?? single)?.match(/".*?"|`.*?`|\S+/g) ?? [])
    .map((word) => word.replace(/^["`]|["`]$/g, ''));
}
