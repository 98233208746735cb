// Preloaded into the command line. KILLED_AT=writeFile:NAME ends it hard in the middle of that call on that file.
const fs = require('node:fs');
const { basename } = require('node:path');

const [call, name] = process.env.KILLED_AT.split(':');
const real = fs.promises[call];

fs.promises[call] = (...args) => {
  if (!args.some((arg) => typeof arg === 'string' && basename(arg) === name)) return real(...args);
  if (call === 'writeFile') fs.writeFileSync(args[0], args[1].subarray(0, 3));
  return new Promise(() => process.kill(process.pid, 'SIGKILL'));
};
