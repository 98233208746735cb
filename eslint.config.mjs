import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** Imports point one way: each folder of `src` names those that it may use. */
const MAY_IMPORT = {
  protocol: [],
  webview: ['protocol'],
  system: ['protocol'],
  testing: ['protocol', 'system'],
  agent: ['protocol', 'system'],
  changes: ['protocol', 'system'],
  mcp: ['protocol', 'system'],
  tools: ['protocol', 'system', 'testing', 'agent', 'changes', 'mcp'],
  conversation: ['protocol', 'system', 'testing', 'agent', 'changes', 'mcp', 'tools'],
  terminal: ['protocol', 'system', 'mcp', 'conversation'],
  editor: ['protocol', 'system', 'changes', 'mcp', 'conversation'],
};

function importRules(folder, { mayUse = [] } = {}) {
  const others = Object.keys(MAY_IMPORT).filter(
    (other) => other !== folder && !MAY_IMPORT[folder].includes(other),
  );
  const patterns = [
    { regex: `^(\\.\\./)+(${others.join('|')})/`, message: 'See MAY_IMPORT in eslint.config.mjs.' },
    folder !== 'editor' && { regex: '^vscode$', message: 'Only editor/ uses the editor.' },
    ['protocol', 'webview'].includes(folder) && { regex: '^node:', message: 'This code runs in the panel.' },
    !mayUse.includes('sdk') && {
      regex: '^@anthropic-ai/',
      allowTypeImports: true,
      message: 'Go through agent/anthropic.ts.',
    },
    !mayUse.includes('processes') && { regex: 'child_process$', message: 'Go through system/process.ts.' },
  ];
  return { '@typescript-eslint/no-restricted-imports': ['error', { patterns: patterns.filter(Boolean) }] };
}

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'prefer-const': 'error', 'max-lines': ['error', 400] } },
  { files: ['**/*.{js,mjs,cjs}'], languageOptions: { globals: globals.node } },
  { files: ['test/**'], languageOptions: { globals: globals.mocha } },
  {
    files: ['src/**/*.{ts,tsx}'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
      'max-lines': ['error', 250],
    },
  },
  Object.keys(MAY_IMPORT).map((folder) => ({
    files: [`src/${folder}/**/*.{ts,tsx}`],
    rules: importRules(folder),
  })),
  { files: ['src/agent/anthropic.ts'], rules: importRules('agent', { mayUse: ['sdk'] }) },
  { files: ['src/system/process.ts'], rules: importRules('system', { mayUse: ['processes'] }) },
  // They run in the user's test processes, not in ours.
  {
    files: ['src/testing/injected/{preload,shim}.ts'],
    rules: importRules('testing', { mayUse: ['processes'] }),
  },
);
