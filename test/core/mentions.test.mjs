import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join, sep } from 'node:path';
import { completed, mentionAt } from '../../src/webview/composer/typing.ts';
import { leftOutOf } from '../../src/protocol/draft.ts';
import { mentionOf, mentionsIn } from '../../src/protocol/mentions.ts';
import { PathIndex } from '../../src/system/path-index.ts';
import { call, failure, MADE_UP_KEY, text } from '../stand-in/server.mjs';
import { DONE, PIXEL, startAgent } from '../support/agent.mjs';
import { wordsIn } from '../support/requests.mjs';
import { scratchFolder, until, writeFiles } from '../support/scratch.mjs';

// Only through `require` can it load its decoder later.
const { diskFiles } = createRequire(import.meta.url)('../../src/system/disk-files.ts');

const FILES = {
  '.gitignore': '.env.local\nsrc/built.js\n',
  '.env': 'PRIVATE=1',
  'src/a.js': 'one\r\ntwo\r\nthree\r\n',
  'src/built.js': '',
  'src/.env.local': 'PRIVATE=1',
  'my docs/说明.md': 'read me',
  'app/(shop)/page.js': 'page',
  'pixel.png': PIXEL,
};

/** The blocks that came with the message, without the date before them and the words after. */
async function sent(agent, message, extras) {
  agent.api.script('Seen.');
  await agent.conversation.send(message, extras);
  assert.deepEqual(agent.conversation.ending, DONE);
  const blocks = agent.api.requests
    .at(-1)
    .messages.at(-1)
    .content.map((block) => block.text ?? block.type);
  assert.equal(blocks.pop(), message);
  return blocks
    .filter((block) => !block.startsWith('[Today'))
    .map((block) => block.replaceAll(agent.root, '').replaceAll(sep, '/'));
}

