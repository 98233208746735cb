// What the sandbox adds to a command, with the same command in Full auto as the floor.
import assert from 'node:assert/strict';
import { delimiter } from 'node:path';
import { provideSandbox } from '../../test/support/toolchains.mjs';
import { commitAll } from '../../test/support/trees.mjs';
import { GREENLIGHT } from './agents.mjs';
import { folderWith, median, play } from './trial.mjs';

export async function inSandbox(runs) {
  provideSandbox();
  const path = process.env.PATH.split(delimiter);
  const confined = { ...GREENLIGHT, path, command: () => [...GREENLIGHT.command(), '--mode', 'sandbox'] };
  const cwd = folderWith({ '.github/workflows/test.yml': '', '.env': '', 'a.js': '' });
  commitAll(cwd);
  const calls = Array.from({ length: 21 }, () => GREENLIGHT.run(cwd, 'printf "[%s]" "$SANDBOX_RUNTIME"'));
  const trials = [[], []];
  for (let run = 0; run < runs; run++)
    for (const [index, agent] of [confined, GREENLIGHT].entries()) {
      const trial = await play(agent, cwd, calls);
      assert.ok(trial.results.every((text) => text.includes(agent === confined ? '[1]' : '[]')));
      trials[index].push(trial);
    }
  const of = (figure) => trials.map((each) => median(each.map(figure)));
  return {
    'Start to the end of the first command, in the sandbox, ms': of(({ startMs, gaps }) => startMs + gaps[0]),
    'A later command there, ms': of(({ gaps }) => median(gaps.slice(1))),
  };
}
