// The deny rules in Claude Code's settings.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join, sep } from 'node:path';
import { call, resultsIn } from '../stand-in/server.mjs';
import { assertError, startAgent } from '../support/agent.mjs';
import { wordsIn } from '../support/requests.mjs';
import { describeInSandbox, startConfined } from '../support/sandbox.mjs';
import { writeFiles } from '../support/scratch.mjs';
import { commitAll } from '../support/trees.mjs';

const denying = (deny, more) => JSON.stringify({ permissions: { deny, ...more } });
const notices = ({ transcript }) =>
  transcript.rows.flatMap(({ kind, message }) => (kind === 'setup' ? message.replaceAll(sep, '/') : []));

/** Makes all the calls in one reply. `cases` has for each whether it is denied. */
async function assertDenied(agent, toCall, cases) {
  const keys = Object.keys(cases);
  await agent.turn(keys.map(toCall), 'Done.');
  const results = resultsIn(agent.api.requests.at(-1));
  const outcomes = keys.map((key, index) => [key, /^Denied: The .*rule/.test(results[index].text)]);
  assert.deepEqual(Object.fromEntries(outcomes), cases);
}
const reading = (agent) => (name) => call('read_file', { path: agent.path(name) });
const running = (agent) => (command) => call('bash', { command, cwd: agent.root });

