// The wait between two experiments in the scratch copy of a large repo, as the tests themselves see it.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { GREENLIGHT } from './agents.mjs';
import { repoWith } from './large.mjs';
import { folderWith, median, play } from './trial.mjs';

const testOf = (name, check) =>
  `require('node:test')('${name}', () => require('node:assert').ok(${check}));\n`;

export async function scratchCopy(runs) {
  const marks = join(folderWith(), 'marks');
  const files = {
    'package.json': '{ "scripts": { "test": "node mark.cjs && node --test limit.test.cjs; node mark.cjs" } }',
    'mark.cjs': `require('node:fs').appendFileSync(${JSON.stringify(marks)}, JSON.stringify([Date.now(), process.cwd()]) + '\\n');`,
    'limit.cjs': 'module.exports = 0;\n',
    'limit.test.cjs': `${testOf('is a number', "require('./limit.cjs') >= 0")}// More\n`,
  };
  const { cwd, statusMs } = await repoWith({ tracked: 30_000, ignored: 30_000, files });
  // The verdict comes after the last request, where `play` no longer looks at the memory.
  const peakFile = join(folderWith(), 'peak');
  const notePeak = `import { writeFileSync } from 'node:fs';
    process.on('exit', () => writeFileSync(${JSON.stringify(peakFile)}, String(process.resourceUsage().maxRSS)));`;
  const [node, ...args] = GREENLIGHT.command();
  const verifying = {
    command: () => [
      node,
      `--import=data:text/javascript,${encodeURIComponent(notePeak)}`,
      ...args,
      '--verify',
      '--no-variants',
    ],
  };
  const [firsts, laters, peaks] = [[], [], []];
  for (let run = 1; run <= runs; run++) {
    // A changed source and an added test call for a run of the baseline, and then the mirror.
    const added = testOf(`is at least ${run}`, `require('./limit.cjs') >= ${run}`);
    await play(verifying, cwd, [
      GREENLIGHT.edit(join(cwd, 'limit.cjs'), `= ${run - 1}`, `= ${run}`),
      GREENLIGHT.edit(join(cwd, 'limit.test.cjs'), '// More', `${added}// More`),
    ]);
    const times = readFileSync(marks, 'utf8').trim().split('\n').map(JSON.parse);
    const start = times.findLastIndex(([, where]) => where === cwd);
    const [realEnd, firstStart, firstEnd, secondStart] = times.slice(start).map(([at]) => at);
    assert.ok(secondStart, 'There were not two experiments in the copy.');
    firsts.push(firstStart - realEnd);
    laters.push(secondStart - firstEnd);
    peaks.push(readFileSync(peakFile, 'utf8') / 1024);
  }
  const status = statusMs();
  return {
    'Before the first experiment in 30,000 files and as many ignored, and `git status`, ms': [
      median(firsts),
      status,
    ],
    'Before the second, and `git status`, ms': [median(laters), status],
    'Peak memory with both, MiB': [median(peaks)],
  };
}
