import { existsSync, realpathSync, statSync } from 'node:fs';
import { readlink, realpath } from 'node:fs/promises';
import path, { join, relative, type PlatformPath } from 'node:path';
import { codeOf, unlessMissing } from './util';

const DATA = String.raw`(ya?ml|jsonc?|toml|ini|properties|txt|xml|conf|cfg|csv)`;
/** How a path ends. Source code is never among them, whatever its name. */
const SECRETS_FILES = String.raw`\.env([._-][^/]+)? \.envrc \.dev\.vars(\.[^/]+)? \.npmrc \.pypirc [._]netrc
  \.git-credentials [\w-]*id_(rsa|dsa|ecdsa|ed25519)[\w-]* \.pgpass pgpass\.conf \.my(login)?\.cnf \.htpasswd \.s3cfg
  \.boto \.dockercfg \.vault[-_](token|pass(word)?)(\.txt)? \.terraformrc \.authinfo \.databrickscfg \.\w+_history
  (?<!templates/)([^/]*[._-])?(secrets?|credentials)(\.[\w-]+)?\.${DATA} \.(secrets?|credentials) kubeconfig
  client_secret[^/]*\.json service[-_]?account[^/]*\.json [^/]*firebase-adminsdk[^/]*\.json local\.settings\.json
  secrets/[^/]*(password|token|key|secret)
  secrets/(?!requirements|cmakelists|package|[tj]sconfig|kustomization|cargo|pyproject|pom\.)[^/]+\.${DATA}
  key(store)?\.properties \.flaskenv \.sentryclirc \d-[\da-f]{8}/secrets/.+
  \.(ssh|gnupg|secrets|password-store)(/.+)? \.aws/(credentials|config|(sso|cli)/.+) \.kube/(config[^/]*|cache/.+)
  \.azure/[^/]*(token|principal)[^/]* \.docker/config\.json \.(gem|cargo)/credentials \.m2/settings[^/]*\.xml
  \.gradle/gradle\.properties \.config/(gcloud|gh|glab-cli|hub|op|rclone|doctl|sops|github-copilot)(/.+)?
  (\.?composer|\.codex|opencode|containers)/auth\.json \.claude\.json \.gemini/oauth_creds\.json huggingface/token
  \.claude/settings\.local\.json Library/Keychains/.+ \.local/share/keyrings/.+`;
const SECRETS_FILE = new RegExp(`/(${SECRETS_FILES.split(/\s+/).join('|')})$`, 'i');
const SECRETS_EXTENSION =
  /[^/]\.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|ovpn|kubeconfig|tfvars(\.json)?|tfstate(\.\d+)?)$/i;
const BACKUP = /(~|\.(bak|backup|old|orig|save))$/i;
/** These only speak of secrets: translations, screens, workflows, types, and pointers to a vault. */
const NAMESAKE =
  /\/(locales?|i18n|translations|lang|messages)\/[a-z]{2}([-_]\w+)?\/[^/]+\.json$|\/(res\/layout|\.github\/workflows)\/[^/]+\.(xml|ya?ml)$|\.d\.ts$|\/(external|sealed)-?secrets?\.ya?ml$/i;
/** As Docker has them, a file to a value. */
const LONE_SECRET = /\/secrets\/(?!makefile|dockerfile|readme|license|build)[^/.]+$/i;
const TEMPLATE_NAMES = /(^|[._-])(example|sample|template|dist)(\.|$)/i;

/** Some are known by their folder, so give the whole path. */
export function isSecretsFile(file: string): boolean {
  return isNamedAsSecret(file) && !TEMPLATE_NAMES.test(path.basename(file));
}

/** Such as `.env.example`. */
export function isSecretsTemplate(file: string): boolean {
  return TEMPLATE_NAMES.test(path.basename(file)) && isNamedAsSecret(file);
}

function isNamedAsSecret(file: string): boolean {
  const spelled = `/${file.replaceAll('\\', '/').replace(BACKUP, '')}`;
  if (LONE_SECRET.test(spelled) && (isPlainFile(file) || !existsSync(file))) return true;
  if (spelled.endsWith('/auth.json') && existsSync(join(file, '..', 'composer.json'))) return true;
  return (SECRETS_EXTENSION.test(spelled) || SECRETS_FILE.test(spelled)) && !NAMESAKE.test(spelled);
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

/** `start`, and each folder above it as far as `root`, or the top of its disk. */
export function* foldersUpTo(start: string, root = path.parse(start).root): Generator<string> {
  for (let folder = start; contains(root, folder); folder = path.dirname(folder)) {
    yield folder;
    if (folder === path.dirname(folder)) return;
  }
}

/** Whether `folder` has a file or a folder of one of these names. */
export function has(folder: string, ...names: string[]): boolean {
  return names.some((name) => existsSync(join(folder, name)));
}

/** The first of `foldersUpTo(start, root)` that has one of `names`. */
export function nearestWith(names: string[], start: string, root?: string): string | undefined {
  return [...foldersUpTo(start, root)].find((folder) => has(folder, ...names));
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
