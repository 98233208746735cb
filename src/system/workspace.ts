import { existsSync } from 'node:fs';
import path from 'node:path';
import { contains, innermostOf, isFullPath, isSecretsFile, resolveLinks } from './paths';
import { addedBlank } from './redactor';

/** A path from the model, with all that permissions need to know about it. */
export interface Place {
  /** Absolute, as the model spelled it. */
  path: string;
  /** With links resolved. */
  real: string;
  /** The root that really holds it. Undefined outside the workspace. */
  root: string | undefined;
  /** Short, for people. */
  label: string;
  isSecret: boolean;
  /** It is there for the model to read: this conversation's own output, or part of a skill. */
  isProvided: boolean;
}

export function isFreeToRead({ root, isSecret }: Place): boolean {
  return root !== undefined && !isSecret;
}

export class Workspace {
  /** With links resolved. */
  skillFolders: string[] = [];

  constructor(
    readonly roots: () => readonly string[],
    readonly outputFolder: string,
  ) {}

  async locate(given: string): Promise<Place> {
    if (!isFullPath(given)) throw new Error(this.describeRelative(given));
    const blank = addedBlank(given);
    if (blank)
      throw new Error(`${blank} is a stand-in, so that is no real path. Use a command with a wildcard.`);
    const absolute = path.resolve(given);
    const roots = this.roots();
    const real = await resolveLinks(absolute);
    // A root that the real path starts with has no link in it.
    const realRoots = await Promise.all(
      roots.map(async (root) => (real.startsWith(root + path.sep) ? root : resolveLinks(root))),
    );
    const innermost = innermostOf(realRoots, real);
    const root = innermost === undefined ? undefined : roots[realRoots.indexOf(innermost)];
    const relative = innermost === undefined ? real : path.relative(innermost, real);
    const spelledFrom =
      root !== undefined && contains(root, absolute) ? path.relative(root, absolute) : relative;
    const isSecret = isSecretsFile(absolute) || isSecretsFile(real);
    return {
      path: absolute,
      real,
      root,
      label:
        root === undefined
          ? absolute
          : path.join(roots.length > 1 || !spelledFrom ? path.basename(root) : '', spelledFrom),
      isSecret,
      isProvided:
        (root === undefined && contains(await resolveLinks(this.outputFolder), real)) ||
        (!isSecret && this.skillFolders.some((folder) => contains(folder, real))),
    };
  }

  private describeRelative(given: string): string {
    const candidates = this.roots().map((root) => path.join(root, given));
    const suggestion = candidates.find((candidate) => existsSync(candidate)) ?? candidates[0];
    const problem = `The path must be absolute, and ${JSON.stringify(given)} is not.`;
    return suggestion === undefined ? problem : `${problem} Did you mean ${suggestion}?`;
  }
}
