// The files of a scratch copy. Between runs it holds only what it has a stamp for, and Cargo's builds.
import fs from 'node:fs';
import { basename, dirname, join, relative, sep } from 'node:path';
import { pacer, UNSTOPPABLE } from '../../system/async';
import { entriesOf, SETTLING_MS, statOf } from '../../system/file-tree';
import { patiently, SHORT_PAUSES_MS } from '../../system/held-files';
import { contains, isSecretsFile, resolveLinks } from '../../system/paths';
import { runProcess } from '../../system/process';
import { CLOCK_LAG_MS } from '../../system/snapshots/snapshot';
import { codeOf, unlessMissing } from '../../system/util';
import { fileMover, placeIn, type Move } from './paths';
import { BLOCK_BYTES, type Item, type Plan, type Replacements } from './plan';

/** A larger file is not searched for real paths. */
const MAX_TEXT_BYTES = 4 * 2 ** 20;
const OWNER_RIGHTS = 0o700;
/** Asking for a new file spares Node from emptying it, which makes some disks write at once. */
const CLONE = fs.constants.COPYFILE_FICLONE | fs.constants.COPYFILE_EXCL;
const FOLDER = 'folder';

export interface CopyRecord {
  /** By path in the copy: what it was made from, and what it was then. A secrets file or a replacement has none. */
  stamps: Map<string, [original: string, copy: string]>;
  hasBuilds: boolean;
}

export class CopyFiles {
  private readonly movers = new Map<string, ReturnType<typeof fileMover>>();

  constructor(
    private readonly place: string,
    private readonly record: CopyRecord,
    /** Of the projects. */
    private readonly moves: Move[],
  ) {}

  async update({ items, linkedSecrets }: Plan, signal: AbortSignal): Promise<void> {
    const { stamps } = this.record;
    const pace = pacer(signal);
    const wanted = new Map([...items].map(([path, item]) => [placeIn(this.place, path), item]));
    for (const path of stamps.keys()) {
      if (wanted.has(path)) continue;
      await remove(path);
      stamps.delete(path);
    }
    const startedAt = Date.now();
    for (const [path, item] of wanted) {
      const pause = pace();
      if (pause) await pause;
      const [original, stats] = [originOf(item), statOf(path, fs.lstatSync)];
      if (stats && stamps.get(path)?.[0] === original && stamps.get(path)?.[1] === stampOf(stats)) continue;
      stamps.delete(path);
      if (stats && !(stats.isDirectory() && item.type === 'folder')) await remove(path);
      await this.put(path, item, startedAt);
      const made = statOf(path, fs.lstatSync);
      if (made && mayStay(item, linkedSecrets)) stamps.set(path, [original, stampOf(made)]);
    }
  }

  async replace(replacements: Replacements, { newLinks }: Plan): Promise<void> {
    // These go first, since a file can stand where a folder was.
    const removalsFirst = [...replacements].sort(([, a], [, b]) => Number(!!a) - Number(!!b));
    for (const [real, file] of removalsFirst) {
      const spelled = placeIn(this.place, real);
      const path = join(await resolveLinks(dirname(spelled)), basename(spelled));
      if (!contains(this.place, path)) continue;
      await remove(path);
      this.record.stamps.delete(path);
      if (!file) continue;
      fs.mkdirSync(dirname(path), { recursive: true });
      const [link, bytes] = [newLinks.get(real), Buffer.from(file.bytes)];
      if (link) await this.put(path, link, Date.now());
      else fs.writeFileSync(path, this.moverFor()(real, bytes) ?? bytes, { mode: file.mode });
    }
  }

  /** Removes secrets, replacements and all that a run has written. Gives the size of the rest. */
  async tidy(): Promise<number> {
    const { record } = this;
    const pace = pacer(UNSTOPPABLE);
    let bytes = 0;
    record.hasBuilds = false;
    const visit = async (folder: string): Promise<void> => {
      await pace();
      for (const { name } of entriesOf(folder)) {
        const path = folder + sep + name;
        const [stats, stamp] = [statOf(path, fs.lstatSync), record.stamps.get(path)?.[1]];
        if (stats?.isDirectory() && stamp?.startsWith(FOLDER)) {
          if (stamp !== stampOf(stats)) fs.chmodSync(path, OWNER_RIGHTS);
          bytes += BLOCK_BYTES;
          await visit(path);
        } else if (stats && stamp === stampOf(stats)) bytes += Math.max(stats.size, BLOCK_BYTES);
        else {
          const built = stats?.isDirectory() && isCargoBuild(path) ? await sizeOfBuild(path, pace) : Infinity;
          if (built === Infinity) await remove(path);
          else [bytes, record.hasBuilds] = [bytes + built, true];
        }
      }
    };
    await visit(this.place);
    return bytes;
  }

