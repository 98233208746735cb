import * as vscode from 'vscode';
import { parseSettings, type SettingName, type Settings } from '../conversation/settings';

export function labelOf(name: SettingName): string {
  return `greenlight.${name}`;
}

/** The manifest gives all but `testCommand` and `testReport` the application scope, so a workspace cannot set them. */
export function readSettings(root?: string): Settings {
  const configuration = vscode.workspace.getConfiguration('greenlight', root ? vscode.Uri.file(root) : null);
  return parseSettings((name) => configuration.get(name), labelOf);
}

/** For display. A bad value is reported when a turn starts. */
export function settingOrDefault<Name extends SettingName>(wanted: Name): Settings[Name] {
  const value: unknown = vscode.workspace.getConfiguration('greenlight').get(wanted);
  try {
    return parseSettings((name) => (name === wanted ? value : undefined), labelOf)[wanted];
  } catch {
    return parseSettings(() => undefined, labelOf)[wanted];
  }
}

export async function writeSetting(name: SettingName, value: unknown): Promise<void> {
  await vscode.workspace
    .getConfiguration('greenlight')
    .update(name, value, vscode.ConfigurationTarget.Global);
}
