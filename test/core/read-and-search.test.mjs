import assert from 'node:assert/strict';
import { truncateSync } from 'node:fs';
import { sep } from 'node:path';
import { assertError, PIXEL, startAgent } from '../support/agent.mjs';

const numbered = (amount, line) => Array.from({ length: amount }, (_, index) => line(index + 1)).join('\n');

describe('read_file', () => {
  const read = async (content, input, name = 'a') => {
    const agent = await startAgent({ files: { [name]: content } });
    return agent.use('read_file', { path: agent.path(name), ...input });
  };

  const SAVED_AS = {
    LF: 'é\nb\n',
    CRLF: 'é\r\nb\r\n',
    'UTF-8 with a BOM': '\uFEFFé\nb',
    'UTF-16': Buffer.from('\uFEFFé\r\nb', 'utf16le'),
  };
  for (const [form, content] of Object.entries(SAVED_AS)) {
    it(`reads ${form} as the same numbered lines`, async () =>
      assert.equal((await read(content)).text, '1\té\n2\tb'));
  }

  it('pages a long file, and takes null for an option left out', async () => {
    const content = numbered(2_500, String);
    assert.match(
      (await read(content, { offset: null })).text,
      /\n1000\t1000\n\[2500 lines in all\. Continue with offset 1001\.\]$/,
    );
    assert.equal((await read(content, { offset: 2_499, limit: 5 })).text, '2499\t2499\n2500\t2500');
    assertError(await read(content, { offset: 2_501 }), /past the end: the file has 2500 lines/);
  });

  it('pages one long line of emoji without losing or splitting any', async () => {
    const line = `x${'😀'.repeat(25_000)}`;
    const agent = await startAgent({ files: { a: line } });
    let whole = '';
    for (let column, isCut = true; isCut;) {
      const { text } = await agent.use('read_file', { path: agent.path('a'), column });
      const [, part, next] = /^1\t([^[]*)(?:.*column (\d+))?/u.exec(text);
      [whole, column, isCut] = [whole + part, Number(next), next !== undefined];
    }
    assert.equal(whole, line);
  });

  it('lists a folder, and says when a file is empty', async () => {
    const agent = await startAgent({ files: { b: '', 'a/c': '' } });
    assert.equal((await agent.use('read_file', { path: agent.root })).text, 'a/\nb');
    assert.equal((await agent.use('read_file', { path: agent.path('b') })).text, '[The file is empty.]');
  });

  it('sends an image by what it is, not by its name', async () => {
    const agent = await startAgent({ files: { 'a.JPG': PIXEL } });
    await agent.use('read_file', { path: agent.path('a.JPG') });
    assert.equal(agent.api.requests[1].messages.at(-1).content[0].content[1].source.media_type, 'image/png');
  });

  it('refuses a false image, a binary file, a missing file and a huge one', async () => {
    assertError(await read('text', {}, 'a.png'), /not a valid PNG/);
    assertError(await read(PIXEL), /is binary/);
    const agent = await startAgent({ files: { huge: '' } });
    assertError(await agent.use('read_file', { path: agent.path('no/such') }), /does not exist\. Use search/);
    truncateSync(agent.path('huge'), 100 * 2 ** 20);
    assertError(
      await agent.use('read_file', { path: agent.path('huge') }),
      /100 MB, over the limit of 64 MB/,
    );
  });
});

describe('search', () => {
  const FILES = {
    '.gitignore': 'built/\n',
    '.env': 'needle',
    '.git/config': 'needle',
    '.github/ci.yml': 'needle',
    'built/out.js': 'needle',
    'src/a.js': 'one\r\nneedle\r\nthree\r\n',
    'src/b.ts': '--flag a(b $(touch x)\nNEEDLE',
  };
  const search = async (input, files = FILES) => {
    const agent = await startAgent({ files });
    const result = await agent.use('search', { ...input, path: agent.path(input.path ?? '') });
    return { ...result, text: result.text.replaceAll(agent.root, '').replaceAll(sep, '/') };
  };

  const CASES = [
    [
      'dot folders, but no ignored, git or secrets file',
      { pattern: 'needle' },
      '/.github/ci.yml\n1:needle\n/src/a.js\n2:needle',
    ],
    [
      'no ignored or secrets file through a glob',
      { pattern: 'needle', glob: '{*.js,.env}' },
      '/src/a.js\n2:needle',
    ],
    [
      'an ignored folder that is named outright',
      { pattern: 'needle', path: 'built' },
      '/built/out.js\n1:needle',
    ],
    [
      'the end of a CRLF line, with context',
      { pattern: 'le$', path: 'src/a.js', context: 1 },
      '/src/a.js\n1-one\n2:needle\n3-three',
    ],
    ['any case', { pattern: 'needle', glob: 'src/**/*.ts', ignore_case: true }, '/src/b.ts\n2:NEEDLE'],
    ['a pattern that looks like a flag', { pattern: '--flag' }, '/src/b.ts\n1:--flag a(b $(touch x)'],
    [
      'literal text that looks like a command',
      { pattern: 'a(b $(touch x)', literal: true },
      '/src/b.ts\n1:--flag a(b $(touch x)',
    ],
    ['files, without a pattern', {}, '/\n .gitignore\n/.github/\n ci.yml\n/src/\n a.js\n b.ts'],
    ['nothing', { pattern: 'absent' }, 'No matches.'],
  ];
  for (const [name, input, text] of CASES) {
    it(`finds ${name}`, async () => assert.deepEqual(await search(input), { text, isError: false }));
  }

  it('says how to mend a bad pattern', async () =>
    assertError(await search({ pattern: 'a(b' }), /set literal/));

  const HINTS = [
    [{ pattern: 'needle', glob: '*.js,*.ts' }, /No file fits the glob/],
    [{ pattern: 'absent', glob: '*.js' }, /^No matches\.$/],
    [{ pattern: 'one\\s*\\nneedle' }, /cannot span lines/],
    [{ pattern: 'café' }, /not Unicode/],
  ];
  for (const [input, hint] of HINTS) {
    it(`says what it can when ${JSON.stringify(input)} finds nothing`, async () =>
      assert.match((await search(input)).text, hint));
  }

  it('shows the match in a long line of another script, under a folder with parentheses', async () => {
    const files = { 'app/(shop)/a.js': `${'汉字'.repeat(200)} needle ${'尾'.repeat(50)}` };
    assert.match((await search({ pattern: 'needle', glob: 'app/(shop)/*.js' }, files)).text, /字 needle 尾/);
  });

  it('cuts many matches and long lines, and says where the rest is', async () => {
    const { text } = await search(
      { pattern: 'hit' },
      { a: `hit${'x'.repeat(600_000)}`, b: numbered(500, () => 'hit') },
    );
    assert.match(text, /long line: read_file with column 1[^]*\[501 matches\. Narrow.*\n\/b \(401\)$/);
    assert.ok(text.length < 2_000);
  });
});
