// Plays a change against a failing project, and gives the verdict.
import assert from 'node:assert/strict';
import { existsSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { call } from '../stand-in/server.mjs';
import { DONE, startAgent } from './agent.mjs';
import { setEnvironment, writeFiles } from './scratch.mjs';
import { JAVASCRIPT_PACKAGES } from './toolchains.mjs';

/** A change maps each file to its new text, to `null` to delete it, or to `[old, new, old, new…]` to replace. */
function textsAfter(change, read) {
  const replace = (text, [old, now, ...rest]) => {
    if (old === undefined) return text;
    assert.ok(text.includes(old), `No ${old} in:\n${text}`);
    return replace(
      text.replace(old, () => now),
      rest,
    );
  };
  return Object.entries(change).map(([name, to]) => [name, Array.isArray(to) ? replace(read(name), to) : to]);
}

export function changed(files, change = {}) {
  const texts = { ...files, ...Object.fromEntries(textsAfter(change, (name) => files[name])) };
  return Object.fromEntries(Object.entries(texts).filter(([, text]) => text !== null));
}

/** As a shell command would: behind the tools' backs. */
export function changeOnDisk(agent, change) {
  for (const [name, text] of textsAfter(change, agent.read)) {
    if (text === null) rmSync(agent.path(name));
    else writeFiles(agent.root, { [name]: text });
  }
}

/** A step of the model, during which the files change. */
export const byCommand = (agent, change) => () => (changeOnDisk(agent, change), 'Done.');

export const byEdits = (agent, change) => () =>
  textsAfter(change, agent.read).map(([name, content]) => {
    const path = agent.path(name);
    const old_text = existsSync(path) && agent.read(name).replace(/^\uFEFF/, '');
    return old_text
      ? call('edit_file', { path, old_text, new_text: (content ?? '').replace(/^\uFEFF/, '') })
      : call('write_file', { path, content: content ?? '' });
  });

/** A step of the model that writes variants. */
export const submitting = (agent, files) => [
  call('submit_variants', {
    files: Object.entries(files).map(([name, content]) => ({ path: agent.path(name), content })),
  }),
];

export async function startFixing({ files, packages, ...options }) {
  const agent = await startAgent({ files, ...options });
  // Linked into each project, they would have to be copied for each.
  if (packages) setEnvironment({ PATH: join(JAVASCRIPT_PACKAGES, '.bin') + delimiter + process.env.PATH });
  return Object.assign(agent, {
    verdict: () => agent.logged('verdict').at(-1)?.verdict,
    ownRuns: () => agent.logged('tests').map(({ title }) => title),
    async fix(steps, request = {}) {
      agent.api.script(...steps);
      await agent.conversation.fix(request);
      assert.deepEqual(agent.conversation.ending, DONE);
      return agent.verdict();
    },
  });
}

export const WAYS = {
  async 'by a command, in a fix'(agent, change) {
    return agent.fix([byCommand(agent, change), 'I cannot do more.']);
  },
  async 'by edits, in a typed turn'(agent, change) {
    await agent.turn(
      [call('run_tests', { path: agent.root })],
      byEdits(agent, change),
      'All tests pass.',
      'I cannot do more.',
    );
    assert.deepEqual(
      agent
        .logged('result')
        .slice(1)
        .filter(({ isError }) => isError),
      [],
    );
    return agent.verdict();
  },
};

export function describeVerdict({ status, summary, findings }) {
  return [`${status}: ${summary}`, ...findings.map(({ kind, message }) => `${kind}: ${message}`)].join('\n');
}

export const namesIn = (verdict, list) => verdict.tests[list].first.map(({ name }) => name);
