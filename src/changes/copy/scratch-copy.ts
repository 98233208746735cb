// One copy of a workspace to run tests in, so that no experiment touches the user's files. It is kept between runs.
import fs from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { basename, dirname, join, parse, relative } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { entriesOf, pathsIn, statOf } from '../../system/file-tree';
import { readPacked, writePacked } from '../../system/files';
import { repoOf } from '../../system/git';
import { discardSync } from '../../system/held-files';
import { tryLock } from '../../system/lock';
import { contains, foldersUpTo, resolveLinks } from '../../system/paths';
import { hashOf, unlessMissing } from '../../system/util';
import { CopyFiles, remove, type CopyRecord } from './files';
import { intoCopy, outOfCopy, placeIn, type Move } from './paths';
import { MAX_BYTES, Plan, type Replacements } from './plan';

const MAX_UNUSED_MS = 14 * 24 * 3_600_000;
/** How much ignored data a copy gets at first, and once a run has needed more. */
const SMALL_DATA_BYTES = 32 * 2 ** 20;
const LARGE_DATA_BYTES = 4 * 2 ** 30;
const LOCK_POLL_MS = 100;
const HOME_NAMES = ['~', '$HOME', '${HOME}', '"$HOME"', '"${HOME}"', '%USERPROFILE%'];
const TEMPORARY_PREFIX = 'greenlight-copy-';

/** In a workspace's folder: the copy or a link to it, its stamps, and its size, which is there only between runs. */
const [FILES, RECORD, SIZE] = ['files', 'record', 'size'];

/** The workspace, and the folders that hold Greenlight's own files. */
interface CopyOwner {
  folder: string;
  blobs: { stateFolder: string };
  roots(): readonly string[];
  realRoots(): Promise<string[]>;
}

export interface CopyRequest {
  replacements: Replacements;
  /** Dependencies that lie outside the workspace. */
  installed: string[];
  /** What the run may not read, and so must not find in the copy. */
  hidden?: string[];
  /** Large data is brought in, and stays for later runs. */
  needsData?: boolean;
}

export interface ScratchCopy {
  /** The folder that holds it. */
  place: string;
  /** Each replaces the paths in a text. */
  into: (text: string) => string;
  outOf: (text: string) => string;
  /** Whether there is data that `needsData` would bring in. */
  lacksData: boolean;
}

interface StoredRecord extends Omit<CopyRecord, 'stamps'> {
  stamps: [string, [string, string]][];
  moves: string;
  hasData: boolean;
}

/** Brings the copy up to date, and gives it to `work` alone. */
export async function withScratchCopy<Result>(
  owner: CopyOwner,
  request: CopyRequest,
  signal: AbortSignal,
  work: (copy: ScratchCopy) => Promise<Result>,
): Promise<Result> {
  const projects = await projectsOf(owner);
  // On Windows, a process that a run left behind keeps that copy from being deleted. Another is made beside it.
  for (let folder = folderFor(owner, projects); ; folder += '_') {
    let unlock: (() => void) | undefined;
    while (!(unlock = await lock(folder))) await delay(LOCK_POLL_MS, undefined, { signal });
    try {
      if (await isWholeOrEmptied(folder))
        return await useCopy(folder, projects, owner, request, signal, work);
    } finally {
      unlock();
      await cleanUpScratchCopies(owner);
    }
  }
}

/** Removes each copy that a crash has left, then those that are old or too much. It never rejects. */
export async function cleanUpScratchCopies(owner: CopyOwner): Promise<void> {
  const parent = join(owner.folder, 'copies');
  const usedAt = (folder: string): number => statOf(join(folder, SIZE))?.mtimeMs ?? 0;
  const folders = pathsIn(parent);
  let total = 0;
  for (const folder of folders.sort((a, b) => usedAt(b) - usedAt(a))) {
    const bytes = Number(await fs.promises.readFile(join(folder, SIZE), 'utf8').catch(() => NaN));
    if (total + bytes <= MAX_BYTES && Date.now() - usedAt(folder) < MAX_UNUSED_MS) total += bytes;
    // What cannot be removed now is tried again at the next start.
    else await removeUnlessInUse(folder).catch(() => undefined);
  }
}

/** One that is in use stays. */
export async function removeScratchCopy(owner: CopyOwner): Promise<void> {
  const first = folderFor(owner, await projectsOf(owner));
  for (const { name } of entriesOf(dirname(first)))
    if (name.startsWith(basename(first))) await removeUnlessInUse(join(dirname(first), name));
}

async function isWholeOrEmptied(folder: string): Promise<boolean> {
  try {
    if (!fs.existsSync(join(folder, SIZE)) || !placeOf(folder)) await empty(folder);
    return true;
  } catch {
    return false;
  }
}

