import * as vscode from 'vscode';
import { problemWithRule, type Settings } from '../conversation/settings';
import { asPlainText } from './messages';

type Effect = 'allow' | 'deny';
const EFFECTS: Effect[] = ['deny', 'allow'];

interface Item extends vscode.QuickPickItem {
  act: () => unknown;
}

/** The rules of this workspace. They are kept by the editor, so a repo can neither gain nor bring any. */
export class WorkspaceRules {
  constructor(private readonly state: vscode.Memento) {}

  addTo(settings: Settings): Settings {
    return {
      ...settings,
      allow: [...settings.allow, ...this.of('allow')],
      deny: [...settings.deny, ...this.of('deny')],
    };
  }

  async add(effect: Effect, rules: string[]): Promise<void> {
    await this.state.update(`${effect} rules`, [...new Set([...this.of(effect), ...rules])]);
  }

  /** Lists every rule that holds, with the `passing` ones of the conversation. */
  async manage(passing: Set<string>): Promise<void> {
    const removable = (effect: Effect, rule: string, scope: string, act: Item['act']): Item => ({
      label: `$(trash) ${asPlainText(rule)}`,
      description: `${effect}, in this ${scope}`,
      act,
    });
    const items = EFFECTS.flatMap((effect): Item[] => [
      ...this.of(effect).map((rule) => removable(effect, rule, 'workspace', () => this.remove(effect, rule))),
      ...[...(effect === 'allow' ? passing : [])].map((rule) =>
        removable(effect, rule, 'conversation', () => passing.delete(rule)),
      ),
      ...[vscode.workspace.getConfiguration('greenlight').get<unknown>(effect, [])].flat().map((rule) => ({
        label: `$(gear) ${asPlainText(String(rule))}`,
        description: `${effect}, in your settings`,
        act: () => vscode.commands.executeCommand('workbench.action.openSettings', `greenlight.${effect}`),
      })),
    ]);
    const additions = EFFECTS.toReversed().map((effect) => ({
      label: `$(add) Add a rule to ${effect}…`,
      act: () => this.askFor(effect),
    }));
    const placeHolder = items.length > 0 ? 'Pick a rule to remove it' : 'There are no rules yet';
    const picked = await vscode.window.showQuickPick([...additions, ...items], {
      title: 'Greenlight: Rules',
      placeHolder,
    });
    await picked?.act();
    if (picked && !picked.label.startsWith('$(gear)')) await this.manage(passing);
  }

  private async askFor(effect: Effect): Promise<void> {
    const rule = await vscode.window.showInputBox({
      title: `Greenlight: Always ${effect}, in this workspace`,
      placeHolder: effect === 'allow' ? 'bash:npm run lint' : 'bash:git push',
      validateInput: (text) => problemWithRule(text.trim()),
    });
    if (rule) await this.add(effect, [rule.trim()]);
  }

  private async remove(effect: Effect, rule: string): Promise<void> {
    await this.state.update(
      `${effect} rules`,
      this.of(effect).filter((other) => other !== rule),
    );
  }

  private of(effect: Effect): string[] {
    return this.state.get(`${effect} rules`, []);
  }
}
