// Ripgrep over the workspace: what is ignored or excluded is skipped, unless it was named outright.
import { join, relative, sep } from 'node:path';
import picomatch from 'picomatch';
import { ignoresAllIn } from './file-tree';
import { contains, innermostOf, resolveLinks } from './paths';
import type { Redactor } from './redactor';
import { ripgrep, type Exclusions, type Hit, type Query } from './ripgrep';

export interface SearchHost {
  roots: () => readonly string[];
  findRipgrep: () => Promise<string>;
  /** The globs that the editor leaves out of a root. */
  excludes?: (root: string) => string[];
  redactor: Redactor;
}

export class Searcher {
  /** Nothing is ever found in the folders that `forbidden` gives. */
  constructor(
    private readonly host: SearchHost,
    private readonly forbidden: () => string[] = () => [],
  ) {}

  isForbidden(path: string): boolean {
    return this.forbidden().some((folder) => contains(folder, path));
  }

  /** Gives each hit to `onHit` until that returns false. Resolves with a warning, if the search was not whole. */
  async run(query: Query, onHit: (hit: Hit) => boolean, signal: AbortSignal): Promise<string | undefined> {
    const { findRipgrep, redactor } = this.host;
    const program = { program: await findRipgrep(), env: redactor.childEnvironment() };
    const [exclusions, forbidden] = [await this.exclusionsFor(query.path), this.forbidden()];
    const real = forbidden.length > 0 ? await resolveLinks(query.path) : query.path;
    let isEmpty = true;
    const take = (hit: Hit): boolean => {
      isEmpty = false;
      const holdsHit = (folder: string): boolean =>
        contains(folder, hit.file) || contains(folder, join(real, relative(query.path, hit.file)));
      return forbidden.some(holdsHit) || onHit(hit);
    };
    const warning = await ripgrep(program, query, exclusions, take, signal);
    if (!isEmpty || warning || exclusions.isIgnored !== false) return warning;
    // Ripgrep knows more ignore files than we do. A folder in which it sees no file is ignored by one of them.
    await ripgrep(program, { path: query.path }, exclusions, () => (isEmpty = false), signal);
    return isEmpty ? ripgrep(program, query, { ...exclusions, isIgnored: true }, take, signal) : undefined;
  }

  private async exclusionsFor(path: string): Promise<Exclusions> {
    const { roots, excludes: excludesOf } = this.host;
    const root = innermostOf(roots(), path);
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
