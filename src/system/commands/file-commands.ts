// Which `mv`, `cp`, `rm` and `mkdir` commands do only what undo can take back, and so count as edits.
import { lstatSync } from 'node:fs';
import { basename, dirname, join, relative, sep } from 'node:path';
import { entriesOf, isCache, isInstalled, statOf } from '../file-tree';
import { ignores, rulesAround, rulesIn, type IgnoreRules } from '../ignore-rules';
import { foldersUpTo, isSecretsFile } from '../paths';
import type { Snapshot } from '../snapshots/snapshot';
import { NotHarmless, splitArguments, type Usage } from './looking';

const USAGES = new Map<string, Usage>([
  ['mv', { options: /^-[fnv]+$/ }],
  ['git mv', { options: /^-[fkv]+$/ }],
  ['cp', { options: /^-[Rfnrv]+$/ }],
  ['rm', { options: /^(-[Rdfrv]+|--force|--recursive)$/ }],
  ['rmdir', { options: /^-v$/ }],
  ['mkdir', { options: /^-[pv]+$/ }],
]);
/** A folder can lose these, since they come back by themselves. */
const LITTER = /^(__pycache__|\.DS_Store)$/;

export interface FileCommand {
  /** The files that it deletes, moves away or overwrites. */
  replaced: string[];
  /** All that it may write. */
  created: string[];
}

export interface FileContext {
  snapshot: Snapshot;
  /** The files that have unsaved typing. */
  unsaved: ReadonlyMap<string, unknown>;
  /** What earlier parts of the line may have created or removed. */
  earlier: ReadonlySet<string>;
  /** Gives the real path of a word. It throws for one that is out of bounds. */
  locate: (word: string) => Promise<string>;
  labelOf: (path: string) => string;
}

export function fileProgramOf([program = '', next]: string[]): string | undefined {
  const name = program === 'git' ? `git ${next}` : program;
  return USAGES.has(name) ? name : undefined;
}

/** Throws unless undo could take back all that it does. */
export async function judgeFileCommand(words: string[], context: FileContext): Promise<FileCommand> {
  const name = fileProgramOf(words) ?? '';
  const { operands } = splitArguments(
    words.slice(name.split(' ').length),
    USAGES.get(name) ?? { options: /^$/ },
  );
  const paths: string[] = [];
  for (const word of operands) paths.push(await context.locate(word));
  const [created, replaced]: [string[], string[]] = [name === 'mkdir' ? paths.flatMap(missingUpTo) : [], []];
  const target = /(mv|cp)$/.test(name) ? paths.pop() : undefined;
  for (const source of name === 'mkdir' ? [] : paths) {
    const found = restorableIn(source, context);
    if (name !== 'cp') replaced.push(...found.filter((path) => context.snapshot.files.has(path)));
    if (target === undefined) continue;
    // An earlier part can make the target a folder, or remove it. With `a/.` or on macOS `a/`, cp copies what a holds.
    const isFolder = statOf(target)?.isDirectory();
    const isUnsure = context.earlier.has(target) || operands.slice(0, -1).some((word) => /\/\.?$/.test(word));
    const places = [
      ...(isFolder || isUnsure ? [join(target, basename(source))] : []),
      ...(!isFolder || isUnsure ? [target] : []),
    ];
    // An edit to it is read for git hooks.
    if (
      places.some((place) => /^package\.json$/i.test(basename(place))) &&
      basename(source) !== 'package.json'
    )
      throw new NotHarmless('a package.json is changed with edit_file');
    const within = [...found, ...[...context.earlier].filter((path) => path.startsWith(source + sep))];
    for (const place of places)
      created.push(place, ...within.map((path) => join(place, relative(source, path))));
  }
  const rules = new Map<string, IgnoreRules[]>();
  for (const path of new Set(created)) {
    const stats = statOf(path, lstatSync);
    if (stats && !stats.isDirectory()) replaced.push(...restorableIn(path, context));
    else await checkWouldBeRecorded(path, rules, context);
  }
  return { replaced, created };
}

function missingUpTo(path: string): string[] {
  return statOf(path) ? [] : [...missingUpTo(dirname(path)), path];
}

/** `path` and all below it. Throws for the first of which no copy is kept. */
function restorableIn(path: string, context: FileContext): string[] {
  const { snapshot, unsaved, labelOf } = context;
  const stats = statOf(path, lstatSync);
  if (!stats) return [];
  const [file, folder] = [snapshot.files.get(path), snapshot.folders.get(path)];
  if (snapshot.roots.includes(path)) throw new NotHarmless('it takes the whole workspace');
  if (stats.isSymbolicLink()) throw new NotHarmless(`${labelOf(path)} is a link`);
  if (unsaved.has(path)) throw new NotHarmless(`${labelOf(path)} has unsaved changes in the editor`);
  if (file ? file.isIgnored || !file.isKept : !folder || folder.isIgnored)
    throw new NotHarmless(`undo could not restore ${labelOf(path)}`);
  const entries = folder ? entriesOf(path).filter(({ name }) => !LITTER.test(name)) : [];
  return [path, ...entries.flatMap(({ name }) => restorableIn(join(path, name), context))];
}

/** Undo knows nothing of what is put among ignored files, dependencies or caches. */
async function checkWouldBeRecorded(
  path: string,
  rulesByFolder: Map<string, IgnoreRules[]>,
  { snapshot, labelOf }: FileContext,
): Promise<void> {
  const folders = [...foldersUpTo(path, snapshot.roots.find((root) => path.startsWith(root + sep)) ?? path)];
  const known = folders.find((folder) => snapshot.folders.has(folder)) ?? dirname(path);
  const added = folders.slice(0, folders.indexOf(known));
  const rules = rulesByFolder.get(known) ?? [...(await rulesAround(known)), await rulesIn(known)];
  rulesByFolder.set(known, rules);
  let isUnseen = snapshot.folders.get(known)?.isIgnored !== false || isSecretsFile(path);
  for (const each of added)
    isUnseen ||=
      statOf(each, lstatSync) !== undefined ||
      isCache(basename(each)) ||
      (await isInstalled(each, known)) ||
      ignores(rules, each) ||
      ignores(rules, each + sep);
  // A wildcard would turn it into an option.
  if (basename(path).startsWith('-')) throw new NotHarmless(`the name ${labelOf(path)} starts with a dash`);
  if (isUnseen) throw new NotHarmless(`undo would not cover ${labelOf(path)}`);
}
