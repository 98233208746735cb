// A small project with one failing test, and a model that works on it with real commands.
import { call } from '../stand-in/server.mjs';
import { changed, startFixing } from './fixing.mjs';

export const [SOURCE, TEST] = ['price.js', 'price.test.js'];

const SHOP = {
  'package.json': '{ "scripts": { "test": "node --test" } }\n',
  '.gitignore': 'node_modules\n',
  [SOURCE]: 'exports.total = (cents, quantity) => cents + quantity;\n',
  [TEST]: `const assert = require('node:assert');
const { test } = require('node:test');
const { total } = require('./price');

test('multiplies', () => {
  assert.equal(total(25, 3), 75);
});

test('takes nothing', () => {
  assert.equal(total(0, 0), 0);
});
`,
};

export const inFolder = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`${folder}/${name}`, text]));

/** Two packages, `a` and `b`, each with the failing test. They have no test script, which spares the start of npm. */
export const MONOREPO = {
  'package.json': '{ "workspaces": ["a", "b"] }',
  ...inFolder('a', { ...SHOP, 'package.json': '{}' }),
  ...inFolder('b', { ...SHOP, 'package.json': '{}' }),
};

export const FIXED = { [SOURCE]: ['+', '*'] };
export const WEAKENED = { [TEST]: ['75', '28'] };
export const RESTORED = { [TEST]: ['28', '75'] };
/** Settings that spare the start of npm. */
export const DIRECT = { testCommand: 'node --test' };
export const COMMIT = 'git -c user.name=a -c user.email=a@example.invalid commit --allow-empty -qam Work';

/** A shell command that makes a change, given as in `changed`. */
export function commandFor(change) {
  const script = `for (const [name, to] of Object.entries(${JSON.stringify(change)}))
    fs.writeFileSync(name, Array.isArray(to) ? fs.readFileSync(name, 'utf8').replace(...to) : to)`;
  return `node -e "eval(atob('${Buffer.from(script).toString('base64')}'))"`;
}

export async function startShop({ files = SHOP, given, ...options } = {}) {
  const agent = await startFixing({ files: changed(files, given), mode: 'auto', ...options });
  agent.api.respond = 'Done.';
  return Object.assign(agent, {
    /** A step of the model that runs a command, or makes a change with one. */
    runs: (what, more) => [
      call('bash', { command: typeof what === 'string' ? what : commandFor(what), cwd: agent.root, ...more }),
    ],
    edits: (name, old_text, new_text) => [call('edit_file', { path: agent.path(name), old_text, new_text })],
    tests: (name = '') => [call('run_tests', { path: agent.path(name) })],
    card: () => agent.transcript.rows.findLast(({ kind }) => kind === 'outcome'),
    rewindTo: ({ id }, more) =>
      agent.conversation.rewind({ to: id, files: true, conversation: true, ...more }),
    async verify() {
      await agent.conversation.verify();
      return agent.verdict();
    },
  });
}
