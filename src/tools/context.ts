import type { Recorder } from '../changes/recorder';
import type { Files } from '../system/files';
import type { LanguageServers } from '../system/language-servers';
import type { Redactor } from '../system/redactor';
import type { Searcher } from '../system/searcher';
import type { Place, Workspace } from '../system/workspace';
import type { SeenFiles } from './seen-files';

/** Whoever keeps the baseline. `before` is undefined for a new file. */
export interface EditWatcher {
  /** Why the edit must ask in every mode, if it must. */
  cautionFor(place: Place, before: Uint8Array | undefined, after: Uint8Array): Promise<string | undefined>;
  beforeEdit(signal: AbortSignal): Promise<void>;
  /** An edit with a caution was made. */
  approved(place: Place, before: Uint8Array | undefined, after: Uint8Array): Promise<void>;
}

/** What the tools of one conversation share. */
export interface ToolContext {
  workspace: Workspace;
  files: Files;
  searcher: Searcher;
  /** Only an editor has one. */
  language?: LanguageServers;
  redactor: Redactor;
  seen: SeenFiles;
  watcher: EditWatcher;
  recorder: Recorder;
}
