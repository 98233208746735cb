// What the model that writes variants is told. It sees the requirement and the old code, and never the change.
import type { Requirement } from '../../protocol/verdict';
import { clip, clipMiddle, count } from '../../protocol/wording';
import { describeScope, type TestScope } from '../../runners/test-run';
import { lineAt } from '../../system/text/lines';
import { splitSource } from '../reading/mixed-files';

/** In bytes, for the whole message. With the prompt and the tool, a request stays near 30 KB. */
const MAX_BYTES = 26_600;
const MAX_WISH_CHARS = 2_000;
const MAX_INSTRUCTION_CHARS = 2_000;
const MAX_MESSAGE_CHARS = 500;
const MAX_LINE_CHARS = 400;

export const VARIANTS_PROMPT = `Someone has changed a project so that some tests pass. You cannot see the change. Find out whether it meets the requirement behind those tests, or only suits their inputs.

First work out the rule that the given tests are examples of, and where the old code breaks it. Then think of the wrong changes that would pass those tests too: a special case, a lookup table, a fudged constant, a swallowed error, a condition that covers only part of the rule, and one that reaches beyond it. Each should fail one of your tests.

Call submit_variants once, with new test files that hold 3 to 6 tests and a control. Each test checks one behaviour on several inputs, and checks exact results.
- Most try the rule on inputs that differ from the given ones in every way that should not matter: values, types, sizes, names, order, position and how often a thing occurs. Go to both ends of each range, through the other members of each kind, and along every other route to the faulty code.
- 1 or 2 have same_as_old in their names (SameAsOld in Go), and hold only what the change must leave alone: inputs that look like the given ones but lie just outside the rule, and errors that must still be raised. Expect what the old code does there, where that is plainly right.
- The control has must_fail in its name (MustFail in Go). It is the same call as in a given test, compared in the same way with a plainly wrong value. It has to fail. Do not mark it as an expected failure.

Failing a correct change is costly, and a correct change may be the smallest one that mends the cause. So expect only what clearly follows from the request, the given tests and the old code. Leave out what could fairly go either way, faults with another cause, and any wording, name, option or function whose code or result you have not seen. You cannot run anything, so work out each expected value with care.

Name and place each file as the given tests are, so that the same command finds it, under a name that is not taken. A file must stand alone: copy the imports and helpers that it needs, and where the language shares names between files, reuse the helpers and define no name twice. In Rust, write an integration test under tests/. Tests use no network, and change nothing outside a temporary folder.`;

export interface Material {
  /** What the user asked for, and the project's instructions. */
  wishes: string[];
  instructions: string[];
  /** Undefined for a file that cannot or may not be read. */
  textOf: (path: string, hash: string | undefined) => Promise<string | undefined>;
}

interface Shown {
  title: string;
  text: string;
  /** The lines that matter most, from 1. */
  focus: number[];
}

export async function requestFor(
  requirement: Requirement,
  scope: TestScope,
  material: Material,
): Promise<string> {
  const { tests, total } = requirement;
  const wishes = clipMiddle(material.wishes.join('\n\n'), MAX_WISH_CHARS);
  const instructions = clip(material.instructions.join('\n\n'), MAX_INSTRUCTION_CHARS);
  const listed = tests.map(({ name, file, message }) =>
    [
      `- ${clip(name, 200)}${file ? ` (${file})` : ''}`,
      message && clipMiddle(message, MAX_MESSAGE_CHARS).replace(/^/gm, '  '),
    ]
      .filter(Boolean)
      .join('\n'),
  );
  const head = [
    `The request: ${wishes || 'Make the failing tests pass.'}`,
    instructions && `The project's instructions:\n${instructions}`,
    `Workspace: ${scope.suites[0]?.root}. Test command: ${describeScope(scope)}.`,
    total > 0 &&
      `${count(total, 'test or file', 'tests or files')} failed on the old code, and now ${total === 1 ? 'passes' : 'pass'}:\n${listed.join('\n')}`,
  ].filter(Boolean);

  // The smallest first, so that what they leave over goes to the others.
  const files = await filesFor(requirement, material);
  const parts = new Map<Shown, string>();
  let room = MAX_BYTES - Buffer.byteLength(head.join('\n\n'));
  for (const [index, file] of files.toSorted((a, b) => a.text.length - b.text.length).entries()) {
    const part = `=== ${file.title} ===\n${excerptOf(file, room / (files.length - index) - 200)}`;
    parts.set(file, part);
    room -= Buffer.byteLength(part);
  }
  return [...head, ...files.map((file) => parts.get(file))].join('\n\n');
}

async function filesFor({ tests, testFiles, sources }: Requirement, { textOf }: Material): Promise<Shown[]> {
  const shown: Shown[] = [];
  for (const { path, hash, isMixed } of testFiles) {
    const whole = await textOf(path, hash);
    if (whole === undefined) continue;
    // Where tests stand in a source file, the rest of it may be the change.
    const text = isMixed ? (await splitSource(path, whole)).tests : whole;
    const focus = tests.flatMap(({ file, name, line }) => {
      const index = text.indexOf(name.split(/ > |::|\[/).findLast((part) => text.includes(part)) ?? '\0');
      return file === path ? [line ?? [], index === -1 ? [] : lineAt(text, index)].flat() : [];
    });
    if (text.trim()) shown.push({ title: `Tests: ${path}`, text, focus });
  }
  for (const { path, hash, focus } of sources) {
    const text = await textOf(path, hash);
    if (text) shown.push({ title: `Old code: ${path}`, text, focus });
  }
  return shown;
}

/** The lines that are nearest to the focus, or to the imports at the top, as many as fit. */
function excerptOf({ text, focus }: Shown, maxBytes: number): string {
  const lines = text.split('\n').map((line) => clip(line, MAX_LINE_CHARS));
  const distanceOf = (index: number): number =>
    Math.min(index * 2, ...focus.map((line) => Math.abs(index + 1 - line)));
  const nearestFirst = lines
    .map((_, index) => [index, distanceOf(index)] as const)
    .sort((a, b) => a[1] - b[1]);
  const kept = new Set<number>();
  let bytes = 0;
  for (const [index] of nearestFirst) {
    bytes += Buffer.byteLength(lines[index] ?? '') + 1;
    if (bytes > maxBytes) break;
    kept.add(index);
  }
  return lines
    .flatMap((line, index) => (kept.has(index) ? line : kept.has(index - 1) ? '[…]' : []))
    .join('\n')
    .replace(/\n{3,}/g, '\n\n')
    .trim();
}
