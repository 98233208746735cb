import { findSuites } from '../runners/find-suites';
import type { Suite } from '../runners/runner';
import type { TestScope } from '../runners/test-run';
import { resolveLinks } from '../system/paths';
import type { Workspace } from '../system/workspace';
import type { Host } from './host';
import { SettingsError } from './settings';

/** Finds the workspace's test suites. Where there are none, it asks the user, once. */
export class Projects {
  private readonly asked = new Set<string>();

  constructor(
    private readonly host: Host,
    private readonly workspace: Workspace,
  ) {}

  /** `root` is undefined for a folder outside the workspace. Throws when there is nothing to run. */
  async suitesFor(folder: string, root: string | undefined, signal: AbortSignal): Promise<Suite[]> {
    let suites = await this.find(folder, root ?? folder);
    if (
      suites.length === 0 &&
      root !== undefined &&
      !this.asked.has(root) &&
      (await this.find(root, root)).length === 0
    ) {
      this.asked.add(root);
      await this.host.askTestCommand?.(root, signal);
      suites = await this.find(folder, root);
    }
    if (suites.length > 0) return suites;
    throw new SettingsError(
      `No test runner was found for ${folder}. It needs a project with tests, or a command in ${this.host.labelOf('testCommand')}.`,
    );
  }

  /** For a run that the user asked for: of the project in `folder`, or else of every root. */
  async scopeFor(folder: string | undefined, signal: AbortSignal): Promise<TestScope> {
    const roots = this.host.roots();
    const [first] = roots;
    if (first === undefined) throw new Error('Open a folder first.');
    this.asked.clear();
    const everywhere = (await Promise.all(roots.map((root) => this.find(root, root)))).flat();
    const place = folder === undefined ? undefined : await this.workspace.locate(folder);
    if (place && place.root === undefined) throw new Error(`${folder} is outside the workspace.`);
    const suites =
      !place && everywhere.length > 0
        ? everywhere
        : await this.suitesFor(place?.real ?? first, place?.root ?? first, signal);
    return { suites, filter: { paths: [] } };
  }

  private async find(folder: string, root: string): Promise<Suite[]> {
    return findSuites(await resolveLinks(folder), await resolveLinks(root), this.host.settings(root));
  }
}
