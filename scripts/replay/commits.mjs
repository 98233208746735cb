// Which commits to replay, and which part of one is its tests.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { require as requireSource } from 'tsx/cjs/api';
import { git, namesIn } from './clone.mjs';

const { isCode, roleByName, supportPartOf } = requireSource('../../src/runners/roles.ts', import.meta.url);
const { splitSource } = requireSource('../../src/verdict/reading/mixed-files.ts', import.meta.url);

const MAX_SEARCHED = 500;
const LOCK_FILE = /(\.lock|-lock\.(json|yaml)|(^|\/)(go\.sum|npm-shrinkwrap\.json))$/;

/** Those that `only` names, or else up to `limit` of the newest that change code. */
export function commitsOf(repo, only, limit) {
  if (only) return only.map((name) => readCommit(repo, name));
  const shas = git(repo, 'rev-list', '--min-parents=1', '--no-merges', `--max-count=${MAX_SEARCHED}`, 'HEAD');
  const commits = [];
  for (const sha of shas.split('\n').filter(Boolean)) {
    if (commits.length === limit) break;
    const commit = readCommit(repo, sha);
    if (commit.files.some(isCode)) commits.push(commit);
  }
  if (commits.length === 0) throw new Error(`${repo} has no recent commit that changes code.`);
  return commits;
}

function readCommit(repo, name) {
  let fields;
  try {
    const format = '--format=%H%x00%P%x00%s%x00%B';
    fields = git(repo, 'rev-list', '-1', format, '--end-of-options', `${name}^{commit}`, '--');
  } catch (error) {
    throw new Error(`${repo} has no commit "${name}".`, { cause: error });
  }
  // The first line is git's own heading.
  const [sha, parent, subject, message] = fields.slice(fields.indexOf('\n') + 1).split('\0');
  if (!parent || parent.includes(' ')) throw new Error(`${name} is a merge or has no parent.`);
  const files = namesIn(git(repo, 'diff-tree', '-r', '-z', '--name-only', parent, sha));
  return { sha, parent, subject, message: message.trim() || 'Make the change.', files };
}

/** What a user would have in place before asking for the fix. */
function goesWithTests(name) {
  return roleByName(name) !== 'source' || supportPartOf(name) !== undefined || LOCK_FILE.test(name);
}

/** Commits the commit's tests on its parent, as the user's own work. Gives the new commit. */
export async function commitTestsOf(clone, { sha, parent, files }) {
  clone.checkOut(parent);
  const remaining = new Set(namesIn(clone.git('ls-tree', '-r', '-z', '--name-only', sha)));
  for (const name of files) {
    const path = join(clone.folder, name);
    if (goesWithTests(name)) {
      clone.git('restore', `--source=${sha}`, '--staged', '--worktree', '--', `:(literal)${name}`);
    } else if (name.endsWith('.rs') && existsSync(path) && remaining.has(name)) {
      // Rust keeps tests inside its source files.
      const before = await splitSource(name, readFileSync(path, 'utf8'));
      const after = await splitSource(name, clone.git('cat-file', 'blob', `${sha}:${name}`));
      writeFileSync(path, before.withBlocks(after.blocks));
    }
  }
  clone.git('commit', '--all', '--allow-empty', '--message=Add the tests');
  return clone.git('rev-parse', 'HEAD').trim();
}
