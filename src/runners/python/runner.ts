// Finds the commands that run pytest and unittest, and has them report through injected/sitecustomize.py.
import { basename, delimiter, dirname, join, relative, resolve, sep } from 'node:path';
import { glob } from 'tinyglobby';
import which from 'which';
import { readTextOrEmpty } from '../../system/files';
import { repoOf } from '../../system/git';
import { contains, foldersUpTo, has } from '../../system/paths';
import { askProcess, type RunProcess } from '../../system/process';
import { prependPath } from '../../system/shell';
import type { Choices } from '../language';
import type { Launch, Suite, SuiteCommand } from '../runner';
import { writeShims } from '../shims';
import { findEnvironment, hasPytest } from './environment';

const PYTEST_FILES = ['pytest.ini', '.pytest.ini', 'pytest.toml', '.pytest.toml'];
const MANIFESTS = [
  ...PYTEST_FILES,
  ...['pyproject.toml', 'setup.py', 'setup.cfg', 'tox.ini', 'Pipfile', 'manage.py'],
  ...['requirements.txt', 'requirements-dev.txt', 'requirements-test.txt'],
];
const OTHER_MANIFESTS = ['go.mod', 'Cargo.toml', 'pom.xml', 'build.gradle', 'build.gradle.kts'];
const NOT_OWN_CODE = '**/{node_modules,site-packages,venv,vendor,target,dist,build,examples,fixtures}/**';
const TEST_FOLDER = /^(tests?|testing)$/i;
const MAX_DEPTH = 6;
const MAX_FILES_READ = 200;

