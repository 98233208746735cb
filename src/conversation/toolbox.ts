import type { Tool } from '../agent/tool';
import { Workspace } from '../system/workspace';
import type { ToolContext } from '../tools/context';
import { editFileTool } from '../tools/edit-file';
import { readFileTool } from '../tools/read-file';
import { runTestsTool } from '../tools/run-tests';
import { searchTool } from '../tools/search';
import { SeenFiles } from '../tools/seen-files';
import { writeFileTool } from '../tools/write-file';
import type { Host } from './host';

export function createTools(host: Host, outputFolder: string): Tool[] {
  const { files, redactor, injectedFolder } = host;
  const context: ToolContext = {
    workspace: new Workspace(host.roots, outputFolder),
    files,
    redactor,
    seen: new SeenFiles(),
  };
  return [
    readFileTool(context),
    searchTool(context, host.findRipgrep),
    runTestsTool(context, {
      injectedFolder,
      commandSetting: host.labelOf('testCommand'),
      settingsFor: host.settings,
    }),
    editFileTool(context),
    writeFileTool(context),
  ];
}
