// What git's index says of each file: the id of its bytes, and its stats at the time when git read them.
import { join } from 'node:path';
import { statOf, type FileStats } from '../file-tree';
import { findGit, gitFoldersOf, INERT_OPTIONS } from '../git';
import { runProcess } from '../process';

const TIMEOUT_MS = 60_000;
/** These attributes can change a file's bytes on their way into git, and leave its size. New line endings cannot. */
const WITHOUT_FILTERS = ':(attr:!filter !working-tree-encoding !ident)';
/** A plain file with no conflict, in a repo of SHA-1 ids. Should git ever print otherwise, every file is read instead. */
const ENTRY =
  /^100\d{3} ([\da-f]{40}) 0\t([^\0]+)\0 +ctime: (\d+):(\d+)\s+mtime: (\d+):(\d+)\s+dev: \d+\s+ino: (\d+)[^\0]+?size: (\d+)\s[^\n]*\n/gm;

export interface IndexEntry {
  /** From the repo's top, with forward slashes. */
  name: string;
  gitId: string;
  /** Whether a file with these stats is just as git read it. It is stricter than git, which may go by whole seconds. */
  isUnchanged: (stats: FileStats) => boolean;
}

/** Tells of the tracked files that no filter applies to. It reads no file, and so runs no filter. */
export async function readIndex(
  repo: string,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
  onEntry: (entry: IndexEntry) => void,
): Promise<void> {
  const writtenAt = statOf(join((await gitFoldersOf(repo)).own, 'index'))?.mtimeMs ?? 0;
  let text = '';
  const onStdout = (piece: string): void => {
    text += piece;
    let end = 0;
    for (const match of text.matchAll(ENTRY)) {
      const [whole, gitId = '', name = '', cSeconds, cNanos, mSeconds, mNanos, ino, size] = match;
      const isUnchanged = (stats: FileStats): boolean =>
        // A file that changed as the index was written can change again with the same stats.
        stats.ctimeMs < writtenAt &&
        isAt(stats.ctimeMs, cSeconds, cNanos) &&
        isAt(stats.mtimeMs, mSeconds, mNanos) &&
        stats.ino % 2 ** 32 === Number(ino) &&
        stats.size === Number(size);
      onEntry({ name, gitId, isUnchanged });
      end = match.index + whole.length;
    }
    // Only the last entry can be unfinished.
    text = text.slice(Math.max(end, text.length - 10_000));
  };
  await runProcess({
    command: findGit(),
    args: [...INERT_OPTIONS, 'ls-files', '-z', '--stage', '--debug', '--', WITHOUT_FILTERS],
    // From a subfolder, git would match the attributes against the wrong paths.
    ...{ cwd: repo, env, signal, timeoutMs: TIMEOUT_MS, isBrief: true },
    onStdout,
    onStderr: () => undefined,
  });
}

function isAt(ms: number, seconds: string | undefined, nanos: string | undefined): boolean {
  return Math.abs(ms - (Number(seconds) * 1e3 + Number(nanos) / 1e6)) < 0.001;
}
