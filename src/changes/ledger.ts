// What is stored of a workspace's open changes (see README.md). Every window and headless run shares it.
import { existsSync, readFileSync, renameSync, statSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { basename, join, relative, sep } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { FileStep, Version } from '../protocol/changes';
import { messageOf } from '../protocol/wording';
import { entriesOf } from '../system/file-tree';
import { readPacked, writePacked } from '../system/files';
import { repoOf } from '../system/git';
import { discardSync, patientlySync, store } from '../system/held-files';
import { tryLock } from '../system/lock';
import { contains } from '../system/paths';
import { hashOf } from '../system/util';
import { finishWrite } from '../system/whole-writes';

const LEDGER_VERSION = 1;
const WRITES = 'writes.gz';
const LOCK_WAIT_MS = 70_000;
/** Keeps a file's name within what file systems take. */
const MAX_DEPTH = 24;

/** One change to a file, made during `task`. */
export interface OpenStep extends Omit<FileStep, 'path'> {
  task: string;
  at: number;
  isByTests?: boolean;
  /** Whether a stash or a commit of the agent's may hold it. Undefined until git has been asked. */
  isInGit?: boolean;
  /** It was undone, and git held no copy of it when the work was settled. */
  isDiscarded?: boolean;
}

export interface FileRecord {
  /** The oldest first. */
  open: OpenStep[];
  /** Steps that were undone or overwritten, and that nobody has checked. They open again if they come back. */
  undone: OpenStep[];
  /** The file when it was last looked at. */
  seen?: Version;
  isIgnored?: boolean;
  /** The last change to its tests that the user approved. */
  approved?: Pick<OpenStep, 'task' | 'at'>;
  /** The id of the last move of HEAD that was looked at, and whether the agent may have committed the file. */
  lastMove?: string;
  wasCommittedByAgent?: boolean;
}

/** A time in which the agent was at work. With a `problem`, what it changed then is not known. */
export interface WorkPeriod {
  task: string;
  from: number;
  to: number;
  problem?: string;
}

/** A conversation that has started a command or tests, and has not finished its turn. */
export interface Watch {
  /** Names the folder with its lock, and with the snapshot that it began with. */
  id: string;
  /** The conversation's folder. */
  conversation?: string;
  task: string;
  running?: 'command' | 'tests';
  hasBackground?: boolean;
  /** By repo, the id of the last move of HEAD before that started. */
  lastMoves?: Record<string, string>;
  /** When `running` last changed. */
  since: number;
  /** The files that have changed since that snapshot and are accounted for. Null stands for no file. */
  known: Record<string, Version | null>;
}

export interface RootRecord {
  watches: Watch[];
  /** Recent changes whose conversation is known, so that no command that ran meanwhile takes them for its own. */
  claims?: (FileStep & { conversation?: string; at: number })[];
  periods: WorkPeriod[];
  /** Periods count only from this time on. */
  settledAt: number;
  /** By task, a hash of the test settings that it began under. */
  testSettings: Record<string, string>;
  /** The state folders that hold the bytes of its versions. */
  stateFolders: string[];
  /** The conversations of format version 1 whose unfinished work has been taken in. */
  migrated: string[];
}

/** Each table is keyed by absolute path. */
export interface Ledger {
  files: Record<string, FileRecord>;
  /** The files that a test run was the last to write. A by-product has no bearing on the next run. */
  written: Record<string, { hash?: string; isByProduct: boolean }>;
  /** For the files that hooks run: the hash that may run, and the last that the agent wrote unapproved. */
  scripts: Record<string, { trusted?: string; unapproved?: string }>;
  roots: Record<string, RootRecord>;
  /** What each repo or folder that was opened is known by after a rename. */
  identities: Record<string, string | undefined>;
}

const TABLES = ['files', 'written', 'scripts', 'roots', 'identities'] as const;

/**
 * One file for each outermost repo or folder that was opened. So runs in one package, in another and in the whole
 * repo find each other's changes.
 */
export class LedgerFiles {
  private isLocked = false;

  constructor(readonly folder: string) {}

  /** For reading only. */
  peek(roots: string[]): Ledger {
    return this.load(roots, () => undefined).ledger;
  }

  /** Lets `work` change the ledger while no other process can, and stores the result. */
  change<Result>(roots: string[], work: (ledger: Ledger) => Promise<Result> | Result): Promise<Result> {
    return this.whileLocked(async () => {
      const { ledger, stored } = this.load(roots, (path) =>
        patientlySync(() => renameSync(path, `${path}.damaged`)),
      );
      for (const home of roots.map(homeFor))
        if (ledger.identities[home] !== identityOf(home)) this.followRename(home, ledger, stored);
      const result = await work(ledger);
      await this.save(ledger, stored, roots);
      return result;
    });
  }

  /** Keeps other processes out. `work` may use the lock again, so this process must take turns by itself. */
  async whileLocked<Result>(work: () => Promise<Result> | Result): Promise<Result> {
    if (this.isLocked) return work();
    const unlock = await this.lock();
    this.isLocked = true;
    try {
      this.finishWrites();
      return await work();
    } finally {
      this.isLocked = false;
      unlock();
    }
  }

  /** Notes which files `work` writes, so that whoever takes the lock after a kill can clear up. */
  whileWriting<Result>(steps: FileStep[], work: () => Promise<Result>): Promise<Result> {
    return this.whileLocked(async () => {
      const writes = steps.flatMap(({ path, after }) => (after?.hash ? [[path, after.hash]] : []));
      await writePacked(join(this.folder, WRITES), writes);
      return work().finally(() => discardSync(join(this.folder, WRITES)));
    });
  }

  get hasUnfinishedWrites(): boolean {
    return existsSync(join(this.folder, WRITES));
  }

  private finishWrites(): void {
    if (!this.hasUnfinishedWrites) return;
    const writes = readPacked<[path: string, hash: string][]>(join(this.folder, WRITES)) ?? [];
    for (const [path, hash] of writes) finishWrite(path, hash);
    discardSync(join(this.folder, WRITES));
  }

  /** A folder that is not known yet may be known by the name that it had before. */
  private followRename(home: string, ledger: Ledger, stored: StoredFile[]): void {
    const identity = (ledger.identities[home] = identityOf(home));
    for (const { name } of entriesOf(this.folder)) {
      const path = join(this.folder, name);
      const text = name.endsWith('.json') ? readFileSync(path, 'utf8') : '';
      const file = identity && text.includes(identity) ? parseLedger(text, path) : undefined;
      const [former] = Object.entries(file?.identities ?? {}).find(([, other]) => other === identity) ?? [];
      if (!file || !former || identityOf(former) === identity) continue;
      if (!stored.some(({ root }) => root === file.root)) {
        stored.push({ root: file.root, text });
        for (const table of TABLES) Object.assign(ledger[table], file[table]);
      }
      for (const table of TABLES) moveEntries(ledger[table], former, home);
    }
  }

  private async write(root: string, tables: object, stored: StoredFile[]): Promise<void> {
    const text = JSON.stringify({ version: LEDGER_VERSION, root, ...tables });
    if (!stored.some((file) => file.text === text)) await store(this.pathFor(root), text, { mode: 0o600 });
  }

  private pathFor(root: string): string {
    return join(this.folder, `${nameFor(root)}.json`);
  }

  private load(roots: string[], setAside: (path: string) => void): { ledger: Ledger; stored: StoredFile[] } {
    const ledger: Ledger = { files: {}, written: {}, scripts: {}, roots: {}, identities: {} };
    const stored: StoredFile[] = [];
    const wanted = roots.map(homeFor).map(nameFor);
    for (const { name } of entriesOf(this.folder)) {
      const [path, stem] = [join(this.folder, name), basename(name, '.json')];
      if (stem === name || !wanted.some((own) => own.startsWith(stem) || stem.startsWith(own))) continue;
      const text = readFileSync(path, 'utf8');
      const file = parseLedger(text, path);
      if (file) {
        stored.push({ root: file.root, text });
        for (const table of TABLES) Object.assign(ledger[table], file[table]);
        continue;
      }
      setAside(path);
      const problem = `The list of the agent's open changes was damaged, and moved to ${path}.damaged.`;
      for (const root of roots)
        recordOfRoot(ledger, root).periods.push({ task: '', from: Date.now(), to: Date.now(), problem });
    }
    return { ledger, stored };
  }

  private async save(ledger: Ledger, stored: StoredFile[], roots: string[]): Promise<void> {
    const all = [...new Set([...roots.map(homeFor), ...stored.map(({ root }) => root)])];
    const outermost = all.filter((root) => !all.some((other) => other !== root && contains(other, root)));
    for (const root of outermost) {
      const partOf = (table: object): object =>
        Object.fromEntries(Object.entries(table).filter(([path]) => contains(root, path)));
      await this.write(
        root,
        Object.fromEntries(TABLES.map((table) => [table, partOf(ledger[table])])),
        stored,
      );
    }
    for (const root of all) if (!outermost.includes(root)) discardSync(this.pathFor(root));
  }

  private async lock(): Promise<() => void> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 }).catch((cause: unknown) => {
      throw new Error(`Greenlight cannot keep its record of changes in ${this.folder}: ${messageOf(cause)}`, {
        cause,
      });
    });
    for (const end = Date.now() + LOCK_WAIT_MS; Date.now() < end; await delay(5 + Math.random() * 50)) {
      const unlock = tryLock(this.folder);
      if (unlock) return unlock;
    }
    throw new Error(`Another Greenlight process keeps ${this.folder} locked.`);
  }
}

