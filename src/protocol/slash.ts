// A message that starts with a slash and a name.

/** They come before a skill or a prompt file of the same name. */
export const BUILT_IN_COMMANDS = {
  fix: 'Fix until the tests pass',
  compact: 'Summarise the conversation now',
  new: 'Start a new conversation',
  export: 'Save this conversation as a record',
  mcp: 'Manage the MCP servers',
};

export function slashCommandIn(message: string): { name: string; rest: string | undefined } | undefined {
  const [, name, rest] = /^\s*\/([^\s/\\]+)(?:\s+([^]*))?$/.exec(message.trimEnd()) ?? [];
  return name === undefined ? undefined : { name, rest };
}

export function builtInCommandIn(message: string): { name?: keyof typeof BUILT_IN_COMMANDS; rest?: string } {
  const { name = '', rest } = slashCommandIn(message) ?? {};
  const lowerCase = name.toLowerCase();
  return Object.hasOwn(BUILT_IN_COMMANDS, lowerCase)
    ? { name: lowerCase as keyof typeof BUILT_IN_COMMANDS, rest }
    : {};
}