const HOLDS_TESTS = /^\s*(async +)?def +test|\b(unittest|pytest|TestCase)\b/m;
const IMPORTS_PYTEST = /^(import|from) +pytest\b/m;
const PLAIN_TEST = /^((async +)?def +test_|class +Test\w*(\((object)?\))?:)/m;
const PYTEST_SECTION = /^\[(tool[.:])?pytest\b/m;
/** What both sh and cmd take literally, between double quotes. */
const PLAIN_PATH = /^[\p{L}\p{M}\p{N}_.][\p{L}\p{M}\p{N}_. /-]*$/u;

const DETECTED_COMMAND = /^pytest$| -m (pytest|unittest( discover .*)?)$/;
const LAUNCHERS = ['python', 'python3', 'pytest', 'coverage', 'uv', 'poetry'];
const POETRY_TIMEOUT_MS = 30_000;

const SHIM = [
  'PATH="${PATH%%"$GREENLIGHT_SHIMS":*}${PATH#*"$GREENLIGHT_SHIMS":}"',
  'export PYTHONPATH="$GREENLIGHT_PYTHONPATH${PYTHONPATH:+:$PYTHONPATH}"',
  'exec "${0##*/}" "$@"',
];

const isWindows = process.platform === 'win32';
const locate = (program: string): string => which.sync(program, { nothrow: true }) ?? '';

export async function detect(folder: string, root: string, choices: Choices): Promise<SuiteCommand[]> {
  return (await commandsFor(folder, root, choices)).map((command) => ({ command, cwd: folder }));
}

async function commandsFor(folder: string, root: string, choices: Choices): Promise<string[]> {
  if (!hasManifest(folder, root) && (await isInOtherProject(folder, root))) return [];
  const manifests = (await Promise.all(MANIFESTS.map((name) => readTextOrEmpty(join(folder, name))))).join(
    '\n',
  );
  const isConfigured =
    hasManifest(folder, root) && (has(folder, ...PYTEST_FILES) || PYTEST_SECTION.test(manifests));
  // Settings for pytest say all, and spare a search of the whole project.
  const files = isConfigured ? [] : await testFilesOf(folder, root);
  const sources: string[] = [];
  for (const file of files.slice(0, MAX_FILES_READ)) sources.push(await readTextOrEmpty(file));
  if (!isConfigured && !sources.some((source) => HOLDS_TESTS.test(source))) return [];

  const { python, venv } = await pythonFor(folder, root, choices);
  const isDjango = /django/i.test(await readTextOrEmpty(join(folder, 'manage.py')));
  const usesPytest =
    isConfigured ||
    files.some((file) => basename(file) === 'conftest.py') ||
    sources.some(
      (source) => IMPORTS_PYTEST.test(source) || (PLAIN_TEST.test(source) && !source.includes('TestCase')),
    ) ||
    // Unless it is set up for Django, pytest cannot run Django's tests.
    (!isDjango && (venv ? hasPytest(venv) : /\bpytest\b/.test(manifests)));
  if (usesPytest)
    return [!venv && !choices.python && isPytestApartFrom(python) ? 'pytest' : `${python} -m pytest`];
  if (isDjango) return [`${python} manage.py test`];
  const tests = files.filter((_, index) => HOLDS_TESTS.test(sources[index] ?? 'unittest'));
  const discoveries = new Set(tests.flatMap((file) => discoveryOf(file, folder) ?? []));
  return [...discoveries].map((flags) => `${python} -m unittest${flags}`);
}

/** A `tests/requirements.txt` makes no project. */
function hasManifest(folder: string, root: string): boolean {
  return has(folder, ...MANIFESTS) && (folder === root || !TEST_FOLDER.test(basename(folder)));
}

async function isInOtherProject(start: string, root: string): Promise<boolean> {
  for (const folder of foldersUpTo(start, root)) {
    const hasTestScript = /"test"\s*:(?!.*no test specified)/.test(
      await readTextOrEmpty(join(folder, 'package.json')),
    );
    if (hasTestScript || hasManifest(folder, root) || has(folder, ...OTHER_MANIFESTS)) return true;
  }
  return false;
}

async function testFilesOf(folder: string, root: string): Promise<string[]> {
  const options = { cwd: folder, deep: MAX_DEPTH, followSymbolicLinks: false, ignore: NOT_OWN_CODE };
  const names = await glob('**/{test*,*_test,conftest}.py', options);
  const files = names.sort().map((name) => join(folder, name));
  const parents = [...new Set(files.map((file) => dirname(file)))];
  const own = new Set(parents.filter((parent) => projectOf(parent, root) === folder));
  return files.filter((file) => own.has(dirname(file)));
}

/** The nearest folder with a manifest, or else the one just above the packages and test folders. */
function projectOf(start: string, root: string): string {
  const folders = [...foldersUpTo(start, root)];
  const isPart = (folder: string): boolean =>
    has(folder, '__init__.py') ||
    basename(folder) === 'src' ||
    relative(root, folder)
      .split(sep)
      .some((name) => TEST_FOLDER.test(name));
  return (
    folders.find((folder) => hasManifest(folder, root)) ?? folders.find((folder) => !isPart(folder)) ?? root
  );
}

/** unittest looks only inside packages, so each folder that is not one needs a run of its own. */
function discoveryOf(file: string, project: string): string | undefined {
  const top = [...foldersUpTo(dirname(file), project)].find((folder) => !has(folder, '__init__.py'));
  const start = relative(project, top ?? project).replaceAll(sep, '/');
  if (start && !PLAIN_PATH.test(start)) return undefined;
  const flags = [
    start && ` -s ${start.includes(' ') ? `"${start}"` : start}`,
    basename(file).startsWith('test') ? '' : ' -p "*_test.py"',
  ].join('');
  return flags && ` discover${flags}`;
}

/** The path to a virtual environment is relative, so the command holds in a scratch copy too. */
async function pythonFor(
  project: string,
  root: string,
  choices: Choices,
): Promise<{ python: string; venv?: string }> {
  const { prefix, python, isVenvOfProject, launcher } = await findEnvironment(project, root, choices);
  if (launcher) return { python: `${launcher} python` };
  // Any other is first on the PATH of the run.
  if (python) return { python: isVenvOfProject ? relative(project, python) : 'python', venv: prefix };
  // Windows has a `python` and a `python3` that only open its store.
  const isReal = (name: string): boolean => !/^$|WindowsApps/i.test(locate(name));
  const names = isWindows ? ['python', 'py'] : ['python3', 'python'];
  return { python: names.find(isReal) ?? (isWindows ? 'python' : 'python3') };
}

/** As when pipx or conda installed it, out of reach of the first Python on PATH. */
function isPytestApartFrom(python: string): boolean {
  if (!/^\w+$/.test(python)) return false;
  const [pytestPath, pythonPath] = [locate('pytest'), locate(python)];
  return pytestPath !== '' && !(pythonPath && contains(dirname(pythonPath), pytestPath));
}

export async function attach(launch: Launch): Promise<void> {
  const { suite, env, injectedFolder, isCopy } = launch;
  const injected = join(injectedFolder, 'python');
  prependPath(env, 'PYTHONPATH', injected);
  env.PYTHONDONTWRITEBYTECODE = '1';
  // So that a project's code is found without having been installed.
  if (DETECTED_COMMAND.test(suite.command))
    env.GREENLIGHT_SOURCE_FOLDERS = [suite.cwd, join(suite.cwd, 'src')].join(delimiter);
  if (isCopy) importFromCopy(launch);
  if (isWindows) return;
  // A script that sets PYTHONPATH drops our folder, so launchers that add it back go first on PATH.
  if (!(await textBehind(suite)).includes('PYTHONPATH')) return;
  env.GREENLIGHT_SHIMS = await writeShims(launch, LAUNCHERS, { posix: SHIM });
  env.GREENLIGHT_PYTHONPATH = injected;
}

/** The copy has no interpreter of its own, and an editable install in the machine's one points at the real code. */
function importFromCopy({ suite: { root, originalRoot }, env }: Launch): void {
  Object.assign(env, { UV_NO_SYNC: '1', POETRY_VIRTUALENVS_CREATE: 'false' });
  if (originalRoot === undefined) return;
  const original = repoOf(originalRoot) ?? originalRoot;
  env.GREENLIGHT_ORIGINAL_ROOT = original;
  env.GREENLIGHT_COPY_ROOT = join(root, relative(originalRoot, original));
}

/** The virtual environment that is active, or Poetry's. */
export async function installedFor(
  suite: Suite,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
  confine?: RunProcess,
): Promise<string[]> {
  const text = await textBehind(suite);
  if (!has(suite.cwd, ...MANIFESTS) && !/\b(py|pip\b|poetry\b)/.test(text)) return [];
  if (/\bpoetry\b/.test(text)) {
    // Poetry names an environment after the path of its project, so it would not find it from the copy.
    const { code, printed } = await askProcess(
      {
        command: 'poetry env info --path',
        cwd: suite.cwd,
        env,
        timeoutMs: POETRY_TIMEOUT_MS,
        signal,
      },
      confine,
    );
    if (code === 0) env.VIRTUAL_ENV = printed.trim();
  }
  return env.VIRTUAL_ENV && has(env.VIRTUAL_ENV, 'pyvenv.cfg') ? [resolve(env.VIRTUAL_ENV)] : [];
}

/** The command, with the text of the scripts and the Makefile that it starts. */
async function textBehind({ command, scripts, cwd }: Suite): Promise<string> {
  const text = [command, ...scripts].join('\n');
  const files = [
    ...(text.match(/[\w./-]+\.sh\b|\.\/[\w./-]+/g) ?? []),
    ...(/\bmake\b/.test(text) ? ['Makefile'] : []),
  ];
  const texts = await Promise.all(files.map((file) => readTextOrEmpty(resolve(cwd, file))));
  return [text, ...texts].join('\n');
}
