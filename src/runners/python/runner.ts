// pytest and unittest. They report through injected/sitecustomize.py.
import { delimiter, join, relative, resolve } from 'node:path';
import { readText } from '../../system/files';
import { runProcess } from '../../system/process';
import { prependPath } from '../../system/shell';
import type { Launch, Runner, Suite } from '../runner';
import { writeShims } from '../shims';
import { pythonCommands } from './detect';

const DETECTED_COMMAND = /^pytest$| -m (pytest|unittest( discover .*)?)$/;
const LAUNCHERS = ['python', 'python3', 'pytest', 'coverage', 'uv', 'poetry'];
const POETRY_TIMEOUT_MS = 30_000;

const SHIM = [
  'PATH="${PATH%%"$GREENLIGHT_SHIMS":*}${PATH#*"$GREENLIGHT_SHIMS":}"',
  'export PYTHONPATH="$GREENLIGHT_PYTHONPATH${PYTHONPATH:+:$PYTHONPATH}"',
  'exec "${0##*/}" "$@"',
];

export const pythonRunner: Runner = {
  async detect(folder: string, root: string): Promise<Suite[]> {
    const commands = await pythonCommands(folder, root);
    return commands.map((command) => ({ command, cwd: folder, root, scripts: [] }));
  },

  async attach(launch: Launch): Promise<undefined> {
    const { suite, env, injectedFolder, isCopy } = launch;
    const injected = join(injectedFolder, 'python');
    prependPath(env, 'PYTHONPATH', injected);
    env.PYTHONDONTWRITEBYTECODE = '1';
    // So that a project's code is found without having been installed.
    if (DETECTED_COMMAND.test(suite.command))
      env.GREENLIGHT_SOURCE_FOLDERS = [suite.cwd, join(suite.cwd, 'src')].join(delimiter);
    if (isCopy) await shareEnvironment(launch);
    if (process.platform === 'win32') return;
    // A script that sets PYTHONPATH drops our folder, so launchers that add it back go first on PATH.
    if (!(await scriptsOf(suite)).includes('PYTHONPATH')) return;
    env.GREENLIGHT_SHIMS = await writeShims(launch, LAUNCHERS, { posix: SHIM });
    env.GREENLIGHT_PYTHONPATH = injected;
  },
};

/** Has a scratch copy use the original's environment as it is, but import its own code. */
async function shareEnvironment({ suite, env }: Launch): Promise<void> {
  Object.assign(env, { UV_NO_SYNC: '1', POETRY_VIRTUALENVS_CREATE: 'false' });
  const { root, originalRoot } = suite;
  if (originalRoot === undefined) return;
  Object.assign(env, { GREENLIGHT_ORIGINAL_ROOT: originalRoot, GREENLIGHT_COPY_ROOT: root });
  if (!/\bpoetry\b/.test(await scriptsOf(suite))) return;
  // Poetry names an environment after the path of its project.
  let printed = '';
  const { code } = await runProcess({
    command: 'poetry env info --path',
    cwd: join(originalRoot, relative(root, suite.cwd)),
    env: { ...env, POETRY_VIRTUALENVS_CREATE: undefined },
    timeoutMs: POETRY_TIMEOUT_MS,
    signal: new AbortController().signal,
    onStdout: (text) => (printed += text),
    onStderr: () => undefined,
  });
  if (code === 0) env.VIRTUAL_ENV = printed.trim();
}

/** The command, with the text of the scripts and the Makefile that it starts. */
async function scriptsOf({ command, scripts, cwd }: Suite): Promise<string> {
  const text = [command, ...scripts].join('\n');
  const files = [
    ...(text.match(/[\w./-]+\.sh\b|\.\/[\w./-]+/g) ?? []),
    ...(/\bmake\b/.test(text) ? ['Makefile'] : []),
  ];
  const texts = await Promise.all(files.map((file) => readText(resolve(cwd, file)).catch(() => '')));
  return [text, ...texts].join('\n');
}
