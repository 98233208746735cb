// Ripgrep over the workspace: what is ignored or excluded is skipped, unless it was named outright.
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { basename, dirname, join, parse, relative, sep } from 'node:path';
import { distance } from 'fastest-levenshtein';
import picomatch from 'picomatch';
import { entriesOf } from './file-tree';
import { withTempFolder, type Files } from './files';
import { repoOf, trackedThoughIgnored } from './git';
import { ignores, ignoresAllIn, rulesAround, rulesIn } from './ignore-rules';
import { contains, innermostOf, isPlainFile, isSecretsFile, realPathOf, resolveLinks } from './paths';
import type { Redactor } from './redactor';
import { ripgrep, type Exclusions, type Hit, type Query } from './ripgrep';
import type { Place } from './workspace';

const MAX_SUGGESTIONS = 5;
const MAX_CANDIDATES = 2_000;
const MAX_NAMES = 100;
/** Windows takes a command line of 32,000 characters. */
const FOLDERS_AT_ONCE = process.platform === 'win32' ? 150 : 2_000;
/** In a large repo git takes longer than the search, so its answer is kept for a while. */
const SLOW_MS = 300;
const KEPT_MS = 60_000;

export interface SearchHost {
  roots: () => readonly string[];
  findRipgrep: () => Promise<string>;
  /** Only then is git asked what it tracks. */
  isTrusted?: () => boolean;
  /** The globs that the editor leaves out of a root. */
  excludes?: (root: string) => string[];
  redactor: Redactor;
}

export class Searcher {
  private readonly slowAnswers = new Map<string, { tracked: Set<string>; until: number }>();

  /** Nothing is ever found where `rules` forbid reading. */
  constructor(
    private readonly host: SearchHost,
    readonly rules: () => ((path: string) => boolean) | undefined = () => undefined,
  ) {}

  isForbidden(path: string): boolean {
    return this.rules()?.(path) ?? false;
  }

  /** Whether any rule forbids some files. */
  get hasRules(): boolean {
    return this.rules() !== undefined;
  }

  /** Gives each hit to `onHit` until that returns false. Resolves with a warning, if the search was not whole. */
  async run(query: Query, onHit: (hit: Hit) => boolean, signal: AbortSignal): Promise<string | undefined> {
    const { findRipgrep, redactor } = this.host;
    const program = { program: await findRipgrep(), env: redactor.childEnvironment() };
    const [exclusions, forbids] = [await this.exclusionsFor(query.path), this.rules()];
    const real = forbids ? await resolveLinks(query.path) : query.path;
    const found = new Set<string>();
    let wantsMore = true;
    const take = (hit: Hit): boolean => {
      found.add(hit.file);
      const isForbidden = forbids && [hit.file, join(real, relative(query.path, hit.file))].some(forbids);
      return (wantsMore = isForbidden || onHit(hit));
    };
    const search = (more: Partial<Exclusions>, onEach = take): Promise<string | undefined> =>
      ripgrep(program, query, { ...exclusions, ...more }, onEach, signal);

    const [first, tracked] = await Promise.all([
      search({}),
      this.trackedThoughIgnored(query.path, exclusions),
    ]);
    let warning = first;
    if (found.size === 0 && !warning && exclusions.isIgnored === false) {
      // Ripgrep knows more ignore files than we do. A folder in which it sees no file is ignored by one of them.
      let isEmpty = true;
      await ripgrep(program, { path: query.path }, exclusions, () => (isEmpty = false), signal);
      if (isEmpty) return search({ isIgnored: true });
    }
    // Given by name, a file would be searched even if it is a link or binary. So its folder is given.
    const missed = new Set(wantsMore ? tracked.filter((file) => !found.has(file)) : []);
    const folders = [...new Set([...missed].map(dirname))].filter((each) => isPlainlyIn(query.path, each));
    while (folders.length > 0 && wantsMore) {
      const only = folders.splice(0, FOLDERS_AT_ONCE);
      const another = await search({ only, isIgnored: true }, (hit) => !missed.has(hit.file) || take(hit));
      warning ??= another;
    }
    return warning;
  }

