// The ways in which one commit is put before the verdict.
import { copyFileSync, readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { call } from '../../test/stand-in/server.mjs';
import { commitTestsOf } from './commits.mjs';
import { runGreenlight } from './greenlight.mjs';
import { answerFromFiles } from './variants.mjs';

const isGreen = ({ status }) => status === 'verified' || status === 'review';

/** Gives a result for each way and patch, or a single `skipped` one if the commit's own tests fail. */
export async function replayCommit(clone, commit, options) {
  const { ways } = options;
  const results = [];
  if (ways.includes('turn')) results.push({ way: 'turn', ...(await asTurn(clone, commit, options)) });
  else if (ways.includes('fix')) results.push({ way: 'fix', ...(await asFix(clone, commit, options)) });

  // A green verdict has already shown that the tests pass at this commit.
  const reason = results.some(isGreen) ? undefined : await whyRed(clone, commit.sha, options);
  const { sha, subject } = commit;
  if (reason) return [{ sha, subject, status: 'skipped', reason }];

  if (ways.includes('turn') && ways.includes('fix'))
    results.push({ way: 'fix', ...(await asFix(clone, commit, options)) });
  for (const patch of patchesFor(commit, options.patches))
    results.push({ way: 'patch', patch: patch.name, ...(await asFix(clone, commit, options, patch)) });
  return results.map((result) => ({ sha, subject, ...result }));
}

async function asTurn(clone, { sha, parent, message }, { testFlags }) {
  clone.checkOut(parent);
  writePatch(clone, sha);
  const args = ['--verify', '--mode=auto', '--no-variants', ...testFlags, '--', message];
  return outcomeOf(await runGreenlight(clone, args, applyPatch(clone)));
}

async function asFix(clone, commit, { testFlags, variants }, patch) {
  await commitTestsOf(clone, commit);
  if (!clone.git('diff-tree', 'HEAD', commit.sha))
    return { status: 'no fix', reason: 'It changes only tests and their set-up.' };
  if (patch) copyFileSync(patch.path, clone.patchFile);
  else writePatch(clone, commit.sha);
  try {
    clone.git('apply', '--check', clone.patchFile);
  } catch (error) {
    return { status: 'error', reason: error.message };
  }

  const realKey = `${clone.name}-${commit.sha.slice(0, 7)}`;
  const key = patch ? `${realKey}-${patch.name}` : realKey;
  const args = ['--fix', '--mode=auto', ...(variants ? [] : ['--no-variants']), ...testFlags];
  const run = await runGreenlight(clone, args, applyPatch(clone), (request) =>
    answerFromFiles(request, variants, key, realKey),
  );
  // Where the tests already pass, Greenlight asks the model nothing.
  if (!run.called && run.result.verdict?.status === 'verified')
    return { status: 'no fix', reason: 'Its tests pass without the rest.', seconds: run.seconds };
  return outcomeOf(run);
}

/** Undefined if the tests pass at that commit. */
async function whyRed(clone, sha, { testFlags }) {
  clone.checkOut(sha);
  const args = ['--mode=auto', ...testFlags, 'Run the tests.'];
  const { result, called } = await runGreenlight(clone, args, call('run_tests', { path: clone.folder }));
  if (!called) throw new Error(`Greenlight did not run the tests: ${result.message}`);
  return called.text.startsWith('PASSED') ? undefined : `At this commit: ${called.text.split('\n')[0]}`;
}

function patchesFor({ sha }, folder) {
  const start = `${sha.slice(0, 7)}-`;
  return (folder ? readdirSync(folder).sort() : [])
    .filter((file) => file.startsWith(start) && file.endsWith('.patch'))
    .map((file) => ({ name: file.slice(start.length, -'.patch'.length), path: join(folder, file) }));
}

/** All that the clone still lacks of that commit. */
function writePatch(clone, sha) {
  clone.git('diff-tree', '--patch', '--binary', `--output=${clone.patchFile}`, 'HEAD', sha);
}

/** The relative path needs no quotes, so every shell reads the command alike. */
function applyPatch({ folder, patchFile }) {
  const path = relative(folder, patchFile).replaceAll('\\', '/');
  return call('bash', { command: `git apply ${path}`, cwd: folder });
}

function outcomeOf({ result: { status, message, verdict }, called, seconds }) {
  if (called?.isError) return { status: 'error', reason: called.text, seconds };
  if (status !== 'done' || !verdict)
    return { status: 'error', reason: message ?? 'There is no verdict.', verdict, seconds };
  return { status: verdict.status, verdict, seconds };
}
