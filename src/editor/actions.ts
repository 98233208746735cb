// What the buttons of a panel or a notification have the editor do, and all that they can.
import * as vscode from 'vscode';
import type { PanelAction } from '../protocol/messages';
import type { Place } from './place';

const CONSOLE = 'https://platform.claude.com/settings';

/** A command without an argument is given the place, which only ours can take. */
const COMMANDS: Record<Exclude<PanelAction, 'continue' | 'retry'>, [command: string, argument?: unknown]> = {
  setKey: ['greenlight.setApiKey'],
  importKey: ['greenlight.importApiKey'],
  newConversation: ['greenlight.newConversation'],
  reopen: ['greenlight.reopenConversation'],
  compact: ['greenlight.compact'],
  pickModel: ['greenlight.pickModel'],
  manageServers: ['greenlight.manageServers'],
  setPrice: ['greenlight.setPrice'],
  runTests: ['greenlight.runTests'],
  verify: ['greenlight.verify'],
  settings: ['workbench.action.openSettings', '@ext:greenlight.greenlight-agent'],
  billing: ['vscode.open', vscode.Uri.parse(`${CONSOLE}/billing`)],
  spendLimit: ['vscode.open', vscode.Uri.parse(`${CONSOLE}/limits`)],
  openFolder: ['workbench.action.files.openFolder', {}],
};

export async function act(action: PanelAction, place?: Place): Promise<unknown> {
  if (action === 'continue' || action === 'retry') return place?.chat.conversation.resume();
  const [command, argument = place] = COMMANDS[action];
  return vscode.commands.executeCommand(command, argument);
}