describe('a mention', () => {
  const WHOLE = '[/src/a.js]\n1\tone\n2\ttwo\n3\tthree';
  const CASES = {
    'What is @src/a.js? And (@src/a.js).': [WHOLE],
    '请看@src\\a.js，谢谢': [WHOLE],
    '@src/a.jsを説明して': [WHOLE],
    '**@src/a.js**, or @src/a.js—why': [WHOLE],
    '@src/a.js:2:5,@src/a.js#L3': [
      '[/src/a.js:2]\n2\ttwo\n[3 lines in all. Continue with offset 3.]',
      '[/src/a.js:3]\n3\tthree',
    ],
    '@src/a.js:2-3': ['[/src/a.js:2-3]\n2\ttwo\n3\tthree'],
    '@"my docs/说明.md":1': ['[/my docs/说明.md:1]\n1\tread me'],
    '@app/(shop)': ['[/app/(shop)]\n/app/(shop)/\n page.js'],
    '@src/': ['[/src]\n/src/\n a.js'],
    '@pixel.png': ['[/pixel.png]\n1×1 image', 'image'],
    '@.env': ['[/.env. Not attached: .env may hold secrets.]'],
    '@src/a.js:9': ['[/src/a.js:9. Not attached: offset 9 is past the end: the file has 3 lines.]'],
    '@problems': ["[The editor's problems. Not attached: Only an editor has a Problems list.]"],
    '@terminal': ["[The last command in the user's terminal. Not attached: Only an editor has a terminal.]"],
    'me@src/a.js, @types/node, @, @... and `@src/a.js`\n```\n@src/a.js\n```': [],
  };
  for (const [message, blocks] of Object.entries(CASES))
    it(`in ${JSON.stringify(message)} attaches ${blocks.length}`, async () =>
      assert.deepEqual(await sent(await startAgent({ files: FILES }), message), blocks));

  it('is attached only if its chip went with the message, also from a prompt file', async () => {
    const prompt = { '.claude/commands/review.md': 'Review by @pixel.png and @src/a.js:3' };
    const agent = await startAgent({ files: { ...FILES, ...prompt } });
    const message = '/review @src/, @src/a.js:1? @.env @nothing';
    const { chips, missing } = await agent.conversation.mentionedIn(message);
    assert.deepEqual(
      [chips.map(({ id, problem }) => (problem ? `${id}: ${problem}` : id)), missing],
      [
        ['/review', '@src/', '@src/a.js:1', '@.env: .env may hold secrets.', '@pixel.png', '@src/a.js:3'],
        ['@nothing'],
      ],
    );
    const titles = async (mentions) =>
      (await sent(agent, message, { mentions })).map((block) => /^\[(.*?)\]/.exec(block)[1]);
    assert.deepEqual(await titles([]), []);
    assert.deepEqual(await titles(['@src/a.js:1', '@src/a.js:3']), ['/src/a.js:1']);
    assert.deepEqual(await titles(['/review', '@src/a.js:3']), [
      "The user's /review stands for /.claude/commands/review.md",
      '/src/a.js:3',
    ]);
    assert.deepEqual(leftOutOf(agent.logged('user').at(-1)), [
      '@src/',
      '@src/a.js:1',
      '@.env',
      '@nothing',
      '@pixel.png',
    ]);
  });

  it("stays text in an approval's note, and in a stopped fix that had no chip for it", async () => {
    const agent = await startAgent({ files: FILES, mode: 'approve' });
    const write = (name) => [call('write_file', { path: agent.path(name), content: '' })];
    const turn = agent.turn(write('one'), write('two'));
    agent.conversation.decide(await agent.awaitedCall(), { approved: true, note: 'Like @src/a.js' });
    await until(() => agent.api.requests[1]);
    void agent.conversation.send('/fix @src/a.js:1 @src/a.js:2', { mentions: ['@src/a.js:2'] });
    await until(() => agent.conversation.queued[0].attachments.length > 0);
    await Promise.all([agent.conversation.stop(), turn]);
    const logged = agent.logged('user').slice(1);
    assert.deepEqual(
      logged.map(({ text, attachments }) => [text, attachments?.map(({ id }) => id)]),
      [
        ['Like @src/a.js', undefined],
        ['@src/a.js:1 @src/a.js:2', ['@src/a.js:2']],
      ],
    );
  });

  it('follows the rules: not outside the workspace, not in a denied folder, and without the key', async () => {
    const outside = join(scratchFolder({ x: 'PRIVATE' }), 'x');
    const agent = await startAgent({ files: { 'hr/pay': 'PRIVATE', conf: `key = ${MADE_UP_KEY}` } });
    agent.settings.deny = [`read:${agent.path('hr')}`];
    const blocks = await sent(agent, `${mentionOf({ path: outside })} @hr/pay @conf`);
    assert.match(
      blocks.join('\n'),
      /outside the workspace\.\]\n.*The rule "read:\/hr" forbids it\.\]\n.*\n1\tkey = \[API key hidden/,
    );
    assert.doesNotMatch(agent.api.received[0].body, /PRIVATE/);
  });

  it('can start with the name of a root', async () => {
    const agent = await startAgent({ files: { a: 'first' } });
    agent.roots.push(scratchFolder({ a: 'second' }));
    assert.match(
      (await sent(agent, mentionOf({ path: `${basename(agent.roots[1])}/a` })))[0],
      /\n1\tsecond$/,
    );
  });

  it('counts as having read the file', async () => {
    const agent = await startAgent({ files: FILES });
    await sent(agent, '@src/a.js');
    assert.equal(
      (await agent.use('write_file', { path: agent.path('src/a.js'), content: '' })).text,
      'Replaced.',
    );
  });

  it('is not sent again while the model has the same', async () => {
    const agent = await startAgent({ files: FILES });
    const times = [];
    for (const message of ['@src/a.js', 'Again @src/a.js', 'And @src/a.js'])
      times.push(...(await sent(agent, message)));
    writeFiles(agent.root, { 'src/a.js': 'new' });
    const again = '[/src/a.js] [As attached before.]';
    assert.deepEqual(
      [...times, ...(await sent(agent, '@src/a.js'))],
      [WHOLE, again, again, '[/src/a.js]\n1\tnew'],
    );
  });

  it('is bounded, and names what was left out', async () => {
    const names = Array.from({ length: 30 }, (_, index) => `f${index}`);
    const agent = await startAgent({
      files: Object.fromEntries(names.map((name) => [name, `${'x'.repeat(99)}\n`.repeat(5_000)])),
    });
    const blocks = await sent(agent, names.map((name) => `@${name}`).join(' '));
    assert.ok(blocks.join('').length < 135_000);
    assert.match(blocks[0], /Continue with offset \d+\.\]$/);
    assert.match(blocks[29], /^\[\/f29\. Not attached: A message holds 20/);
  });

  it('that is queued during a turn has the lines as they were when it was typed', async () => {
    const disk = diskFiles('utf-8');
    let decoded = 0;
    const files = { ...disk, decode: (...args) => (decoded++, disk.decode(...args)) };
    const agent = await startAgent({ files: FILES, mode: 'approve', host: { files } });
    const turn = agent.turn(
      [call('edit_file', { path: agent.path('src/a.js'), old_text: 'one', new_text: 'zero\none' })],
      'Done.',
    );
    const callId = await agent.awaitedCall();
    const before = decoded;
    void agent.conversation.send('@src/a.js:2');
    await until(() => decoded > before);
    agent.conversation.decide(callId, { approved: true });
    await turn;
    assert.match(wordsIn(agent.api.requests[1]), /a\.js:2\]\n2\ttwo\n/);
  });

  it('of changes gives the diff without secrets, and leaves the index alone', async () => {
    const agent = await startAgent({ files: { 'é [1].js': 'old\n', '.env': 'A=1', config: '' } });
    const git = (...args) =>
      execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], {
        cwd: agent.root,
      });
    assert.match(
      (await sent(agent, '@changes'))[0],
      /Not attached: The workspace is not in a git repository/,
    );
    git('init', '-q');
    assert.match((await sent(agent, '@changes'))[0], /New, and not in the diff: \.env, config, é \[1\]\.js$/);
    git('add', '.');
    git('commit', '-qm', 'First');
    assert.match((await sent(agent, '@changes'))[0], /Nothing has changed/);
    writeFiles(agent.root, { 'é [1].js': 'new\n', '.env': 'PRIVATE=1', added: '' });
    const index = readFileSync(agent.path('.git/index'));
    assert.match(
      (await sent(agent, '@changes'))[0],
      /not in the diff: added\nChanged, and left out of the diff: \.env\n[^]*\n-old\n\+new$/,
    );
    assert.deepEqual(readFileSync(agent.path('.git/index')), index);
    rmSync(agent.path('config'));
    writeFiles(agent.root, { 'a.lock': 'long\n'.repeat(500_000), 'config/.env': 'PRIVATE=1' });
    git('add', '.');
    assert.match((await sent(agent, '@changes'))[0], /too much to show .*: a\.lock\n[^]*\n-old\n\+new$/);
    assert.doesNotMatch(agent.api.received.at(-1).body, /PRIVATE/);
  });

  it('is read back as it was written', () => {
    for (const path of ['a b/c.js', '说明（1），2.md', 'a(1).js', 'C:/x/y.cs'])
      assert.deepEqual(mentionsIn(`See ${mentionOf({ path, line: 2, endLine: 4 })}`)[0][0], {
        path,
        line: 2,
        endLine: 4,
      });
    assert.deepEqual(
      [mentionAt('a @sr b', 5), mentionAt('@"a b', 5), mentionAt('josé@x', 6), mentionAt('```\n@a', 6)],
      [{ start: 2, end: 5, query: '@sr' }, { start: 0, end: 5, query: '@a b' }, undefined, undefined],
    );
  });
});

