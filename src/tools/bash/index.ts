import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import * as z from 'zod';
import { intactResults } from '../../agent/history';
import type { Tool, ToolResult } from '../../agent/tool';
import { BACKGROUND_ACTION } from '../../changes/open-changes';
import { clip, listSome } from '../../protocol/wording';
import { judgeParts, type Part } from '../../system/commands/parts';
import { filesReachedBy } from '../../system/commands/reached-files';
import { filesWrittenBy } from '../../system/commands/written-files';
import { readBytes } from '../../system/files';
import { withIndexCopy } from '../../system/git';
import { isSecretsFile, realPathOf, shortName } from '../../system/paths';
import { addedBlank } from '../../system/redactor';
import { cautionIfSelfRunning } from '../../system/self-running';
import { findShell, parseCommandLine, type CommandLine } from '../../system/shell';
import type { Snapshot } from '../../system/snapshots/snapshot';
import { NotPermitted } from '../../system/util';
import type { Place } from '../../system/workspace';
import type { WorkspaceSuites } from '../../runners/workspace-suites';
import type { Sandbox } from '../../sandbox/sandbox';
import type { EditNeeds } from '../needs';
import { statExisting } from '../read-file';
import { needsOwnKill, ShellRun, withRemarks, type Background, type ShellCommand } from './shell-run';