async function useCopy<Result>(
  folder: string,
  projects: string[],
  owner: CopyOwner,
  { replacements, installed, hidden = [], needsData }: CopyRequest,
  signal: AbortSignal,
  work: (copy: ScratchCopy) => Promise<Result>,
): Promise<Result> {
  const place = placeOf(folder) ?? makePlace(folder, projects);
  const moveOf = (real: string): Move => [real, placeIn(place, real)];
  const moves = [...projects.map(moveOf), ...(await otherSpellings(projects, owner.roots(), place))];
  const stored = readPacked<StoredRecord>(join(folder, RECORD));
  const isKnown = stored?.moves === JSON.stringify(moves);
  const record = { stamps: new Map(isKnown ? stored.stamps : []), hasBuilds: stored?.hasBuilds ?? false };
  const files = new CopyFiles(place, record, moves);
  const hasData = needsData || stored?.hasData === true;
  discardSync(join(folder, SIZE));
  let isWorthKeeping = true;
  try {
    if (!isKnown) await files.tidy();
    const leftOut = await Promise.all(
      [owner.blobs.stateFolder, owner.folder, place, ...hidden].map(resolveLinks),
    );
    const maxDataBytes = hasData ? LARGE_DATA_BYTES : SMALL_DATA_BYTES;
    const plan = await Plan.make({ projects, installed, replacements, leftOut, maxDataBytes, signal });
    await files.update(plan, signal).catch((error: unknown) => {
      // Half a copy must not keep a disk full.
      isWorthKeeping = signal.aborted;
      throw error;
    });
    await files.replace(replacements, plan);
    const sources = [...plan.sources];
    const into = intoCopy([...sources.map(moveOf), ...moves]);
    return await work({
      place,
      into,
      outOf: outOfCopy(place, sources),
      lacksData: plan.lacksData && !hasData,
    });
  } finally {
    const keep = async (): Promise<void> => {
      const bytes = await files.tidy();
      const kept = { ...record, stamps: [...record.stamps], moves: JSON.stringify(moves), hasData };
      await writePacked(join(folder, RECORD), kept satisfies StoredRecord);
      fs.writeFileSync(join(folder, SIZE), String(bytes));
    };
    // Without its size, the copy is removed as if after a crash.
    if (isWorthKeeping) await keep().catch(() => undefined);
  }
}

/** A package that is opened alone still needs the rest of its repo. A repo of dotfiles is not that. */
async function projectsOf(owner: CopyOwner): Promise<string[]> {
  const projects = (await owner.realRoots()).map((root) => {
    const repo = repoOf(root);
    return repo === undefined || contains(repo, homedir()) ? root : repo;
  });
  return [...new Set(projects)].sort();
}

/** Variables and files can name a project through the link that the user came by, or from the home folder. */
async function otherSpellings(projects: string[], roots: readonly string[], place: string): Promise<Move[]> {
  const spellings = new Map(projects.map((project) => [project, project]));
  for (const start of [process.env.PWD || [], roots].flat())
    for (const folder of [...foldersUpTo(start, parse(start).root)].reverse()) {
      const real = await resolveLinks(folder).catch(() => folder);
      if (!projects.some((project) => contains(project, real))) continue;
      spellings.set(folder, real);
      break;
    }
  return [...spellings].flatMap(([spelled, real]) => {
    const isInHome = contains(homedir(), spelled) && spelled !== homedir();
    const fromHome = isInHome ? HOME_NAMES.map((home) => join(home, relative(homedir(), spelled))) : [];
    return [...(spelled === real ? [] : [spelled]), ...fromHome].map((from): Move => [
      from,
      placeIn(place, real),
    ]);
  });
}

function folderFor(owner: CopyOwner, projects: string[]): string {
  return join(owner.folder, 'copies', hashOf(projects.join('\0')).slice(0, 12));
}

/**
 * Tools skip what lies in a hidden folder, trip over a space, and look upwards for a project. Where the state folder
 * would so change a run, the copy goes to the temporary folder.
 */
function makePlace(folder: string, projects: string[]): string {
  const real = fs.realpathSync.native(folder);
  const misleads = (above: string): boolean =>
    basename(above).startsWith('.') ||
    projects.includes(above) ||
    ['.git', 'package.json', 'node_modules'].some((name) => fs.existsSync(join(above, name)));
  const addsSpace = real.includes(' ') && !projects.every((project) => project.includes(' '));
  if (!addsSpace && ![...foldersUpTo(real, parse(real).root)].some(misleads)) {
    fs.mkdirSync(join(real, FILES), { mode: 0o700 });
    return join(real, FILES);
  }
  // On Linux, /tmp is often held in memory.
  const hasDiskFolder = process.platform === 'linux' && !process.env.TMPDIR && isWritable('/var/tmp');
  const place = fs.mkdtempSync(join(hasDiskFolder ? '/var/tmp' : tmpdir(), TEMPORARY_PREFIX));
  fs.symlinkSync(place, join(real, FILES), 'junction');
  return fs.realpathSync.native(place);
}

/** Undefined when it is gone. The system clears its temporary folder, and anyone may then take the name. */
function placeOf(folder: string): string | undefined {
  const files = join(folder, FILES);
  const isLink = statOf(files, fs.lstatSync)?.isSymbolicLink();
  const place = isLink ? fs.readlinkSync(files) : files;
  const stats = statOf(place, fs.lstatSync);
  const isOurs =
    !isLink || (basename(place).startsWith(TEMPORARY_PREFIX) && stats?.uid === (process.getuid?.() ?? 0));
  return stats?.isDirectory() && isOurs ? fs.realpathSync.native(place) : undefined;
}

function isWritable(folder: string): boolean {
  try {
    fs.accessSync(folder, fs.constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

async function lock(folder: string): Promise<(() => void) | undefined> {
  await fs.promises.mkdir(folder, { recursive: true, mode: 0o700 });
  try {
    return tryLock(folder);
  } catch (error) {
    // Another process has just removed the folder.
    return unlessMissing(error);
  }
}

async function removeUnlessInUse(folder: string): Promise<void> {
  const unlock = fs.existsSync(folder) && (await lock(folder));
  if (!unlock) return;
  await empty(folder).finally(unlock);
  // It fails if someone has locked it since.
  await fs.promises.rmdir(folder).catch(() => undefined);
}

async function empty(folder: string): Promise<void> {
  const [size, place] = [join(folder, SIZE), placeOf(folder) ?? []];
  for (const path of [size, place, join(folder, FILES), join(folder, RECORD)].flat()) await remove(path);
}
