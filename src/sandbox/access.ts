// Which files a command in the sandbox can write, and which it cannot even read.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { UNSTOPPABLE } from '../system/async';
import { belongsToTools, filesIn, listTree, namesIn, statOf } from '../system/file-tree';
import { dataFolder } from '../system/log/archive';
import { contains, foldersUpTo, innermostOf, isSecretsFile, realPathOf } from '../system/paths';
import type { ProcessOptions } from '../system/process';
import { distrust } from '../system/programs';
import type { Redactor } from '../system/redactor';
import { selfRunningIn, type Listing } from '../system/self-running';
import type { Snapshot } from '../system/snapshots/snapshot';
import { allowed, valuesIn, type Rules } from './allowances';
import { credentialsIn, toolCaches } from './home';
import type { FileAccess } from './wire';

/** As a program, and not in `.git` or a path. */
const GIT = /(?<![\w.-])git(?![\w./-])/;

export interface AccessOptions {
  roots: () => readonly string[];
  rules: () => Rules;
  homeFolder: string;
  /** Its parent holds all of Greenlight's own code. */
  injectedFolder: string;
  redactor: Redactor;
  stateFolders: string[];
  /** What the model may read although it lies in a hidden folder. */
  providedFolders: () => string[];
  /** Further files that Greenlight runs outside the sandbox. */
  trustedFiles: () => Promise<string[]>;
  /** What the rules in Claude Code's settings keep from being read, or edited. */
  forbiddenPaths: (tool: 'Read' | 'Edit') => Promise<string[]>;
  /** The workspace as it was just before the command. */
  snapshot: () => Snapshot | undefined;
}

export class Access {
  /** The repos below a root that confined commands have made. `changes/held-back.ts` keeps them harmless. */
  readonly ownRepos = new Set<string>();

  constructor(private readonly options: AccessOptions) {}

  async forCommand(
    { command, args = [], cwd, reach = {} }: ProcessOptions,
    runtimeFolders: Record<'folder' | 'tempFolder', string>,
  ): Promise<FileAccess> {
    const { homeFolder: home, injectedFolder, providedFolders } = this.options;
    const [rules, env, roots] = [this.options.rules(), this.options.redactor.childEnvironment(), this.roots];
    const clues = [command, ...args, ...namesIn(cwd)].join('\n');
    const own = [
      runtimeFolders.tempFolder,
      ...(reach.folders ?? []).map(realPathOf),
      ...(reach.isWorkspaceClosed ? [] : roots),
    ];
    const more = [...toolCaches(home, env, clues), ...allowed(rules, 'write')];
    const writable = [...own, ...outermostOf(more, [...own, ...roots])];
    distrust([...roots, ...outermostOf(more, [])]);
    // A `write:` rule for a folder above a root must not open a closed workspace.
    const isWritable = (root: string): boolean => writable.some((folder) => contains(folder, root));
    const readOnly = [
      ...(reach.isWorkspaceClosed ? roots.filter(isWritable) : await this.protectedPaths()),
      ...valuesIn(rules.deny, 'write'),
      ...(await this.options.forbiddenPaths('Edit')),
      // The runtime opens the first two for Claude Code.
      ...['/tmp/claude', join(home, '.claude', 'debug'), dirname(injectedFolder)].filter(existsSync),
    ];
    // Only a test run has folders of its own.
    const isTestRun = !!reach.folders;
    const forbidden = await this.forbiddenToRead(isTestRun || GIT.test([command, ...args].join(' ')));
    // What is written to a hidden folder is thrown away, which suits only the likes of a test's log.
    if (!isTestRun) readOnly.push(...forbidden.filter((path) => statOf(path)?.isDirectory()));
    const isAllowed = (path: string): boolean => !forbidden.some((folder) => contains(folder, path));
    const sockets = allowed(rules, 'socket');
    const visible = [
      ...roots,
      ...providedFolders(),
      dirname(injectedFolder),
      process.execPath,
      ...sockets.filter(existsSync),
    ];
    return {
      writable: writable.filter(isAllowed),
      readOnly: readOnly.map(realPathOf),
      hidden: [
        ...(await this.hiddenPaths(forbidden)),
        ...(sockets.length > 0 ? socketsOutside(runtimeFolders.folder, env) : []),
      ],
      visible: visible.map(realPathOf).filter(isAllowed),
    };
  }

  /** By default, from a test run. */
  async hiddenPaths(forbidden?: string[]): Promise<string[]> {
    const { homeFolder, redactor, stateFolders } = this.options;
    const { allow } = this.options.rules();
    const opened = [...valuesIn(allow, 'read').map(realPathOf), ...this.roots];
    const credentials = (await credentialsIn(homeFolder, redactor.childEnvironment())).map(realPathOf);
    return [
      ...credentials.filter((path) => !opened.includes(path)),
      ...(forbidden ?? (await this.forbiddenToRead(true))),
      ...[...stateFolders, dataFolder()].map(realPathOf),
    ];
  }

