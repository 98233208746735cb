import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import * as z from 'zod';
import type { Tool, ToolResult } from '../../agent/tool';
import { BACKGROUND_ACTION } from '../../changes/open-changes';
import { clip } from '../../protocol/wording';
import { withIndexCopy } from '../../system/git';
import { isSecretsFile } from '../../system/paths';
import { judgeGit, withInertGit, type GitContext } from '../../system/read-only-git';
import { addedBlank } from '../../system/redactor';
import { cautionIfSelfRunning } from '../../system/self-running';
import { findShell, parseCommandLine, type CommandLine, type SimpleCommand } from '../../system/shell';
import type { ReadNeeds, RecordChanges } from '../needs';
import { statExisting } from '../read-file';
import { ShellRun, type Background, type ShellCommand } from './shell-run';
import { filesWrittenBy } from './written-files';

const DEFAULT_TIMEOUT_S = 120;
/** Windows takes no longer command line. */
const MAX_COMMAND_CHARS = 30_000;
const OPENS_NO_FILE = /^(echo|printf|ls|test|\[|git check-ignore) /;
const PROGRESS_MS = 100;
const PROGRESS_CHARS = 4_000;

const schema = z.strictObject({
  command: z.string(),
  cwd: z.string().describe('Absolute'),
  timeout_s: z.number().positive().max(86_400).optional().describe(`Default ${DEFAULT_TIMEOUT_S}`),
  background: z.boolean().optional().describe('For a server or watcher'),
});
type Input = z.infer<typeof schema>;

export interface ShellNeeds extends ReadNeeds {
  background: Background;
  /** A repo's configuration can make git run code. */
  mayUseGit: () => boolean;
  record: RecordChanges;
  /** The end of the running command's output. */
  onOutput: (text: string | undefined) => void;
}

export const bashTool: Tool<Input, ShellNeeds> = {
  name: 'bash',
  get description() {
    return `Run a ${findShell().name} command, with no stdin. Only for what no other tool does. Long output is cut for you.`;
  },
  schema,
  access: 'command',
  icon: 'terminal',
  verb: 'Run',
  async prepare({ command, cwd, timeout_s: timeout, background }, needs, signal) {
    const [{ workspace, redactor }, shell] = [needs, findShell()];
    refuseUnrunnable(command);
    const place = await workspace.locate(cwd);
    if (!(await statExisting(needs, place, signal)).isDirectory())
      throw new Error(`${place.path} is a file. Give a folder as cwd.`);
    const line = parseCommandLine(command, shell.name !== 'PowerShell');
    const where = { cwd: place.path, env: redactor.childEnvironment(), workspace };
    const mayUseGit = needs.mayUseGit() && place.root !== undefined && !background;
    const { readOnly, secret } = await inspect(line, where, mayUseGit);
    const selfRunning = await cautionForWrites(line, where, needs.mayUseGit());
    const unvouched = line.commands.filter((part) => !readOnly.includes(part));

    const toRun: ShellCommand = {
      ...where,
      env: { ...where.env, ...(background && { GIT_REFLOG_ACTION: BACKGROUND_ACTION }) },
      shell,
      line: withInertGit(command, readOnly),
      timeoutSeconds: timeout ?? (background ? undefined : DEFAULT_TIMEOUT_S),
      isBackground: background,
      outputFolder: workspace.outputFolder,
      redactor,
    };
    const run = (signal: AbortSignal): Promise<ToolResult> => {
      if (line.isPlain && unvouched.length === 0)
        return withIndexCopy(where.cwd, where.env, (env) => follow({ ...toRun, env }, needs, signal));
      return needs.record(
        { type: 'command', isBackground: background },
        () => (background ? needs.background.start(toRun, signal) : follow(toRun, needs, signal)),
        signal,
      );
    };
    return {
      subject: clip(redactor.redact(command).trim().replace(/\s+/g, ' '), 200),
      place,
      preview: { type: 'shell', command, cwd: place.path, isBackground: background },
      caution: [secret && `${secret} may hold secrets.`, selfRunning].filter(Boolean).join(' ') || undefined,
      commands: {
        all: line.commands.map(({ words }) => words),
        needingRule: line.isPlain ? unvouched.map(({ words }) => words) : undefined,
      },
      run,
    };
  },
};

function refuseUnrunnable(command: string): void {
  if (!command.trim()) throw new Error('command is empty.');
  if (command.includes('\0'))
    throw new Error('A command cannot hold a NUL character. Write it as an escape.');
  const blank = addedBlank(command);
  if (blank)
    throw new Error(
      `${blank} is a stand-in. Have the command take the real value from its variable or file.`,
    );
  if (command.length > MAX_COMMAND_CHARS)
    throw new Error(`The command is over ${MAX_COMMAND_CHARS} characters. Write it to a file, and run that.`);
}

async function inspect(
  { commands, otherWords, isPlain }: CommandLine,
  where: GitContext,
  mayUseGit: boolean,
): Promise<{ readOnly: SimpleCommand[]; secret?: string }> {
  const readOnly: SimpleCommand[] = [];
  const folders = [where.cwd];
  let secret: string | undefined;
  for (const command of commands) {
    const [program = '', folder = ''] = command.words;
    const git = mayUseGit && folders.length === 1 ? await judgeGit(command, where) : undefined;
    if (git?.isReadOnly && isPlain) readOnly.push(command);
    if (!git?.isReadOnly && !OPENS_NO_FILE.test(command.words.join(' ')))
      secret ??= git?.secret ?? secretAmong(command.words, folders);
    if (/^(cd|pushd|popd)$/.test(program)) folders.push(resolve(folders.at(-1) ?? '', folder));
  }
  return { readOnly, secret: secret ?? secretAmong(otherWords, folders) };
}

async function cautionForWrites(
  line: CommandLine,
  { cwd, env, workspace }: GitContext,
  mayUseGit: boolean,
): Promise<string | undefined> {
  const files = filesWrittenBy(line, cwd);
  const places = await Promise.all(files.map((file) => workspace.locate(file).catch(() => [])));
  return cautionIfSelfRunning(places.flat(), mayUseGit ? env : undefined);
}

/** `process.env` has the form of a secrets file, so a doubtful name must also exist in one of `folders`. */
function secretAmong(words: string[], folders: string[]): string | undefined {
  return words
    .filter((word) => !word.startsWith('--exclude'))
    .map((word) => word.replace(/^--?[\w-]+=|^@|\*$/g, ''))
    .find((word) =>
      folders
        .map((folder) => resolve(folder, word))
        .some((path) => isSecretsFile(path) && (/^[~$]|(^|\/)\.env/.test(word) || existsSync(path))),
    );
}

async function follow(
  command: ShellCommand,
  { onOutput }: ShellNeeds,
  signal: AbortSignal,
): Promise<ToolResult> {
  const run = new ShellRun(command, signal);
  let shown = '';
  const timer = setInterval(() => {
    const latest = run.output.latest(PROGRESS_CHARS);
    if (latest !== shown) onOutput((shown = latest));
  }, PROGRESS_MS);
  try {
    return await run.result();
  } finally {
    clearInterval(timer);
    if (shown) onOutput(undefined);
  }
}