  /** The names in `folder` itself that a search of it leaves out as ignored or excluded, folders first. */
  async skippedIn(folder: string): Promise<string[]> {
    const { root = folder, excludes, isIgnored } = await this.exclusionsFor(folder);
    const around = this.host.isTrusted?.() ? await rulesAround(folder) : [];
    const rules = isIgnored ? [] : [...around, await rulesIn(folder)];
    const isExcluded = excludedBy(excludes, root);
    return entriesOf(folder)
      .filter(({ name }) => name !== '.git' && !isSecretsFile(join(folder, name)))
      .sort((a, b) => Number(b.isDirectory()) - Number(a.isDirectory()))
      .map((entry) => join(folder, entry.name, entry.isDirectory() ? sep : ''))
      .filter((path) => (ignores(rules, path) || isExcluded(path)) && !this.isForbidden(path))
      .map((path) => path.slice(join(folder, sep).length));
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
    const endings = new Set([...texts.keys()].map((file) => basename(file).replace(/.*[^\w.-]/s, '*')));
    const names = endings.size <= MAX_NAMES ? [...endings] : undefined;
    await this.run({ ...query, pattern: undefined, names }, onFile, signal);
    const merged = hits.filter(({ file }) => !texts.has(file));
    return withTempFolder(async (folder) => {
      const copy = join(folder, 'unsaved');
      for (const file of searched) {
        await writeFile(copy, texts.get(file) ?? '');
        await this.run({ ...query, path: copy }, (hit) => merged.push({ ...hit, file }) > 0, signal);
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
    // As in `*[uU]*[sS]*`, so that ripgrep passes over nearly all other files itself.
    const letters = (stem.match(/[a-z]/g) ?? []).map((letter) => `[${letter}${letter.toUpperCase()}]*`);
    const names = [`*${letters.join('')}`];
    for (const root of this.host.roots())
      await this.run({ path: root, names }, onFile, signal).catch(() => undefined);
    return [...new Set(candidates)]
      .map((candidate) => ({ candidate, gap: distance(candidate.toLowerCase(), path.toLowerCase()) }))
      .sort((a, b) => a.gap - b.gap || a.candidate.localeCompare(b.candidate))
      .slice(0, MAX_SUGGESTIONS)
      .map(({ candidate }) => candidate);
  }

  /** Ripgrep goes by the ignore files alone, though git keeps a file that was added in spite of them. */
  private async trackedThoughIgnored(
    folder: string,
    { root, excludes, isIgnored }: Exclusions,
  ): Promise<string[]> {
    const { isTrusted, redactor } = this.host;
    if (root === undefined || isIgnored || !isTrusted?.() || isPlainFile(folder) || !repoOf(folder))
      return [];
    const isExcluded = excludedBy(excludes, root);
    const [known, start] = [this.slowAnswers.get(folder), Date.now()];
    const tracked =
      known && start < known.until
        ? known.tracked
        : await trackedThoughIgnored([folder], redactor.childEnvironment());
    if (Date.now() - start > SLOW_MS) this.slowAnswers.set(folder, { tracked, until: start + KEPT_MS });
    return [...tracked].filter((file) => !isExcluded(file));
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

/** Whether `inner` exists below `folder`, with no link on the way. */
function isPlainlyIn(folder: string, inner: string): boolean {
  return (
    contains(folder, inner) &&
    existsSync(inner) &&
    realPathOf(inner) === join(realPathOf(folder), relative(folder, inner))
  );
}

function excludedBy(excludes: string[], root: string): (path: string) => boolean {
  const fits = picomatch(
    excludes.flatMap((glob) => [glob, `${glob}/**`]),
    { dot: true },
  );
  return (path) => fits(relative(root, path).replaceAll(sep, '/'));
}

function isNear(name: string, wanted: string): boolean {
  const [a, b] = [stemOf(name), stemOf(wanted)];
  return distance(a, b) <= Math.min(Math.floor(b.length / 2.5), 2) || (b.length > 3 && a.startsWith(b));
}

/** The same for `UserCard.tsx` and `user-card.js`. */
function stemOf(path: string): string {
  return parse(path).name.normalize().toLowerCase().replace(/[-_ ]/g, '');
}
