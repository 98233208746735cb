// A file that git tracks is the project's own, even in `node_modules` or `.idea`. This finds those that a listing skipped.
import { dirname, join, sep } from 'node:path';
import { stampOf, statOf, type Tree } from '../file-tree';
import { askGit, gitFoldersOf, repoOf } from '../git';
import { foldersUpTo } from '../paths';
import { hashOf } from '../util';

export class TrackedFiles {
  /** By root, the state of the repos and of the skipped places when git was last asked. */
  private readonly askedAt = new Map<string, string>();

  constructor(private readonly environment: () => NodeJS.ProcessEnv) {}

  /** What `tree` should have as `alsoListed`. It is that same set where nothing has changed. */
  async among(root: string, { repos, skipped, alsoListed }: Tree): Promise<ReadonlySet<string>> {
    if (skipped.length + alsoListed.size === 0) return alsoListed;
    const allRepos = [...new Set([repoOf(root) ?? [], repos].flat())];
    const state = hashOf([...(await Promise.all(allRepos.map(stampOfIndex))), ...skipped].join('\0'));
    if (this.askedAt.get(root) === state) return alsoListed;

    const [places, found] = [new Set([...skipped, ...alsoListed]), new Set<string>()];
    for (const repo of allRepos) {
      const { text } = await askGit(repo, ['ls-files', '-z'], this.environment());
      const start = join(repo, sep);
      // Git lists a folder's files together.
      let [folder, place]: (string | undefined)[] = [];
      for (const [name] of text.matchAll(/[^\0]+/g)) {
        const path = start + name.replaceAll('/', sep);
        if (dirname(path) !== folder) {
          folder = dirname(path);
          place = [...foldersUpTo(folder, repo)].findLast((above) => places.has(above));
        }
        if (place || places.has(path)) for (const each of foldersUpTo(path, place ?? path)) found.add(each);
      }
    }
    if (found.size !== alsoListed.size || [...found].some((path) => !alsoListed.has(path))) return found;
    this.askedAt.set(root, state);
    return alsoListed;
  }
}

async function stampOfIndex(repo: string): Promise<string> {
  const stats = statOf(join((await gitFoldersOf(repo)).own, 'index'));
  return stats ? stampOf(stats) : '';
}
