// Random work on plain, ignored and secrets files, with a second writer, reloads and kills, and then ways back.
// GREENLIGHT_SEED and GREENLIGHT_RUNS try others.
import assert from 'node:assert/strict';
import { appendFileSync, rmSync, statSync } from 'node:fs';
import fc from 'fast-check';
import { call } from '../stand-in/server.mjs';
import { DONE, startReviewing, twinOf } from '../support/agent.mjs';
import { killedAt, runCli } from '../support/cli.mjs';
import { until, writeFiles } from '../support/scratch.mjs';
import { seededRuns } from '../support/seeds.mjs';
import { treeOf } from '../support/trees.mjs';

const USERS = ['a', 'dir/b', 'ignored.txt', 'ignored/c', '.env', 'key.pem'];
const FILES = {
  '.gitignore': 'ignored*\n.env*\n',
  ...Object.fromEntries(USERS.map((name) => [name, `first\n<${name}>\nlast\n`])),
};

const name = fc.constantFrom(...USERS, 'dir', 'ignored', 'new', 'ignored.new', '.env.local');
const command = fc
  .array(
    fc.oneof(
      name.map((a) => `rm -rf ${a}`),
      name.map((a) => `echo agent >> ${a}`),
      fc.tuple(fc.constantFrom('mv', 'mv', 'cp -R'), name, name).map((words) => words.join(' ')),
      fc.tuple(name, name, name).map(([a, b, to]) => `cat ${a} ${b} > packed; mv packed ${to}`),
    ),
    { minLength: 1, maxLength: 3 },
  )
  .map((all) => all.join('; '));
const often = (arbitrary, weight) => ({ arbitrary, weight });
const work = fc.oneof(
  often(fc.tuple(fc.constant('runs'), command), 10),
  often(fc.tuple(fc.constant('edits'), name), 2),
  often(fc.tuple(fc.constant('userWrites'), name), 2),
  often(fc.tuple(fc.constant('runsBesideAnother'), command), 2),
  often(fc.tuple(fc.constant('reloads')), 2),
  often(fc.tuple(fc.constant('isKilledIn'), command), 1),
);
const wayBack = fc.oneof(
  often(fc.tuple(fc.constant('undoAll')), 5),
  often(fc.tuple(fc.constant('rewind'), fc.nat()), 6),
  often(fc.tuple(fc.constant('killedUndo'), fc.constantFrom('rename', 'unlink'), name), 1),
);

const editOf = (agent, file, added) =>
  call('edit_file', {
    path: agent.path(file),
    old_text: 'first',
    new_text: `${added}\nfirst`,
    replace_all: true,
  });

async function inAnotherProcess(agent, args, options) {
  await agent.conversation.close();
  const { api, root: cwd, stateFolder: state, conversation } = agent;
  await runCli({ api, cwd, state }, ['--resume', conversation.id, ...args], options);
  await agent.reload();
  await agent.conversation.noticeChanges();
}

/** `mark` is a line that nothing else holds. */
const WORK = {
  runs: (agent, line) => agent.bash(line),
  edits: async (agent, file) =>
    assert.deepEqual(await agent.turn([editOf(agent, file, 'agent')], 'Done.'), DONE),
  userWrites(agent, file, mark) {
    try {
      appendFileSync(agent.path(file), `${mark}\n`);
    } catch (error) {
      assert.match(error.code, /EISDIR|ENOENT|ENOTDIR/);
    }
  },
  async runsBesideAnother(agent, line, mark) {
    const [other, gate] = [await twinOf(agent), `${agent.stateFolder}/gate`];
    const result = agent.bash(`${line}; touch '${gate}'; while [ -e '${gate}' ]; do sleep 0.01; done`);
    await until(() => statSync(gate, { throwIfNoEntry: false }));
    const written = call('write_file', { path: agent.path(mark.slice(1, -1)), content: mark });
    assert.deepEqual(await other.turn([written, editOf(agent, 'a', mark.toUpperCase())], 'Done.'), DONE);
    rmSync(gate);
    await result;
  },
  reloads: (agent) => agent.reload(),
  async isKilledIn(agent, line) {
    writeFiles(agent.stateFolder, { 'killing.sh': `${line}; kill -9 $1` });
    agent.api.script([
      call('bash', { command: `sh '${agent.stateFolder}/killing.sh' $PPID`, cwd: agent.root }),
    ]);
    await inAnotherProcess(agent, ['--mode', 'auto', 'Go']);
  },
};

/** Each gives how to take it back. */
const WAYS_BACK = {
  async undoAll(agent) {
    await agent.review.undo();
    return () => agent.review.redo();
  },
  async rewind(agent, choice = 0) {
    const points = agent.logged('user');
    const rewind = ({ id }) => agent.conversation.rewind({ to: id, files: true, conversation: false });
    await rewind(points[choice % points.length]);
    assert.deepEqual(agent.conversation.ending, DONE);
    return () => rewind(agent.logged('rewind').at(-1));
  },
  async killedUndo(agent, where, file) {
    await inAnotherProcess(agent, ['--undo'], killedAt(`${where}:${file.replace(/.*\//, '')}`));
  },
};

const filesIn = (tree) => Object.entries(tree).filter(([, held]) => !held.startsWith('40'));
const marksIn = (tree) =>
  new Set(
    Object.values(tree)
      .join()
      .match(/<[\w./-]+>/g),
  );

describe('going back', () => {
  it('never removes the last copy of what the user had', async function () {
    const { seed, numRuns } = seededRuns(10);
    this.timeout(numRuns * 30_000);
    const tally = { waysBack: 0, changedFiles: 0 };
    const ways = fc.array(fc.tuple(wayBack, fc.boolean()), { minLength: 1, maxLength: 2 });

    const property = fc.asyncProperty(
      fc.array(work, { minLength: 2, maxLength: 6 }),
      ways,
      async (steps, backs) => {
        const agent = await startReviewing(FILES);
        await agent.turn('Hello.');
        for (const [index, [kind, input]] of steps.entries())
          await WORK[kind](agent, input, `<${kind}-${index}>`);

        // What an undo brings back, a later rewind may take away again.
        const had = marksIn(treeOf(agent.root));
        for (const [[kind, ...input], isTakenBack] of backs) {
          const before = treeOf(agent.root);
          const typedIn = kind === 'undoAll' ? (await agent.review.previewUndo()).typedIn : [];
          const takeBack = await WAYS_BACK[kind](agent, ...input);
          const after = treeOf(agent.root);
          assert.doesNotMatch(Object.keys(after).join(), /greenlight/);
          const gone = [...marksIn(before)].filter((mark) => had.has(mark) && !marksIn(after).has(mark));
          // Undo all asks before it takes what was typed within the agent's lines, and that must come back.
          const asked = marksIn(typedIn.map((file) => before[file]));
          assert.deepEqual(
            gone.filter((mark) => !asked.has(mark) || USERS.includes(mark.slice(1, -1))),
            [],
          );
          tally.waysBack++;
          if (JSON.stringify(before) === JSON.stringify(after)) continue;
          tally.changedFiles++;
          if (!takeBack || (!isTakenBack && gone.length === 0)) continue;
          await agent.reload();
          await takeBack();
          assert.deepEqual(filesIn(treeOf(agent.root)), filesIn(before));
        }
      },
    );
    await fc.assert(property, { seed, numRuns, endOnFailure: true });
    assert.ok(tally.changedFiles > tally.waysBack / 4, JSON.stringify(tally));
  });
});
