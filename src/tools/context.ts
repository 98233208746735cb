import type { Files } from '../system/files';
import type { Redactor } from '../system/redactor';
import type { Workspace } from '../system/workspace';
import type { SeenFiles } from './seen-files';

/** What the tools of one conversation share. */
export interface ToolContext {
  workspace: Workspace;
  files: Files;
  redactor: Redactor;
  seen: SeenFiles;
}