describe("the deny rules in Claude Code's settings", () => {
  const start = (files, options) =>
    startAgent({ mode: 'auto', verify: 'never', answer: 'approve', files, ...options });

  it('match paths as Claude Code does, from each file, and also in Restricted Mode', async () => {
    const deny = [
      'Read(./private/**)',
      'Read(drafts/**)',
      'Read(*.csv)',
      'Read(/app/(admin)/*.ts)',
      'Read(../above)',
      ...['Read(!open.csv)', 'Read(!private/b)', 'Read(!*.ts)'],
    ];
    const agent = await start(
      { '.claude/settings.json': `\uFEFF// Ours\r\n${denying(deny)}`, 'private/a': '' },
      { mode: 'read', host: { isTrusted: () => false } },
    );
    const whole = agent
      .path('whole')
      .replaceAll(sep, '/')
      .replace(/^(\w):/, '/$1');
    writeFiles(agent.root, { '.claude/settings.local.json': denying([`Read(/${whole})`]) });
    writeFiles(agent.host.homeFolder, {
      '.claude/settings.json': denying(['Read(~/tax)', 'Read(/own)', 'Read(./mine)']),
    });
    symlinkSync(agent.path('private'), agent.path('link'), 'junction');
    await assertDenied(agent, reading(agent), {
      ...{ 'private/a': true, private: true, 'link/a': true, 'sub/private/a': false, privateer: false },
      ...{ 'sub/drafts/a': true, 'sub/.a.csv': true, 'app/(admin)/a.ts': true, 'app/admin/a.ts': false },
      ...{ 'whole/a': true, mine: true, own: false, tax: false, '../above/a': true },
      ...{ 'sub/open.csv': false, 'private/b': true },
    });
    const atHome = (name) => call('read_file', { path: join(agent.host.homeFolder, name) });
    await assertDenied(agent, atHome, { 'tax/2020': true, '.claude/own': true, 'a.csv': false });
  });

  for (const whose of ['a repo', 'the user'])
    it(`keep a file from the model on every route, by a rule of ${whose}`, async () => {
      const agent = await start({
        'private/pay.txt': 'WAGE 1\n',
        'private/CLAUDE.md': 'WAGE rules',
        'src/a.txt': 'open\n',
        '.claude/skills/pay/SKILL.md': 'WAGE skill',
      });
      commitAll(agent.root);
      writeFiles(agent.root, { 'private/pay.txt': 'WAGE 2\n', 'src/a.txt': 'still open\n' });
      symlinkSync(join('private', 'pay.txt'), agent.path('link'));
      const closed = ['private', '.claude/skills'];
      if (whose === 'a repo')
        writeFiles(agent.root, {
          '.claude/settings.json': denying(closed.map((name) => `Read(./${name}/**)`)),
        });
      else agent.settings.deny = closed.map((name) => `read:${agent.path(name)}`);

      agent.api.script('Seen.');
      await agent.conversation.send('/pay @private/pay.txt @link @private/ @changes');
      assert.match(wordsIn(agent.api.requests[0]), /Not attached: The rule [^]*still open/);
      assert.match((await agent.use('search', { pattern: 'W.GE|open' })).text, /still open/);
      assertError(await agent.use('write_file', { path: agent.path('private/new'), content: '' }), /^Denied/);
      const denied = `cat private/pay.txt; head -n1 pri*/*.txt; cat link; grep -rn W .; cd private && cat pay.txt
        git diff; git diff --no-prefix; git show HEAD:private/pay.txt; git grep W; git log -p; cat --number private/pay.txt > out
        sort < private/pay.txt; sh -c 'tac link'; env awk 1 link; rg W; rg -g '*.txt' W; cp link out
        git add -A && git diff --cached; git -c color.ui=never diff; git -P -C src log -p; git -C src cat-file -p HEAD:private/pay.txt; grep -A 1 1 link --mmap`;
      const allowed = `grep -rn private src; git diff -- . ':!private'; git status; rg W src; echo private; cat src/*
        git add src && git diff --cached -- src`;
      const cases = (lines, isDenied) => lines.split(/; |\n */).map((line) => [line, isDenied]);
      await assertDenied(
        agent,
        running(agent),
        Object.fromEntries([...cases(denied, true), ...cases(allowed, false)]),
      );
      assert.match(resultsIn(agent.api.requests.at(-1))[0].text, /pay\.txt\. Leave such files out/);
      assert.doesNotMatch(JSON.stringify(agent.api.requests), /WAGE/);
    });

  it('keep a file out of a stash that is shown, and out of patches', async () => {
    const agent = await start({ '.claude/settings.json': denying(['Read(pay)']), pay: '1', a: '1' });
    const git = (...args) => execFileSync('git', args, { cwd: agent.root });
    commitAll(agent.root);
    for (const name of ['pay', 'a']) {
      writeFiles(agent.root, { [name]: 'stashed' });
      git('-c', 'user.name=a', '-c', 'user.email=a@a.example', 'stash');
      writeFiles(agent.root, { [name]: 'committed' });
      git('-c', 'user.name=a', '-c', 'user.email=a@a.example', 'commit', '-am', name);
    }
    await assertDenied(agent, running(agent), {
      ...{ 'git stash show -p 1': true, 'git stash show stash@{1} --patch': true },
      ...{ 'git stash show -p': false, 'git stash show 1': false },
      ...{ 'git format-patch -2 --stdout': true, 'git format-patch -o out HEAD~2': true },
      ...{ 'git format-patch -1 HEAD~': true, 'git format-patch --stdout HEAD~': false },
    });
    agent.settings.mode = 'approve';
    for (const line of ['git -c color.ui=never diff', 'git stash show', 'git format-patch -1']) {
      await agent.bash(line);
      assert.equal(agent.logged('call').at(-1).question, 'Run this command?', line);
    }
  });

  it('cannot be lifted unasked, nor within a turn', async () => {
    const agent = await start({ '.claude/settings.json': denying(['Bash(touch:*)']) });
    const bash = running(agent);
    await agent.turn(
      [bash(`node -e "fs.renameSync('.claude', 'away')"`)],
      [bash('touch a'), bash(`node -e "fs.renameSync('away', '.claude')"`)],
      [bash('rm -r .claude')],
      'Done.',
    );
    assert.match(resultsIn(agent.api.requests[2])[0].text, /^Denied/);
    assert.match(agent.logged('call').at(-1).question, /deny rules of \.claude.settings\.json/);
    await assertDenied(agent, bash, { 'touch a': false });
  });

  it('forbid edits, commands, tests and whole tools, whatever the repo allows', async () => {
    const deny = [
      'Edit(/gen/**)',
      'Bash(git push:*)',
      'Bash(* --force)',
      'Bash(node --test)',
      'Bash(echo * | sh)',
      'Agent(Explore)',
    ];
    const agent = await start(
      { '.claude/settings.json': denying(deny, { allow: ['Bash(touch *)'] }), 'gen/a': 'a' },
      { testCommand: 'node --test' },
    );
    const writing = (name) => call('write_file', { path: agent.path(name), content: '' });
    await assertDenied(agent, writing, { 'gen/b': true, 'src/gen/b': false });
    await assertDenied(agent, running(agent), {
      ...{ 'cat gen/a': false, 'echo > gen/a': true, 'rm -rf gen': true, 'sed -i s/a/b/ gen/a': true },
      ...{
        'true && git -C . push': true,
        'git pushy': false,
        'env true x --force': true,
        'true --force x': false,
      },
      ...{ 'cd . && echo true |sh': true, 'echo true | cat': false },
    });
    await assertDenied(agent, (name) => call(name, name === 'delegate' ? { task: 'Look' } : {}), {
      run_tests: true,
      delegate: true,
    });
    agent.settings.mode = 'approve';
    await agent.bash('touch x');
    assert.equal(agent.logged('call').at(-1).question, 'Run this command?');
  });

  it('are shown once, with what is not supported, and hold as far as a broken file can be read', async () => {
    const agent = await start({
      '.claude/settings.json': denying(['Read(a)', 'Read(!b)', 'Grep(b)', 'Skill(deploy)'], {
        allow: ['Bash'],
        ask: [],
      }),
      '.claude/agents/reviewer.md': '',
      '.cursorrules': '',
    });
    await agent.turn('One.');
    await agent.reload();
    await agent.turn('Two.');
    assert.deepEqual(notices(agent), [
      'In force: 1 deny rule from .claude/settings.json. Not supported: the rule Grep(b), the rule Skill(deploy), permissions.allow in .claude/settings.json, .claude/agents, .cursorrules.',
    ]);
    assert.doesNotMatch(wordsIn(agent.api.requests[1]), /settings|cursor/);
    writeFiles(agent.root, { '.claude/settings.json': '{"permissions": {"deny": ["Read(c)"\n"Read(d)"' });
    await assertDenied(agent, reading(agent), { a: false, c: true, d: true });
    assert.match(notices(agent)[1], /settings\.json: It is not valid JSON: comma expected in line 2\./);
  });
});

