// Finds the secrets of the workspace and the environment, and keeps up with them without reading all again.
import { existsSync, readFileSync, statSync, type Stats } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, sep } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { pacer } from '../async';
import { entriesOf, isCache } from '../file-tree';
import { findGit, INERT_OPTIONS, repoOf } from '../git';
import { contains, foldersUpTo, isSecretsFile, isSecretsTemplate } from '../paths';
import { runProcess } from '../process';
import { lineSplitter } from '../text/lines';
import { isToken, secretsInFile, secretsInVariable } from './values';

/** The shallowest, for a home folder or a whole disk. */
const MAX_FOLDERS = 100_000;
const MAX_FILE_BYTES = 2 ** 22;
const GIT_TIMEOUT_MS = 3_000;
const INSTALLED = /^(node_modules|bower_components|site-packages|\.tox|\.nox|\.venv)$/;

export class SecretFinder {
  /** All that were ever found, since one that is replaced may still be valid. */
  private readonly found = new Set<string>();
  /** Whether a value also stands in a committed file that anyone may read. */
  private readonly isCommitted = new Map<string, boolean>();
  /** The values of templates, which a new `.env` starts with. */
  private readonly examples = new Set<string>();
  /** Each with its stamp from when it was last read. */
  private readonly folders = new Map<string, string | undefined>();
  private readonly files = new Map<string, string | undefined>();
  private roots: readonly string[] = [];

  /** `onChange` is given all the secrets. */
  constructor(private readonly onChange: (secrets: string[]) => void) {}

  get knownFiles(): string[] {
    return [...this.files.keys()].filter(isSecretsFile);
  }

  /** Without `gitEnvironment`, git is not asked. */
  async start(
    roots: readonly string[],
    signal: AbortSignal,
    gitEnvironment?: NodeJS.ProcessEnv,
  ): Promise<void> {
    const hasLostRoot = this.roots.some((root) => !roots.includes(root));
    this.roots = [...roots];
    for (const known of hasLostRoot ? [this.folders, this.files] : [])
      for (const path of known.keys()) if (!roots.some((root) => contains(root, path))) known.delete(path);
    // A package that is opened alone often runs with its repo's `.env`.
    for (const root of roots)
      for (const folder of foldersUpTo(root, repoOf(root) ?? root)) this.folders.set(folder, undefined);
    this.take(Object.entries(process.env).flatMap(([name, value]) => secretsInVariable(name, value ?? '')));
    const pace = pacer(signal);
    for (const folder of this.folders.keys()) {
      this.list(folder);
      await pace();
    }
    this.checkNearby();
    if (gitEnvironment) await this.askGit(gitEnvironment, signal);
  }

  /** For every step: the known secrets files, and new ones beside them or in a root. */
  checkNearby(): void {
    for (const folder of new Set([...this.roots, ...[...this.files.keys()].map(dirname)])) this.list(folder);
    this.take([...this.files.keys()].flatMap((file) => this.read(file)));
  }

  /** For after a command. Only a folder whose entries have changed is listed again. */
  checkEverywhere(): void {
    for (const folder of this.folders.keys()) this.list(folder);
    this.checkNearby();
  }

  private list(folder: string): void {
    if (!changedSince(this.folders, folder)) return;
    const isInside = this.roots.some((root) => contains(root, folder));
    const start = join(folder, sep);
    for (const entry of entriesOf(folder)) {
      const path = start + entry.name;
      if (!entry.isDirectory()) {
        if ((isSecretsFile(path) || isSecretsTemplate(path)) && !this.files.has(path))
          this.files.set(path, undefined);
      } else if (
        isInside &&
        !this.folders.has(path) &&
        this.folders.size < MAX_FOLDERS &&
        !isForeign(path, entry.name)
      )
        this.folders.set(path, undefined);
    }
  }

  private read(file: string): string[] {
    const stats = changedSince(this.files, file);
    if (!stats?.isFile() || stats.size > MAX_FILE_BYTES) return [];
    try {
      const text = legacyHookDecode(readFileSync(file));
      const values = text.includes('\0') ? [] : secretsInFile(file, text);
      if (!isSecretsTemplate(file)) return values;
      for (const value of values) if (!isToken(value)) this.examples.add(value);
      return [];
    } catch {
      // What is closed to us is closed to commands too.
      return [];
    }
  }

  private take(values: string[]): void {
    const known = this.found.size;
    // Blanking a part of the workspace's path would break every call.
    const paths = values.length > 0 ? [...this.roots, homedir()] : [];
    for (const value of values) if (!paths.some((path) => path.includes(value))) this.found.add(value);
    if (this.found.size > known) this.report();
  }

  private report(): void {
    const folderNames = new Set([...this.folders.keys()].map((folder) => basename(folder)));
    const isPublic = (value: string): boolean | undefined =>
      this.isCommitted.get(value) || this.examples.has(value) || (folderNames.has(value) && !isToken(value));
    this.onChange([...this.found].filter((value) => !isPublic(value)));
  }

  /** A password such as `shop_dev` often stands in the code too. Until git says so, it counts as a secret. */
  private async askGit(env: NodeJS.ProcessEnv, signal: AbortSignal): Promise<void> {
    const doubtful = [...this.found].filter((value) => !isToken(value) && !this.isCommitted.has(value));
    if (doubtful.length === 0) return;
    const committed = new Set<string>();
    for (const root of this.roots.filter(repoOf))
      await grepLastCommit(root, doubtful, env, signal, (file, text) => {
        if (!isSecretsFile(file)) committed.add(text);
      }).catch(() => signal.throwIfAborted());
    signal.throwIfAborted();
    for (const value of doubtful) this.isCommitted.set(value, committed.has(value));
    if (committed.size > 0) this.report();
  }
}

/** Gives nothing if `path` is as `stamps` has it, or is gone. Brings `stamps` up to date. */
function changedSince(stamps: Map<string, string | undefined>, path: string): Stats | undefined {
  try {
    const stats = statSync(path);
    const stamp = `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
    if (stamps.get(path) === stamp) return undefined;
    // What changed within a tick of the disk's clock can change again unmarked. Some count only seconds.
    const tickMs = stats.ctimeMs % 1_000 === 0 ? 2_000 : 20;
    stamps.set(path, Date.now() - stats.ctimeMs > tickMs ? stamp : undefined);
    return stats;
  } catch {
    stamps.delete(path);
    return undefined;
  }
}

/** The keys that packages ship for their own tests are nobody's secrets. */
function isForeign(folder: string, name: string): boolean {
  return (
    INSTALLED.test(name) || isCache(name) || (name === 'target' && existsSync(join(folder, 'CACHEDIR.TAG')))
  );
}

/** The values go through a pipe, since anyone can list a process's arguments. */
async function grepLastCommit(
  root: string,
  values: string[],
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
  onMatch: (file: string, text: string) => void,
): Promise<void> {
  const options = ['--no-color', '--no-line-number', '--no-column', '--no-full-name', '-FIoz'];
  const lines = lineSplitter(Infinity, (line) => {
    const [name = '', text = ''] = line.split('\0');
    onMatch(join(root, name.replace('HEAD:', '')), text);
  });
  await runProcess({
    command: findGit(),
    args: [...INERT_OPTIONS, 'grep', ...options, '-f', '-', 'HEAD', '--'],
    cwd: root,
    env: { ...env, GIT_NO_LAZY_FETCH: '1' },
    timeoutMs: GIT_TIMEOUT_MS,
    isBrief: true,
    signal,
    onInput: (input) => input.end(values.join('\n')),
    onStdout: lines.push,
    onStderr: () => undefined,
  });
}
