// Prints the tables of docs/performance.md: `npm run bench -- [start reads long fix repo heavy copy output sandbox history editor] [--runs N] [--peers DIR]`.
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { buildVsix } from '../project.mjs';
import { FLOOR, GREENLIGHT, PEERS } from './agents.mjs';
import { scratchCopy } from './copy.mjs';
import { inEditor } from './editor.mjs';
import { history } from './history.mjs';
import { heavyRepo, largeOutput, largeRepo } from './large.mjs';
import { inSandbox } from './sandbox.mjs';
import { median } from './trial.mjs';
import { fix, reads, start } from './work.mjs';

const BY_AGENT = { start, reads: reads(200), long: reads(2_000), fix };
const ALONE = {
  repo: largeRepo,
  heavy: heavyRepo,
  copy: scratchCopy,
  output: largeOutput,
  sandbox: inSandbox,
  history,
  editor: inEditor,
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { runs: { type: 'string', default: '5' }, peers: { type: 'string' } },
});
const [all, runs] = [Object.keys({ ...BY_AGENT, ...ALONE }), Number(values.runs)];
const names = positionals.length > 0 ? positionals : all;
if (process.platform !== 'linux' || !(runs >= 1) || !names.every((name) => all.includes(name))) {
  console.error(`The bench needs Linux, and takes --runs N, --peers FOLDER and any of: ${all.join(', ')}.`);
  process.exit(2);
}

const shown = (number) =>
  number?.toLocaleString('en-US', { maximumFractionDigits: number < 20 ? 1 : 0 }) ?? '';
const printRow = (...cells) => console.log(`| ${cells.join(' | ')} |`);
const printFigures = (label, [own, floor, ...others]) =>
  printRow(label, shown(own), shown(floor), floor ? (own / floor).toFixed(2) : '', ...others.map(shown));

buildVsix();
const peers = values.peers && resolve(values.peers, join('node_modules', '.bin'));
const agents = [GREENLIGHT, FLOOR, ...(peers ? Object.values(PEERS) : [])];
const titles = ['Measure', 'Greenlight', 'Floor', 'Times the floor', ...(peers ? Object.keys(PEERS) : [])];
printRow(...titles);
printRow(...titles.map(() => '---'));

for (const name of names) {
  if (name in ALONE) {
    for (const [label, figures] of Object.entries(await ALONE[name](runs))) printFigures(label, figures);
    continue;
  }
  // In turns, so that a slow minute on the machine falls on all of them. A peer would summarise 2,000 steps.
  const playing = name === 'long' ? agents.slice(0, 2) : agents;
  const trials = playing.map(() => []);
  for (let run = 0; run < runs; run++)
    for (const [index, agent] of playing.entries())
      trials[index].push(await BY_AGENT[name](agent, { peers }));
  for (const label of Object.keys(trials[0][0]))
    printFigures(
      label,
      trials.map((ofAgent) => median(ofAgent.map((figures) => figures[label]))),
    );
}
