// The tools of one conversation, and what they share with the verdict and with rewind.
import { join } from 'node:path';
import { Permissions } from '../agent/permissions';
import { foldersIn } from '../agent/rules';
import type { PreparedCall, Tool } from '../agent/tool';
import { Contents } from '../changes/contents';
import { Recorder } from '../changes/recorder';
import { StepReader } from '../changes/snapshot-steps';
import type { Log } from '../protocol/entries';
import type { Activity } from '../protocol/events';
import { isByProduct, isEvidence } from '../runners/roles';
import { Searcher } from '../system/searcher';
import { SnapshotStore } from '../system/snapshots';
import { Workspace } from '../system/workspace';
import { bashTool } from '../tools/bash';
import { Background } from '../tools/bash/shell-run';
import { codeIntelTool } from '../tools/code-intel';
import type { ToolContext } from '../tools/context';
import { delegateTool, type RunSubAgent } from '../tools/delegate';
import { editFileTool } from '../tools/edit-file';
import { readFileTool } from '../tools/read-file';
import { runTestsTool } from '../tools/run-tests';
import { searchTool } from '../tools/search';
import { SeenFiles } from '../tools/seen-files';
import { writeFileTool } from '../tools/write-file';
import { Bench } from '../verdict/bench';
import { FileHistory } from '../verdict/file-history';
import type { Host } from './host';
import { OriginFile } from './origin-file';
import { Projects } from './projects';
import { Referee } from './referee';
import { ServerTools } from './server-tools';

export interface Toolbox {
  tools: Tool[];
  serverTools: ServerTools;
  /** Those that a sub-agent has. */
  readers: Tool[];
  read: Tool;
  search: Tool;
  codeIntel: Tool | undefined;
  permissions: Permissions;
  workspace: Workspace;
  projects: Projects;
  bench: Bench;
  referee: Referee;
  background: Background;
  contents: Contents;
  recorder: Recorder;
  seen: SeenFiles;
}

export type Progress = Partial<
  Pick<Activity, 'testing' | 'output' | 'background' | 'retry' | 'isSummarising'>
>;

interface Owner {
  onProgress: (progress: Progress) => void;
  tellModel: (news: string) => void;
  runSubAgent: RunSubAgent;
}

export function createToolbox(
  host: Host,
  log: Log,
  folder: string,
  { onProgress, tellModel, runSubAgent }: Owner,
): Toolbox {
  const { files, language, blobs, redactor, injectedFolder } = host;
  const outputFolder = join(folder, 'output');
  const workspace = new Workspace(host.roots, outputFolder);
  const projects = new Projects(host, workspace);
  const contents = new Contents(files, blobs);
  const recorder = new Recorder(contents, new StepReader(isByProduct), redactor, (checkpoint) =>
    log.append({ type: 'checkpoint', ...checkpoint }),
  );
  const bench = new Bench({
    history: new FileHistory(new SnapshotStore(blobs, isEvidence), host.roots, (from) =>
      recorder.begin(from),
    ),
    redactor,
    injectedFolder,
    outputFolder,
    stateFolder: blobs.stateFolder,
    timeoutSeconds: () => host.settings().testTimeout,
    onProgress: (testing) => onProgress({ testing }),
    onOwnRun: (title, { view }, ms) => log.append({ type: 'tests', title, view, ms }),
  });
  const referee = new Referee(
    bench,
    log,
    host.mode,
    () => background.commands.map(({ command }) => command),
    new OriginFile(folder),
  );
  const background: Background = new Background(() => {
    bench.outdateRuns();
    onProgress({ background: background.commands });
  }, tellModel);
  const seen = new SeenFiles(log);
  const searcher = new Searcher(host, () => foldersIn(host.settings().deny));
  const context: ToolContext = {
    workspace,
    files,
    searcher,
    language,
    redactor,
    seen,
    recorder,
    watcher: referee,
  };
  const [read, search] = [readFileTool(context), searchTool(context)];
  const codeIntel = language && codeIntelTool(context, language);
  const readers = codeIntel ? [read, search, codeIntel] : [read, search];
  const watch = referee.aroundCommand.bind(referee);
  const tools = [
    ...readers,
    runTestsTool(context, bench, projects.suitesFor.bind(projects)),
    editFileTool(context),
    writeFileTool(context),
    bashTool(context, {
      background,
      mayUseGit: host.isTrusted,
      watch,
      onOutput: (output) => onProgress({ output }),
    }),
    delegateTool(runSubAgent),
  ];
  return {
    tools,
    serverTools: new ServerTools(host, log, { ...context, watch }),
    readers,
    read,
    search,
    codeIntel,
    permissions: new Permissions(host.mode, () => host.settings()),
    workspace,
    projects,
    bench,
    referee,
    background,
    contents,
    recorder,
    seen,
  };
}

/** For what Greenlight reads by itself, with nobody to ask. Rejects with why it may not. */
export async function prepareUnasked(
  { permissions }: Toolbox,
  tool: Tool,
  input: object,
  signal: AbortSignal,
): Promise<PreparedCall> {
  const call = await tool.prepare(input, signal);
  const refusal = permissions.refusalOf(tool, call);
  if (refusal) throw new Error(refusal);
  return call;
}
