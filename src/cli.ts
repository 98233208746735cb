#!/usr/bin/env node
import { join } from 'node:path';
import { version } from '../package.json';
import { runHeadless } from './terminal/headless';

void runHeadless(process.argv.slice(2), { version, injectedFolder: join(__dirname, 'injected') }).then(
  (code) => {
    process.exitCode = code;
  },
);
