#!/usr/bin/env node
import module from 'node:module';
import { join } from 'node:path';
import { version } from '../package.json';

// From Node 22, what is loaded after this is compiled only once.
(module as { enableCompileCache?: () => unknown }).enableCompileCache?.();
void import('./terminal/headless').then(async ({ runHeadless }) => {
  const installation = { version, injectedFolder: join(__dirname, 'injected') };
  process.exitCode = await runHeadless(process.argv.slice(2), installation);
});
