import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { call, resultsIn } from '../stand-in/server.mjs';
import { startAgent } from '../support/agent.mjs';
import { scratchFolder, setEnvironment } from '../support/scratch.mjs';
import { commitAll, git } from '../support/trees.mjs';

/** Makes the calls in one reply, and checks which of them would have asked. The others really run. */
async function assertAsking(agent, callFor, asking, free) {
  const all = [...asking, ...free];
  await agent.turn(all.map(callFor), 'Done.');
  const results = resultsIn(agent.api.requests.at(-1));
  assert.deepEqual(
    all.filter((_each, index) => /can run by itself/.test(results[index].text)),
    asking,
  );
  assert.deepEqual(
    all.filter((_each, index) => !results[index].isError),
    free,
  );
}

describe('writing a file that runs by itself', () => {
  it('asks in Auto-edit, in any letter case and through links', async () => {
    const agent = await startAgent({ canAsk: false, files: { '.husky/_/h': '', 'dotfiles/zshrc': '' } });
    const home = scratchFolder();
    setEnvironment({ HOME: home, USERPROFILE: home });
    commitAll(agent.root);
    git(agent.root, 'config', 'core.hooksPath', 'tools/on-commit');
    symlinkSync(agent.path('.husky'), agent.path('alias'), 'junction');
    symlinkSync(agent.path('scripts/lint.sh'), agent.path('.git/hooks/pre-push'));
    symlinkSync(agent.path('dotfiles/zshrc'), join(home, '.zshrc'));
    await assertAsking(
      agent,
      (name) => call('write_file', { path: agent.path(name), content: 'x' }),
      [
        ...['.husky/pre-commit', 'web/.Husky/x', 'lefthook.yml', '.pre-commit-config.yaml'],
        ...['tools/on-commit/post-applypatch', 'Tools/On-Commit/x', 'alias/x', 'scripts/lint.sh'],
        ...['.github/workflows/ci.yml', '.gitlab-ci.yml', '.circleci/config.yml', 'Jenkinsfile'],
        ...['.bashrc', '.ZPROFILE', '.config/fish/config.fish', 'dotfiles/zshrc'],
        ...['.claude/settings.json', '.cursor/mcp.json', '.codex/config.toml', '.vscode/settings.json'],
      ],
      ['src/hooks/use-cart.js', 'src/profile.js', 'scripts/build.sh', '.github/CODEOWNERS', '.gitignore'],
    );
  });

  it('asks in Full auto, where a command says so', async () => {
    const files = { a: 'a', '.github/workflows/ci.yml': 'a', 'kit/.bashrc': 'a' };
    const agent = await startAgent({ mode: 'auto', canAsk: false, files });
    const home = scratchFolder();
    setEnvironment({ HOME: home, USERPROFILE: home });
    await assertAsking(
      agent,
      (command) => call('bash', { command, cwd: agent.root }),
      [
        'echo x >> ~/.bashrc',
        'cat > "$HOME/.zshrc" <<END\nx\nEND',
        'echo x | tee -a .husky/pre-commit',
        'cp a .github/workflows/',
        'cp kit/.bashrc .',
        'mv -t .github/workflows a',
        'mkdir .claude && cd .claude && mv ../a settings.json',
        "sed -i.bak 's/a/b/' .github/workflows/*.yml",
        "sh -c 'echo x > lefthook.yml'",
        'git config core.hooksPath kit',
        'git config alias.st !x',
        'python -m pre_commit install',
        'pnpm husky init',
        'git -C . mv a .husky/pre-commit',
        'sudo cp a .bashrc',
      ],
      [
        'cp .github/workflows/ci.yml b',
        'sed s/a/b/ < kit/.bashrc > c 2>&1',
        'cp a .github/',
        'grep -v install .github/workflows/ci.yml',
        'echo pip install pre-commit',
        'find . -name husky',
      ],
    );
  });

  it('asks for the hooks in a package.json, and for nothing else in it', async () => {
    const agent = await startAgent({ canAsk: false, files: { 'package.json': '{ "private": true }' } });
    await assertAsking(
      agent,
      (added) =>
        call('edit_file', { path: agent.path('package.json'), old_text: 'true', new_text: `true, ${added}` }),
      ['"simple-git-hooks": { "pre-commit": "x" }'],
      ['"name": "a"'],
    );
  });
});
