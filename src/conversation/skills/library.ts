// The skills and prompt files of the workspace and the home folder.
import { readFile, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { clip, messageOf } from '../../protocol/wording';
import { entriesOf } from '../../system/file-tree';
import { withPlainEndings } from '../../system/text/line-endings';
import type { Host } from '../host';
import { splitFrontMatter } from './front-matter';

const MAX_BYTES = 256 * 1024;
/** As the format has it. */
const MAX_DESCRIPTION_CHARS = 1_024;
const MAX_FILES = 1_000;
const MAX_DEPTH = 3;

export type LibraryHost = Pick<Host, 'roots' | 'isTrusted' | 'homeFolder' | 'files'>;

interface Found {
  /** What follows the slash. */
  name: string;
  path: string;
  isSkill: boolean;
}

export interface Prompt extends Found {
  description: string;
  body: string;
  /** What to type after its name. */
  hint?: string;
  /** What the model may read of a skill without asking, with links resolved. */
  folders?: string[];
  isForModel?: boolean;
  isForUser: boolean;
  /** Why it cannot be used. */
  problem?: string;
}

/** Of those with one name, the workspace's counts before the user's, and a skill before a prompt file. */
export async function findPrompts({ roots, isTrusted, homeFolder, files }: LibraryHost): Promise<Prompt[]> {
  const found = [...new Set([...(isTrusted() ? roots() : []), homeFolder])].flatMap((base) => [
    ...['.agents', '.claude'].flatMap((folder) => skillsIn(join(base, folder, 'skills'))),
    ...promptFilesIn(join(base, '.claude', 'commands'), /\.md$/i),
    ...promptFilesIn(join(base, '.github', 'prompts'), /\.prompt\.md$/i),
  ]);
  const prompts = new Map<string, Prompt>();
  for (const each of found.slice(0, MAX_FILES)) {
    if (prompts.has(keyOf(each.name))) continue;
    const prompt = await load(each, files).catch((error: unknown) => ({
      ...each,
      description: '',
      body: '',
      isForUser: true,
      problem: messageOf(error),
    }));
    prompts.set(keyOf(each.name), prompt);
  }
  return [...prompts.values()];
}

export function keyOf(name: string): string {
  return name.normalize().toLowerCase();
}

function namesIn(folder: string): string[] {
  return entriesOf(folder)
    .flatMap(({ name }) => (name.startsWith('.') ? [] : name))
    .sort();
}

function skillsIn(folder: string): Found[] {
  return namesIn(folder).flatMap((name) => {
    const file = namesIn(join(folder, name)).find((each) => /^skill\.md$/i.test(each));
    return file ? { name: name.replace(/\s+/g, '-'), path: join(folder, name, file), isSkill: true } : [];
  });
}

/** One in a subfolder is called `folder:name`. */
function promptFilesIn(folder: string, ending: RegExp, above: string[] = []): Found[] {
  return namesIn(folder).flatMap((name) => {
    const path = join(folder, name);
    if (ending.test(name))
      return {
        name: [...above, name.replace(ending, '')].join(':').replace(/\s+/g, '-'),
        path,
        isSkill: false,
      };
    return above.length < MAX_DEPTH ? promptFilesIn(path, ending, [...above, name]) : [];
  });
}

async function load(found: Found, files: Host['files']): Promise<Prompt> {
  const { path, isSkill } = found;
  const [real, stats] = await Promise.all([realpath(path), stat(path)]);
  // A link in a repo must not bring just any file, or open just any folder.
  if (!stats.isFile() || !(isSkill ? /^skill\.md$/i : /\.md$/i).test(basename(real)))
    throw new Error(`It leads to ${real}, which is no such file.`);
  if (stats.size > MAX_BYTES) throw new Error(`It is over ${MAX_BYTES / 1024} KB.`);
  const text = await files.decode(await readFile(real), path);
  if (text === undefined)
    throw new Error(`It is binary, or not in the encoding chosen by ${files.encodingSetting}.`);
  const { fields, body } = await splitFrontMatter(withPlainEndings(text));
  const described = fields?.get('description');
  const says = (name: string, answer: RegExp): boolean => answer.test(fields?.get(name) ?? '');
  const isForModel = isSkill && !says('disable-model-invocation', /^(true|yes)$/i);
  if (isForModel && !described)
    throw new Error(
      fields ? 'Its front matter has no description.' : 'It has no front matter between lines of ---.',
    );
  if (!isForModel && !body) throw new Error('It is empty.');
  return {
    ...found,
    description: clip(described || (/[^#\s].*/.exec(body)?.[0] ?? ''), MAX_DESCRIPTION_CHARS),
    body,
    hint: fields?.get('argument-hint'),
    isForModel,
    folders: isSkill ? [dirname(real), await realpath(dirname(path))] : [],
    isForUser: !says('user-invocable', /^(false|no)$/i),
  };
}
