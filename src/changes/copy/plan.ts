// What belongs in the scratch copy: the projects, their dependencies, and all that their links lead to.
import fs from 'node:fs';
import { basename, dirname, isAbsolute, join, parse, sep } from 'node:path';
import { pacer } from '../../system/async';
import {
  entriesOf,
  filesIn,
  isCache,
  isSurelyCache,
  listTree,
  statOf,
  type FileStats,
} from '../../system/file-tree';
import { readTextOrEmpty } from '../../system/files';
import { gitFoldersOf } from '../../system/git';
import { contains, foldersUpTo, isSecretsFile, resolveLinks } from '../../system/paths';
import { TrackedFiles } from '../../system/snapshots/tracked-files';

/** For the copies of all workspaces together. */
export const MAX_BYTES = 10 * 2 ** 30;
/** A file takes this much of a disk, however small it is. */
export const BLOCK_BYTES = 4096;
/** A link can lead to a whole disk. */
const MAX_LINKED_DATA = 100_000;
const FOLDER_MODE = 0o755;
const GIT_FILES = ['refs', 'reftable', 'packed-refs', 'shallow', join('info', 'exclude')];
const WORKTREE_FILES = /^(HEAD|index|sharedindex\..+)$/;
/** A section of git's configuration runs up to the next. Remotes are left out, and with them their passwords. */
const GIT_SECTIONS = /^\s*\[(core|extensions|user)\][^]*?(?=^\s*\[|$(?![^]))/gim;
const GIT_PLACES = /^\s*(worktree\w*|bare|hooksPath|fsmonitor|partialClone)\b.*/gim;

/** What a path holds in the copy. Undefined leaves it out. */
export type Replacements = Map<string, { bytes: Uint8Array; mode: number } | undefined>;

/** Data is what git ignores, and what a project's links lead to outside it. */
type Use = 'project' | 'dependency' | 'data';

export type Item =
  | { type: 'folder'; mode: number }
  /** `source` is the folder that it was copied with. */
  | { type: 'file'; from: string; stats: FileStats; use: Use; source?: string }
  | { type: 'text'; text: string }
  /** With `isShared`, it leads to the real target. */
  | { type: 'link'; target: string; isRelative: boolean; isFolder: boolean; isShared: boolean };

export interface PlanOptions {
  projects: string[];
  /** Dependencies that no link leads to. */
  installed: string[];
  replacements: Replacements;
  leftOut: string[];
  maxDataBytes: number;
  signal: AbortSignal;
}

export class Plan {
  /** By real path. A folder comes before what it holds. */
  readonly items = new Map<string, Item>();
  /** The links among the replacements. */
  readonly newLinks = new Map<string, Item>();
  /** The folders that are copied whole. */
  readonly sources = new Set<string>();
  /** The files that a link with the name of a secrets file leads to. */
  readonly linkedSecrets = new Set<string>();
  lacksData = false;

  private bytes = 0;
  private readonly data: [string, Item & { type: 'file' }][] = [];
  /** What links lead to, until it has been looked at. */
  private readonly targets: { path: string; use: Use }[] = [];
  private readonly pace: () => Promise<void> | undefined;
  private linkedData = 0;

  private constructor(private readonly options: PlanOptions) {
    this.pace = pacer(options.signal);
  }

  static async make(options: PlanOptions): Promise<Plan> {
    const plan = new Plan(options);
    for (const project of options.projects) await plan.addProject(project);
    for (const path of options.installed) if (!plan.items.has(path)) await plan.addSource(path, 'dependency');
    for (const [path, file] of options.replacements) {
      if (!file || (file.mode & fs.constants.S_IFMT) !== fs.constants.S_IFLNK) continue;
      const link = await plan.linkAt(path, Buffer.from(file.bytes).toString(), 'data');
      if (link) plan.newLinks.set(path, link);
    }
    // This list grows on the way.
    for (const { path, use } of plan.targets) await plan.addTarget(path, use);
    plan.addSmallestData();
    return plan;
  }

  private async addProject(root: string): Promise<void> {
    if (this.covers(root)) return;
    this.sources.add(root);
    const tree = await listTree(root, this.options.leftOut, this.options.signal);
    for (const [path, { folder }] of tree.folders) this.add(path, { type: 'folder', mode: folder.mode });
    for (const { path, stats, isLink, isIgnored } of filesIn(tree)) {
      await this.pace();
      if (isLink) await this.addLink(path, 'data');
      else
        this.addFile(path, {
          type: 'file',
          from: path,
          stats,
          use: isIgnored ? 'data' : 'project',
          source: root,
        });
    }
    for (const folder of tree.dependencyFolders) await this.addAll(folder, 'dependency', root);
    // What git tracks in a folder that only sounds like a cache may be a fixture.
    const skipped = tree.skipped.filter((path) => isCache(basename(path)) && !isSurelyCache(basename(path)));
    for (const path of await new TrackedFiles(() => process.env).among(root, { ...tree, skipped }))
      if (!statOf(path, fs.lstatSync)?.isDirectory()) await this.addAll(path, 'project', root);
    for (const repo of tree.repos) await this.addGit(repo);
    await this.addPackagesAbove(root);
  }

  /** Node looks for packages in each folder above a file. */
  private async addPackagesAbove(path: string): Promise<void> {
    for (const folder of foldersUpTo(dirname(path), parse(path).root)) {
      const packages = join(folder, 'node_modules');
      if (!this.covers(packages) && fs.existsSync(packages)) await this.addSource(packages, 'dependency');
    }
  }

  private async addTarget(path: string, use: Use): Promise<void> {
    await this.pace();
    const { projects, leftOut } = this.options;
    if (this.items.get(path)?.type === 'file' || this.covers(path)) return;
    if (projects.some((root) => contains(path, root)) || leftOut.some((own) => contains(own, path))) return;
    await this.addPackagesAbove(path);
    if (this.covers(path)) return;
    // A package that is linked for development is a project, with builds and data of its own.
    if (use === 'dependency' && fs.existsSync(join(path, 'package.json'))) await this.addProject(path);
    else await this.addSource(path, use);
  }

  private async addSource(path: string, use: Use): Promise<void> {
    if (
      this.options.leftOut.some(
        (own) => contains(own, path) && !this.options.projects.some((root) => contains(own, root)),
      )
    )
      return;
    const isFolder = statOf(path)?.isDirectory();
    if (isFolder) this.sources.add(path);
    await this.addAll(path, use, isFolder ? path : undefined);
  }

  /** All in and below `from`, as `path`. */
  private async addAll(path: string, use: Use, source?: string, from = path): Promise<void> {
    const pause = this.pace();
    if (pause) await pause;
    if (use === 'data' && ++this.linkedData > MAX_LINKED_DATA) return void (this.lacksData = true);
    const stats = statOf(from, fs.lstatSync);
    if (this.options.leftOut.includes(from)) return;
    if (stats?.isSymbolicLink()) return this.addLink(path, use, from);
    if (stats?.isFile()) {
      const { size, mode, mtimeMs, ctimeMs, birthtimeMs, ino } = stats;
      const kept = { size, mode, mtimeMs, ctimeMs, birthtimeMs, ino };
      return this.addFile(path, { type: 'file', from, stats: kept, use, source });
    }
    if (!stats?.isDirectory()) return;
    this.add(path, { type: 'folder', mode: stats.mode });
    const holdsCaches = basename(from) === 'node_modules';
    for (const { name } of entriesOf(from))
      if (name !== '.git' && !(holdsCaches && isCache(name)))
        await this.addAll(path + sep + name, use, source, from + sep + name);
  }

  private async addLink(path: string, use: Use, from = path): Promise<void> {
    const text = await fs.promises.readlink(from).catch(() => undefined);
    const link = text && (await this.linkAt(from, text, use));
    if (link) this.add(path, link);
  }

  /** Undefined for a link that goes round in a circle. */
  private async linkAt(path: string, text: string, use: Use): Promise<Item | undefined> {
    const isRelative = !isAbsolute(text);
    const target = await resolveLinks(isRelative ? dirname(path) + sep + text : text).catch(() => undefined);
    if (target === undefined) return undefined;
    if (isSecretsFile(path)) this.linkedSecrets.add(target);
    const stats = statOf(target);
    const isFolder = stats?.isDirectory() ?? false;
    // An interpreter finds its libraries by its own place, and a device or a socket is no file to copy.
    const isShared = stats?.isFile() ? isInterpreter(path) && !this.covers(target) : !!stats && !isFolder;
    if (stats && !isShared) this.targets.push({ path: target, use });
    // Windows lets anyone link a folder, but not a file.
    if (stats?.isFile() && process.platform === 'win32') return { type: 'file', from: target, stats, use };
    return { type: 'link', target, isRelative, isFolder, isShared };
  }

  /** A repo of its own, also for a worktree or a submodule. Git only reads the objects that it borrows. */
  private async addGit(repo: string): Promise<void> {
    const git = join(repo, '.git');
    const { own, common } = await gitFoldersOf(repo);
    if (!fs.existsSync(join(common, 'objects'))) return;
    const sections = (await readTextOrEmpty(join(common, 'config'))).trim().match(GIT_SECTIONS) ?? [];
    this.add(join(git, 'config'), { type: 'text', text: sections.join('\n').replace(GIT_PLACES, '') });
    this.add(join(git, 'objects', 'info', 'alternates'), { type: 'text', text: join(common, 'objects') });
    const ownFiles = entriesOf(own).filter(({ name }) => WORKTREE_FILES.test(name));
    for (const name of GIT_FILES) await this.addAll(join(git, name), 'dependency', repo, join(common, name));
    for (const { name } of ownFiles) await this.addAll(join(git, name), 'dependency', repo, join(own, name));
  }

  private addFile(path: string, file: Item & { type: 'file' }): void {
    if (file.use === 'data') this.data.push([path, file]);
    else this.add(path, file);
  }

  /** Settings and builds are small, and data sets and databases are large. */
  private addSmallestData(): void {
    // The rest of the room is for what the tests build.
    const limit = Math.min(this.bytes + this.options.maxDataBytes, MAX_BYTES * 0.9);
    for (const [path, file] of this.data.sort(([, a], [, b]) => a.stats.size - b.stats.size)) {
      if (this.items.has(path)) continue;
      if (this.bytes + file.stats.size > limit) return void (this.lacksData = true);
      this.add(path, file);
    }
  }

  private add(path: string, item: Item): void {
    const parent = dirname(path);
    if (path === '/' || this.items.has(path)) return;
    if (parent !== path && !this.items.has(parent)) this.add(parent, { type: 'folder', mode: FOLDER_MODE });
    this.items.set(path, item);
    this.bytes += Math.max(item.type === 'file' ? item.stats.size : 0, BLOCK_BYTES);
    if (this.bytes > MAX_BYTES)
      throw new Error(
        `A copy of the project and its dependencies would take over ${MAX_BYTES / 2 ** 30} GB.`,
      );
  }

  private covers(path: string): boolean {
    return this.sources.has(path) || (dirname(path) !== path && this.covers(dirname(path)));
  }
}

function isInterpreter(link: string): boolean {
  return /^(python|pypy)[\d.t]*$/.test(basename(link)) && fs.existsSync(join(link, '..', '..', 'pyvenv.cfg'));
}
