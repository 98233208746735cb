// The tools of one conversation, and what they share with the verdict.
import type { Tool } from '../agent/tool';
import type { Log } from '../protocol/entries';
import type { TestProgress } from '../protocol/events';
import { SnapshotStore } from '../system/snapshots';
import { Workspace } from '../system/workspace';
import { Bench } from '../testing/bench';
import { FileHistory } from '../testing/file-history';
import { isEvidence } from '../testing/verdict/roles';
import type { ToolContext } from '../tools/context';
import { editFileTool } from '../tools/edit-file';
import { readFileTool } from '../tools/read-file';
import { runTestsTool } from '../tools/run-tests';
import { searchTool } from '../tools/search';
import { SeenFiles } from '../tools/seen-files';
import { writeFileTool } from '../tools/write-file';
import type { Host } from './host';
import { Projects } from './projects';
import { Referee } from './referee';

export interface Toolbox {
  tools: Tool[];
  projects: Projects;
  bench: Bench;
  referee: Referee;
}

export function createToolbox(
  host: Host,
  log: Log,
  outputFolder: string,
  onProgress: (progress: TestProgress | undefined) => void,
): Toolbox {
  const { files, redactor, injectedFolder, stateFolder } = host;
  const workspace = new Workspace(host.roots, outputFolder);
  const projects = new Projects(host, workspace);
  const bench = new Bench({
    history: new FileHistory(new SnapshotStore(stateFolder, redactor, isEvidence), host.roots),
    redactor,
    injectedFolder,
    outputFolder,
    stateFolder,
    timeoutSeconds: () => host.settings().testTimeout,
    onProgress,
    onOwnRun: (title, { view }, ms) => log.append({ type: 'tests', title, view, ms }),
  });
  const referee = new Referee(bench, log, host.mode);
  const context: ToolContext = { workspace, files, redactor, seen: new SeenFiles(), watcher: referee };
  const tools = [
    readFileTool(context),
    searchTool(context, host.findRipgrep),
    runTestsTool(context, bench, projects.suitesFor.bind(projects)),
    editFileTool(context),
    writeFileTool(context),
  ];
  return { tools, projects, bench, referee };
}
