import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { assertError, startAgent } from '../support/agent.mjs';

const NOTEBOOK = String.raw`{
 "cells": [
  {
   "cell_type": "markdown",
   "id": "a",
   "metadata": {},
   "source": "# Caf\u00e9 \ud83d\ude00 é\n[Output]\n\u003cb> code\n"
  },
  {
   "cell_type": "code",
   "execution_count": 1,
   "id": "b",
   "metadata": {"scale": 1.0, "10": 1e3, "2": 12345678901234567890},
   "outputs": [{"name": "stdout", "output_type": "stream", "text": ["total\n"]}],
   "source": [
    "x = \"a\/b\"\n",
    "print(total)"
   ]
  },
  {
   "cell_type": "code",
   "execution_count": null,
   "id": "c",
   "metadata": {},
   "outputs": [],
   "source": []
  }
 ],
 "metadata": {"kernelspec": {"display_name": "Python 3", "name": "python3"}},
 "nbformat": 4,
 "nbformat_minor": 5
}
`;
const [FIRST, SECOND] = NOTEBOOK.match(/ {2}\{\n[^]*?\n {2}\},\n/g);
const ADDED = `  {
   "cell_type": "code",
   "execution_count": null,
   "id": "new",
   "metadata": {},
   "outputs": [],
   "source": [
    "y = 1\\n",
    "y"
   ]
  },
`;

