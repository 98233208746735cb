import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { basename, join, relative, sep } from 'node:path';
import { rgPath } from '@vscode/ripgrep';
import { findCited } from '../../src/system/cited.ts';
import { PathIndex } from '../../src/system/path-index.ts';
import { Redactor } from '../../src/system/redactor.ts';
import { Searcher } from '../../src/system/searcher.ts';
import { parseCitation, spellingsOf, splitAtCitations } from '../../src/protocol/citations.ts';
import { scratchFolder } from '../support/scratch.mjs';

// Only through `require` can it load its decoder later.
const { diskFiles } = createRequire(import.meta.url)('../../src/system/disk-files.ts');

const THREE = 'one\r\ntwo\r\nthree\r\n';
const NAMES = [
  'src/a.js',
  'my docs/read me.md',
  '文档/说明.md',
  'docs/cafe\u0301.md',
  'दस्तावेज़/नोट.md',
  'x/same.js',
  '.env',
];

/** Text in backticks is taken as code, and any other as prose. */
function check(text, roots) {
  const [before, cited = ''] = text.startsWith('`') ? [undefined, text.slice(1, -1)] : splitAtCitations(text);
  const { path, ...lines } = parseCitation(cited);
  const redactor = new Redactor();
  const searcher = new Searcher({ roots: () => roots, findRipgrep: async () => rgPath, redactor });
  const shelf = { roots, redactor, files: diskFiles('utf-8'), index: () => PathIndex.of(roots, searcher) };
  return findCited({ spellings: spellingsOf(path, before), ...lines }, shelf);
}

describe('a citation', () => {
  const project = () =>
    scratchFolder({
      ...Object.fromEntries(NAMES.map((name) => [name, THREE])),
      'y/same.js': 'one',
      'same.js': 'one',
    });
  const CASES = {
    'See src/a.js:3.': 'src/a.js',
    '`src\\a.js:1-3`': 'src/a.js',
    '`./src/a.js:1`': 'src/a.js',
    '`A.JS:2`': 'src/a.js',
    '`node src/a.js:2`': 'src/a.js',
    '`my docs/read me.md:2`': 'my docs/read me.md',
    '`read me.md:2`': 'my docs/read me.md',
    'It is in (my docs/read me.md:2)': 'my docs/read me.md',
    '认证在文档/说明.md:2中': '文档/说明.md',
    '見てsrc/a.js:2': 'src/a.js',
    'docs/café.md:1': 'docs/cafe\u0301.md',
    'देखें दस्तावेज़/नोट.md:1': 'दस्तावेज़/नोट.md',
    'same.js:3': 'x/same.js',
    'src/a.js:4': /a\.js has only 3 lines/,
    'src/a.js:2-9': /only 3 lines/,
    '`src/a.js:1-2, 500`': /only 3 lines/,
    'src/a.js:0': /such lines/,
    'src/a.js:3-1': /such lines/,
    'lib/a.js:1': /no such file/,
    'rc/a.js:1': /no such file/,
    'me.md:1': /no such file/,
    '`新说明.md:1`': /no such file/,
    '源码/说明.md:1': /no such file/,
    '`my docs/:1`': /has no lines/,
  };
  for (const [text, outcome] of Object.entries(CASES)) {
    it(`${text} ${typeof outcome === 'string' ? 'is found' : 'is not found'}`, async () => {
      const root = project();
      const { problem, paths } = await check(text, [root]);
      if (typeof outcome === 'string')
        assert.deepEqual(
          paths?.map((path) => relative(root, path).replaceAll(sep, '/').toLowerCase().normalize()),
          [outcome.normalize()],
        );
      else assert.match(problem, outcome);
    });
  }

  it('has a preview, but not of a secrets file, nor of one outside the workspace', async () => {
    const roots = [project()];
    assert.deepEqual((await check('src/a.js:2', roots)).preview, { firstLine: 1, text: 'one\ntwo\nthree' });
    for (const path of ['./.env', join(project(), 'src', 'a.js')]) {
      const { paths, preview } = await check(`\`${path}:1\``, roots);
      assert.deepEqual([paths.length, preview], [1, undefined]);
    }
  });

  it('finds its root by name, and otherwise all that fit', async () => {
    const roots = [project(), scratchFolder({ 'src/a.js': 'other' })];
    assert.equal((await check(`in ${basename(roots[1])}/src/a.js:1`, roots)).preview.text, 'other');
    assert.equal((await check('src/a.js:1', roots)).paths.length, 2);
    assert.equal((await check('src/a.js:2', roots)).paths.length, 1);
  });
});
