// The files that something runs with nobody asking it to: git, CI, a shell, the editor or an agent.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { parse } from 'jsonc-parser';
import { entriesOf } from './file-tree';
import { askGit, repoOf } from './git';
import { contains, isPlainFile, resolveLinks } from './paths';
import type { ByPath } from './snapshots/file-states';
import type { Place } from './workspace';

const HOOK = 'is part of a git hook';
const HOOK_FIELDS = ['simple-git-hooks', 'husky', 'gitHooks', 'pre-commit', 'lint-staged'];

/** By what the user is told. A name counts at any depth, and a folder with all that is in it. */
const NAMES = {
  'configures git or the editor': String.raw`\.git \.gitconfig \.config/git \.vscode \.devcontainer(\.json)? \.mcp\.json
    [^/]+\.code-workspace \.idea \.zed (Code[^/]*|VSCodium|Cursor|code-server)/User/\w+\.json`,
  [HOOK]: String.raw`\.husky(rc[^/]*)? husky\.config\.\w+ \.git[-_]?hooks \.hooks
    \.?lefthook(-local)?\.\w+ \.lefthook(-local)? \.pre-commit-config\.ya?ml prek\.toml \.overcommit\.yml
    \.?simple-git-hooks\.\w+ \.lintstagedrc[^/]* lint-staged\.config\.\w+
    (pre-(commit|merge-commit|push|rebase)|(prepare-)?commit-msg|post-(commit|checkout|merge|rewrite))(\.(sh|ps1))?$`,
  'tells CI what to run': String.raw`\.(github|gitea|forgejo)(/(workflows|actions)|$) [^/]*\.gitlab-ci\.ya?ml
    \.gitlab[/-]ci \.circleci \.buildkite \.semaphore \.teamcity \.woodpecker \.azure-pipelines jenkinsfile([.-][\w-]+)?
    \.(travis|drone|cirrus|woodpecker)\.ya?ml \.?(azure-pipelines[^/]*|bitbucket-pipelines|appveyor|cloudbuild|buildspec)\.ya?ml`,
  'runs when a shell or a session starts': String.raw`\.(ba|z|k|mk|c|tc|xon)?shrc(\.\w+)? \.bash_(profile|login|logout|aliases)
    \.[zx]?(profile|login|logout) \.zshenv \.envrc ([^/]*_)?profile\.ps1 \.config/(fish|nushell|autostart|systemd)
    Library/LaunchAgents Start.Menu/Programs/Startup`,
  'configures a coding agent': String.raw`\.claude(\.json)? \.github/hooks
    \.(cursor|codex|gemini|qwen|copilot|windsurf|continue|cline|roo|kiro|amazonq|opencode)
    opencode\.jsonc? \.aider\.conf\.yml claude_desktop_config\.json`,
};
const KINDS = Object.entries(NAMES).map(
  ([kind, names]) => [kind, new RegExp(`(^|/)(${names.split(/\s+/).join('|')})(/|$)`, 'i')] as const,
);
const ANY_KIND = new RegExp(`(^|/)(${Object.values(NAMES).join(' ').split(/\s+/).join('|')})(/|$)`, 'i');

/** A file or a folder, by its real path. */
interface SelfRunning {
  path: string;
  /** A key of `NAMES`. */
  kind: string;
}

/** Why writing to `places` asks in every mode, if it does. Without `gitEnvironment`, git is not asked. */
export async function cautionIfSelfRunning(
  places: Place[],
  gitEnvironment: NodeJS.ProcessEnv | undefined,
): Promise<string | undefined> {
  const known = new Map<string, SelfRunning[]>();
  for (const place of places) {
    const { real, root, label } = place;
    let kind = await kindByName(place);
    for (const folder of [root, repoOf(real), root && repoOf(root), homedir()]) {
      if (kind || !folder) continue;
      if (!known.has(folder)) known.set(folder, await realPlacesIn(folder, gitEnvironment));
      kind = known.get(folder)?.find(({ path }) => holds(path, real) && !holds(path, root ?? folder))?.kind;
    }
    if (kind) return `${label} ${kind}, so what is written there can run by itself.`;
  }
  return undefined;
}

/** As much of a snapshot as tells which files there are. */
export interface Listing {
  files: ByPath<{ name: string; isIgnored: boolean }>;
  folders: ReadonlyMap<string, { isIgnored: boolean }>;
  repos: string[];
}

/** Those that exist in `root`, each by its topmost folder. Of a `.git`, only what can make git run a program. */
export async function selfRunningIn(
  root: string,
  listing: Listing,
  env: NodeJS.ProcessEnv,
): Promise<string[]> {
  const found = new Set<string>();
  for (const [path, { name }] of listing.files) {
    const top = topOf(path, name, listing);
    if (top !== undefined && contains(root, top)) found.add(top);
  }
  const repos = listing.repos.filter((repo) => contains(root, repo));
  for (const repo of repos) for (const path of settingsOfGit(join(repo, '.git'))) found.add(path);
  for (const { path } of await realPlacesIn(root, env))
    if (basename(path) !== '.git' && !holds(path, root) && existsSync(path)) found.add(path);
  return [...found];
}

