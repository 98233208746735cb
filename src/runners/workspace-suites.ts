// The test suites of a workspace. Where there are none, it asks the user, once.
import { innermostOf, resolveLinks } from '../system/paths';
import { RemediableError } from '../system/util';
import { LANGUAGES } from '.';
import { findSuites, hashOfSettings, type TestSettings } from './find-suites';
import type { ProjectEnvironment, Suite } from './runner';
import { hasSuite, wholeOf, type TestScope } from './test-run';

export interface SuiteHost {
  roots: () => readonly string[];
  settings: (root: string) => TestSettings;
  labelOf: (name: 'testCommand') => string;
  askTestCommand?: (root: string, signal: AbortSignal) => Promise<void>;
}

export class WorkspaceSuites {
  private readonly asked = new Set<string>();

  constructor(private readonly host: SuiteHost) {}

  async all(): Promise<Suite[]> {
    return (await Promise.all(this.host.roots().map((root) => this.find(root, root)))).flat();
  }

  /** Of the user's test settings, for each different value that a root has. */
  get settingsHash(): string {
    return [...new Set(this.host.roots().map((root) => hashOfSettings(this.host.settings(root))))]
      .sort()
      .join();
  }

  /** Whether those are still the settings that these suites were found under. */
  areAsSet(suites: Suite[]): boolean {
    return suites.every(({ settingsHash }) => settingsHash && this.settingsHash.includes(settingsHash));
  }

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
    throw new RemediableError(
      `No test runner was found for ${folder}. It needs a project with tests, or a command in ${this.host.labelOf('testCommand')}.`,
      'settings',
    );
  }

  /** For a run that the user asked for: of the projects in `folders`, or else of every root. */
  async scopeFor(folders: string[] | undefined, signal: AbortSignal): Promise<TestScope> {
    const roots = await Promise.all(this.host.roots().map(resolveLinks));
    if (roots.length === 0) throw new Error('Open a folder first.');
    this.asked.clear();
    const suites = folders ? [] : await this.all();
    for (const folder of folders ?? (suites.length > 0 ? [] : roots.slice(0, 1))) {
      const root = this.host.roots()[roots.indexOf(innermostOf(roots, await resolveLinks(folder)) ?? '')];
      if (root === undefined) throw new Error(`${folder} is outside the workspace.`);
      const found = await this.suitesFor(folder, root, signal);
      suites.push(...found.filter((suite) => !hasSuite(suites, suite)));
    }
    return wholeOf(suites);
  }

  /** `base`, as a command in `folder` needs it. `folder` has its links resolved. */
  async environmentAt(folder: string, base: NodeJS.ProcessEnv): Promise<ProjectEnvironment> {
    const roots = await Promise.all(this.host.roots().map(resolveLinks));
    const [env, root, missing] = [{ ...base }, innermostOf(roots, folder), [] as string[]];
    if (root === undefined) return { env };
    const choices = this.host.settings(this.host.roots()[roots.indexOf(root)] ?? root);
    for (const language of LANGUAGES)
      missing.push((await language.enter?.(env, folder, root, choices)) ?? '');
    return { env, missing: missing.filter(Boolean).join(' ') || undefined };
  }

  private async find(folder: string, root: string): Promise<Suite[]> {
    return findSuites(await resolveLinks(folder), await resolveLinks(root), this.host.settings(root));
  }
}
