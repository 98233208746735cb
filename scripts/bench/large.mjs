// Greenlight's tools on large inputs, each beside the program that sets its floor.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { rgPath } from '@vscode/ripgrep';
import { writeFiles } from '../../test/support/scratch.mjs';
import { run } from '../project.mjs';
import { GREENLIGHT } from './agents.mjs';
import { folderWith, median, play } from './trial.mjs';

const times = (amount, make) => Array.from({ length: amount }, make);

function timeOf(program, args, cwd) {
  const startedAt = performance.now();
  run(program, args, { cwd, stdio: ['ignore', 'pipe', 'pipe'] });
  return performance.now() - startedAt;
}

const SMALL_FILE = '// The rest of a small file\n'.repeat(16);

function addSmallFiles(cwd, top, amount) {
  for (let folder = 0; folder < amount / 100; folder++) {
    const files = times(100, (_, file) => [
      `${top}/p${folder % 50}/m${folder}/f${file}.js`,
      `export const v${folder}_${file}_ = 1;\n${SMALL_FILE}`,
    ]);
    writeFiles(cwd, Object.fromEntries(files));
  }
}

/** A repo with packed objects, as a clone has them. */
export async function repoWith({ tracked = 100, ignored = 0, megabytes = 0, files = {} }) {
  const cwd = folderWith({ '.gitignore': 'dist/\n*.log\n', ...files });
  addSmallFiles(cwd, 'packages', tracked);
  addSmallFiles(cwd, 'dist', ignored);
  for (let file = 0; file < megabytes / 2; file++)
    writeFiles(cwd, { [`assets/${file}.png`]: randomBytes(2 * 2 ** 20) });
  const git = (...args) =>
    timeOf('git', ['-c', 'gc.auto=0', '-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], cwd);
  for (const args of [['init'], ['add', '.'], ['commit', '-qm', 'All'], ['repack', '-adq', '--window=0']])
    git(...args);
  // Both git and Greenlight read a file again that has only just changed.
  await delay(2_500);
  git('status');
  run('sync', []);
  return { cwd, statusMs: () => median(times(5, () => git('status'))) };
}

/** Each run has an empty state folder. `true` would count as looking, and take no snapshot. */
async function commandsIn({ cwd, statusMs }, runs, amount) {
  const trials = [];
  for (let run = 0; run < runs; run++) {
    const calls = times(amount, () => GREENLIGHT.run(cwd, ':'));
    const { startMs, gaps, peaks, results } = await play(GREENLIGHT, cwd, calls);
    assert.ok(results.every((result) => result.includes('exit 0')));
    const [first, ...later] = gaps;
    trials.push({ startMs, first, later: median(later), peak: peaks.at(-1), status: statusMs() });
  }
  return (figure) => median(trials.map((trial) => trial[figure]));
}

export async function largeRepo(runs) {
  const figures = {};
  for (const amount of [30_000, 100_000]) {
    const repo = await repoWith({ tracked: amount, ignored: amount });
    const of = await commandsIn(repo, runs, 6);
    const searches = times(7, () => GREENLIGHT.search(repo.cwd, 'v200_50_'));
    const { gaps, results } = await play(GREENLIGHT, repo.cwd, searches);
    assert.match(results[0], /f50\.js/);
    const where = `${amount.toLocaleString('en-US')} tracked files and as many ignored`;
    Object.assign(figures, {
      [`Start to first request in ${where}, ms`]: [of('startMs')],
      [`The first command in ${where}, and \`git status\`, ms`]: [of('first'), of('status')],
      [`A later command in ${where}, and \`git status\`, ms`]: [of('later'), of('status')],
      [`Peak memory in ${where}, MiB`]: [of('peak')],
      [`\`search\` in ${where}, and ripgrep alone, ms`]: [
        median(gaps),
        median(times(7, () => timeOf(rgPath, ['v200_50_', '.'], repo.cwd))),
      ],
    });
  }
  return figures;
}

export async function heavyRepo(runs) {
  const firstIn = async (contents) => (await commandsIn(await repoWith(contents), runs, 1))('first');
  const plain = await firstIn({});
  return {
    'More for the first command with 400 MB of tracked assets, ms': [
      (await firstIn({ megabytes: 400 })) - plain,
    ],
    'More for it with 50,000 ignored build files, ms': [(await firstIn({ ignored: 50_000 })) - plain],
  };
}

export async function largeOutput() {
  const cwd = folderWith();
  const calls = ['true', 'yes 12:00:01 INFO Served /orders/42 in 3 ms | head -c 1000000000'].map((command) =>
    GREENLIGHT.run(cwd, command),
  );
  const { peaks, gaps, results } = await play(GREENLIGHT, cwd, calls);
  assert.match(results[1], /\d{9} characters cut/);
  return {
    'More memory for a command that prints 1 GB, MiB': [peaks[2] - peaks[1]],
    'Its time, ms': [gaps[1]],
  };
}