  private async put(path: string, item: Item, now: number): Promise<void> {
    switch (item.type) {
      case 'folder':
        fs.mkdirSync(path, { recursive: true });
        return fs.chmodSync(path, item.mode | OWNER_RIGHTS);
      case 'text':
        return fs.writeFileSync(path, item.text);
      case 'link': {
        const target = item.isShared ? item.target : placeIn(this.place, item.target);
        const text = item.isRelative && !item.isShared ? relative(dirname(path), target) || '.' : target;
        return fs.symlinkSync(text, path, 'junction');
      }
      case 'file':
        return this.putFile(path, item, now).catch((error: unknown) => {
          // It is gone by now, or closed to the tests too.
          if (!/^(ENOENT|EACCES|EPERM|EBUSY)$/.test(codeOf(error) ?? '')) throw error;
        });
    }
  }

  private async putFile(path: string, file: Item & { type: 'file' }, now: number): Promise<void> {
    const { from, stats, use, source } = file;
    const isSmall = stats.size <= MAX_TEXT_BYTES;
    const moved = isSmall ? this.moverFor(source)(from, fs.readFileSync(from)) : undefined;
    if (moved) fs.writeFileSync(path, moved, { mode: stats.mode });
    else if (isSmall) fs.copyFileSync(from, path, CLONE);
    else await cloneLarge(from, path);
    // Build tools compare times. What is put back must be newer than a build that was kept, and a source than its output.
    const isNew = this.record.hasBuilds && use !== 'dependency';
    const time = isNew ? now + Number(use === 'project') : stats.mtimeMs;
    fs.utimesSync(path, now / 1000, time / 1000);
  }

  /** A virtual environment outside the project names its own place too. */
  private moverFor(source = ''): ReturnType<typeof fileMover> {
    const own: Move[] = source ? [[source, placeIn(this.place, source)]] : [];
    const mover = this.movers.get(source) ?? fileMover([...own, ...this.moves]);
    this.movers.set(source, mover);
    return mover;
  }
}

/** Node clones nothing on macOS, but `cp` does. */
async function cloneLarge(from: string, to: string): Promise<void> {
  const quiet = { onStdout: () => undefined, onStderr: () => undefined };
  const clone = { command: '/bin/cp', args: ['-c', from, to], cwd: dirname(to), env: {}, isBrief: true };
  if (
    process.platform === 'darwin' &&
    (await runProcess({ ...clone, ...quiet, signal: UNSTOPPABLE })).code === 0
  )
    return;
  await remove(to);
  await fs.promises.copyFile(from, to, CLONE);
}

/** Follows no link, and gets past a folder that a test has made read-only. */
export async function remove(path: string, pace = pacer(UNSTOPPABLE)): Promise<void> {
  const stats = statOf(path, fs.lstatSync);
  if (stats?.isDirectory()) {
    await pace();
    if ((stats.mode & OWNER_RIGHTS) !== OWNER_RIGHTS) fs.chmodSync(path, OWNER_RIGHTS);
    // What cannot go must not keep a secrets file beside it.
    const errors: unknown[] = [];
    for (const { name } of entriesOf(path))
      await remove(path + sep + name, pace).catch((error) => errors.push(error));
    if (errors.length > 0) throw errors[0];
  }
  const removeOne = stats?.isDirectory() ? fs.rmdirSync : fs.unlinkSync;
  if (stats) await patiently(() => removeOne(path), SHORT_PAUSES_MS).catch(unlessMissing);
}

/** Most other tools trust their cache though its outputs are gone, or run what is left of a deleted test. */
function isCargoBuild(folder: string): boolean {
  return basename(folder) === 'target' && fs.existsSync(join(folder, 'CACHEDIR.TAG'));
}

/** Infinity for one that must not be kept. */
async function sizeOfBuild(folder: string, pace: () => Promise<void> | undefined): Promise<number> {
  await pace();
  let bytes = 0;
  for (const entry of entriesOf(folder)) {
    const path = folder + sep + entry.name;
    if (entry.isDirectory()) bytes += await sizeOfBuild(path, pace);
    else bytes += isSecretsFile(path) ? Infinity : (statOf(path, fs.lstatSync)?.size ?? 0);
  }
  return bytes;
}

/** No secret may, and no file that changed so lately that it can change again with the same stamp. */
function mayStay(item: Item, linkedSecrets: Set<string>): boolean {
  if (item.type !== 'file') return true;
  const { ctimeMs } = item.stats;
  const tickMs = ctimeMs % 1000 === 0 ? SETTLING_MS : CLOCK_LAG_MS;
  const isSecret = isSecretsFile(item.from) || linkedSecrets.has(item.from);
  return !isSecret && Math.abs(Date.now() - ctimeMs) > tickMs;
}

function originOf(item: Item): string {
  return item.type === 'file' ? stampOfFile(item.stats) : JSON.stringify(item);
}

function stampOf(stats: fs.Stats): string {
  return stats.isDirectory() ? `${FOLDER} ${stats.mode}` : stampOfFile(stats);
}

function stampOfFile({ size, mode, mtimeMs, ctimeMs, ino }: (Item & { type: 'file' })['stats']): string {
  return `${size} ${mode} ${mtimeMs} ${ctimeMs} ${ino}`;
}