describe('a notebook', () => {
  async function start(options) {
    const agent = await startAgent({ files: { 'a.ipynb': NOTEBOOK }, ...options });
    const path = agent.path('a.ipynb');
    return {
      agent,
      path,
      edit: (old_text, new_text, more) => agent.use('edit_file', { path, old_text, new_text, ...more }),
      write: (content) => agent.use('write_file', { path, content }),
      text: () => agent.read('a.ipynb'),
    };
  }

  /** What is quoted and what replaces it, and then the same for the bytes of the file. */
  const EDITS = {
    'gains a line in a cell': [
      ['x = "a/b"\nprint', 'x = "a/b"\n\ty = "\\"\nprint'],
      ['    "print', '    "\\ty = \\"\\\\\\"\\n",\n    "print'],
    ],
    'gains a last line in a cell': [
      ['print(total)\n', 'print(total)\nlist[Output]\n'],
      ['"print(total)"', '"print(total)\\n",\n    "list[Output]"'],
    ],
    'keeps a source that is one string, and its escapes': [
      ['😀', '😀\nmore'],
      ['\\ude00', '\\ude00\\nmore'],
    ],
    'is not ambiguous for a word of an output': [
      ['total', 'sum'],
      ['print(total)', 'print(sum)'],
    ],
    'is not ambiguous for a word of a heading': [
      ['code', 'text'],
      ['b> code', 'b> text'],
    ],
    'has an empty cell filled': [
      ['[Cell 3: code]', '[Cell 3: code]\nz'],
      ['"source": []', '"source": [\n    "z"\n   ]'],
    ],
    'gains a cell, and keeps the output with the one before': [
      ['print(total)', 'print(total)\n[Cell: code]\ny = 1\ny'],
      [SECOND, SECOND + ADDED],
    ],
    'gains a cell after an output': [
      ['[Output]\ntotal', '[Output]\ntotal\n\n[Cell 3: code]\ny = 1\ny'],
      [SECOND, SECOND + ADDED],
    ],
    'gains a cell that takes the number of the next': [
      ['[Cell 2: code]', '[Cell 2: code]\ny = 1\ny\n[Cell 3: code]'],
      [FIRST, FIRST + ADDED],
    ],
    'loses a cell, with its output': [
      ['[Cell 2: code]\nx = "a/b"\nprint(total)\n', ''],
      [SECOND, ''],
    ],
    'takes a line quoted as JSON': [
      ['"print(total)"', '"y = 2\\n", "print(total)"'],
      ['"print(total)"', '"y = 2\\n", "print(total)"'],
    ],
    'takes an edit of its metadata': [
      ['Python 3', 'Mine'],
      ['Python 3', 'Mine'],
    ],
  };
  for (const [name, [quoted, [from, to]]] of Object.entries(EDITS)) {
    it(`${name}, and no other byte changes`, async () => {
      const { edit, text, path } = await start();
      const forms = [
        (json) => json,
        (json) => `\uFEFF${json.replace(/\n */g, (margin) => `\r${margin.replaceAll(' ', '\t')}`)}`,
      ];
      for (const saved of forms) {
        writeFileSync(path, saved(NOTEBOOK));
        assert.match((await edit(...quoted)).text, /^Edited at line/);
        assert.equal(text().replace(/"[\da-f]{8}"/, '"new"'), saved(NOTEBOOK.replace(from, () => to)));
      }
    });
  }

  it('stays on one line, keeps CRLF within a cell, and has every match replaced', async () => {
    const { edit, text, path } = await start();
    const notebook = (...sources) =>
      JSON.stringify({ cells: sources.map((source) => ({ cell_type: 'raw', source })) });
    writeFileSync(path, notebook(['a\r\n', 'b'], ['a']));
    assertError(await edit('a', 'c'), /2 places \(lines 2, 5\)/);
    await edit('a', 'c\nd', { replace_all: true });
    assert.equal(text(), notebook(['c\r\n', 'd\r\n', 'b'], ['c\n', 'd']));
  });

  it('is left as it is by an edit that would break it, or lose what was not meant', async () => {
    const { edit, text } = await start({ encoding: 'windows-1252' });
    for (const [quoted, message] of [
      [['"print(total)"', '"y = 2\nprint(total)"'], /not be a valid notebook \(not JSON\)/],
      [['"outputs": [],', ''], /cells\.2\.outputs/],
      [['"scale"', '"collapsed"'], /cells\.1\.metadata\.collapsed/],
      [['"id": "c"', '"id": "b"'], /same id/],
      [['"name": "python3"', '"name": 3'], /kernelspec\.name/],
      [['[Cell 3: code]', '[Cell 3: python]'], /cells\.2\.cell_type/],
      [['print(total)', 'print("é")'], /not UTF-8/],
      [['[Output]\ntotal', '[Output]\ntotal\nprint(2)'], /\[Output\] cannot be edited/],
      [['print(total)\n[Output]\ntotal', 'print(2)'], /\[Output\] cannot be edited/],
      [['> code\n', '> text'], /line of its own/],
      [['[Cell 1: markdown]\n', ''], /line of its own/],
      [['print( total )', ''], /nearest text:\n7\tprint\(total\)/],
    ]) {
      assertError(await edit(...quoted), message);
      assert.equal(text(), NOTEBOOK);
    }
  });

  it('is not replaced by what read_file showed, nor by JSON that lacks what it did not show', async () => {
    const { agent, write, text, path } = await start();
    const { text: shown } = await agent.use('read_file', { path });
    assert.match(shown, /\n3\t\\\[Output\]\n/);
    for (const content of [shown.replace(/^\d+\t/gm, ''), NOTEBOOK.replace(SECOND, '')])
      assertError(await write(content), /is a notebook.*Use edit_file/);
    assert.equal(text(), NOTEBOOK);
  });

  it('can be written, and written again, as long as it is valid', async () => {
    const { write, text } = await start({ files: {} });
    assertError(await write('[Cell 1: code]\nx'), /not JSON/);
    await write(NOTEBOOK);
    assertError(await write('{}'), /not be a valid notebook/);
    await write(NOTEBOOK.replace(SECOND, ''));
    assert.equal(text(), NOTEBOOK.replace(SECOND, ''));
  });

  it('can be mended a step at a time when it is broken', async () => {
    const { edit, text } = await start({ files: { 'a.ipynb': `<<<<<<<\n${NOTEBOOK}>>>>>>>\n` } });
    await edit('<<<<<<<\n', '');
    await edit('>>>>>>>\n', '');
    assert.equal(text(), NOTEBOOK);
  });
});
