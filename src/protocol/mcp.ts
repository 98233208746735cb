// What the user is shown of an MCP server.
import { shortNumber } from './spending';
import { count } from './wording';

export const STATE_LABELS = {
  off: 'off',
  unapproved: 'waits for your approval',
  needsInput: 'needs a value from you',
  needsSignIn: 'needs you to sign in',
  starting: 'starting',
  running: 'running',
  failed: 'failed',
};
export type ServerState = keyof typeof STATE_LABELS;

export const SERVER_ACTIONS = ['approve', 'turnOff', 'restart', 'signIn', 'showLog', 'open'] as const;
export type ServerAction = (typeof SERVER_ACTIONS)[number];

export interface ServerView {
  /** Changes with its definition, so that an approval is of what was shown. */
  id: string;
  name: string;
  /** Where it is defined. */
  source: string;
  state: ServerState;
  problem?: string;
  /** Its definition cannot be read. */
  isBroken: boolean;
  /** Its command or address, and then all else that decides what runs. Set while it waits for approval. */
  launch?: string[];
}

export function tokensOf(tools: readonly { tokens: number }[]): number {
  return tools.reduce((sum, { tokens }) => sum + tokens, 0);
}

/** "2 tools, about 140 tokens". */
export function describeLoad(tools: readonly { tokens: number }[]): string {
  return `${count(tools.length, 'tool')}, about ${shortNumber(tokensOf(tools))} tokens`;
}

/** A tool's rule is its name, and a server's the start that its tools share. Those of MCP match in any letter case. */
export function isNamedBy(rule: string, tool: string): boolean {
  if (!tool.startsWith('mcp__')) return rule === tool;
  const [wanted, name] = [rule.toLowerCase().replace(/__\*$/, ''), tool.toLowerCase()];
  return wanted === name || wanted === serverOf(name);
}

/** `mcp__deploy` of `mcp__deploy__list`. */
export function serverOf(tool: string): string {
  return tool.split('__', 2).join('__');
}
