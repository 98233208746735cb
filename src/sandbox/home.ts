// What the user's home folder and environment hold: caches that a command may write, and credentials that it may not read.
import { existsSync, lstatSync, mkdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { pathsIn, statOf } from '../system/file-tree';
import { readTextOrEmpty } from '../system/files';
import { isSecretsFile } from '../system/paths';
import { secretsInVariable } from '../system/secrets/values';

/**
 * From the home folder, each with the commands and files that show its use. `%` is the user's cache folder. Only caches
 * are here, never a folder of programs or settings, such as `~/.cargo` as a whole.
 */
const CACHES: [RegExp, string][] = [
  [/\b(np[mx]|corepack)\b/, '.npm %/node %/node-gyp'],
  [
    /\bpnp[mx]\b/,
    `${process.platform === 'darwin' ? 'Library' : '.local/share'}/pnpm/store .local/state/pnpm %/pnpm`,
  ],
  [/\byarn\b/, '.yarn/berry %/yarn'],
  [/\bbunx?\b/, '.bun/install/cache'],
  [/\bdeno\b/, '%/deno'],
  [/\bpip3?\b/, '%/pip'],
  [/\buvx?\b/, '.cache/uv'],
  [/\bpoetry\b/, '%/pypoetry'],
  [/\bgo(\.mod|\.work| [a-z])/, '%/go-build go/pkg'],
  [/\bgolangci/, '%/golangci-lint'],
  [/\bcargo\b/i, '.cargo/registry .cargo/git'],
  [/\b(mvnw?|pom\.xml)\b/, '.m2/repository .m2/wrapper'],
  [
    /\bgradlew?\b/,
    '.gradle/caches .gradle/daemon .gradle/native .gradle/wrapper .gradle/.tmp .gradle/notifications .gradle/workers',
  ],
  [/\bcomposer\b/, '%/composer'],
  [/\bdotnet\b/, '.nuget/packages'],
  [/\bccache\b/, '%/ccache'],
];
/** Each moves a cache, or the folder that holds some. */
const CACHE_VARIABLES = 'npm_config_cache PIP_CACHE_DIR UV_CACHE_DIR GOCACHE GOMODCACHE CARGO_TARGET_DIR';
const HOME_VARIABLES = { '.cargo': 'CARGO_HOME', '.gradle': 'GRADLE_USER_HOME', go: 'GOPATH' };

/** Besides the secrets files: clouds, other agents, browsers and editors, which keep sign-ins under many names. */
const PRIVATE = String.raw`.aws .azure .kube .oci .terraform.d/credentials.tfrc.json .pulumi/credentials.json .claude .codex
  .gemini .copilot .mozilla .thunderbird .pki .local/share/keyrings .local/share/kwalletd .local/share/fish
  .local/share/code-server/User .vscode-server/data .var/app snap/firefox snap/chromium .cache/huggingface/token
  Library/Keychains Library/Cookies Library/Safari Library/Mail Library/Messages Library/Containers`;
const PRIVATE_APPS =
  /^(Code( - \w+)?|VSCodium|Cursor|Windsurf|code-server|Claude|Slack|discord|Google|google-chrome.*|chromium|BraveSoftware|Microsoft Edge|microsoft-edge.*|Firefox|mozilla|Arc|1Password|Bitwarden)$/;
/** They often name only a mirror, and a build needs that. */
const MAY_BE_HARMLESS = /^(\.npmrc|\.yarnrc(\.yml)?|pip\.conf|settings\.xml|gradle\.properties)$/;
const CREDENTIAL = /password|passphrase|token|secret|_auth|authIdent|key\b|:\/\/[^/\s]+@/i;
const LOCAL_ADDRESS = /@(localhost|127\.0\.0\.1|\[::1\])[:/]/;

/** A program cannot make its cache from inside, so this makes those that `clues` speak of: a command, and its folder's files. */
export function toolCaches(home: string, env: NodeJS.ProcessEnv, clues: string): string[] {
  const cache =
    process.platform === 'darwin'
      ? join(home, 'Library', 'Caches')
      : env.XDG_CACHE_HOME || join(home, '.cache');
  const starts: Record<string, string | undefined> = { '%': cache };
  for (const [name, variable] of Object.entries(HOME_VARIABLES)) starts[name] = env[variable]?.split(':')[0];
  const caches = CACHE_VARIABLES.split(' ').flatMap((name) => (env[name]?.startsWith('/') ? env[name] : []));
  caches.forEach(tryMaking);
  for (const [use, names] of CACHES)
    for (const name of names.split(' ')) {
      const [start = '', ...rest] = name.split('/');
      caches.push(join(starts[start] || join(home, start), ...rest));
      if (use.test(clues)) tryMaking(caches.at(-1) ?? '');
    }
  // On macOS, a command can put a link in the place of a folder that it may write.
  return caches.filter((folder) => statOf(folder, lstatSync)?.isDirectory());
}

function tryMaking(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
  } catch {
    // The program could not have made it either.
  }
}

/** The user's credentials, outside the workspace. */
export async function credentialsIn(home: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  const config = env.XDG_CONFIG_HOME || join(home, '.config');
  const [top, configs] = [pathsIn(home), pathsIn(config)];
  const nearby = [
    ...top,
    ...[...top.filter((path) => basename(path).startsWith('.')), ...configs].flatMap(pathsIn),
  ];
  const found = [
    ...PRIVATE.split(/\s+/).map((name) => join(home, name)),
    ...[...configs, ...pathsIn(join(home, 'Library', 'Application Support'))].filter((path) =>
      PRIVATE_APPS.test(basename(path)),
    ),
    ...'KUBECONFIG GOOGLE_APPLICATION_CREDENTIALS AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE'
      .split(' ')
      .flatMap((name) => env[name]?.split(':').filter((path) => path.startsWith('/')) ?? []),
    '/run/secrets',
  ];
  for (const path of nearby)
    if (MAY_BE_HARMLESS.test(basename(path)) ? CREDENTIAL.test(await readTextOrEmpty(path)) : isSecret(path))
      found.push(path);
  const present = found.filter((path) => statOf(path));
  return [...new Set(present)].filter((path) => !present.includes(dirname(path)));
}

/** `~/.env` can be a virtual environment. */
function isSecret(path: string): boolean {
  return isSecretsFile(path) && !existsSync(join(path, 'pyvenv.cfg'));
}

/** The names of those that hold a credential. The address of a local database is none, since its port is closed. */
export function secretVariablesIn(env: NodeJS.ProcessEnv): string[] {
  return Object.entries(env).flatMap(([name, value = '']) =>
    secretsInVariable(name, value).length > 0 && !LOCAL_ADDRESS.test(value) ? name : [],
  );
}
