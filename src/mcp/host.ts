import type { Files } from '../system/files';
import type { Redactor } from '../system/redactor';
import type { Input, Source } from './config';

/** As the editor's secret storage is. */
export interface Secrets {
  get(key: string): PromiseLike<string | undefined>;
  store(key: string, value: string): PromiseLike<void>;
  delete(key: string): PromiseLike<void>;
}

/** What only a front end with a person at it has. */
export interface User {
  secrets: Secrets;
  /** What they chose for this workspace. */
  choices: {
    get<Value>(key: string, fallback: Value): Value;
    update(key: string, value: unknown): PromiseLike<void>;
  };
  /** Undefined for Cancel. */
  ask: (server: string, input: Input) => PromiseLike<string | undefined>;
  openBrowser: (url: string) => PromiseLike<unknown>;
}

/** What a front end gives its MCP servers. */
export interface ServerHost {
  /** Where two define one name, the first counts. */
  sources: () => Source[];
  roots: () => readonly string[];
  user?: User;
  files: Files;
  redactor: Redactor;
  stateFolder: string;
  version: string;
  onChange: () => void;
  onLog: (server: string, line: string) => void;
}