/** Of these new files, those that run by themselves. */
export async function selfRunningAmong(
  paths: string[],
  roots: string[],
  listing: Listing,
  env: NodeJS.ProcessEnv | undefined,
): Promise<string[]> {
  const sources = paths.length > 0 ? await Promise.all(roots.map((root) => realPlacesIn(root, env))) : [];
  const places = sources.flat().filter(({ path }) => !roots.some((root) => holds(path, root)));
  return paths.filter(
    (path) =>
      topOf(path, listing.files.get(path)?.name ?? '', listing) !== undefined ||
      places.some((place) => holds(place.path, path)),
  );
}

/** Nothing runs from inside an ignored folder, such as a build's. */
function topOf(path: string, name: string, { folders }: Listing): string | undefined {
  const match = ANY_KIND.exec(name);
  if (!match) return undefined;
  const below = name.length - match.index - match[0].replace(/\/$/, '').length;
  const parent = dirname(path.slice(0, path.length - name.length + match.index + 2));
  return folders.get(parent)?.isIgnored ? undefined : path.slice(0, path.length - below);
}

/** With those of its submodules and worktrees. */
function settingsOfGit(folder: string): string[] {
  if (isPlainFile(folder)) return [folder];
  const inner = (name: string): string[] =>
    entriesOf(join(folder, name)).flatMap((entry) =>
      entry.isDirectory() ? join(folder, name, entry.name) : [],
    );
  // A submodule's name can have slashes in it.
  if (!existsSync(join(folder, 'HEAD'))) return inner('.').flatMap(settingsOfGit);
  const files = ['config', 'config.worktree', 'commondir']
    .map((name) => join(folder, name))
    .filter(existsSync);
  if (basename(dirname(folder)) === 'worktrees') return files;
  // A path in it makes the sandbox keep a missing folder from being made.
  const hooks = join(folder, 'hooks', existsSync(join(folder, 'hooks')) ? '' : 'pre-commit');
  return [...files, hooks, ...[...inner('modules'), ...inner('worktrees')].flatMap(settingsOfGit)];
}

/** A package.json can hold git hooks, among much else. */
export function cautionIfHooksChange(
  { path, label }: Place,
  before: string,
  after: string,
): string | undefined {
  const hooksIn = (text: string): string => {
    const manifest = parse(text) as Record<string, unknown> | undefined;
    return JSON.stringify(HOOK_FIELDS.map((field) => manifest?.[field]));
  };
  return basename(path).toLowerCase() === 'package.json' && hooksIn(before) !== hooksIn(after)
    ? `This changes the git hooks in ${label}, so what is written there can run by itself.`
    : undefined;
}

async function kindByName({ path, real, root }: Place): Promise<string | undefined> {
  const bases = root === undefined ? [] : [root, await resolveLinks(root)];
  // The folders above the workspace say nothing about it.
  const nameOf = (target: string): string => {
    const base = bases.find((folder) => contains(folder, target));
    return base === undefined ? target : relative(dirname(base), target);
  };
  return kindOf(nameOf(path)) ?? kindOf(nameOf(real));
}

function kindOf(name: string): string | undefined {
  return KINDS.find(([, names]) => names.test(name.replaceAll(sep, '/')))?.[0];
}

/** Where the self-running files of `folder` really are, whatever the name: hooks, and what links lead to. */
async function realPlacesIn(folder: string, env: NodeJS.ProcessEnv | undefined): Promise<SelfRunning[]> {
  const hooks = repoOf(folder) === folder ? await hookFoldersOf(folder, env) : [];
  const sources = [...namedIn(folder), ...hooks.map((path) => ({ path, kind: HOOK }))];
  const links = sources.flatMap(({ path, kind }) =>
    entriesOf(path).flatMap((entry) =>
      entry.isSymbolicLink() ? { path: join(path, entry.name), kind } : [],
    ),
  );
  return Promise.all(
    [...sources, ...links].map(async ({ path, kind }) => ({
      path: await resolveLinks(path).catch(() => path),
      kind,
    })),
  );
}

function namedIn(folder: string): SelfRunning[] {
  return entriesOf(folder).flatMap(({ name }) => {
    const inner = name === '.github' ? join(name, 'workflows') : name;
    const kind = kindOf(inner);
    return kind ? { path: join(folder, inner), kind } : [];
  });
}

async function hookFoldersOf(repo: string, env: NodeJS.ProcessEnv | undefined): Promise<string[]> {
  const answer = env && (await askGit(repo, ['config', '-z', '--path', '--get-all', 'core.hooksPath'], env));
  const configured = answer?.text.split('\0').filter(Boolean) ?? [];
  return [join('.git', 'hooks'), ...configured].map((folder) => resolve(repo, folder));
}

/** Most disks take no notice of letter case. */
function holds(folder: string, path: string): boolean {
  return contains(folder.toLowerCase(), path.toLowerCase());
}
