// Ripgrep over the workspace: what is ignored or excluded is skipped, unless it was named outright.
import { relative, sep } from 'node:path';
import picomatch from 'picomatch';
import { ignoresAllIn } from './file-tree';
import { contains } from './paths';
import type { Redactor } from './redactor';
import { ripgrep, type Hit, type Query, type Scope } from './ripgrep';

export interface SearchHost {
  roots: () => readonly string[];
  findRipgrep: () => Promise<string>;
  /** The globs that the editor leaves out of a root. */
  excludes?: (root: string) => string[];
  redactor: Redactor;
}

export class Searcher {
  constructor(private readonly host: SearchHost) {}

  /** Gives each hit to `onHit` until that returns false. Resolves with a warning, if the search was not whole. */
  async run(query: Query, onHit: (hit: Hit) => boolean, signal: AbortSignal): Promise<string | undefined> {
    const { findRipgrep, redactor } = this.host;
    const program = { program: await findRipgrep(), env: redactor.childEnvironment() };
    return ripgrep(program, query, await this.scopeOf(query.path), onHit, signal);
  }

  private async scopeOf(path: string): Promise<Scope> {
    const { roots, excludes: excludesOf } = this.host;
    const [root] = roots()
      .filter((folder) => contains(folder, path))
      .sort((a, b) => b.length - a.length);
    if (root === undefined) return { excludes: [] };
    const excludes = excludesOf?.(root) ?? [];
    const name = relative(root, path).replaceAll(sep, '/');
    if (!name) return { root, excludes };
    const holdsPath = (glob: string): boolean => picomatch(`${glob}/**`, { dot: true })(`${name}/-`);
    return {
      root,
      excludes: excludes.filter((glob) => !holdsPath(glob)),
      isIgnored: await ignoresAllIn(path, root),
    };
  }
}
