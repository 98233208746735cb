import { existsSync, realpathSync, statSync } from 'node:fs';
import { readlink, realpath } from 'node:fs/promises';
import path, { join, relative, type PlatformPath } from 'node:path';
import { codeOf, unlessMissing } from './util';

const SECRET_NAMES =
  /^(\.env(\..+)?|.+\.env|\.envrc|\.npmrc|\.pypirc|[._]netrc|\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(pem|key|p12|pfx|ppk|jks|keystore))$/i;
const TEMPLATE_NAMES = /(^|\.)(example|sample|template|dist)(\.|$)/i;
const CONFIGURATION_NAMES = /^(\.git|\.vscode|\.devcontainer(\.json)?|\.mcp\.json|.+\.code-workspace)$/i;

export function isSecretsFile(file: string): boolean {
  const name = path.basename(file);
  return SECRET_NAMES.test(name) && !TEMPLATE_NAMES.test(name);
}

/** Whether a path, relative to its root, belongs to git or can run code or change settings on opening. */
export function isConfiguration(relative: string): boolean {
  return relative.split(path.sep).some((part) => CONFIGURATION_NAMES.test(part));
}

/** Whether `target` is `folder` or lies below it. */
export function contains(folder: string, target: string, platform: PlatformPath = path): boolean {
  const relative = platform.relative(folder, target);
  return relative.split(platform.sep)[0] !== '..' && !platform.isAbsolute(relative);
}

/** The deepest of `folders` that holds `target`. */
export function innermostOf(folders: readonly string[], target: string): string | undefined {
  return folders.filter((folder) => contains(folder, target)).sort((a, b) => b.length - a.length)[0];
}

/** For people: from its root, and with the root's name where there are several. */
export function shortName(target: string, roots: readonly string[]): string {
  const root = roots.find((folder) => contains(folder, target));
  if (root === undefined) return target;
  return path.relative(roots.length > 1 ? path.dirname(root) : root, target);
}

/** What a short name can stand for: it starts at a root, or with a root's name. No network share is touched. */
export function pathsNamed(name: string, roots: readonly string[]): string[] {
  const spelled = name.replaceAll('\\', '/');
  if (spelled.startsWith('//')) return roots.some((root) => contains(root, name)) ? [path.resolve(name)] : [];
  if (isFullPath(name)) return [path.resolve(name)];
  const [first = '', ...rest] = spelled.split('/');
  const byName = roots
    .filter((root) => path.basename(root) === first)
    .map((root) => path.join(root, ...rest));
  const fromRoot = roots.map((root) => path.join(root, spelled));
  const all = roots.length > 1 ? [...byName, ...fromRoot] : [...fromRoot, ...byName];
  return [...new Set(all.map((each) => path.resolve(each)))];
}

/** `start`, and each folder above it as far as `root`. */
export function* foldersUpTo(start: string, root: string): Generator<string> {
  for (let folder = start; contains(root, folder); folder = path.dirname(folder)) {
    yield folder;
    if (folder === path.dirname(folder)) return;
  }
}

/** On Windows `\src` counts as absolute, yet depends on the current drive. */
export function isFullPath(target: string, platform: PlatformPath = path): boolean {
  return platform.isAbsolute(target) && (platform.sep === '/' || platform.parse(target).root.length > 1);
}

/** Where a read or write of `target` would land, also when it, or what it links to, does not exist yet. */
export async function resolveLinks(target: string): Promise<string> {
  const real = await realpath(target).catch(unlessMissing);
  if (real !== undefined) return real;
  if (path.dirname(target) === target) return target;
  const folder = await resolveLinks(path.dirname(target));
  const leaf = path.join(folder, path.basename(target));
  const dangling = await readlink(leaf).catch((error: unknown) =>
    codeOf(error) === 'EINVAL' ? undefined : unlessMissing(error),
  );
  if (dangling === undefined) return leaf;
  // Joined as text: `..` in a link is the file system's to resolve.
  return resolveLinks(path.isAbsolute(dangling) ? dangling : `${folder}${path.sep}${dangling}`);
}

/** With links resolved, and in the letter case of the disk. A path that does not exist stays as it is. */
export function realPathOf(target: string): string {
  return existsSync(target) ? realpathSync.native(target) : target;
}

/** Where `root` is a link, a real path below it as it is spelled through that link. */
export async function spelledFrom(root: string, path: string): Promise<string> {
  if (contains(root, path)) return path;
  const real = await resolveLinks(root);
  return contains(real, path) ? join(root, relative(real, path)) : path;
}

export function isPlainFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Whether one of two folders holds the other. */
export function areNested(a: string, b: string): boolean {
  return contains(a, b) || contains(b, a);
}