  /** What asks in every mode. `changes/held-back.ts` sees to those that do not exist yet. */
  async protectedPaths(): Promise<string[]> {
    const [{ redactor }, paths] = [this.options, [] as string[]];
    for (const root of this.roots) {
      const listing = await this.listingOf(root);
      paths.push(...(await selfRunningIn(root, listing, redactor.childEnvironment())));
      // Tests may read them, as they do outside. A deeper one that git tracks is a fixture, and undo can restore it.
      const isOwn = (path: string): boolean =>
        dirname(path) === root ||
        (!!listing.files.get(path)?.isIgnored && !listing.folders.get(dirname(path))?.isIgnored);
      paths.push(...redactor.secretsFiles.map(realPathOf).filter((path) => isOwn(path) && existsSync(path)));
      // macOS can close a name that is not taken yet. Linux would have to put a file there, which trips git up.
      if (process.platform === 'darwin') paths.push(join(root, '.vscode'), join(root, '.claude'));
    }
    const isInOwnRepo = (path: string): boolean => [...this.ownRepos].some((repo) => contains(repo, path));
    return [
      ...new Set([
        ...paths.filter((path) => !isInOwnRepo(path)),
        ...(await this.options.trustedFiles()).filter(existsSync),
      ]),
    ];
  }

  /**
   * Many of Claude Code's rules only spare the model noise, such as packages and builds, without which nothing runs.
   * And with `needsProject`, only ignored files are hidden: git would commit any other as deleted, and tests could pass
   * for want of one.
   */
  private async forbiddenToRead(needsProject: boolean): Promise<string[]> {
    const [{ rules, forbiddenPaths }, { roots }] = [this.options, this];
    const [paths, listings] = [valuesIn(rules().deny, 'read').map(realPathOf), new Map<string, Listing>()];
    const isNeeded = async (path: string, root: string): Promise<boolean> => {
      if (!isSecretsFile(path) && [...foldersUpTo(path, root)].slice(0, -1).some(belongsToTools)) return true;
      if (!needsProject) return false;
      const listing = listings.get(root) ?? (await this.listingOf(root));
      listings.set(root, listing);
      if (!listing.folders.has(path)) return listing.files.get(path)?.isIgnored === false;
      // Its files decide: `data/*` ignores no folder, and git can track a file in one that is ignored.
      for (const [file, { isIgnored }] of listing.files)
        if (!isIgnored && file.startsWith(path + sep)) return true;
      return false;
    };
    for (const path of await forbiddenPaths('Read')) {
      const root = innermostOf(roots, path);
      if (root === undefined || !(await isNeeded(path, root))) paths.push(path);
    }
    return paths;
  }

  private async listingOf(root: string): Promise<Listing> {
    const snapshot = this.options.snapshot();
    return snapshot?.roots.includes(root) ? snapshot : listingOf(root, this.options.stateFolders);
  }

  private get roots(): string[] {
    return this.options.roots().map(realPathOf);
  }
}

/** Their real paths, less those that are reached through a writable folder, where a command could have put a link. */
function outermostOf(folders: string[], writable: string[]): string[] {
  const open = [...writable, ...folders.map(realPathOf)];
  const isInOpen = (above: string): boolean => open.some((each) => contains(each, above));
  return folders
    .filter((folder) => ![...foldersUpTo(dirname(folder))].map(realPathOf).some(isInOpen))
    .map(realPathOf);
}

/** On Linux, those that are listened on now, and the folders where a desktop session and containers keep theirs. */
function socketsOutside(own: string, env: NodeJS.ProcessEnv): string[] {
  if (process.platform !== 'linux') return [];
  const bound = [...readFileSync('/proc/net/unix', 'utf8').matchAll(/ \d+ (\/.*)$/gm)].map(
    ([, path = '']) => path,
  );
  const known = [
    '/run/docker.sock',
    '/run/containerd',
    '/run/podman',
    '/run/dbus',
    '/tmp/.X11-unix',
    env.XDG_RUNTIME_DIR,
    env.SSH_AUTH_SOCK,
  ];
  const paths = [...bound, ...known].flatMap((path) => (path && existsSync(path) ? realPathOf(path) : []));
  return [...new Set(paths)].filter((path) => !contains(own, path));
}

/** For a workspace of which no snapshot can be taken. */
async function listingOf(root: string, leftOut: string[]): Promise<Listing> {
  const tree = await listTree(root, leftOut, UNSTOPPABLE);
  return {
    files: new Map([...filesIn(tree)].map((file) => [file.path, file])),
    folders: new Map([...tree.folders].map(([path, { folder }]) => [path, folder])),
    repos: tree.repos,
  };
}
