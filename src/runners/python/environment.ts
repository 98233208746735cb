// Finds the Python environment that a project means, and enters it as `activate` would. It runs and installs nothing.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import envPaths from 'env-paths';
import which from 'which';
import { entriesOf, isEnvironment, namesIn } from '../../system/file-tree';
import { readTextOrEmpty } from '../../system/files';
import { foldersUpTo, has } from '../../system/paths';
import { joinWords, prependPath } from '../../system/shell';
import { hashOf } from '../../system/util';
import type { Choices } from '../language';

const isWindows = process.platform === 'win32';
const VENV_NAMES = ['.venv', 'venv', 'env', '.conda'];
const LAUNCHERS = { uv: 'uv run --frozen', poetry: 'poetry run' };

interface Environment {
  /** The folder of a virtual, conda or pixi environment. */
  prefix?: string;
  python?: string;
  isVenvOfProject?: boolean;
  /** The command of a tool that keeps the environment itself. */
  launcher?: string;
  missing?: string;
}

/** The nearest wins. A choice in the editor stands at the root, and is passed over there only if it is no environment. */
export async function findEnvironment(
  start: string,
  root: string,
  { python }: Choices,
): Promise<Environment> {
  const chosen = python && existsSync(python) ? python : undefined;
  const chosenPrefix = chosen && [dirname(chosen), dirname(dirname(chosen))].find(isEnvironment);
  let missing = python && !chosen ? `The Python chosen in the editor, ${python}, is not there.` : undefined;
  for (const folder of foldersUpTo(start, root)) {
    const own = VENV_NAMES.map((name) => join(folder, name)).find(pythonIn);
    const isOverruled =
      folder === root && chosenPrefix && !(own && realpathSync(own) === realpathSync(chosenPrefix));
    if (isOverruled) return { prefix: chosenPrefix, python: chosen };
    if (own) return { prefix: own, python: pythonIn(own), isVenvOfProject: true };
    const declared = (await pixiEnvironment(folder)) ?? (await condaEnvironment(folder));
    if (declared?.prefix) return { ...declared, python: pythonIn(declared.prefix) };
    const [, launcher] =
      Object.entries(LAUNCHERS).find(
        ([tool]) => has(folder, `${tool}.lock`) && which.sync(tool, { nothrow: true }),
      ) ?? [];
    if (launcher) return { launcher, prefix: poetryEnvironment(folder) };
    const broken = VENV_NAMES.find((name) => isEnvironment(join(folder, name)));
    missing ??=
      declared?.missing ??
      (broken && `The project's ${broken} has no working Python, so this ran without it.`);
  }
  return { python: chosen, missing };
}

export async function enter(
  env: NodeJS.ProcessEnv,
  folder: string,
  root: string,
  choices: Choices,
): Promise<string | undefined> {
  const { prefix, python, missing } = await findEnvironment(folder, root, choices);
  if (!prefix && python) prependPath(env, 'PATH', isWindows ? dirname(python) : folderWithOnly(python));
  if (!prefix) return missing;
  const isConda = has(prefix, 'conda-meta');
  const programs = !isWindows ? ['bin'] : isConda ? ['Scripts', 'Library/bin', '.'] : ['Scripts'];
  for (const name of programs) prependPath(env, 'PATH', join(prefix, name));
  delete env.PYTHONHOME;
  delete env.VIRTUAL_ENV;
  env[isConda ? 'CONDA_PREFIX' : 'VIRTUAL_ENV'] = prefix;
  return undefined;
}

export function hasPytest(prefix: string): boolean {
  return has(prefix, 'bin/pytest', 'Scripts/pytest.exe');
}

function pythonIn(prefix: string): string | undefined {
  const names = isWindows ? ['Scripts/python.exe', 'python.exe'] : ['bin/python'];
  return names.map((name) => join(prefix, name)).find((path) => existsSync(path));
}

/** Poetry keeps it in its cache, named by a hash of the project's path. Among several, only Poetry can choose. */
function poetryEnvironment(project: string): string | undefined {
  const { POETRY_VIRTUALENVS_PATH, POETRY_CACHE_DIR = envPaths('pypoetry', { suffix: '' }).cache } =
    process.env;
  const parent = POETRY_VIRTUALENVS_PATH ?? join(POETRY_CACHE_DIR, 'virtualenvs');
  const hash = createHash('sha256')
    .update(isWindows ? project.toLowerCase() : project)
    .digest('base64url');
  const [only, other] = entriesOf(parent).filter(({ name }) => name.includes(`-${hash.slice(0, 8)}-py`));
  return only && !other && !process.env.VIRTUAL_ENV ? join(parent, only.name) : undefined;
}

/** Of several, the default one, unless only another has pytest. */
async function pixiEnvironment(folder: string): Promise<Environment | undefined> {
  const isDeclared =
    has(folder, 'pixi.toml') ||
    /^\[tool\.pixi\b/m.test(await readTextOrEmpty(join(folder, 'pyproject.toml')));
  if (!isDeclared) return undefined;
  const parent = join(folder, '.pixi', 'envs');
  const all = ['default', ...namesIn(parent)].map((name) => join(parent, name)).filter(isEnvironment);
  return {
    prefix: all.find(hasPytest) ?? all[0],
    missing: "The project's pixi environment is not installed (pixi install would), so this ran without it.",
  };
}

/** The one that `environment.yml` names. An environment that the user has activated comes before it. */
async function condaEnvironment(folder: string): Promise<Environment | undefined> {
  const texts = await Promise.all(
    ['yml', 'yaml'].map((ending) => readTextOrEmpty(join(folder, `environment.${ending}`))),
  );
  const name = /^name: *["']?([\w.+-]+)/m.exec(texts.find((text) => /^dependencies:/m.test(text)) ?? '')?.[1];
  const { VIRTUAL_ENV, CONDA_DEFAULT_ENV = 'base' } = process.env;
  if (!name || name === 'base' || VIRTUAL_ENV || CONDA_DEFAULT_ENV !== 'base') return undefined;
  // conda, mamba and micromamba all list here what they create.
  const known = (await readTextOrEmpty(join(homedir(), '.conda', 'environments.txt'))).split(/\r?\n/);
  return {
    prefix: known.find((prefix) => basename(prefix) === name && isEnvironment(prefix)),
    missing: `The project's conda environment ${name} is not installed, so this ran without it.`,
  };
}

/** The interpreter's own folder, such as /usr/bin, would also put its other programs before the user's. */
function folderWithOnly(python: string): string {
  const folder = join(envPaths('greenlight', { suffix: '' }).cache, `python-${hashOf(python).slice(0, 12)}`);
  mkdirSync(folder, { recursive: true });
  for (const path of ['python', 'python3'].map((name) => join(folder, name)))
    if (!existsSync(path))
      writeFileSync(path, `#!/bin/sh\nexec ${joinWords([python])} "$@"\n`, { mode: 0o755 });
  return folder;
}