interface StoredFile {
  root: string;
  text: string;
}

export function recordOfRoot(ledger: Ledger, root: string): RootRecord {
  return (ledger.roots[root] ??= {
    watches: [],
    periods: [],
    settledAt: 0,
    testSettings: {},
    stateFolders: [],
    migrated: [],
  });
}

/** Undefined for a damaged one. */
function parseLedger(text: string, path: string): (Ledger & { root: string }) | undefined {
  let file: Partial<Ledger & { root: string; version: number }>;
  try {
    file = { ...(JSON.parse(text) as object) };
  } catch {
    return undefined;
  }
  const { version = 0, root, files, written, roots, scripts = {}, identities = {} } = file;
  if (version > LEDGER_VERSION)
    throw new Error(`${path} is from a newer version of Greenlight. Update Greenlight.`);
  return (
    (root && files && written && roots && { root, files, written, scripts, roots, identities }) || undefined
  );
}

function moveEntries(table: Record<string, unknown>, from: string, to: string): void {
  for (const [path, value] of Object.entries(table)) {
    if (!contains(from, path)) continue;
    delete table[path];
    table[join(to, relative(from, path))] = value;
  }
}

function homeFor(root: string): string {
  return (repoOf(root) ?? root).split(sep).slice(0, MAX_DEPTH).join(sep);
}

/** It stays the same when the folder is renamed, or moved on its disk. */
function identityOf(folder: string): string | undefined {
  const stats = statSync(folder, { bigint: true, throwIfNoEntry: false });
  return stats?.birthtimeNs ? `${stats.ino}-${stats.birthtimeNs}` : undefined;
}

/** A folder's name starts with that of each folder above it. */
function nameFor(root: string): string {
  const parts = root.replace(/[\\/]$/, '').split(sep);
  return parts.map((part) => hashOf(part).slice(0, 8)).join('-');
}
