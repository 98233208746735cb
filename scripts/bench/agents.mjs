// How to start each agent, and what it calls each kind of step.
import { join } from 'node:path';
import { ROOT } from '../project.mjs';

export const MODEL = 'claude-opus-5-5';

const withShell = (tool) => ({
  test: () => [tool, { command: 'npm test' }],
  search: (path, pattern) => [tool, { command: `grep -rn ${pattern} ${path}` }],
});
const claudeCode = (...flags) => ({
  command: (peers) => [
    join(peers, 'claude'),
    '--model',
    MODEL,
    ...flags,
    '--allowedTools=Read,Edit,Bash',
    '-p',
  ],
  env: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' },
  read: (path) => ['Read', { file_path: path }],
  edit: (path, old, now) => ['Edit', { file_path: path, old_string: old, new_string: now }],
  ...withShell('Bash'),
});

export const FLOOR = {
  command: () => ['node', join(import.meta.dirname, 'floor.mjs')],
  read: (path) => ['read_file', { path }],
};

export const GREENLIGHT = {
  command: () => [
    ...['node', join(ROOT, 'dist', 'cli.js'), '--model', MODEL, '--mode', 'auto'],
    ...['--max-steps', '9999', '--max-cost', '9999'],
  ],
  read: FLOOR.read,
  edit: (path, old, now) => ['edit_file', { path, old_text: old, new_text: now }],
  test: (path) => ['run_tests', { path }],
  search: (path, pattern) => ['search', { path, pattern }],
  run: (cwd, command) => ['bash', { cwd, command }],
};

export const PEERS = {
  pi: {
    command: (peers) => [join(peers, 'pi'), '--provider', 'anthropic', '--model', MODEL, '-p'],
    env: { PI_OFFLINE: '1', PI_TELEMETRY: '0' },
    home: (baseUrl) => ({
      '.pi/agent/models.json': JSON.stringify({ providers: { anthropic: { baseUrl } } }),
    }),
    read: (path) => ['read', { path }],
    edit: (path, oldText, newText) => ['edit', { path, edits: [{ oldText, newText }] }],
    ...withShell('bash'),
  },
  'Claude Code': claudeCode(),
  'Claude Code --bare': claudeCode('--bare'),
};
