// The values that a definition asks the user for, which are kept among the secrets.
import { hashOf } from '../system/hash';
import type { Definition, Input } from './config';
import type { User } from './host';

/** By id. Undefined while the user has yet to give one. Without a user, they are the defaults. */
export async function answersFor(
  definition: Definition,
  user: User | undefined,
): Promise<Map<string, string> | undefined> {
  const answers = new Map<string, string>();
  for (const input of definition.inputs) {
    if (!canBeAsked(input))
      throw new Error(
        `Its input ${input.id} is of the type ${input.type}, which Greenlight does not support.`,
      );
    const answer = user ? await user.secrets.get(keyOf(definition, input)) : input.default;
    if (answer !== undefined) answers.set(input.id, answer);
    else if (user) return undefined;
  }
  return answers;
}

/** For those that have no value, or with `isAnew` for all. False after Cancel. */
export async function askForInputs(
  definition: Definition,
  user: User | undefined,
  isAnew: boolean,
): Promise<boolean> {
  for (const input of definition.inputs.filter(canBeAsked)) {
    const key = keyOf(definition, input);
    if (!user || (!isAnew && (await user.secrets.get(key)) !== undefined)) continue;
    const answer = await user.ask(definition.name, input);
    if (answer === undefined) return false;
    await user.secrets.store(key, answer);
  }
  return true;
}

function canBeAsked({ type }: Input): boolean {
  return type === 'promptString' || type === 'pickString';
}

/** The servers of one file share an answer, and no other file gets it. */
function keyOf({ source }: Definition, { id }: Input): string {
  return `greenlight.mcp.input.${hashOf(JSON.stringify([source.path, id]))}`;
}
