// Finds out how a project runs its tests.
import { statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { glob } from 'tinyglobby';
import { entriesOf } from '../system/file-tree';
import { contains, foldersUpTo, resolveLinks } from '../system/paths';
import { hashOf } from '../system/util';
import { languageOf, LANGUAGES } from '.';
import type { Choices, Language } from './language';
import type { Suite, SuiteCommand } from './runner';

const NOT_PROJECTS =
  '**/{node_modules,vendor,venv,target,dist,build,example,examples,fixtures,testdata,test,tests,__tests__,templates}';
/** Below a project, a few stray scripts make no other: it takes one of these. */
const PROJECT_FILES = LANGUAGES.flatMap(({ projectFiles }) => projectFiles);

/** One value for the whole root, or one for each folder, by its path from the root. */
type ByFolder = string | Record<string, string>;

export interface TestSettings extends Choices {
  testCommand: ByFolder;
  testReport: ByFolder;
}

interface Project {
  folder: string;
  language: Language;
  commands: SuiteCommand[];
}

/** Those of the project that `folder` is part of, or else of the projects in it and just below it. */
export async function findSuites(folder: string, root: string, settings: TestSettings): Promise<Suite[]> {
  const { testCommand, testReport } = settings;
  const configured = [...(await byFolder(root, testCommand))].map(([cwd, command]) => ({ command, cwd }));
  const reports = await byFolder(root, testReport);
  const holdsFolder = ({ cwd }: SuiteCommand): boolean => contains(cwd, folder);
  const nearest = configured.filter(holdsFolder).sort((a, b) => b.cwd.length - a.cwd.length)[0];
  const below = configured.filter((suite) => !holdsFolder(suite) && contains(folder, suite.cwd));

  const found = nearest ? [nearest] : await detect(folder, root, settings);
  const commands = [...found.filter(({ cwd }) => !below.some((suite) => contains(suite.cwd, cwd))), ...below];
  const suites = commands.map(({ command, cwd }) => {
    const report = reports.get(typeof testReport === 'string' ? root : cwd);
    return { command, cwd, root, scripts: [], report, settingsHash: hashOfSettings(settings) };
  });
  return withScripts(suites);
}

export function hashOfSettings({ testCommand, testReport }: TestSettings): string {
  return hashOf(JSON.stringify([testCommand, testReport])).slice(0, 16);
}

/** With the scripts that their commands stand for right now. */
export async function withScripts(suites: Suite[]): Promise<Suite[]> {
  const scriptsOf = async (suite: Suite): Promise<string[]> =>
    (await Promise.all(LANGUAGES.map(async (language) => language.scriptsOf?.(suite) ?? []))).flat();
  return Promise.all(suites.map(async (suite) => ({ ...suite, scripts: await scriptsOf(suite) })));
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

async function detect(folder: string, root: string, choices: Choices): Promise<SuiteCommand[]> {
  let nearest: Project[] = [];
  for (const above of foldersUpTo(folder, root)) {
    nearest = await projectsIn(above, root, choices);
    if (nearest.length > 0) break;
  }
  const isInside = nearest.some((project) => project.folder !== folder);
  const projects = isInside ? nearest : await withProjectsBelow(nearest, folder, root, choices);
  return (await withoutThoseNotSetUp(projects)).flatMap(({ commands }) => commands);
}

/** A native addon or an `android` folder that nobody tests here must not turn the main suite red. */
async function withoutThoseNotSetUp(projects: Project[]): Promise<Project[]> {
  const areSetUp = await Promise.all(
    projects.map(async ({ language, folder }) => language.isSetUp?.(folder) ?? true),
  );
  const isAbove = (a: Project, b: Project): boolean => a.folder !== b.folder && contains(a.folder, b.folder);
  const givesWay = (project: Project): boolean =>
    projects.some(
      (other, index) =>
        other.language !== project.language &&
        (areSetUp[index] ? !isAbove(project, other) : isAbove(other, project)),
    );
  return projects.filter((project, index) => areSetUp[index] || !givesWay(project));
}

/** The folder of a project that holds `path`, and that gave way to `suites` because it is not set up. */
export async function skippedProjectHolding(path: string, suites: Suite[]): Promise<string | undefined> {
  const language = languageOf(path);
  const { root, settingsHash } = suites.find((suite) => contains(suite.root, path)) ?? {};
  // What the user's own command covers is theirs to say.
  const isDetected = settingsHash === hashOfSettings({ testCommand: '', testReport: '' });
  if (!language?.isSetUp || root === undefined || !isDetected) return undefined;
  for (const folder of foldersUpTo(dirname(path), root)) {
    const [own] = await language.detect(folder, root, {});
    if (!own) continue;
    const hasRun = suites.some(({ command, cwd }) => command === own.command && cwd === own.cwd);
    return hasRun || (await language.isSetUp(folder)) ? undefined : folder;
  }
  return undefined;
}

/** One of the same kind as a `known` project above it is taken for part of that. */
async function projectsIn(
  folder: string,
  root: string,
  choices: Choices,
  known: Project[] = [],
): Promise<Project[]> {
  const projects: Project[] = [];
  for (const language of LANGUAGES) {
    if (known.some((other) => other.language === language && contains(other.folder, folder))) continue;
    const commands = await language.detect(folder, root, choices);
    if (commands.length > 0) projects.push({ folder, language, commands });
  }
  return projects;
}

/** As with a `backend` and a `frontend`. */
async function withProjectsBelow(
  own: Project[],
  start: string,
  root: string,
  choices: Choices,
): Promise<Project[]> {
  const vendored = own.length === 1 ? own[0]?.language.vendored : undefined;
  const ignore = vendored ? [NOT_PROJECTS, vendored] : NOT_PROJECTS;
  const options = { cwd: start, onlyDirectories: true, followSymbolicLinks: false, ignore };
  const projects = [...own];
  for (const name of (await glob(['*', '*/*'], options)).sort()) {
    const folder = resolve(start, name);
    if (!entriesOf(folder).some((entry) => PROJECT_FILES.includes(entry.name)) && own.length > 0) continue;
    projects.push(...(await projectsIn(folder, root, choices, projects)));
  }
  return projects;
}