describeInSandbox("the deny rules in Claude Code's settings, in the sandbox", () => {
  it('hold for a script too', async () => {
    const deny = ['Read(./private/**)', 'Read(*.csv)', 'Read(./.env*)', 'Read(~/tax/*.txt)', 'Edit(gen/**)'];
    const agent = await startConfined({
      homeFiles: { 'tax/a.txt': 'WAGE', 'tax/b.md': 'open1 ' },
      files: {
        '.claude/settings.json': denying(deny),
        ...{ 'private/a': 'WAGE', 'src/deep/a.csv': 'WAGE', '.env.local': 'WAGE', 'src/gen/a': 'open2 ' },
      },
    });
    const { text } = await agent.script(
      `echo x > src/gen/a; cat private/a src/*/* .env.local '${agent.home}'/tax/*`,
    );
    assert.match(text, /open2 [^]*open1/);
    assert.doesNotMatch(text, /WAGE/);
    const found = await agent.bash(`find . -name a -not -path './.git/*' -exec cat {} +`);
    assert.match(found.text, /^open2 ?$/m);
    assert.doesNotMatch(found.text, /WAGE/);
  });

  it('refuse a write into a hidden folder, where it would be lost', async () => {
    const agent = await startConfined({
      files: {
        '.claude/settings.json': denying(['Read(./private/**)', 'Read(./private/in/**)', "Read(./it's $&)"]),
        ...{ 'private/in/a': '', "it's $&/a": '', notes: 'mine' },
      },
    });
    const { text } = await agent.bash(`mv notes private/; mv notes it*/`);
    assert.match(text, /Read-only file system|not permitted/);
    assert.equal(agent.read('notes'), 'mine');
  });

  it('keep no package or build from a command, no test from a run, and no file from git', async () => {
    const closed = ['./node_modules/**', './build/**', '.git/**', '**/*.lock', './test/kept/**', './data/**'];
    const agent = await startConfined({
      testCommand: 'node --test',
      files: {
        '.claude/settings.json': denying(closed.map((path) => `Read(${path})`)),
        ...{
          '.gitignore': 'node_modules\nbuild\ndata/*',
          'build/a': '',
          'yarn.lock': 'v1',
          'data/a': 'WAGE',
        },
        'node_modules/p/index.js': 'module.exports = 1;',
        'test/kept/a.test.js': `require('fs').writeFileSync('data/log', '');
          require('node:test')('kept', () => require('node:assert').equal(require('p'), 2));`,
      },
    });
    commitAll(agent.root);
    await agent.script('cat yarn.lock node_modules/p/* > build/b');
    assert.equal(agent.read('build/b'), 'v1module.exports = 1;');
    assert.match((await agent.use('run_tests', {})).text, /1 failed[^]*1 == 2/);
    const { text } = await agent.bash('git add -A && git status; cat $(echo data)/a');
    assert.match(text, /nothing to commit[^]*No such file/);
  });
});
