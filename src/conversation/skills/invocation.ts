// A message that starts with the name of a skill or a prompt file.
import { dirname } from 'node:path';
import type { Focus } from '../../protocol/attachments';
import { slashCommandIn } from '../../protocol/slash';
import { contains } from '../../system/paths';
import { findPrompts, keyOf, type LibraryHost, type Prompt } from './library';

/** The first choice passes over an awk program, whose `$2` is its own. */
const PLACEHOLDER =
  /awk\b[^'\n]*'[^'\n]*'|\$ARGUMENTS\[(\d+)\]|\$ARGUMENTS\b|\$(\d)(?!\d|[.,]\d)|\$\{(\w+)\}/g;
const CODE_BLOCK = /^```[^]*?^```/gm;
const COMMAND_MARK = /(^|\s)!`[^`\n]+`/;

/** With its body filled in. Undefined for any other message, such as one that starts with a path. */
export async function invokedBy(
  message: string,
  host: LibraryHost,
  focus: Focus | undefined,
): Promise<Prompt | undefined> {
  const { name, rest = '' } = slashCommandIn(message) ?? {};
  if (name === undefined) return undefined;
  const prompts = (await findPrompts(host)).filter(({ isForUser }) => isForUser);
  const prompt = prompts.find((each) => keyOf(each.name) === keyOf(name));
  if (!prompt) return undefined;

  const words = [...rest.matchAll(/"([^"]*)"|'([^']*)'(?!\S)|\S+/g)].map(
    ([word, double, single]) => double ?? single ?? word,
  );
  // Newer files count from $0, and older ones from $1. In a script, $0 is its name.
  const first = /\$0(?![\d.,]\d|\d)/.test(prompt.body.replace(CODE_BLOCK, '')) ? 0 : 1;
  const root = host.roots().find((each) => contains(each, prompt.path)) ?? host.roots()[0];
  const variables = new Map(
    Object.entries({
      CLAUDE_SKILL_DIR: dirname(prompt.path),
      CLAUDE_PROJECT_DIR: root,
      workspaceFolder: root,
      file: focus?.path,
    }),
  );
  const body = prompt.body.replace(
    PLACEHOLDER,
    (whole, index?: string, digit?: string, variable?: string) => {
      if (whole.startsWith('awk')) return whole;
      if (variable) return variables.get(variable) ?? whole;
      return index || digit ? (words[index ? Number(index) : Number(digit) - first] ?? whole) : rest;
    },
  );
  // Through bash, they meet the user's rules and approval.
  const commands = COMMAND_MARK.test(prompt.body)
    ? '\n[The commands marked with ! have not run. Run them first.]'
    : '';
  return { ...prompt, body: body + commands };
}
