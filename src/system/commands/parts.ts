// Tells of each command in a line whether it only looks, is an edit that undo can take back, or could do anything.
import { existsSync, lstatSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve, sep } from 'node:path';
import which from 'which';
import { findBelow, statOf } from '../file-tree';
import type { Files } from '../files';
import { hasFilter, repoOf } from '../git';
import { isSecretsFile, resolveLinks, shortName } from '../paths';
import { askProcess } from '../process';
import { cautionIfSelfRunning } from '../self-running';
import {
  joinWords,
  pathOfWord,
  startOf,
  type CommandLine,
  type LineEdit,
  type Shell,
  type SimpleCommand,
} from '../shell';
import type { Snapshot } from '../snapshots/snapshot';
import type { Place } from '../workspace';
import { fileProgramOf, judgeFileCommand, type FileCommand } from './file-commands';
import { isLookingProgram, NotHarmless, pathsShownBy, type ShownPaths } from './looking';
import { inertGitEdits, judgeGit, type GitContext } from './read-only-git';

/** Each `cd` that may fail doubles the folders that a later command could run in. */
const MAX_FOLDERS = 16;
const MAX_TREE_ENTRIES = 50_000;
/** With no `..` after a name, where the shell would first need that name to be a folder. */
const PLAIN_FOLDER = /^(?![~$-])(\.\.?(\/+|$))*(?!(.*\/)?\.\.(\/|$))/s;
/** Before bash 5.2, `.*` and `.?` match `..` too. */
const MAY_CLIMB = /\.\.|(^|\/)\.[^/]*[*?[]/;
const GLOB_TIMEOUT_MS = 10_000;

export interface Part extends Partial<FileCommand> {
  words: string[];
  /** Those that it could run in. */
  folders: string[];
  /** Undefined for a command that could do anything. */
  kind?: 'look' | 'edit';
  /** Why it has no kind, where its program could have one. */
  why?: string;
  /** A secrets file that it would show. */
  secret?: string;
  /** For git: a file that it would show, and that a rule forbids. */
  forbidden?: string;
  /** For git. */
  repo?: string;
  /** They make it run as it was judged: the system's program, and no namesake from the project. */
  edits?: LineEdit[];
}

export interface LineContext extends GitContext {
  shell: Shell;
  files: Files;
  isTrusted: () => boolean;
  snapshot: (signal: AbortSignal) => Promise<Snapshot | undefined>;
  signal: AbortSignal;
}

/** Without `mayBeHarmless`, no part gets a kind. */
export async function judgeParts(
  line: CommandLine,
  context: LineContext,
  mayBeHarmless: boolean,
): Promise<Part[]> {
  const parts: Part[] = [];
  let taken: Promise<Snapshot | undefined> | undefined;
  const once = { ...context, snapshot: () => (taken ??= context.snapshot(context.signal)) };
  const allFolders = foldersOf(line.commands, context.cwd);
  for (const [index, command] of line.commands.entries()) {
    const part: Part = { words: command.words, folders: allFolders[index] ?? [] };
    try {
      if (command.words[0] === 'git' && !fileProgramOf(command.words))
        await judgeGitPart(part, command, parts, context);
      else if (mayBeHarmless && context.shell.name !== 'PowerShell')
        await judgePart(part, command, parts, once);
    } catch (error) {
      context.signal.throwIfAborted();
      part.why = error instanceof NotHarmless ? error.message : undefined;
    }
    const { words, folders, secret, forbidden } = part;
    parts.push(mayBeHarmless ? part : { words, folders, secret, forbidden });
  }
  return parts;
}

/** For each command, the folders that it could run in, whichever of the commands before it fail. */
function foldersOf(commands: SimpleCommand[], cwd: string): string[][] {
  let [ifPassed, ifFailed, here]: [string[], string[], string[]] = [[cwd], [], []];
  return commands.map(({ words: [program = '', folder = '~'], joiner }, index) => {
    if (joiner.startsWith('|') && joiner !== '||') return here;
    here = [...new Set([...(joiner === '||' ? [] : ifPassed), ...(joiner === '&&' ? [] : ifFailed)])];
    // One that seems out of reach is judged all the same.
    here = (here.length > 0 ? here : [...new Set([...ifPassed, ...ifFailed])]).slice(0, MAX_FOLDERS);
    const moves = /^(cd|pushd)$/.test(program) && !/^\|&?$/.test(commands[index + 1]?.joiner ?? '');
    ifPassed = [
      ...(joiner === '||' ? ifPassed : []),
      ...here.map((from) => (moves ? pathOfWord(folder, from) : from)),
    ];
    // A folder that is there now still is, unless something before has removed it.
    const isSure = moves && commands.slice(0, index).every(({ words }) => isLookingProgram(words[0] ?? ''));
    const failing = here.filter((from) => !isSure || !existsSync(`${pathOfWord(folder, from)}${sep}.`));
    ifFailed = [...(joiner === '&&' ? ifFailed : []), ...failing];
    return here;
  });
}

async function judgeGitPart(
  part: Part,
  command: SimpleCommand,
  earlier: Part[],
  context: LineContext,
): Promise<void> {
  if (!context.isTrusted()) return;
  await checkFoldersKnown(part, earlier, context);
  const isAfterGit = earlier.some(({ words, kind }) => words[0] === 'git' && !kind);
  for (const cwd of part.folders) {
    const { isReadOnly, secret, forbidden } = await judgeGit(command, { ...context, cwd }, isAfterGit);
    Object.assign(part, { secret, forbidden });
    if (!isReadOnly) return;
  }
  // The line runs on a copy of one repo's index.
  const repos = new Set([
    ...earlier.flatMap(({ repo }) => repo ?? []),
    ...part.folders.map((cwd) => repoOf(cwd) ?? cwd),
  ]);
  if (repos.size > 1) throw new NotHarmless('the line could run git in several repos');
  Object.assign(part, { kind: 'look', repo: [...repos][0], edits: await systemGit(command, context) });
}

async function judgePart(
  part: Part,
  command: SimpleCommand,
  earlier: Part[],
  context: LineContext,
): Promise<void> {
  const [program = ''] = command.words;
  const isEdit = fileProgramOf(command.words) !== undefined;
  if (!isEdit && !isLookingProgram(program)) return;
  await checkFoldersKnown(part, earlier, context);
  if (!command.isLiteral) checkWildcardsHold(command, isEdit, earlier);
  const found: FileCommand[] = [];
  for (const cwd of part.folders) {
    const here = { ...context, cwd };
    const words = command.isLiteral ? command.words : await expanded(command, here);
    if (isEdit) found.push(await judgeEdit(words, earlier, here));
    else await checkLook(command, words, part, here);
  }
  Object.assign(part, {
    kind: isEdit ? 'edit' : 'look',
    replaced: found.flatMap(({ replaced }) => replaced),
    created: found.flatMap(({ created }) => created),
    edits: program === 'git' ? await systemGit(command, context) : [systemProgram(command)],
  });
}

/** Wildcards are filled in before the line runs, so the parts before them must not change what they reach. */
function checkWildcardsHold({ words }: SimpleCommand, isEdit: boolean, earlier: Part[]): void {
  const acting = earlier.filter(({ kind }) => kind !== 'look');
  const addOnlyFolders = acting.every(({ kind, words: [program] }) => kind && program === 'mkdir');
  if (acting.length > 0 && (words.some((word) => MAY_CLIMB.test(word)) || (isEdit && !addOnlyFolders)))
    throw new NotHarmless('the parts before it can change what its wildcard matches, so run it alone');
}

function systemProgram({ words: [program], start, ends: [end] }: SimpleCommand): LineEdit {
  // The bash of macOS hands the PATH of `command -p` on to the program.
  return program === 'which'
    ? { start, end, text: '"$(command -pv which)"' }
    : { start, text: 'command -p ' };
}

async function checkFoldersKnown({ folders }: Part, earlier: Part[], context: LineContext): Promise<void> {
  const isLost = earlier.some(({ words, kind }) => /^(cd|pushd|popd)$/.test(words[0] ?? '') && !kind);
  if (isLost || folders.length >= MAX_FOLDERS)
    throw new NotHarmless('it is not known to run in the workspace');
  for (const folder of folders) await locate(folder, context);
}

async function checkLook(
  command: SimpleCommand,
  words: string[],
  part: Part,
  context: LineContext,
): Promise<void> {
  const { paths, shows, skips, followsLinks = false } = pathsShownBy(words);
  if (words[0] === 'cd') {
    if (!command.isLiteral || words.length !== 2 || !PLAIN_FOLDER.test(words[1] ?? ''))
      throw new NotHarmless('it needs a plain path');
    // Out of a link, `..` leads back for the shell, and to the real parent if that fails.
    const back = await locate(resolve(context.cwd, ...paths), context);
    const onward = await locate(words[1] ?? '', context);
    if (back.real !== onward.real) throw new NotHarmless('it climbs out of a link');
    return;
  }
  // A wildcard shows names, whatever the program does with them.
  const named = new Set([...command.words, ...paths]);
  await Promise.all(words.filter((word) => !named.has(word)).map((word) => locate(word, context)));
  const places = await Promise.all(paths.map(async (word) => ({ word, ...(await locate(word, context)) })));
  for (const { word, real, isSecret } of places) {
    if (isSecret || isSecretsFile(resolve(context.cwd, word))) {
      if (shows !== 'names') part.secret = word;
      throw new NotHarmless(`${word} may hold secrets`);
    }
    if (shows === 'tree') await checkTree(real, followsLinks, skips, context);
  }
}

/** Throws if reading all below `folder` would meet what the model may not read unasked. */
async function checkTree(
  folder: string,
  followsLinks: boolean,
  skips: ShownPaths['skips'],
  { searcher, workspace, signal }: LineContext,
): Promise<void> {
  const isForbidden = searcher.rules();
  let seen = 0;
  const isClosed = (path: string): boolean => {
    if (++seen > MAX_TREE_ENTRIES)
      throw new NotHarmless('it would read too many files, so use the search tool');
    const isFollowed = followsLinks && statOf(path, lstatSync)?.isSymbolicLink();
    return isFollowed || isSecretsFile(path) || isForbidden?.(path) === true;
  };
  for await (const path of findBelow(folder, isClosed, skips, signal))
    throw new NotHarmless(
      `it would read ${shortName(path, workspace.roots())}, which the search tool leaves out`,
    );
}

async function judgeEdit(words: string[], earlier: Part[], context: LineContext): Promise<FileCommand> {
  const { cwd, env, files, workspace, signal } = context;
  const snapshot = await context.snapshot(signal);
  if (!snapshot) throw new NotHarmless('changes cannot be recorded now');
  if (words[0] === 'git' && (await hasFilter(cwd, env))) throw new NotHarmless('git could run a filter');
  const command = await judgeFileCommand(words, {
    snapshot,
    unsaved: await files.unsaved(),
    earlier: new Set(earlier.flatMap(({ replaced = [], created = [] }) => [...replaced, ...created])),
    labelOf: (path) => shortName(path, workspace.roots()),
    async locate(word) {
      const { real, root } = await locate(word, context);
      if (root === undefined) throw new NotHarmless(`${word} is outside the workspace`);
      // It is the link itself that would be moved or deleted.
      const own = join(await resolveLinks(dirname(pathIn(cwd, word))), basename(word));
      if (statOf(own, lstatSync)?.isSymbolicLink()) throw new NotHarmless(`${word} is a link`);
      return real;
    },
  });
  const replaced = await Promise.all(command.replaced.map((path) => workspace.locate(path)));
  if (await cautionIfSelfRunning(replaced, env))
    throw new NotHarmless('it takes away a file that runs by itself');
  return command;
}

/** Throws for a path that is outside the workspace, or forbidden by a rule. */
async function locate(word: string, { cwd, workspace, searcher }: LineContext): Promise<Place> {
  const place = await workspace.locate(await resolveLinks(pathIn(cwd, word)));
  if (place.root === undefined && !place.isProvided)
    throw new NotHarmless(`${word} is outside the workspace`);
  if ([place.real, resolve(cwd, word)].some((path) => searcher.isForbidden(path)))
    throw new NotHarmless(`a rule forbids ${word}`);
  return place;
}

/** Joined as text: `..` after a link is the file system's to resolve. */
function pathIn(cwd: string, word: string): string {
  if (process.platform === 'win32') return pathOfWord(word, cwd);
  return isAbsolute(word) ? word : cwd + sep + word;
}

/** The shell itself fills in the wildcards. The words of a plain line can run nothing. */
async function expanded(
  { spelled }: SimpleCommand,
  { shell, cwd, env, signal }: LineContext,
): Promise<string[]> {
  const { code, printed } = await askProcess({
    ...startOf(shell, `printf '%s\\0' ${spelled.join(' ')}`, env),
    cwd,
    timeoutMs: GLOB_TIMEOUT_MS,
    isBrief: true,
    signal,
  });
  if (code !== 0) throw new NotHarmless('its wildcards could not be filled in');
  return printed.split('\0').slice(0, -1);
}

async function systemGit(command: SimpleCommand, { shell, workspace }: LineContext): Promise<LineEdit[]> {
  const git = await which('git');
  if ((await workspace.locate(resolve(git))).root !== undefined)
    throw new NotHarmless("that git is the project's own");
  const text = (shell.name === 'PowerShell' ? '& ' : '') + joinWords([git.replaceAll(sep, '/')]);
  return [{ start: command.start, end: command.ends[0], text }, ...inertGitEdits(command)];
}
