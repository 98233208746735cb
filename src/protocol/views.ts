// What a tool call shows to a person. None of it is sent to the model.

export interface Location {
  /** Absolute, or relative to a workspace root. */
  path: string;
  line?: number;
  endLine?: number;
}

export interface CallTitle {
  /** The name of a codicon. */
  icon: string;
  verb: string;
  subject: string;
}

export interface DiffLine {
  kind: 'added' | 'removed' | 'same';
  /** In the old text for a removed line, otherwise in the new. */
  number: number;
  text: string;
}

export interface Diff {
  type: 'diff';
  hunks: DiffLine[][];
  added: number;
  removed: number;
  hiddenLines: number;
}

export interface CommandPreview {
  type: 'command';
  command: string;
  cwd: string;
  /** The package scripts that the command stands for. */
  scripts: string[];
}

/** What a call is about to do. */
export type Preview = Diff | CommandPreview;

export interface FailedTest {
  name: string;
  message: string;
  location?: Location;
}

/** What a call did. */
export interface ResultView {
  /** A few words for the end of the call's row. */
  outcome: string;
  tone?: 'good' | 'bad';
  /** What the row's Open link leads to. */
  location?: Location;
  failures?: FailedTest[];
}
