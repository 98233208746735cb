// Finds out how a project runs its tests.
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { glob } from 'tinyglobby';
import { contains, foldersUpTo, resolveLinks } from '../system/paths';
import { RUNNERS } from './runners';
import { scriptsOf } from './runners/javascript';
import type { Suite } from './runners/runner';

const NOT_PROJECTS = '**/{node_modules,vendor,venv,target,dist,build,examples,fixtures,testdata}';

/** One value for the whole root, or one for each folder, by its path from the root. */
type ByFolder = string | Record<string, string>;

export interface TestSettings {
  testCommand: ByFolder;
  testReport: ByFolder;
}

/** Those of the nearest project in or above `folder`, or else of the projects just below it. */
export async function findSuites(folder: string, root: string, settings: TestSettings): Promise<Suite[]> {
  const configured = await configuredSuites(root, settings.testCommand);
  const reports = await byFolder(root, settings.testReport);
  const holdsFolder = ({ cwd }: Suite): boolean => contains(cwd, folder);
  const nearest = configured.filter(holdsFolder).sort((a, b) => b.cwd.length - a.cwd.length)[0];
  const below = configured.filter((suite) => !holdsFolder(suite) && contains(folder, suite.cwd));

  let suites = nearest ? [nearest] : await detectAbove(folder, root);
  if (suites.length + below.length === 0) suites = await detectBelow(folder, root);
  return [...suites.filter(({ cwd }) => !below.some((suite) => suite.cwd === cwd)), ...below].map(
    (suite) => ({
      ...suite,
      report: typeof settings.testReport === 'string' ? reports.get(root) : reports.get(suite.cwd),
    }),
  );
}

async function byFolder(root: string, setting: ByFolder): Promise<Map<string, string>> {
  const values = new Map<string, string>();
  for (const [name, value] of Object.entries(typeof setting === 'string' ? { '.': setting } : setting)) {
    const folder = await resolveLinks(resolve(root, name.replaceAll('\\', '/')));
    if (!contains(root, folder) || !statSync(folder, { throwIfNoEntry: false })?.isDirectory())
      throw new Error(`The test settings name ${JSON.stringify(name)}, which is not a folder in ${root}.`);
    if (value) values.set(folder, value);
  }
  return values;
}

async function configuredSuites(root: string, setting: ByFolder): Promise<Suite[]> {
  return Promise.all(
    [...(await byFolder(root, setting))].map(async ([cwd, command]) => ({
      command,
      cwd,
      root,
      scripts: await scriptsOf(command, cwd),
    })),
  );
}

async function detectIn(folder: string, root: string): Promise<Suite[]> {
  const suites: Suite[] = [];
  for (const runner of RUNNERS) suites.push(...((await runner.detect?.(folder, root)) ?? []));
  return suites;
}

async function detectAbove(start: string, root: string): Promise<Suite[]> {
  for (const folder of foldersUpTo(start, root)) {
    const suites = await detectIn(folder, root);
    if (suites.length > 0) return suites;
  }
  return [];
}

/** As in a repo with a `backend` and a `frontend`. */
async function detectBelow(start: string, root: string): Promise<Suite[]> {
  const options = { cwd: start, onlyDirectories: true, followSymbolicLinks: false, ignore: NOT_PROJECTS };
  const suites: Suite[] = [];
  for (const name of (await glob(['*', '*/*'], options)).sort()) {
    const folder = resolve(start, name);
    if (!suites.some(({ cwd }) => contains(cwd, folder))) suites.push(...(await detectIn(folder, root)));
  }
  return suites;
}
