#!/usr/bin/env node
import module from 'node:module';
import { join } from 'node:path';

// From Node 22, what is loaded after this is compiled only once.
(module as { enableCompileCache?: () => unknown }).enableCompileCache?.();
void import('./terminal/headless').then(async ({ runHeadless }) => {
  process.exitCode = await runHeadless(process.argv.slice(2), join(__dirname, 'injected'));
});