const DEFAULT_TIMEOUT_S = 120;
/** Windows takes no longer command line. */
const MAX_COMMAND_CHARS = 30_000;
const OPENS_NO_FILE = /^(echo|printf|ls|test|\[|git check-ignore) /;
const OUTSIDE = 'This would run outside the sandbox, with your rights.';
const PROGRESS_MS = 100;
const PROGRESS_CHARS = 4_000;

const schema = z.strictObject({
  command: z.string(),
  cwd: z.string().describe('Absolute'),
  timeout_s: z.number().positive().max(86_400).optional().describe(`Default ${DEFAULT_TIMEOUT_S}`),
  background: z.boolean().optional().describe('For a server or watcher'),
  // The note on the mode explains it, so that the other modes do not pay for that.
  unsandboxed: z.boolean().optional(),
});
type Input = z.infer<typeof schema>;

export interface ShellNeeds extends EditNeeds {
  background: Background;
  sandbox: Sandbox;
  suites: WorkspaceSuites;
  isTrusted: () => boolean;
  /** The files as they are now, with what undo could restore. */
  snapshot: (signal: AbortSignal) => Promise<Snapshot | undefined>;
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
  async prepare({ command, cwd, timeout_s: timeout, background, unsandboxed }, needs, signal) {
    const { workspace, redactor, sandbox } = needs;
    refuseUnrunnable(command);
    const place = await workspace.locate(cwd);
    if (!(await statExisting(needs, place, signal)).isDirectory())
      throw new Error(`${place.path} is a file. Give a folder as cwd.`);
    const staysOut = unsandboxed && sandbox.isOn;
    const confining = staysOut ? { caution: OUTSIDE } : await sandbox.forCall();
    const shell = findShell();
    const line = parseCommandLine(command, shell.name !== 'PowerShell');
    const env = redactor.childEnvironment();
    const mayJudge = line.isPlain && needs.isTrusted() && place.root !== undefined && !background;
    const parts = await judgeParts(line, { ...needs, cwd: place.path, env, shell, signal }, mayJudge);
    const acting = parts.filter(({ kind }) => kind !== 'look');
    const secret = secretIn(line, parts, place.path);
    const guarded = await guardedAmong(
      parts.flatMap(({ replaced = [] }) => replaced),
      needs,
    );
    const onlyLooks = line.isPlain && acting.length === 0;
    const writes = await cautionForWrites(line, parts, place, needs);
    // To approve it would not make it work.
    if (writes && confining.isConfined)
      throw new NotPermitted(
        `${writes} The sandbox keeps a command from that. Use an edit tool, or set unsandboxed.`,
      );
    const inTheWay = confining.isConfined ? await sandbox.inTheWayOfGit(acting, signal) : [];
    if (inTheWay.length > 0)
      throw new NotPermitted(
        `Git would stop halfway, since the sandbox keeps it from writing ${listSome(
          inTheWay.map((path) => shortName(path, workspace.roots())),
          3,
        )}. Set unsandboxed, or go on without it.`,
      );
    const cautions = [
      (staysOut || !onlyLooks) && confining.caution,
      secret && `${secret} may hold secrets.`,
      writes,
      guarded.length > 0 &&
        `This deletes, moves or replaces a file that decides what the tests check: ${listSome(
          guarded.map((path) => shortName(path, workspace.roots())),
          3,
        )}.`,
    ];

    const toRun: Omit<ShellCommand, 'env' | 'confine'> = {
      cwd: place.path,
      shell,
      line: command,
      edits: parts.flatMap(({ edits = [] }) => edits),
      piped: line.piped,
      timeoutSeconds: timeout ?? (background ? undefined : DEFAULT_TIMEOUT_S),
      isBackground: background,
      outputFolder: workspace.outputFolder,
      redactor,
    };
    const run = async (signal: AbortSignal): Promise<ToolResult> => {
      const confine = staysOut ? undefined : await sandbox.runnerFor(confining);
      const ended = needsOwnKill({ confine }) && (await needs.background.stopByKill(line));
      if (ended) return ended;
      // After a `cd`, it is that folder's project whose programs are meant.
      const [folder = place.real] =
        (acting.find(({ words }) => words[0] !== 'cd') ?? parts.at(-1))?.folders ?? [];
      const project = await needs.suites.environmentAt(realPathOf(folder), env);
      const start = (env: NodeJS.ProcessEnv): Promise<ToolResult> =>
        background
          ? needs.background.start(
              { ...toRun, confine, env: { ...env, GIT_REFLOG_ACTION: BACKGROUND_ACTION } },
              signal,
            )
          : follow({ ...toRun, confine, env, onlyLooks }, needs, signal);
      if (onlyLooks) {
        const repo = parts.find((part) => part.repo)?.repo;
        return repo ? withIndexCopy(repo, project.env, start) : start(project.env);
      }
      // The card shows all of a deletion. What a move or another command leaves in a test, it does not.
      const approved = acting.every(({ created }) => created?.length === 0) ? guarded : [];
      let heldBack: string | undefined;
      const onHeldBack = (remark: string): void => void (heldBack = remark);
      const confined = confine && { ...sandbox.memory, onHeldBack };
      const cause = { type: 'command', isBackground: background, approved, confined } as const;
      const result = await needs.record(cause, () => start(project.env), signal);
      const missing = isNews(project.missing, needs) && project.missing;
      return withRemarks(result, [heldBack, confine && aboutProcesses(line, needs.background), missing]);
    };
    return {
      subject: clip(redactor.redact(command).trim().replace(/\s+/g, ' '), 200),
      place,
      preview: { type: 'shell', command, cwd: place.path, isBackground: background },
      caution: cautions.filter(Boolean).join(' ') || undefined,
      isConfined: confining.isConfined,
      reaches: await filesReachedBy(line, parts, place.path, needs.searcher, signal),
      commands: {
        all: line.commands.map(({ words }) => words),
        acting: acting.map(({ words, kind, why, replaced = [], created = [] }) => ({
          words,
          isEdit: kind === 'edit',
          files: [...replaced, ...created],
          why,
        })),
        unplain: line.unplain,
      },
      run,
    };
  },
};

/** Two things that would work outside the sandbox, and in it fail without a word of why. */
function aboutProcesses({ hasJob, commands }: CommandLine, background: Background): string | undefined {
  const words = commands.flatMap((command) => command.words);
  const named = background.commands.find(({ pid }) => words.includes(String(pid)));
  if (named)
    return `Process ${named.pid} is still running. In the sandbox, only \`kill ${named.pid}\` alone reaches it.`;
  return hasJob && !words.some((word) => word === 'wait' || word === 'kill')
    ? 'What it started with & ended with it. For a server, set background.'
    : undefined;
}

/** False while the model still has a result with it. */
function isNews(remark: string | undefined, { log }: ShellNeeds): boolean {
  return !!remark && !intactResults(log.entries).some(({ view }) => view.remark?.includes(remark));
}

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

/** The first secrets file that the line names or would show. */
function secretIn({ otherWords }: CommandLine, parts: Part[], cwd: string): string | undefined {
  const named = parts.map(({ kind, words, folders, secret }) =>
    kind === 'look' || OPENS_NO_FILE.test(words.join(' '))
      ? undefined
      : (secret ?? secretAmong(words, folders)),
  );
  return named.find(Boolean) ?? secretAmong(otherWords, [cwd, ...parts.flatMap(({ folders }) => folders)]);
}

async function guardedAmong(paths: string[], { isGuardedEdit }: ShellNeeds): Promise<string[]> {
  const guarded: string[] = [];
  for (const path of paths)
    if (await isGuardedEdit(path, await readBytes(path), Buffer.alloc(0))) guarded.push(path);
  return guarded;
}

async function cautionForWrites(
  line: CommandLine,
  parts: Part[],
  cwd: Place,
  { workspace, redactor, isTrusted }: ShellNeeds,
): Promise<string | undefined> {
  const files = [...filesWrittenBy(line, cwd.path), ...parts.flatMap(({ created = [] }) => created)];
  const places = await Promise.all([...new Set(files)].map((file) => workspace.locate(file).catch(() => [])));
  return cautionIfSelfRunning(places.flat(), isTrusted() ? redactor.childEnvironment() : undefined);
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
