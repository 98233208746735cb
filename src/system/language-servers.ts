// What an editor's language servers can be asked. Lines and columns count from 1.
export interface Span {
  path: string;
  line: number;
  endLine: number;
  /** A comment or a decorator can come before the name. */
  nameLine: number;
}

export interface CodeSymbol extends Span {
  name: string;
  kind: string;
  /** The names of what it is declared in, outermost first. */
  parents: string[];
}

export interface Problem {
  path: string;
  line: number;
  severity: 'error' | 'warning';
  message: string;
}

/** A file that a server has loaded, as it is now. */
export interface SourceFile {
  path: string;
  text: string;
  locate(what: 'definition' | 'references', line: number, column: number): Promise<Span[]>;
  problems(): Promise<Problem[]>;
}

/** A server can take any time, so the caller bounds each wait. */
export interface LanguageServers {
  /** Undefined where no server answers for the file. It keeps trying until `signal` aborts. */
  open(real: string, signal: AbortSignal): Promise<SourceFile | undefined>;
  /** In the order of the file. */
  outline(path: string): Promise<CodeSymbol[]>;
  /** In the whole workspace, by the servers that are running. */
  findSymbols(query: string): Promise<CodeSymbol[]>;
  /** The Problems list. */
  knownProblems(): Problem[];
}
