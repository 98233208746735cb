// The files and folders of the workspace, for completing a mention and for finding a citation by its end.
import { basename, sep } from 'node:path';
import { UNSTOPPABLE } from './async';
import type { Searcher } from './searcher';

const MAX_FILES = 500_000;

/** A folder's name ends with a slash. Where there are several roots, each name starts with that of its root. */
export class PathIndex {
  /** As `names`, folded for comparing. */
  private readonly keys: string[];

  constructor(readonly names: string[]) {
    this.keys = names.map(fold);
  }

  static async of(roots: readonly string[], searcher: Searcher): Promise<PathIndex> {
    const names = new Set<string>();
    for (const root of roots) {
      const isClear = roots.filter((other) => basename(other) === basename(root)).length === 1;
      const prefix = roots.length === 1 ? '' : `${isClear ? basename(root) : root.replaceAll(sep, '/')}/`;
      const start = root.length + Number(!root.endsWith(sep));
      const add = ({ file }: { file: string }): boolean => {
        // Each name is followed by its folders, up to one that is there already.
        let name = prefix + file.slice(start).replaceAll(sep, '/');
        while (name && name.length >= prefix.length && !names.has(name)) {
          names.add(name);
          name = name.slice(0, name.lastIndexOf('/', name.length - 2) + 1);
        }
        return names.size < MAX_FILES;
      };
      await searcher.run({ path: root }, add, UNSTOPPABLE);
    }
    return new PathIndex([...names]);
  }

  /** Those that end with these whole parts, in any letter case. */
  endingWith(end: string): string[] {
    const wanted = fold(end);
    const suffix = `/${wanted}`;
    return this.names.filter(
      (_name, index) => this.keys[index] === wanted || this.keys[index]?.endsWith(suffix),
    );
  }

  /** The best `most` of those that hold the letters of `query` in order. */
  match(query: string, most: number): string[] {
    const wanted = fold(query).replaceAll(' ', '');
    const best: { name: string; cost: number }[] = [];
    for (const [index, key] of this.keys.entries()) {
      const cost = costOf(key, wanted);
      if (cost >= (best[most - 1]?.cost ?? Infinity)) continue;
      best.push({ name: this.names[index] ?? '', cost });
      best.sort((a, b) => a.cost - b.cost || a.name.localeCompare(b.name)).splice(most);
    }
    return best.map(({ name }) => name);
  }
}

/** macOS can store an accent apart from its letter. */
function fold(name: string): string {
  return name.normalize().toLowerCase().replaceAll('\\', '/');
}

/** A match in the last part beats one in the folders, a run beats scattered letters, and then shorter is better. */
function costOf(key: string, wanted: string): number {
  if (!holdsInOrder(key, wanted, 0)) return Infinity;
  const nameAt = key.lastIndexOf('/', key.length - 2) + 1;
  const tiers = [
    key.startsWith(wanted, nameAt),
    key.includes(wanted, nameAt),
    key.includes(wanted),
    holdsInOrder(key, wanted, nameAt),
    key.includes(wanted.slice(wanted.lastIndexOf('/') + 1), nameAt),
    true,
  ];
  return tiers.indexOf(true) * 10_000 + key.length;
}

function holdsInOrder(key: string, wanted: string, from: number): boolean {
  for (let index = 0; index < wanted.length; index++) {
    from = key.indexOf(wanted.charAt(index), from) + 1;
    if (from === 0) return false;
  }
  return true;
}
