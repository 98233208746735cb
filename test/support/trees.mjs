// Real repos, and all that there is to compare of a folder.
import { execFileSync } from 'node:child_process';
import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { unzipSync } from 'node:zlib';

const IDENTITY = [
  '-c',
  'user.name=Test',
  '-c',
  'user.email=test@example.invalid',
  '-c',
  'commit.gpgsign=false',
];

export function git(cwd, ...args) {
  return execFileSync('git', [...IDENTITY, ...args], { cwd, encoding: 'utf8', stdio: 'pipe' }).trim();
}

/** Makes the repo too, if there is none. */
export function commitAll(cwd) {
  git(cwd, 'init', '--initial-branch=main');
  git(cwd, 'add', '--all');
  git(cwd, 'commit', '--allow-empty', '--message=Work');
}

/** Every file, link and folder, with its mode and bytes. It takes in each `.git`. */
export function treeOf(folder, prefix = '', tree = {}) {
  for (const name of readdirSync(folder)) {
    const path = join(folder, name);
    const stats = lstatSync(path);
    const held = stats.isFile()
      ? readFileSync(path, 'latin1')
      : stats.isSymbolicLink()
        ? readlinkSync(path)
        : '';
    tree[prefix + name] = `${stats.mode.toString(8)} ${held}`;
    if (stats.isDirectory()) treeOf(path, `${prefix}${name}/`, tree);
  }
  return tree;
}

/** The text of all the files below a folder, unpacked where they are compressed. */
export function storedIn(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((it) => it.isFile());
  const textOf = ({ parentPath, name }) => {
    const bytes = readFileSync(join(parentPath, name));
    try {
      return unzipSync(bytes).toString();
    } catch {
      return bytes.toString();
    }
  };
  return files.map(textOf).join('\n');
}
