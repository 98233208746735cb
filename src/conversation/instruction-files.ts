// The instruction files of other agents: which a folder has, and what each format says of scope, imports and comments.
import { dirname, join, resolve } from 'node:path';
import { namesIn, statOf } from '../system/file-tree';
import { isPlainFile, realPathOf } from '../system/paths';
import { claudeFolderIn, copilotFolderIn } from '../system/setup-folders';
import { listIn, splitFrontMatter } from '../system/text/front-matter';

const MAX_ENTRIES = 1_000;
const EVERY_FILE = /^(\*|\*\*(\/\*)?)$/;

/** Claude Code's files have imports and comments. Its rules and Copilot's can be for some files only. */
type Format = 'plain' | 'claude' | 'claude rule' | 'copilot rule';

export interface Found {
  path: string;
  format: Format;
}

export interface Parsed {
  body: string;
  /** Set where it is only for the files that fit one of these, and none that starts with `!`. */
  globs?: string[];
  /** Set where the model is to read it when it fits the task. */
  description?: string;
  /** The files that it imports. */
  imports: string[];
}

type MayEnter = (folder: string) => Promise<boolean>;

/** In the order that they are told, so that the more personal comes later. */
export async function projectFilesIn(folder: string, mayEnter: MayEnter): Promise<Found[]> {
  const names = namesIn(folder);
  const inner = async (name: string, find: typeof claudeFilesIn): Promise<Found[]> =>
    names.includes(name) ? find(join(folder, name), mayEnter) : [];
  return [
    ...named(folder, 'AGENTS.md', 'plain', names),
    ...named(folder, 'CLAUDE.md', 'claude', names),
    ...(await inner('.claude', claudeFilesIn)),
    ...(await inner('.github', copilotFilesIn)),
    ...named(folder, 'CLAUDE.local.md', 'claude', names),
  ];
}

export async function usersFilesIn(home: string, mayEnter: MayEnter): Promise<Found[]> {
  return [
    ...(await claudeFilesIn(claudeFolderIn(home), mayEnter)),
    ...(await copilotFilesIn(copilotFolderIn(home), mayEnter)),
  ];
}

async function claudeFilesIn(folder: string, mayEnter: MayEnter): Promise<Found[]> {
  const rules = await filesBelow(join(folder, 'rules'), /\.md$/i, 'claude rule', mayEnter);
  return [...named(folder, 'CLAUDE.md', 'claude'), ...rules];
}

async function copilotFilesIn(folder: string, mayEnter: MayEnter): Promise<Found[]> {
  const rules = await filesBelow(
    join(folder, 'instructions'),
    /\.instructions\.md$/i,
    'copilot rule',
    mayEnter,
  );
  return [...named(folder, 'copilot-instructions.md', 'plain'), ...rules];
}

/** In any letter case. */
function named(folder: string, wanted: string, format: Format, names = namesIn(folder)): Found[] {
  const name = names.includes(wanted)
    ? wanted
    : names.find((each) => each.toLowerCase() === wanted.toLowerCase());
  return name && !statOf(join(folder, name))?.isDirectory() ? [{ path: join(folder, name), format }] : [];
}

/** Links are followed. A folder that may not be entered is given in place of its files, so that the user learns of it. */
async function filesBelow(top: string, ending: RegExp, format: Format, mayEnter: MayEnter): Promise<Found[]> {
  const [waiting, seen, paths] = [[top], new Set<string>(), [] as string[]];
  for (const path of waiting) {
    if (!statOf(path)?.isDirectory()) {
      if (ending.test(path)) paths.push(path);
    } else if (!(await mayEnter(path))) paths.push(path);
    else if (!seen.has(realPathOf(path)) && waiting.length < MAX_ENTRIES) {
      seen.add(realPathOf(path));
      waiting.push(...namesIn(path).map((name) => join(path, name)));
    }
  }
  return paths.sort().map((path) => ({ path, format }));
}

/** `text` has plain line endings. Rejects with why its front matter cannot be read. */
export async function parseInstructions(
  { path, format }: Found,
  text: string,
  home: string,
): Promise<Parsed> {
  if (format === 'plain') return { body: text, imports: [] };
  const { fields, body } = format === 'claude' ? { body: text } : await splitFrontMatter(text);
  const listed = listIn(fields?.get(format === 'copilot rule' ? 'applyto' : 'paths'));
  const isForAll = listed.length === 0 || listed.some((glob) => EVERY_FILE.test(glob));
  // VS Code lets a glob start at any depth.
  const start = (glob: string): string =>
    format === 'copilot rule' && !/^(!|\.?\/|\*\*\/)/.test(glob) ? '**/' : '';
  const globs = isForAll
    ? undefined
    : listed.map((glob) => start(glob) + glob.replace(/(?<=^!?)\.?\/|\/$/g, ''));
  // A link of Claude Code's can lead to a file elsewhere, whose imports start there.
  if (format !== 'copilot rule')
    return { ...(await parseMarkdown(body, dirname(realPathOf(path)), home)), globs };
  // It is only for Copilot's reviews.
  if (/(coding|cloud)-agent/.test(fields?.get('excludeagent') ?? '')) return { body: '', imports: [] };
  if (listed.length > 0) return { body, globs, imports: [] };
  // With neither field, it is only for attaching by hand.
  const description = fields?.get('description');
  return { body: description ? body : '', description, imports: [] };
}

/** Imports count only in prose, and comments only between blocks, so code keeps both. */
async function parseMarkdown(text: string, folder: string, home: string): Promise<Parsed> {
  if (!/@|<!--/.test(text)) return { body: text, imports: [] };
  const { default: MarkdownIt } = await import('markdown-it');
  const tokens = new MarkdownIt('commonmark').parse(text, {});
  const lines = text.split('\n');
  for (const { type, content, map } of tokens.toReversed()) {
    if (type !== 'html_block' || !map || !content.trimStart().startsWith('<!--')) continue;
    const left = lines
      .slice(...map)
      .join('\n')
      .replace(/<!--[^]*?-->/g, '');
    lines.splice(map[0], map[1] - map[0], ...(left.trim() ? [left] : []));
  }
  const imports = tokens
    .flatMap(({ children }) => children ?? [])
    .flatMap(({ type, content }) => (type === 'text' && content.match(/(?<=(^|\s)@)(\\ |\S)+/g)) || [])
    // To look at a network share would send it the user's credentials.
    .filter((word) => !/^[\\/]{2}/.test(word))
    .flatMap((word) => {
      const name = word.replaceAll('\\ ', ' ').replace(/#.*/, '');
      const paths = [name, name.replace(/[.,;:!?)]+$/, '')].map((each) =>
        each.startsWith('~/') ? join(home, each.slice(2)) : resolve(folder, each),
      );
      // Any other is a package or a person.
      return paths.find(isPlainFile) ?? [];
    });
  return { body: lines.join('\n').trim(), imports };
}
