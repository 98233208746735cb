// Claude Code's settings files. They are looked at on each use, so that a new rule holds at once, on every route.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { messageOf } from '../protocol/wording';
import { statOf } from './file-tree';
import { parseJson } from './json-file';
import { claudeFolderIn, labelFrom, projectFolders } from './setup-folders';

export interface SettingsHost {
  roots: () => readonly string[];
  homeFolder: string;
}

export interface SettingsFile {
  path: string;
  label: string;
  /** The project's folder, or for the user's file the folder that holds it. */
  base: string;
  isUsers: boolean;
  deny: string[];
  /** Globs of the instruction files to leave out. */
  excludes: string[];
  /** The keys that would matter, and that Greenlight does not follow. */
  ignored: string[];
  /** What is wrong with it. What can be read of it still counts. */
  problem?: string;
}

type Fields = Record<string, unknown>;

export class ClaudeSettings {
  private known: { stamp: string; files: SettingsFile[] } = { stamp: '', files: [] };
  private isFresh = false;

  constructor(private readonly host: SettingsHost) {}

  /** The same list for as long as no file changes. */
  get files(): SettingsFile[] {
    if (this.isFresh) return this.known.files;
    // A search asks for each of its hits.
    this.isFresh = true;
    queueMicrotask(() => (this.isFresh = false));
    const [roots, home] = [this.host.roots(), this.host.homeFolder];
    const users = join(claudeFolderIn(home), 'settings.json');
    const repos = projectFolders(roots, home).flatMap((base) =>
      ['settings.json', 'settings.local.json'].map((name) => ({ base, path: join(base, '.claude', name) })),
    );
    const found = [
      { base: claudeFolderIn(home), path: users },
      ...repos.filter(({ path }) => path !== users),
    ].flatMap((file) => {
      const stats = statOf(file.path);
      return stats?.isFile() ? { ...file, version: [stats.ctimeMs, stats.size, stats.ino] } : [];
    });
    const stamp = JSON.stringify([roots, found]);
    if (stamp !== this.known.stamp) {
      const files = found.map(({ base, path }) => ({
        path,
        label: labelFrom(path, roots, home),
        base,
        isUsers: path === users,
        ...read(path),
      }));
      this.known = { stamp, files };
    }
    return this.known.files;
  }
}

function read(path: string): Omit<SettingsFile, 'path' | 'label' | 'base' | 'isUsers'> {
  try {
    const { value, problem } = parseJson(legacyHookDecode(readFileSync(path)));
    const settings = (value ?? {}) as Fields;
    const permissions = (settings.permissions ?? {}) as Fields;
    const { deny = [] } = permissions;
    const isSet = (each: unknown): boolean => Object.keys(each ?? {}).length > 0;
    const isList = Array.isArray(deny) && textsIn(deny).length === deny.length;
    return {
      deny: textsIn(deny),
      excludes: textsIn(settings.claudeMdExcludes),
      ignored: [
        ...['allow', 'ask', 'defaultMode', 'additionalDirectories'].flatMap((key) =>
          isSet(permissions[key]) ? `permissions.${key}` : [],
        ),
        ...['env', 'sandbox', 'enabledPlugins'].filter((key) => isSet(settings[key])),
      ],
      problem: problem ?? (isList ? undefined : 'Its permissions.deny must be a list of rules.'),
    };
  } catch (error) {
    return { deny: [], excludes: [], ignored: [], problem: messageOf(error) };
  }
}

function textsIn(list: unknown): string[] {
  return [list].flat().flatMap((each) => (typeof each === 'string' && each.trim()) || []);
}
