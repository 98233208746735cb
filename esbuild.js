const { cpSync, rmSync } = require('node:fs');
const { join } = require('node:path');
const { build } = require('esbuild');
const { dependencies } = require('./package.json');

const shared = { absWorkingDir: __dirname, bundle: true, minify: true, logLevel: 'warning' };
const node = {
  ...shared,
  platform: 'node',
  target: 'node20',
  // The bundles are CommonJS, and fdir passes `import.meta.url` to `createRequire`, which takes a path too.
  define: { 'import.meta.url': '__filename' },
  // Its main file loads its parts in a way that no bundler can follow.
  alias: { 'jsonc-parser': 'jsonc-parser/lib/esm/main.js' },
};

// It is loaded only for a server, so no start pays for reading it.
const MCP_CLIENT = './client/mcp-client.js';

rmSync(join(__dirname, 'dist'), { recursive: true, force: true });
cpSync(join(__dirname, 'src/testing/injected/python'), join(__dirname, 'dist/injected/python'), {
  recursive: true,
});
Promise.all([
  build({
    ...node,
    entryPoints: ['src/extension.ts'],
    outdir: 'dist',
    external: ['vscode', MCP_CLIENT],
    supported: { 'dynamic-import': false },
    sourcemap: true,
  }),
  build({
    ...node,
    entryPoints: ['src/cli.ts'],
    outdir: 'dist',
    external: [...Object.keys(dependencies), MCP_CLIENT],
  }),
  build({ ...node, entryPoints: ['src/mcp/client/mcp-client.ts'], outdir: 'dist/client' }),
  // These run inside the user's test processes, on whichever Node the project uses.
  build({
    ...node,
    entryPoints: [
      'preload',
      'node-reporter',
      'mocha-reporter',
      'jest-reporter',
      'jest-filter',
      'vitest-reporter',
    ].map((name) => `src/testing/injected/${name}.ts`),
    outdir: 'dist/injected',
    target: 'node14',
    minify: false,
  }),
  build({ ...node, entryPoints: ['src/testing/injected/shim.ts'], outdir: 'dist/injected' }),
  build({
    ...shared,
    entryPoints: { main: 'src/webview/main.tsx', style: 'src/webview/styles/index.css' },
    outdir: 'dist/webview',
    target: 'es2023',
    loader: { '.ttf': 'file' },
  }),
]).catch(() => {
  // esbuild has already printed the errors.
  process.exitCode = 1;
});
