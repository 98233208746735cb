// Puts earlier versions back. It replaces only what it was told is there, and only what is in the store.
import { chmod, mkdir, rmdir, symlink, unlink, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import type { FileStep, Version } from '../protocol/changes';
import { messageOf } from '../protocol/wording';
import type { Unsaved } from '../system/files';
import { resolveLinks } from '../system/paths';
import { codeOf } from '../system/util';
import { isFile, isFolder, isLink, isSame, onDisk, statExactly, type Contents } from './contents';

const PERMISSIONS = 0o7777;
const OWNER_ALL = 0o700;

export interface Restored {
  done: FileStep[];
  failures: { path: string; reason: string }[];
}

/** Each step goes from what is there now to what should be. One that fails does not stop the others. */
export async function restoreFiles(steps: FileStep[], contents: Contents): Promise<Restored> {
  const unsaved = await contents.files.unsaved();
  const open = new Set(steps.toSorted((a, b) => a.path.length - b.path.length));
  const failures: Restored['failures'] = [];
  const pass = async (order: FileStep[], act: (step: FileStep) => Promise<void>): Promise<void> => {
    for (const step of order) {
      await act(step).catch((error: unknown) => {
        open.delete(step);
        // A folder that holds other files by now simply stays.
        const stays = !step.after && ['ENOTEMPTY', 'EEXIST'].includes(codeOf(error) ?? '');
        if (!stays) failures.push({ path: step.path, reason: messageOf(error) });
      });
    }
  };
  const verify = async ({ path, before }: FileStep): Promise<Unsaved | undefined> => {
    if (isSame(onDisk(path), before)) return undefined;
    if (isSame(await contents.current(path, unsaved.get(path)), before)) return unsaved.get(path);
    throw new Error('It changed in the meantime.');
  };

  await pass([...open], async ({ path, before, after }) => {
    const isReadable = !after || isFolder(after) || contents.bytesOf(after) !== undefined;
    if (!isReadable || !contents.isKept(before)) throw new Error('No copy of it is kept.');
    if (
      isFolder(before) &&
      before &&
      statExactly(path)?.isDirectory() &&
      (before.mode & OWNER_ALL) !== OWNER_ALL
    )
      await chmod(path, before.mode | OWNER_ALL);
  });
  await pass([...open].reverse().filter(mustBeRemoved), async (step) => {
    if (isFolder(step.before)) return rmdir(step.path);
    await verify(step);
    await unlink(step.path);
  });
  await pass([...open], async (step) => {
    if (step.after && isFile(step.before) && isFile(step.after))
      await rewrite(step, step.after, await verify(step), contents);
    else if (step.after) await create(step.path, step.after, contents);
  });
  await pass([...open].reverse(), async ({ path, after }) => {
    if (after && !isLink(after)) await chmod(path, after.mode & PERMISSIONS);
  });
  return { done: [...open], failures };
}

function mustBeRemoved({ before, after }: FileStep): boolean {
  return before !== undefined && ![isFile, isFolder].some((isType) => isType(before) && isType(after));
}

async function rewrite(
  { path, before }: FileStep,
  after: Version,
  unsaved: Unsaved | undefined,
  contents: Contents,
): Promise<void> {
  if (before?.hash === after.hash) return;
  if (unsaved) {
    const text = await contents.textOf(path, after);
    if (text === undefined) throw new Error('It has unsaved changes.');
    return unsaved.replace(text);
  }
  const bytes = bytesOf(after, contents);
  const isPlainFile = before?.mode === after.mode && !before.isHardLinked;
  if (isPlainFile && (await contents.files.writeInEditor?.(path, bytes))) return;
  // Writing in place reaches every name of the file, which is right only if it had them then too.
  if (before?.isHardLinked && after.isHardLinked) await writeFile(path, bytes);
  else await writeFileAtomic(path, bytes);
}

async function create(path: string, version: Version, contents: Contents): Promise<void> {
  if ((await resolveLinks(dirname(path))) !== dirname(path)) throw new Error('Its folder is now a link.');
  await mkdir(isFolder(version) ? path : dirname(path), { recursive: true });
  if (isLink(version)) await symlink(bytesOf(version, contents), path);
  if (isFile(version))
    await writeFile(path, bytesOf(version, contents), { flag: 'wx', mode: version.mode & PERMISSIONS });
}

function bytesOf(version: Version, contents: Contents): Buffer {
  const bytes = contents.bytesOf(version);
  if (!bytes) throw new Error('No copy of it is kept.');
  return bytes;
}
