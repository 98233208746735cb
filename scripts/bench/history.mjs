// Listing 2,000 stored conversations. The floor only finds their logs, and sorts them by date.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { withCopiesOfItsTurn } from '../../test/support/logs.mjs';
import { writeFiles } from '../../test/support/scratch.mjs';
import { findNode22 } from '../../test/support/toolchains.mjs';
import { GREENLIGHT } from './agents.mjs';
import { folderWith, median, play, PROMPT } from './trial.mjs';

const CONVERSATIONS = 2_000;
const MS_PER_TICK = 10;

const FLOOR = `
  const { readdirSync, statSync } = require('node:fs');
  const dated = readdirSync('.').map((id) => [id, statSync(id + '/log.jsonl').mtimeMs]);
  console.log(dated.sort((a, b) => b[1] - a[1]).join('\\n'));`;

export async function history(runs) {
  const [cwd, home] = [folderWith({ 'sums.js': 'export const total = 1 + 2;\n'.repeat(150) }), folderWith()];
  const read = GREENLIGHT.read(join(cwd, 'sums.js'));
  await play(GREENLIGHT, cwd, [read, GREENLIGHT.search(cwd, 'total'), read], { home });
  const found = readdirSync(home, { recursive: true }).find((name) => name.endsWith('log.jsonl'));
  const [log, parent] = [readFileSync(join(home, found), 'utf8'), dirname(dirname(join(home, found)))];
  const list = () => measured([GREENLIGHT.command()[1], '--list'], cwd, home);
  const ofOne = Array.from({ length: runs }, () => list().cpuMs);

  for (let index = 1; index < CONVERSATIONS; index++) writeFiles(parent, conversationLike(log, index));
  const [own, floor] = [[], []];
  while (own.length < runs) {
    const { cpuMs, printed } = list();
    assert.equal(new Set(printed.match(/ (Task|Renamed) \d+\./g)).size, CONVERSATIONS - 1);
    own.push(cpuMs);
    floor.push(measured(['--eval', FLOOR], parent, home).cpuMs);
  }
  return {
    'Listing 2,000 conversations, the whole process, ms of CPU': [median(own), median(floor)],
    'Of that, more than listing one, ms of CPU': [median(own) - median(ofOne)],
  };
}

/** They have 1 to 10 turns. One in 10 has been renamed, and one in 20 starts with a pasted file of 100 KB. */
function conversationLike(log, index) {
  const id = `2026-01-01-${index.toString(16).padStart(8, '0')}`;
  const pasted = { from: 'paste', label: 'crash.log', text: 'at total (sums.js:1)\n'.repeat(5_000) };
  const first = { text: `Task ${index}.`, attachments: index % 20 === 1 ? [pasted] : undefined };
  return {
    [`${id}/log.jsonl`]: withCopiesOfItsTurn(log, 1 + (index % 10)).replace(
      `"text":"${PROMPT}"`,
      JSON.stringify(first).slice(1, -1),
    ),
    ...(index % 10 === 0 && { [`${id}/title`]: `Renamed ${index}.` }),
  };
}

function measured(args, cwd, home) {
  const [node, before] = [findNode22(), cpuOfChildrenMs()];
  const env = { PATH: '/usr/bin:/bin', HOME: home, TMPDIR: home };
  const printed = execFileSync(node, args, { cwd, env, encoding: 'utf8' });
  return { printed, cpuMs: cpuOfChildrenMs() - before };
}

/** User and system time, of those that have ended. */
function cpuOfChildrenMs() {
  const [user, system] = readFileSync('/proc/self/stat', 'utf8').split(') ')[1].split(' ').slice(13);
  return (Number(user) + Number(system)) * MS_PER_TICK;
}