describe('what is open in the editor', () => {
  it('is named with each message, and a selection is sent with its lines once', async () => {
    const agent = await startAgent({ files: FILES });
    const open = { label: 'src/a.js', path: agent.path('src/a.js') };
    for (const message of ['One', 'Two'])
      assert.deepEqual(await sent(agent, message, { focus: open }), ['[Open in the editor: /src/a.js]']);
    const focus = { ...open, line: 2, endLine: 3, selected: 'wo\r\nth' };
    assert.deepEqual(await sent(agent, 'Three', { focus }), [
      '[Selected in the editor: /src/a.js:2-3]\n2\two\n3\tth',
    ]);
    await sent(agent, '@pixel.png');
    assert.deepEqual(await sent(agent, 'Rewrite this', { focus }), [
      '[Selected in the editor: /src/a.js:2-3] [As attached before.]',
    ]);
  });

  it('is cut when it is long, and held back in a secrets file', async () => {
    const agent = await startAgent({ files: FILES });
    const focus = { label: '.env', path: agent.path('.env'), line: 1, endLine: 1, selected: 'PRIVATE=1' };
    assert.deepEqual(await sent(agent, 'One', { focus }), [
      '[Selected in the editor: /.env:1. Not attached: .env may hold secrets.]',
    ]);
    const [long] = await sent(agent, 'Two', {
      focus: { label: 'Untitled-1', line: 5, endLine: 9_004, selected: 'x\n'.repeat(9_000) },
    });
    assert.match(long, /\n1004\tx\n\[The selection is longer\. Continue with offset 1005\.\]$/);
    assert.match(agent.logged('user')[1].attachments[0].remark, /^Only the first 1,?000 lines/);
    const wide = { label: 'Untitled-1', line: 1, endLine: 1, selected: 'x'.repeat(3_000) };
    const { inEditor } = await agent.conversation.mentionedIn('', wide);
    assert.equal(inEditor.remark, 'Only the start of the long lines of the selection can be sent.');
  });
});

