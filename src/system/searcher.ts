// Ripgrep over the workspace: what is ignored or excluded is skipped, unless it was named outright.
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { basename, dirname, join, parse, relative, sep } from 'node:path';
import { distance } from 'fastest-levenshtein';
import picomatch from 'picomatch';
import { entriesOf } from './file-tree';
import { withTempFolder, type Files } from './files';
import { ignoresAllIn } from './ignore-rules';
import { contains, innermostOf, isSecretsFile, resolveLinks } from './paths';
import type { Redactor } from './redactor';
import { ripgrep, type Exclusions, type Hit, type Query } from './ripgrep';
import type { Place } from './workspace';

const MAX_SUGGESTIONS = 5;
const MAX_CANDIDATES = 2_000;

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

  /** Ripgrep reads the disk, so the files that have unsaved typing are searched again, as copies. */
  async withUnsavedHits(
    hits: Hit[],
    query: Query,
    place: Place,
    files: Files,
    signal: AbortSignal,
  ): Promise<Hit[]> {
    const texts = new Map<string, string>();
    for (const [real, { text }] of await files.unsaved())
      if (text !== undefined && contains(place.real, real))
        texts.set(join(place.path, relative(place.real, real)), text);
    if (texts.size === 0 || query.pattern === undefined) return hits;

    // The listing leaves out what is ignored, secret or outside the glob.
    const searched: string[] = [];
    const onFile = ({ file }: Hit): boolean => !texts.has(file) || searched.push(file) < texts.size;
    await this.run({ ...query, pattern: undefined }, onFile, signal);
    const merged = hits.filter(({ file }) => !texts.has(file));
    return withTempFolder(async (folder) => {
      const copy = join(folder, 'unsaved');
      for (const file of searched) {
        await writeFile(copy, texts.get(file) ?? '');
        await this.run({ ...query, path: copy }, ({ line }) => merged.push({ file, line }) > 0, signal);
      }
      return merged;
    });
  }

  /** The paths that may have been meant. `gap` is the first part of `path` that is missing. */
  async nearPaths(path: string, gap: string, signal: AbortSignal): Promise<string[]> {
    const candidates = entriesOf(dirname(gap))
      .filter(({ name }) => isNear(name, basename(gap)))
      .map(({ name }) => join(dirname(gap), name, relative(gap, path)))
      .filter((sibling) => existsSync(sibling) && !isSecretsFile(sibling) && !this.isForbidden(sibling));
    const stem = stemOf(path);
    const onFile = ({ file }: Hit): boolean =>
      stemOf(file) !== stem || candidates.push(file) < MAX_CANDIDATES;
    for (const root of this.host.roots())
      await this.run({ path: root }, onFile, signal).catch(() => undefined);
    return [...new Set(candidates)]
      .map((candidate) => ({ candidate, gap: distance(candidate.toLowerCase(), path.toLowerCase()) }))
      .sort((a, b) => a.gap - b.gap || a.candidate.localeCompare(b.candidate))
      .slice(0, MAX_SUGGESTIONS)
      .map(({ candidate }) => candidate);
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

function isNear(name: string, wanted: string): boolean {
  const [a, b] = [stemOf(name), stemOf(wanted)];
  return distance(a, b) <= Math.min(Math.floor(b.length / 2.5), 2) || (b.length > 3 && a.startsWith(b));
}

/** The same for `UserCard.tsx` and `user-card.js`. */
function stemOf(path: string): string {
  return parse(path).name.normalize().toLowerCase().replace(/[-_ ]/g, '');
}
