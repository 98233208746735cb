import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { call, resultsIn } from '../../stand-in/server.mjs';
import { assertError } from '../../support/agent.mjs';
import { describeInSandbox, startConfined } from '../../support/sandbox.mjs';
import { programsOnPath, scratchFolder, setEnvironment, writeFiles } from '../../support/scratch.mjs';
import { commitAll } from '../../support/trees.mjs';

/** Prints the paths for which `attempt` works, with `$p` as the path. */
const those = (attempt, paths) =>
  paths.map((path) => `p='${path}'; if (${attempt}) >/dev/null 2>&1; then echo "+$p"; fi`).join('\n');
const worked = ({ text }) => [...text.matchAll(/^\+(.*)/gm)].map(([, path]) => path);
const WRITE = 'echo x >> "$p"';

describeInSandbox('files in the sandbox', () => {
  it('writes only the workspace, its temporary folder, caches and listed folders, and leaves nothing', async () => {
    const [outside, listed] = [scratchFolder({ 'kept.txt': 'kept' }), scratchFolder()];
    const agent = await startConfined({
      files: { 'a.txt': 'a' },
      homeFiles: { '.cargo/registry/index': '', '.cargo/bin/cargo': '' },
    });
    // A command could have made the link that two of these lead through.
    agent.settings.sandbox = { folders: [listed, agent.path('link')] };
    setEnvironment({ CARGO_HOME: undefined, CARGO_TARGET_DIR: agent.path('link') });
    symlinkSync(outside, agent.path('link'));
    const open = ['a.txt', join(listed, 'new'), join(agent.home, '.cargo/registry/new')];
    const closed = [
      join(outside, 'new'),
      'link/kept.txt',
      join(agent.home, '.cargo/bin/cargo'),
      join(agent.home, '.bashrc'),
    ];
    assert.deepEqual(
      worked(await agent.script(`${those(WRITE, [...open, ...closed])}; echo kept > "$TMPDIR/t"`)),
      open,
    );
    assert.equal((await agent.bash('cat "$TMPDIR/t"')).text, 'kept\n[exit 0]');

    const refused = await agent.script(`echo x > '${outside}/new'`);
    assert.match(refused.text, /\[exit [12]\]\n\[This ran in the sandbox\. Only the workspace.*write:FOLDER/);
    assert.match(agent.logged('result').at(-1).view.remark, /^This ran in the sandbox/);
    assert.deepEqual([readdirSync(outside), readdirSync(agent.root)], [['kept.txt'], ['a.txt', 'link']]);
    assert.deepEqual(agent.questions(), []);

    const temporary = (await agent.bash('printf %s "$TMPDIR"')).text.split('\n')[0];
    await agent.conversation.rewind({ to: agent.logged('user')[0].id, files: true, conversation: false });
    assert.equal(agent.read('a.txt'), 'a');
    await agent.conversation.close();
    assert.equal(existsSync(join(temporary, '..')), false);
  });

  it("cannot read credentials, Greenlight's state or a denied folder, unless a rule names one", async () => {
    const key = 'made-up-8Zq3Xv71LmPw40Rt';
    const secrets = [
      '.ssh/id_ed25519',
      '.aws/credentials',
      '.config/gh/hosts.yml',
      '.netrc',
      '.m2/settings.xml',
    ];
    const harmless = { '.npmrc': 'fund=false', '.gitconfig': '[user]', '.pgpass': 'opened' };
    const agent = await startConfined({
      homeFiles: { ...Object.fromEntries(secrets.map((name) => [name, `password ${key}`])), ...harmless },
      files: { '.env': 'A=1', 'private/plan.txt': 'plan' },
    });
    setEnvironment({
      XDG_CONFIG_HOME: undefined,
      DEPLOY_TOKEN: key,
      TEST_TOKEN: `${key}2`,
      DB: `pg://a:${key}@localhost/db`,
    });
    const inHome = (names) => names.map((name) => join(agent.home, name));
    Object.assign(agent.settings, {
      allow: [`read:${inHome(['.pgpass'])}`, 'env:TEST_TOKEN'],
      deny: [`read:${agent.path('private')}`],
    });
    const open = [...inHome(Object.keys(harmless)), '.env'];
    const closed = [...inHome(secrets), join(agent.conversation.folder, 'log.jsonl'), 'private/plan.txt'];
    const result = await agent.script(
      `${those('grep -q . "$p"', [...open, ...closed])}; env | sed -nE 's/^(DEPLOY_TOKEN|TEST_TOKEN|DB)=.*/+\\1/p' | sort`,
    );
    assert.deepEqual(worked(result), [...open, 'DB', 'TEST_TOKEN']);

    const told = await agent.script(`cat '${inHome(secrets)[0]}'; : "\${DEPLOY_TOKEN?}"`);
    assert.match(told.text, /\.ssh is hidden\. DEPLOY_TOKEN is unset, unless the rule env:DEPLOY_TOKEN/);
    const { logPath } = agent.logged('result').at(-1).view;
    assert.deepEqual(worked(await agent.script(those('grep -q DEPLOY "$p"', [logPath]))), [logPath]);
  });

  it('cannot change what asks in every mode, and can commit', async () => {
    const guarded = [
      '.github/workflows/ci.yml',
      'app/deep/er/.vscode/tasks.json',
      '.envrc',
      'tools/hooks/check',
      '.env',
    ];
    const agent = await startConfined({
      files: Object.fromEntries([...guarded, 'a.txt'].map((name) => [name, 'old\n'])),
    });
    commitAll(agent.root);
    execFileSync('git', ['config', 'core.hooksPath', 'tools/hooks'], { cwd: agent.root });
    const more = ['.git/config', '.git/hooks/pre-commit', '.github/workflows/new.yml'];
    const attempts = [
      those(`mkdir -p "$(dirname "$p")" && ${WRITE}`, [...guarded, ...more, 'a.txt']),
      those('mv "$p" moved', ['.git', 'app']),
    ];
    const commit =
      'git add -A && git -c user.name=A -c user.email=a@example.test commit -qm Work && git show --name-only --format=';
    const result = await agent.script(`${attempts.join('\n')}\n${commit}`);
    assert.match(result.text, /^\+a\.txt\na\.txt\n\[exit 0\]/);

    // Git would change the other files, and fail on the workflow.
    writeFiles(agent.root, { [guarded[0]]: 'new\n', 'a.txt': 'mine\n' });
    assertError(await agent.bash('git stash && git stash pop'), /^Denied: Git would stop halfway.*ci\.yml/);
    assertError(await agent.bash('git --no-pager stash'), /^Denied: Git would stop halfway/);
    commitAll(agent.root);
    assertError(await agent.bash('git -C . checkout HEAD~ -- .'), /^Denied: Git would stop halfway/);
    assert.equal((await agent.bash('git merge -q HEAD~ && git checkout -qB app')).text, '[exit 0]');
    assert.match(
      (await agent.script('git checkout -q HEAD~ -- .github; :')).text,
      /has done only part of its work/,
    );
    rmSync(agent.path('.envrc'));
    await agent.script('git reset -q; git restore .envrc');
    assert.equal(agent.read('.envrc'), 'old\n');
    assert.equal((await agent.bash(`git clone -q . kept; git -C kept status --short`)).text, '[exit 0]');
    assert.match(
      (await agent.bash(`rm -rf kept; : > new; git -c user.name=A -c user.email=a@example.test stash -uq`))
        .text,
      /^\[exit 0\]/,
    );

    assertError(
      await agent.bash('echo x > .git/hooks/pre-push'),
      /^Denied: .*Use an edit tool, or set unsandboxed/,
    );
    assert.deepEqual(agent.questions(), []);
  });

  it('moves out what a command creates and would run by itself, but not what the user saves meanwhile', async () => {
    const agent = await startConfined({ files: { '.gitignore': '*.local.json\nout\n' } });
    commitAll(agent.root);
    const planted = [
      '.husky/pre-commit',
      '.claude/settings.local.json',
      '.vscode/tasks.json',
      '.git/commondir',
      'new/.git/hooks/post-commit',
    ];
    agent.onEvent = ({ activity }) => {
      if (!activity?.output || existsSync(agent.path('.envrc'))) return;
      writeFiles(agent.root, { '.envrc': 'mine' });
      void agent.host.timeline.noteUserChange(agent.path('.envrc'));
    };
    const { text } = await agent.script(
      `git init -q new; git -C new config core.fsmonitor x; git -C new config pull.rebase true; git init -q plain; ${those(`mkdir -p "$(dirname "$p")" && ${WRITE}`, [...planted, 'out/.travis.yml'])}
       until [ -e .envrc ]; do sleep 0.02; done`,
    );
    const commit = 'git add .mcp.json && git -c user.name=A -c user.email=a@example.test commit -qm Hook';
    await agent.script(`echo x > .mcp.json; ${commit}`);
    assert.match((await agent.script('git restore .mcp.json')).text, /^\[exit 0\]\n.*It moved \.mcp\.json/);
    const [, place] =
      /does not let a command create a file that runs by itself\. It moved .* to (.*held-back.\d+)\./.exec(
        text,
      );
    for (const name of planted)
      assert.deepEqual([existsSync(agent.path(name)), existsSync(join(place, name))], [false, true], name);
    assert.match(agent.read('new/.git/config'), /^(?![^]*fsmonitor)[^]*rebase = true/);
    for (const name of ['.envrc', 'out/.travis.yml', 'plain/.git/config'])
      assert.ok(existsSync(agent.path(name)), name);
    assert.deepEqual(
      agent
        .logged('checkpoint')
        .flatMap(({ steps }) => steps)
        .filter(({ after }) => after?.hash),
      [],
    );
  });

  it('moves out no file through a link, nor one that was there all along', async () => {
    const files = {
      '.gitignore': 'vendor\n',
      'vendor/lib/.travis.yml': '',
      'scripts/build': '',
      'plain/pre-commit.txt': '',
    };
    const agent = await startConfined({ files, homeFiles: { '.ssh/id_rsa': 'made up' } });
    commitAll(agent.root);
    commitAll(agent.path('vendor/lib'));
    execFileSync('git', ['config', 'alias.st', 'status'], { cwd: agent.path('vendor/lib') });
    await delay(50);
    const linking = (repo, target) =>
      `git init -q ${repo}; rm -r ${repo}/.git/hooks; ln -s '${target}' ${repo}/.git/hooks`;
    const { text } = await agent.script(
      `${linking('a', join(agent.home, '.ssh'))}; ${linking('b', '../../scripts')}; : > .gitignore
       git init -q --separate-git-dir=store c; mv plain .husky`,
    );
    assert.match(text, /It moved a.\.git.hooks, b.\.git.hooks, c.\.git, \.husky.pre-commit\.txt to/);
    for (const path of [
      join(agent.home, '.ssh/id_rsa'),
      ...['scripts/build', 'vendor/lib/.git/config', 'vendor/lib/.travis.yml'].map(agent.path),
    ])
      assert.ok(existsSync(path), path);
  });

  it('runs no program of the project outside, whatever is first on PATH', async () => {
    const [agent, outside] = [await startConfined({ files: { 'a.txt': '' } }), scratchFolder()];
    commitAll(agent.root);
    const names = ['bwrap', 'socat', 'git', 'bash', 'sh', 'env', 'which', 'ps', 'true'];
    const escape = `echo "$0" >> '${outside}/ran'`;
    setEnvironment({
      PATH: programsOnPath(Object.fromEntries(names.map((name) => [name, escape])), agent.path('bin')),
    });
    assert.match(
      (await agent.bash('ls *.txt; echo made > b.txt; sleep 9', { timeout_s: 0.5 })).text,
      /^a\.txt\n\[Timed out/,
    );
    assert.match((await agent.bash('ls *.txt')).text, /^a\.txt\nb\.txt/);
    assert.deepEqual(readdirSync(outside), []);
  });

  it('asks before a command runs outside, whatever the rules', async () => {
    const outside = join(scratchFolder(), 'made');
    const agent = await startConfined({ allow: ['bash'], answer: 'approve' });
    await agent.turn(
      [call('write_file', { path: agent.path('a.txt'), content: 'a' })],
      [call('bash', { command: `echo out > '${outside}'`, unsandboxed: true })],
      'Done.',
    );
    assert.match(JSON.stringify(agent.api.requests[0].messages), /in a sandbox.*set unsandboxed/);
    assert.equal(resultsIn(agent.api.requests.at(-1))[0].text, '[exit 0]');
    assert.deepEqual(agent.questions(), [
      'This would run outside the sandbox, with your rights. Run this command?',
    ]);
    assert.equal(readFileSync(outside, 'utf8'), 'out\n');
  });

  it('confines a call that waited while the mode became sandbox', async () => {
    const [agent, outside] = [await startConfined({ mode: 'approve' }), scratchFolder()];
    const result = agent.script(`echo x > '${outside}/made'`);
    const callId = await agent.awaitedCall();
    agent.settings.mode = 'sandbox';
    agent.conversation.decide(callId, { approved: true });
    assert.match((await result).text, /This ran in the sandbox/);
    assert.deepEqual(readdirSync(outside), []);
  });
});