describe("the terminal's last command", () => {
  const SECRET = 'made-up-9f8e7d6c5b4a';
  const TITLE = "[The last command in the user's terminal]";

  it('is sent as its user saw it, bounded, and with secrets blanked before the cut', async () => {
    let command = {
      line: `deploy --token ${SECRET}`,
      cwd: '/app',
      output: `\x1b]633;P;Cwd=/my app\x07 1%\r99%\rdone\r\n\x1b[31mbad ${SECRET.replace('-9', '-\x1b[1m9')}\x1b[0m\r\n`,
      exitCode: 3,
    };
    const agent = await startAgent({
      files: { '.env': `TOKEN=${SECRET}`, '.claude/commands/look.md': 'Look at @terminal' },
      host: { lastTerminalCommand: async () => command },
    });
    const blank = '[secret hidden by Greenlight]';
    const whole = `${TITLE}\n[in /app]\n$ deploy --token ${blank}\ndone\nbad ${blank}\n[exit 3]`;
    assert.deepEqual(await sent(agent, 'Why, @terminal?'), [whole]);
    const [{ text, remark }] = (await agent.conversation.mentionedIn('@terminal')).chips;
    assert.deepEqual([text, remark], [whole, `Terminal: deploy --token ${blank} (exit 3)`]);

    const chipsFor = async (typed) => (await agent.conversation.mentionedIn(typed)).chips;
    assert.deepEqual(
      (await chipsFor('/look')).map(({ id }) => id),
      ['/look'],
    );
    assert.equal((await chipsFor('/look @terminal'))[1].text, whole);

    command.output = 'FAIL\x1b[Ca.js\x1b[5;1Hwanted\x1b[3C1\x1b[6;3Hgot\x1b[6;8H2\r\n50%\b\b\b60%\r\x1b[K';
    assert.match((await chipsFor('@terminal'))[0].text, /\nFAIL a\.js\nwanted {3}1\n {2}got {2}2\n60%\n/);

    const output = `${SECRET.slice(3)}\n${`${SECRET}\n`.repeat(20_000)}last`;
    command = { line: 'serve', output, isCut: true, isRunning: true };
    const [long] = await sent(agent, '@terminal');
    assert.match(long, /start was not kept[^]*characters cut[^]*\nlast\n\[still running\]$/);
    assert.ok(long.length < 21_000);
    assert.doesNotMatch(long, /made-|5b4a/);
  });
});

describe('a pasted image', () => {
  it('that the API rejects is set aside, and the words are kept', async () => {
    const agent = await startAgent();
    const image = { mediaType: 'image/png', base64: PIXEL.toString('base64') };
    agent.api.script(failure(400, 'invalid_request_error', 'messages.0.content.2: Could not process image'), [
      text('Seen.'),
    ]);
    await agent.conversation.send('Look', {
      attachments: [{ from: 'paste', label: 'a.png', text: '[a.png]', image }],
    });
    assert.deepEqual(agent.conversation.ending, DONE);
    assert.match(wordsIn(agent.api.requests[1]), /\[a\.png\]\n\[The API rejected this image.*\nLook$/);
  });
});

describe('completing a mention', () => {
  const index = new PathIndex([
    'src/',
    'src/cart.js',
    'src/ui/ShoppingCart.tsx',
    'test/cart.test.js',
    'cart/',
    'cart/x.js',
    'docs/cafe\u0301.md',
    'src/c/a/r/t.js',
  ]);
  const BEST = {
    cart: [
      'cart/',
      'src/cart.js',
      'test/cart.test.js',
      'src/ui/ShoppingCart.tsx',
      'cart/x.js',
      'src/c/a/r/t.js',
    ],
    shopcrt: ['src/ui/ShoppingCart.tsx'],
    'UI\\cart': ['src/ui/ShoppingCart.tsx'],
    café: ['docs/cafe\u0301.md'],
    '.*(': [],
  };
  const PICKED = [
    ['@a.js', 'rounding it', '@a.js rounding it'],
    ['@a.js', ' it', '@a.js it'],
    ['@src/cart.js', '.js:10-20', '@src/cart.js:10-20'],
    ['@"my docs/a b.md"', ' b.md" it', '@"my docs/a b.md" it'],
  ];
  for (const [mention, rest, whole] of PICKED) {
    it(`loses nothing of ${JSON.stringify(rest)} after the caret`, () => {
      const { text, replaces } = completed(mention, rest, false);
      assert.equal(text + rest.slice(replaces), whole);
    });
  }

  for (const [query, names] of Object.entries(BEST))
    it(`ranks for ${query}`, () => assert.deepEqual(index.match(query, 10), names));
});
